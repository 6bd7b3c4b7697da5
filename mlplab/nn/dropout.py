"""Dropout masks for many steps at once."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor

from mlplab.nn.layout import units_by_rows
from mlplab.nn.network import Network
from mlplab.settings.schema import ModelSettings

_LEVELS = 2**16


class DropoutMasks:
    """One layer's masks, [networks, steps, units, rows].

    Drawing one random number for each unit costs as much as the rest of a step. Instead each
    64-bit draw is cut into four, which still meets the rate to one part in 65,536.
    """

    def __init__(self, network: Network, layer: int, rates: Sequence[float], steps: int, rows: int):
        self.layer, self.rates = layer, rates
        device, units = network.device, network.hidden_layers[layer].width
        count = steps * units * rows
        self._flat = torch.empty(len(rates), count, dtype=network.dtype, device=device)
        self.values = units_by_rows(self._flat.unflatten(1, (steps, -1)), units, rows)
        self.bits = torch.zeros(len(rates), (count + 3) // 4, dtype=torch.int64, device=device)
        self.levels = self.bits.view(torch.int16)[:, :count]
        dropped = torch.tensor(rates).mul(_LEVELS).floor().clamp(max=_LEVELS - 1).view(-1, 1)
        self.threshold = (dropped - _LEVELS // 2).to(device, torch.int16)
        self.scale = (_LEVELS / (_LEVELS - dropped)).to(device, network.dtype)

    def draw(self, member: int, generator: Generator) -> None:
        """Draw one member's random bits for all the steps."""
        if not self.rates[member]:
            return  # drawing nothing keeps the member's stream as it would be alone
        bits = self.bits[member]
        if bits.is_cuda:
            bits.random_(-(2**63), None, generator=generator)
        else:  # NumPy is several times quicker than torch on a CPU, and MPS cannot draw 64 bits
            drawn = np.random.SFC64([generator.initial_seed(), self.layer]).random_raw(len(bits))
            bits.copy_(torch.from_numpy(drawn.view(np.int64)))

    def apply(self) -> None:
        """Turn the drawn bits into masks: 0 where dropped, and 1 / (1 − rate) where kept."""
        torch.ge(self.levels, self.threshold, out=self._flat).mul_(self.scale)

    def of_step(self, step: int) -> Tensor:
        """Return one step's mask, [networks, units, rows]."""
        return self.values[:, step]


def masks_by_layer(
    network: Network, models: Sequence[ModelSettings], steps: int, rows: int
) -> dict[int, DropoutMasks]:
    """Return masks for each hidden layer in which any member has dropout, by its index."""
    masks = {}
    for index, layers in enumerate(zip(*(model.layers for model in models), strict=True)):
        rates = [layer.dropout for layer in layers]
        if any(rates):
            masks[index] = DropoutMasks(network, index, rates, steps, rows)
    return masks
