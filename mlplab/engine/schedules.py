"""How the learning rate changes over a run."""

import numpy as np

from mlplab.data.rows import Array
from mlplab.settings.schema import Optimizer

PLATEAU_EPOCHS = 3  # with no better validation loss, before the rate is halved


class Schedule:
    def __init__(self, optimizer: Optimizer, total_steps: int) -> None:
        self.kind = optimizer.schedule
        self.peak = optimizer.lr
        self.total_steps = total_steps
        self.warmup_steps = int(optimizer.warmup * total_steps)

    def rates(self, steps: Array) -> Array:
        """The rate at each of these steps, counted from 0."""
        rates = np.full(len(steps), self.peak)
        if self.warmup_steps:
            rates *= np.minimum((steps + 1) / self.warmup_steps, 1)
        if self.kind == "cosine":
            falling = np.maximum(steps - self.warmup_steps, 0)
            rates *= (1 + np.cos(np.pi * falling / (self.total_steps - self.warmup_steps))) / 2
        elif self.kind == "step":
            rates *= 0.1 ** np.searchsorted([0.5, 0.75], steps / self.total_steps, side="right")
        return rates

    def after_epoch(self, epochs_since_best: int) -> None:
        stalled = epochs_since_best > 0 and epochs_since_best % PLATEAU_EPOCHS == 0
        if self.kind == "plateau" and stalled:
            self.peak /= 2
