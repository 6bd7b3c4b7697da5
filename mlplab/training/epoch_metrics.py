"""Summing up what the batches of an epoch measured."""

import numpy as np

from mlplab.data.rows import Array
from mlplab.nn.scores import score
from mlplab.runs.events import Blowup, Epoch, Progress, Score
from mlplab.training.stack import Stack
from mlplab.training.stepper import StepResults

_BLOWUP_LOSSES = 6


class EpochMetrics:
    """Collects one epoch's `StepResults`, and turns them into events for each member."""

    def __init__(self, stack: Stack, epoch: int) -> None:
        self.stack, self.epoch = stack, epoch
        self.results: list[StepResults] = []
        self._reported = 0

    def progress(self) -> list[Progress]:
        """Return each member's mean loss and score over the batches since the last call."""
        recent, self._reported = self.results[self._reported :], len(self.results)
        step = recent[-1].first_step + len(recent[-1].losses)
        return [Progress(step=step, loss=loss, score=mean) for loss, mean in self._means(recent)]

    def summaries(self, validation: list[Score], seconds: float) -> list[Epoch]:
        """Return each member's record of the whole epoch."""
        # A short last batch is noisier for that reason alone, so it is left out of the deviation.
        batch = self.results[0].rows[0]
        losses = np.concatenate([part.losses[part.rows == batch] for part in self.results])
        variations = zip(losses.std(0).tolist(), losses.max(0).tolist(), strict=True)
        rates = self.results[-1].rates[-1].tolist()
        return [
            Epoch(
                epoch=self.epoch,
                train_loss=train_loss,
                train_score=train_score,
                val_loss=val.loss,
                val_score=val.score,
                seconds=seconds,
                lr=rate,
                batch_loss_std=std,
                batch_loss_max=peak,
            )
            for (train_loss, train_score), val, rate, (std, peak) in zip(
                self._means(self.results), validation, rates, variations, strict=True
            )
        ]

    def blowup(self, member: int, *later_losses: float) -> Blowup:
        """Return the losses up to the first that is not finite, which may be a later one."""
        batches = np.concatenate([part.losses[:, member] for part in self.results])
        losses = np.concatenate([batches, later_losses])
        count = int(np.isfinite(losses).argmin()) + 1
        step = self.results[0].first_step + min(count, len(batches))
        return Blowup(epoch=self.epoch, step=step, losses=losses[:count][-_BLOWUP_LOSSES:].tolist())

    def _means(self, parts: list[StepResults]) -> list[tuple[float, float]]:
        """Return each member's mean loss and score, with every row counted once."""
        rows = np.concatenate([part.rows for part in parts])[:, None]

        def mean(values: list[Array]) -> list[float]:
            return list((np.concatenate(values) * rows).sum(0) / rows.sum())

        losses, metrics = mean([p.losses for p in parts]), mean([p.metrics for p in parts])
        variance = self.stack.train.label_variance
        return [
            (loss, score(metric, variance)) for loss, metric in zip(losses, metrics, strict=True)
        ]
