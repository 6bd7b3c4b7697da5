"""Dropout masks for many steps at once."""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor

from mlplab.engine.layout import units_by_rows
from mlplab.engine.network import Network
from mlplab.settings.schema import Model

_LEVELS = 2**16


class Masks:
    """One layer's masks, [networks, steps, units, rows].

    Drawing one random number for each unit costs as much as the rest of a step. Instead each
    64-bit draw is cut into four, which still meets the rate to one part in 65,536.
    """

    def __init__(self, network: Network, rates: Sequence[float], shape: tuple[int, int, int]):
        device, self.rates = network.device, rates
        steps, units, rows = shape
        count = steps * units * rows
        self._flat = torch.empty(len(rates), count, dtype=network.dtype, device=device)
        self.values = units_by_rows(self._flat.unflatten(1, (steps, -1)), units, rows)
        self.bits = torch.zeros(len(rates), (count + 3) // 4, dtype=torch.int64, device=device)
        self.levels = self.bits.view(torch.int16)[:, :count]
        dropped = torch.tensor(rates).mul(_LEVELS).floor().clamp(max=_LEVELS - 1).view(-1, 1)
        self.threshold = (dropped - _LEVELS // 2).to(device, torch.int16)
        self.scale = (_LEVELS / (_LEVELS - dropped)).to(device, network.dtype)

    def draw(self, member: int, random: Generator) -> None:
        if not self.rates[member]:
            return  # drawing nothing keeps the member's stream as it would be alone
        if self.bits.is_mps:  # which refuses to draw all 64 bits
            self.levels[member].random_(-_LEVELS // 2, _LEVELS // 2, generator=random)
        else:
            self.bits[member].random_(-(2**63), None, generator=random)

    def apply(self) -> None:
        torch.ge(self.levels, self.threshold, out=self._flat).mul_(self.scale)

    def of_step(self, step: int) -> Tensor:
        return self.values[:, step]


def masks_by_layer(
    network: Network, models: Sequence[Model], steps: int, rows: int
) -> dict[int, Masks]:
    masks = {}
    for index, layers in enumerate(zip(*(model.layers for model in models), strict=True)):
        rates = [layer.dropout for layer in layers]
        if any(rates):
            masks[index] = Masks(network, rates, (steps, layers[0].width, rows))
    return masks
