"""Dropout masks for many steps at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mlplab.nn.counter_random import key_device, random_int16
from mlplab.nn.layout import units_by_rows
from mlplab.nn.network import Network
from mlplab.settings.schema import ModelSettings

_LEVELS = 2**16


class DropoutMasks:
    """One layer's masks, [networks, steps, units, rows].

    A value is dropped if its level, a uniform int16, is under a threshold. Drawing every level
    would cost as much as the rest of a step. So a step draws a number x for each row of its matrix,
    and an odd a and a b for each column, and a level is a·x + b modulo 2¹⁶. Within any one example,
    and within any one unit, the levels are then exactly uniform and independent.
    """

    def __init__(self, network: Network, layer: int, rates: Sequence[float], steps: int, rows: int):
        device, units = network.device, network.hidden_layers[layer].width
        flat = torch.empty(len(rates), steps, units * rows, dtype=network.dtype, device=device)
        self.values = units_by_rows(flat, units, rows, network.dtype)
        levels = torch.empty(flat.shape, dtype=torch.int16, device=key_device(device))
        self._levels = units_by_rows(levels, units, rows, network.dtype)
        dropped = torch.tensor(rates).mul(_LEVELS).floor().clamp(max=_LEVELS - 1).view(-1, 1, 1, 1)
        self._threshold = (dropped - _LEVELS // 2).to(key_device(device), torch.int16)
        self._scale = (_LEVELS / (_LEVELS - dropped)).to(device, network.dtype)

    def draw(self, keys: Tensor) -> None:
        """Set the masks from `keys`, [networks, steps]."""
        matrices = self._levels if self._levels.is_contiguous() else self._levels.mT
        height, width = matrices.shape[2:]
        drawn = random_int16(keys, height + 2 * width)[:, :, None]
        x, a, b = drawn.split([height, width, width], dim=3)
        torch.addcmul(b, a | 1, x.mT, out=matrices)
        self.set_from(self._levels)

    def set_from(self, levels: Tensor) -> None:
        """Turn levels, which are overwritten, into masks: 0 if dropped, or else 1 / (1 − rate)."""
        self.values.copy_(levels.ge_(self._threshold)).mul_(self._scale)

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
