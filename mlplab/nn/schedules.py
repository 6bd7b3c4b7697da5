"""How the learning rate changes over a run."""

import math
from collections.abc import Iterable

import numpy as np

from mlplab.data.rows import Array
from mlplab.settings.schema import PLATEAU_EPOCHS, OptimizerSettings


def learning_rates(
    optimizer: OptimizerSettings, epochs: int, steps_per_epoch: int, steps: Array
) -> Array:
    """Return the rate at each of these steps, counted from 0, in a run of so many epochs."""
    total_steps = epochs * steps_per_epoch
    rates = np.full(len(steps), optimizer.lr)
    warmup_steps = int(optimizer.warmup * total_steps)
    if warmup_steps:
        rates *= np.minimum((steps + 1) / warmup_steps, 1)
    if optimizer.schedule == "cosine":
        progress = np.clip((steps - warmup_steps) / (total_steps - warmup_steps), 0, 1)
        rates *= (1 + np.cos(np.pi * progress)) / 2
    elif optimizer.schedule == "step" and optimizer.step_size:
        rates *= optimizer.gamma ** (steps // steps_per_epoch // optimizer.step_size)
    elif optimizer.schedule == "step":
        rates *= optimizer.gamma ** np.searchsorted([0.5, 0.75], steps / total_steps, side="right")
    return rates


def plateau_halvings(optimizer: OptimizerSettings, validation_losses: Iterable[float]) -> int:
    """Return how often the rate has been halved, after epochs with these validation losses."""
    halvings, best, since_best = 0, math.inf, 0
    for loss in validation_losses:
        best, since_best = (loss, 0) if loss < best else (best, since_best + 1)
        halvings += is_plateau(optimizer, since_best)
    return halvings


def is_plateau(optimizer: OptimizerSettings, epochs_since_best: int) -> bool:
    """Whether to halve the rate after this epoch."""
    stalled = epochs_since_best > 0 and epochs_since_best % PLATEAU_EPOCHS == 0
    return optimizer.schedule == "plateau" and stalled
