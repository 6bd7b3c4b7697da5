"""A run, rebuilt from its events. The playground, the commands and the diagnosis all use it."""

import errno
import math
import os
import shutil
from bisect import bisect_right
from contextlib import suppress
from statistics import median
from typing import Any, NamedTuple

from mlplab.errors import InputError
from mlplab.formatting import describe_os_error
from mlplab.model.tasks import TASKS, Metric
from mlplab.runs import workers
from mlplab.runs.commands import COMMAND, Command, Pace, Play, Steer, Stop
from mlplab.runs.events import (
    EVENT,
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
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.labels import read_label
from mlplab.runs.locks import lock_file
from mlplab.runs.record_array import RecordArray
from mlplab.runs.weights import saved_epoch
from mlplab.settings.edit import steered
from mlplab.settings.schema import Settings
from mlplab.settings.steering import settings_at, with_change
from mlplab.storage import clear_partial_writes, home, write_atomically

_FULL_DISK_BYTES = 65_536
_LUCKY_GAIN = 10  # in examples' worth of the guessing loss
_KILLED = (
    "The worker ended without finishing: it was killed, by hand or at the end of a login or a batch"
    " job, or ran out of memory or disk, or the machine went down. The run can be resumed."
)


class _BeforeResume(NamedTuple):
    """How a run stood when it was reopened."""

    ended: Ended
    settings: Settings
    reopened: Reopened


class Run:
    """Everything known about a run so far. Call `refresh` to catch up with its worker."""

    def __init__(self, folder: RunFolder, alive: bool | None = None) -> None:
        header = folder.header()
        self.folder = folder
        self.id = folder.id
        self.first_name = header.name
        name, self.note = read_label(folder.path)
        self.name = name or header.name
        self.created = header.created
        self._plan(header.settings)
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
        self._events = Tail(folder.events_file, EVENT.validate_json)
        try:
            self.refresh(alive)
        except OSError as error:
            raise InputError(f"Run {self.id} is damaged. {describe_os_error(error)}") from None

    @staticmethod
    def start(settings: Settings, name: str, worker: workers.Worker, *first: Command) -> "Run":
        """Create a run and give it to a worker, which obeys `first` before it takes a step."""
        folder = RunFolder.create(settings, name, worker.name)
        try:
            folder.send(*first)
        except OSError:
            folder.delete()
            raise
        return _submit(folder, worker)

    def stop(self) -> None:
        """Ask the worker to stop. It keeps the best weights so far."""
        self.folder.send(Stop())

    def unpause(self) -> None:
        """Lift any pause and any pacing, as when nobody is watching."""
        self.folder.send(Pace(seconds=0), Play())

    def resume(self, worker: workers.Worker, *first: Command) -> "Run":
        """Go on from the last checkpoint. Follow the run that this returns."""
        self.reopen(worker, *first)
        return _submit(self.folder, worker)

    def extend(self, epochs: int, worker: workers.Worker, *first: Command) -> "Run":
        """Train for this many more epochs. Follow the run that this returns."""
        # A worker holds the lock from its last look at the commands until it has ended the run.
        with self.folder.locked():
            self.refresh()
            if self.status == "running":
                self.folder.send(*first, self._request_for_more(epochs))
                return self
        self.reopen(worker, *first, more_epochs=epochs)
        return _submit(self.folder, worker)

    def reopen(self, worker: workers.Worker, *first: Command, more_epochs: int = 0) -> None:
        """Make an ended run this worker's. If that fails, the run is left as it was."""
        folder = self.folder
        try:
            # The first lock waits for a run that is ending. The second holds between machines.
            with folder.locked(), lock_file(folder.path / ".reopening"):
                now = Run(folder)  # another mlplab may have taken it further
                if now.status == "running":
                    raise InputError(f"Run {self.id} is still running.")
                reopened = Reopened(extension=now._extension(more_epochs) if more_epochs else None)
                clear_partial_writes(folder.path)
                _require_room(folder)
                folder.commands_file.write_bytes(b"")
                folder.send(*first)
                write_atomically(folder.worker_file, worker.name.encode())
                try:
                    folder.record_after_fault(reopened)
                except OSError:
                    folder.worker_file.unlink()  # or an interrupted run would read as running
                    raise
        except FileExistsError:
            raise InputError(f"Another mlplab is about to set run {self.id} running.") from None

    def undo_reopen(self) -> None:
        """Undo `reopen`, for a run that its worker was never told of."""
        with suppress(OSError):
            self.folder.record(Ended(status="failed", message="The resume was given up."))
        self.folder.worker_file.unlink(missing_ok=True)

    def _extension(self, epochs: int) -> Steered:
        """Return the change that gives an ended run more epochs, or raise if it cannot take it."""
        done = len(self.epochs) * self.steps_per_epoch
        # After any change made in the unfinished epoch, which would otherwise overrule this one.
        step = max(done, min(self._steered_at, done + self.steps_per_epoch - 1))
        changes = {"train.epochs": len(self.epochs) + epochs}
        if settings_at(self.settings, step).train.patience:
            changes["train.patience"] = 0  # or it would stop early again at once
        _require_steerable(self.settings, step, changes)
        return Steered(step=step, changes=changes)

    def _request_for_more(self, epochs: int) -> Steer:
        """Return the command that adds epochs to a running run, on top of any not yet read."""
        commands = Tail(self.folder.commands_file, COMMAND.validate_json).read()
        asked = (sent.changes.get("train.epochs") for sent in commands if isinstance(sent, Steer))
        planned = max([self.planned_epochs, *(count for count in asked if isinstance(count, int))])
        changes = {"train.epochs": planned + epochs}
        _require_steerable(self.settings, self._steered_at, changes)
        return Steer(changes=changes)

    def refresh(self, alive: bool | None = None) -> set[type[Event]]:
        """Apply the new events, and return their types. `alive` is the worker's state, if known."""
        event_types: set[type[Event]] = set()
        if self.ended:
            return event_types
        # Asked before reading, so that a worker's last events are never missed.
        alive = workers.is_alive(self.folder.worker_name()) if alive is None else alive
        for event in self._events.read():
            self.apply(event)
            event_types.add(type(event))
        if not alive and not self.ended:
            self.apply(_interruption(self.folder))
            event_types.add(Ended)
        if event_types and self._cut_short:
            self._score_saved_weights()
        return event_types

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
            self._end(Ended(status="interrupted", message=_KILLED))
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

    def _score_saved_weights(self) -> None:
        """Go back to the epoch whose weights are on the disk, and drop any score of others."""
        numbers = self.epochs.column("epoch")
        saved = saved_epoch(self.folder, lambda count: self.best_within(count).epoch)
        best = self.epochs[numbers.index(saved)] if saved and saved in numbers else None
        if best != self.best:
            self.best, self.errors, self.metrics = best, None, None
        if self.ended and self.ended.best_epoch != saved:
            self.ended = self.ended.model_copy(update={"best_epoch": None, "test": None})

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


def _require_steerable(settings: Settings, step: int, changes: dict[str, Any]) -> None:
    steered(settings, changes)
    with_change(settings, step, changes)


def _require_room(folder: RunFolder) -> None:
    """Raise OSError unless the disk can hold a new checkpoint beside the old one."""
    needed = _FULL_DISK_BYTES
    with suppress(FileNotFoundError):
        needed += folder.checkpoint_file.stat().st_size
    if shutil.disk_usage(folder.path).free < needed:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder.path))


def _submit(folder: RunFolder, worker: workers.Worker) -> Run:
    worker.submit("train", path=str(folder.path))
    return Run(folder)


def _interruption(folder: RunFolder) -> Ended:
    if not folder.path.exists():
        return Ended(status="interrupted", message="The run has been deleted.")
    log = workers.log_file(folder.worker_name())
    hint = f" Its log is {log}." if log.is_file() and log.stat().st_size else ""
    message = _KILLED + hint
    # A worker that fills the disk has no room left to say so.
    if shutil.disk_usage(home()).free < _FULL_DISK_BYTES:
        message = f"The disk that holds {home()} is full. Make room, then resume the run."
    return Ended(status="interrupted", message=message)
