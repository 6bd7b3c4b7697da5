"""A run's state, folded from its events. It reads no file."""

import math
from bisect import bisect_right
from contextlib import suppress
from statistics import median
from typing import NamedTuple

from mlplab.errors import InputError
from mlplab.model.tasks import TASKS, Metric
from mlplab.runs.events import (
    Baselines,
    Blowup,
    ClassMetrics,
    Confusion,
    Ended,
    Epoch,
    Event,
    Metrics,
    Notice,
    Paused,
    Preparing,
    Probe,
    Progress,
    RegressionMetrics,
    Reopened,
    Residuals,
    Rewound,
    Started,
    Status,
    Steered,
    TableReading,
)
from mlplab.runs.record_array import RecordArray
from mlplab.settings.schema import Settings
from mlplab.settings.steering import settings_at, with_change

_LUCKY_GAIN = 10  # in examples' worth of the guessing loss
KILLED = (
    "The worker ended without finishing: it was killed, by hand or at the end of a login or a batch"
    " job, or ran out of memory or disk, or the machine went down. The run can be resumed."
)


class _BeforeResume(NamedTuple):
    """How a run stood when it was reopened."""

    ended: Ended
    settings: Settings
    reopened: Reopened


class RunState:
    """Everything that a run's events have said so far, and what follows from it."""

    def __init__(self, settings: Settings) -> None:
        self._plan(settings)
        self.preparing: Preparing | None = None
        self.started: Started | None = None
        self.notices: list[str] = []
        self.progress = RecordArray(Progress)
        self.epochs = RecordArray(Epoch)
        self.probes: list[Probe] = []
        self.baselines: Baselines | None = None
        self.table: TableReading | None = None
        self.errors: Confusion | Residuals | None = None
        self.metrics: Metrics | None = None  # like `errors`, of the kept weights on validation rows
        self.blowup: Blowup | None = None
        self.ended: Ended | None = None
        self.refusal: Ended | None = None  # of the latest attempt to train it
        self.paused_at: int | None = None  # a step
        # The epoch whose weights the run keeps: the one with the lowest validation loss, or in a
        # run that was cut short, the one that had been saved.
        self.best: Epoch | None = None
        self.reopened = False  # whether it has ever been resumed
        self._cut_short = False  # its worker ended without the chance to save the best weights
        self._steered_at = 0  # the step of the latest steering
        self._before_resume: _BeforeResume | None = None  # from a reopening until it trains

    def apply(self, event: Event) -> None:
        """Update the run's state with one event."""
        match event:
            case Preparing():
                self.preparing = event
            case Notice():
                if event.message not in self.notices:  # each stretch of a trial repeats it
                    self.notices.append(event.message)
            case Started():
                if not self.started:  # one that has trained before goes on at `Rewound`
                    self._before_resume = None
                self.started, self.preparing = event, None
            case Progress():
                self.progress.append(event)
            case Probe():
                self.probes.append(event)
            case Epoch():
                self.epochs.append(event)
                if self.best is None or event.val_loss < self.best.val_loss:
                    self.best = event
            case Baselines():
                self.baselines = event
            case TableReading():
                self.table = event
            case Confusion() | Residuals():
                self.errors = event
            case ClassMetrics() | RegressionMetrics():
                self.metrics = event
            case Blowup():
                self.blowup = event
            case Ended():
                self._end(event)
            case Paused():
                self.paused_at = event.step
            case Steered():
                self._steered_at = event.step
                with suppress(InputError):  # a damaged line
                    self._plan(with_change(self.settings, event.step, event.changes))
            case Reopened():
                self._reopen(event)
            case Rewound():
                self._rewind(event.epoch)

    def _plan(self, settings: Settings) -> None:
        self.settings = settings  # as it began, with any steering in `train.changes`
        self.planned_epochs = settings_at(settings, math.inf).train.epochs

    def _reopen(self, event: Reopened) -> None:
        if not self.ended:  # a killed worker leaves no event
            self._end(Ended(status="interrupted", message=KILLED))
        assert self.ended
        self._before_resume, self.reopened = _BeforeResume(self.ended, self.settings, event), True
        self.ended, self.refusal, self.paused_at, self.notices = None, None, None, []
        if event.extension:
            self.apply(event.extension)

    def _end(self, event: Ended) -> None:
        """Apply an `Ended`. A resume that failed before training leaves the scores alone."""
        self.ended, self.preparing, self.paused_at = event, None, None
        self.refusal = event if event.refused else None
        if self._before_resume:
            earlier, settings, reopened = self._before_resume
            scores = {"best_epoch": earlier.best_epoch, "test": earlier.test}
            self.ended = event.model_copy(update=scores)
            if event.status == "failed" and (reopened.extension or earlier.status == "finished"):
                self._plan(settings)
            if event.status == "failed" and earlier.status != "failed":
                self.ended, self.refusal = earlier, event
                self.notices = [f"Not trained further: {event.message}"]
        if self.ended.status in ("interrupted", "failed") and self.started:
            self._cut_short = True

    def _rewind(self, epoch: int) -> None:
        self._before_resume, self._cut_short = None, False
        steps = epoch * self.steps_per_epoch
        self.epochs.truncate(epoch)
        self.best = self.best_within(epoch) if self.epochs else None
        self.probes = [probe for probe in self.probes if epoch and probe.epoch <= epoch]
        self.progress.truncate(bisect_right(self.progress.column("step"), steps))
        self.blowup = self.errors = self.metrics = None

    def best_within(self, epochs: int | None) -> Epoch:
        """Return the epoch with the lowest validation loss, of the first `epochs` or of all."""
        losses = self.epochs.column("val_loss")[:epochs]
        return self.epochs[min(range(len(losses)), key=losses.__getitem__)]

    @property
    def beats_guessing(self) -> bool:
        """Whether it has done better than guessing, by more than the luck of its best epoch.

        It is given the benefit of the doubt until the baselines are known.
        """
        if not (self.best and self.baselines and self.started):
            return True
        guess, rows = self.baselines.trivial, self.started.data.validation_rows
        # The gain in loss, summed over the examples, is about a log-likelihood ratio.
        if self.best.val_loss < guess.loss * (1 - min(_LUCKY_GAIN / rows, 0.3)):
            return True
        # A network can be right while its loss is poor, if it is too sure or too unsure.
        later = median(self.epochs.column("val_score")[len(self.epochs) // 2 :])
        spread = math.sqrt(guess.score * (1 - guess.score)) if self.started.data.classes else 1
        return later > guess.score + 3 * spread / math.sqrt(rows)

    @property
    def headline(self) -> Epoch | None:
        """The epoch whose score stands for the run: the best, unless that was only luck."""
        return self.best if self.beats_guessing else self.epochs[-1]

    @property
    def seconds(self) -> float:
        """The time spent on the finished epochs."""
        return sum(self.epochs.column("seconds"))

    @property
    def status(self) -> Status:
        """How the run ended, or `running`, which includes paused."""
        return self.ended.status if self.ended else "running"

    @property
    def settings_now(self) -> Settings:
        """The settings with the steering so far applied."""
        steps = self.epochs_done * self.steps_per_epoch
        return settings_at(self.settings, max(round(steps), self.paused_at or 0, self._steered_at))

    @property
    def resumable(self) -> bool:
        """Whether the run ended early in a way that a resume can carry on from."""
        return self.status in ("stopped", "interrupted", "failed")

    @property
    def metric(self) -> Metric:
        """The metric that its scores are in: accuracy or R²."""
        return TASKS[self.started.data.task].metric if self.started else "accuracy"

    @property
    def steps_per_epoch(self) -> int:
        """The number of batches in an epoch, or 1 before the run has started."""
        return self.started.steps_per_epoch if self.started else 1

    @property
    def epochs_done(self) -> float:
        """The number of epochs trained, with the fraction of the one under way."""
        steps = self.progress[-1].step if self.progress else 0
        return max(len(self.epochs), steps / self.steps_per_epoch)

    @property
    def epochs_reached(self) -> float:
        """Like `epochs_done`, but with the steps that led to a NaN or infinite loss."""
        steps = self.blowup.step if self.blowup else 0
        return max(self.epochs_done, steps / self.steps_per_epoch)
