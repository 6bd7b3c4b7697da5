"""The random numbers of runs stored in format 1, so that they resume to the losses they would have
had. Those numbers were drawn a chunk at a time, so the size of a chunk is part of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Generator

from mlplab.nn.dropout import DropoutMasks

CHUNK_WORK = 4_000_000_000


def draw_masks(masks: Mapping[int, DropoutMasks], generators: Sequence[Generator]) -> None:
    """Set each layer's masks, with every level drawn from the seed of its network's generator."""
    for layer, mask in masks.items():
        networks, steps, units, rows = mask.values.shape
        count = steps * units * rows
        sources = [np.random.SFC64([one.initial_seed(), layer]) for one in generators]
        drawn = [source.random_raw((count + 3) // 4).view(np.int16)[:count] for source in sources]
        levels = torch.from_numpy(np.stack(drawn))
        if units < 64 or 16 <= rows <= units:
            mask.set_from(levels.view(networks, steps, units, rows))
        else:
            mask.set_from(levels.view(networks, steps, rows, units).mT)
