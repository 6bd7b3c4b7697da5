"""The learning-rate range test: one short run whose rate grows at every step, from far too low."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from mlplab.data.dataset import Dataset
from mlplab.settings.schema import Settings
from mlplab.training import sizes
from mlplab.training.stack import Stack
from mlplab.training.step_chunk import StepChunk

LOWEST_RATE, HIGHEST_RATE = 1e-6, 100.0
POINTS_PER_DECADE = 10
_ROWS_PER_POINT = 256  # fewer would show the luck of the batch, and not the rate
_STEPS_PER_POINT = (4, 32)
_DIVERGED = 4  # times the first loss


def losses_by_rate(
    settings: Settings, dataset: Dataset, device: torch.device
) -> Iterator[tuple[float, float]]:
    """Yield each rate and its mean training loss, until that diverges. Needs `inference_mode`."""
    data, dataset = dataset.summary, replace(dataset, folds=dataset.folds[:1])
    rows = sizes.batch_rows(settings, data)
    chunk = StepChunk(Stack([settings], dataset, device, torch.float32), 1, rows)
    rng = torch.Generator(device).manual_seed(settings.train.seed)
    noise = torch.Generator(device).manual_seed(settings.train.seed + 1)
    steps = int(np.clip(_ROWS_PER_POINT // rows, *_STEPS_PER_POINT))
    points = round(POINTS_PER_DECADE * math.log10(HIGHEST_RATE / LOWEST_RATE)) + 1
    first = None
    for point, rate in enumerate(np.geomspace(LOWEST_RATE, HIGHEST_RATE, points).tolist()):
        total, rates = torch.zeros((), device=device), torch.full((1, 1), rate, device=device)
        for step in range(point * steps, (point + 1) * steps):
            chosen = torch.randint(data.train_rows, (1, rows), generator=rng, device=device)
            chunk.load(chosen, np.array([step]), rates, [noise])
            chunk.run()
            total += chunk.results[0, 0, 0]
        loss = total.item() / steps
        first = first or loss
        if not loss <= _DIVERGED * first:
            return
        yield rate, loss
