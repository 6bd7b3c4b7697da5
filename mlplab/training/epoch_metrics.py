"""Summing up what the batches of an epoch measured."""

import numpy as np

from mlplab.data.rows import Array
from mlplab.nn.scores import score
from mlplab.runs.events import Blowup, Epoch, Progress, Score
from mlplab.training.stack import Stack
from mlplab.training.stepper import StepResults

_BLOWUP_LOSSES = 6


class EpochMetrics:
    """Each method answers for every network of the stack."""

    def __init__(self, stack: Stack, epoch: int) -> None:
        self.stack, self.epoch = stack, epoch
        self.done: list[StepResults] = []
        self._reported = 0

    def progress(self) -> list[Progress]:
        """Of the batches since the last call."""
        recent, self._reported = self.done[self._reported :], len(self.done)
        step = recent[-1].first_step + len(recent[-1].losses)
        return [Progress(step=step, loss=loss, score=mean) for loss, mean in self._means(recent)]

    def summaries(self, validation: list[Score], seconds: float) -> list[Epoch]:
        # A short last batch is noisier for that reason alone, so it is left out of the swings.
        losses = np.concatenate(
            [part.losses for part in self.done if part.rows == self.done[0].rows]
        )
        swings = zip(losses.std(0).tolist(), losses.max(0).tolist(), strict=True)
        rates = self.done[-1].rates[-1].tolist()
        return [
            Epoch(
                epoch=self.epoch,
                train_loss=train_loss,
                train_score=train_score,
                val_loss=held_out.loss,
                val_score=held_out.score,
                seconds=seconds,
                lr=rate,
                batch_loss_std=std,
                batch_loss_max=peak,
            )
            for (train_loss, train_score), held_out, rate, (std, peak) in zip(
                self._means(self.done), validation, rates, swings, strict=True
            )
        ]

    def blowup(self, network: int, *then: float) -> Blowup:
        """The losses up to the first that is not finite, which may be one in `then`."""
        batches = np.concatenate([part.losses[:, network] for part in self.done])
        losses = np.concatenate([batches, then])
        count = int(np.isfinite(losses).argmin()) + 1
        step = self.done[0].first_step + min(count, len(batches))
        return Blowup(epoch=self.epoch, step=step, losses=losses[:count][-_BLOWUP_LOSSES:].tolist())

    def _means(self, parts: list[StepResults]) -> list[tuple[float, float]]:
        """Loss and score, with every row counted once."""
        rows = np.concatenate([np.full(len(part.losses), part.rows) for part in parts])[:, None]

        def mean(values: list[Array]) -> list[float]:
            return list((np.concatenate(values) * rows).sum(0) / rows.sum())

        losses, merits = mean([p.losses for p in parts]), mean([p.merits for p in parts])
        variance = self.stack.train.label_variance
        return [(loss, score(merit, variance)) for loss, merit in zip(losses, merits, strict=True)]
