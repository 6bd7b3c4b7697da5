"""Dropout masks for many steps at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Generator, Tensor

from mlplab.nn.counter_random import random_int16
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
        shape = len(rates), steps, units * rows
        self._flat = torch.empty(shape, dtype=network.dtype, device=device)
        self.values = units_by_rows(self._flat, units, rows)
        dropped = torch.tensor(rates).mul(_LEVELS).floor().clamp(max=_LEVELS - 1).view(-1, 1, 1)
        self.threshold = (dropped - _LEVELS // 2).to(device, torch.int16)
        self.scale = (_LEVELS / (_LEVELS - dropped)).to(device, network.dtype)

    @cached_property
    def _drawn(self) -> Tensor:
        """What `draw` has drawn: a uniform int16 for each value of the masks."""
        return torch.zeros_like(self._flat, dtype=torch.int16)

    def draw(self, member: int, generator: Generator) -> None:
        """Draw one member's random numbers for all the steps, from the generator's seed."""
        if not self.rates[member]:
            return
        _, steps, size = self._flat.shape
        # NumPy is several times quicker than torch on a CPU, and MPS cannot draw 64 bits.
        source = np.random.SFC64([generator.initial_seed(), self.layer])
        drawn = source.random_raw((size + 2 * steps + 3) // 4).view(np.int16)
        # The steps share one draw, x, and each takes a·x + b modulo 2¹⁶ with a random a and b. An
        # odd a only permutes the levels, so each step's are still uniform and independent.
        a, b = drawn[size : size + 2 * steps].reshape(2, steps, 1)
        levels = (a | 1) * drawn[:size]
        levels += b
        self._drawn[member].copy_(torch.from_numpy(levels))

    def apply(self, keys: Tensor | None = None) -> None:
        """Set the masks: 0 where dropped, and 1 / (1 − rate) where kept.

        The random numbers come from `keys`, [networks, steps], or else are those last drawn.
        """
        levels = self._drawn if keys is None else random_int16(keys, self._flat.shape[2])
        torch.ge(levels, self.threshold, out=self._flat).mul_(self.scale)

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
