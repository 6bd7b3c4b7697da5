"""Trying a run's first step on a device, against the CPU, before trusting it.

The layers write into strided views, and MPS kernels have often got those wrong without an error.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.engine.block import Block
from mlplab.engine.stack import Stack
from mlplab.settings.schema import Settings

_MOST_ROWS = 64
_RATE = 1e-4  # gentle, so that rounding is not amplified
_TOLERANCE = 0.05  # of a tensor's size: a misplaced stride is wrong by about all of it
_NOISE = 1e-3  # for a tensor that should be zero


def trouble_on(device: torch.device, members: Sequence[Settings], dataset: Dataset) -> str:
    """What went wrong there, or nothing."""
    rows = min(_MOST_ROWS, len(dataset.train))
    dataset = replace(dataset, train=dataset.train.take(np.arange(rows)))
    expected = _first_step(torch.device("cpu"), members, dataset)
    try:
        found = _first_step(device, members, dataset)
    except (RuntimeError, TypeError) as error:
        return str(error).partition("\n")[0]
    for here, there in zip(expected, found, strict=True):
        close = (here - there).norm() <= _TOLERANCE * here.norm() + _NOISE
        if here.isfinite().all() and not close:
            return "a trial step there did not match the CPU's."
    return ""


@torch.inference_mode()
def _first_step(
    device: torch.device, members: Sequence[Settings], dataset: Dataset
) -> list[Tensor]:
    """Outputs, gradient, weights and optimizer state. No dice, since each device has its own."""
    stack, rows = Stack(members, dataset, device, torch.float32), len(dataset.train)
    block, parameters = Block(stack, 1, rows), stack.network.parameters
    block.load(torch.arange(rows), np.zeros(1), np.full((1, len(members)), _RATE), streams=[])
    block.run()
    tensors = [block.outputs, parameters.grads, parameters.values, *stack.optimizer.state]
    return [tensor.cpu().double() for tensor in tensors]
