"""A run as its readers see it. The playground, the commands and the diagnosis all use this fold."""

import math
import shutil
from bisect import bisect_right
from contextlib import suppress
from typing import Literal

from mlplab.errors import InputError
from mlplab.home import clear_partial_writes, home
from mlplab.runs import workers
from mlplab.runs.columns import Columns
from mlplab.runs.commands import COMMAND, Command, Pace, Play, Steer, Stop
from mlplab.runs.events import (
    EVENT,
    Baselines,
    Blowup,
    Confusion,
    Ended,
    Epoch,
    Event,
    Notice,
    Paused,
    Preparing,
    Probe,
    Progress,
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
from mlplab.settings.edit import steered
from mlplab.settings.schema import Settings
from mlplab.settings.steering import settings_at, with_turn
from mlplab.words import disk_trouble

_FULL_DISK_BYTES = 65_536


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
        self.progress = Columns(Progress)
        self.epochs = Columns(Epoch)
        self.probes: list[Probe] = []
        self.baselines: Baselines | None = None
        self.table: TableReading | None = None
        self.errors: Confusion | Residuals | None = None
        self.blowup: Blowup | None = None
        self.ended: Ended | None = None
        self.refusal: Ended | None = None  # of the latest attempt to train it
        self.paused_at: int | None = None  # a step
        self.best: Epoch | None = None  # the lowest validation loss, whose weights the run keeps
        self._steered_at = 0  # the step of the latest steering
        self._as_left: tuple[Ended, Settings] | None = None  # from a reopening until it trains
        self._events = Tail(folder.events_file, EVENT.validate_json)
        try:
            self.refresh(alive)
        except OSError as error:
            raise InputError(f"Run {self.id} is damaged. {disk_trouble(error)}") from None

    @staticmethod
    def start(settings: Settings, name: str, worker: workers.Worker, *first: Command) -> "Run":
        """The `first` commands are waiting for the worker before it takes a step."""
        return _hand_over(RunFolder.create(settings, name, worker.name), worker, *first)

    def stop(self) -> None:
        """Ask the worker to stop. It keeps the best weights so far."""
        self.folder.send(Stop())

    def let_go(self) -> None:
        """Lift any pause and any pacing, as when nobody is watching."""
        self.folder.send(Pace(seconds=0), Play())

    def resume(self, worker: workers.Worker, *first: Command) -> "Run":
        """Go on from the last checkpoint. Follow the run that this returns."""
        self.reopen(worker)
        return _hand_over(self.folder, worker, *first)

    def reopen(self, worker: workers.Worker) -> None:
        with self.folder.locked():  # so that two callers cannot both take it
            if Run(self.folder).status == "running":
                raise InputError(f"Run {self.id} is still running.")
            self.folder.commands_file.unlink(missing_ok=True)
            clear_partial_writes(self.folder.path)
            self.folder.worker_file.write_text(worker.name)
            self.folder.record_after_fault(Reopened())

    def extend(self, epochs: int, worker: workers.Worker, *first: Command) -> "Run":
        """Train for this many more epochs. Follow the run that this returns."""
        # A worker holds the lock from its last look at the commands until it has ended the run.
        with self.folder.locked():
            self.refresh()
            if self.status == "running":
                changes = {"train.epochs": self._epochs_asked_for() + epochs}
                steered(self.settings, changes)
                self.folder.send(*first, Steer(changes=changes))
                return self
        done = len(Run(self.folder).epochs)  # another mlplab may have taken it further
        changes = {"train.epochs": done + epochs}
        if self.settings.train.patience:
            changes["train.patience"] = 0  # or it would stop early again at once
        steered(self.settings, changes)
        self.reopen(worker)
        self.folder.record(Steered(step=done * self.steps_per_epoch, changes=changes))
        return _hand_over(self.folder, worker, *first)

    def _epochs_asked_for(self) -> int:
        """Including wishes that the worker has yet to hear."""
        commands = Tail(self.folder.commands_file, COMMAND.validate_json).read()
        asked = (sent.changes.get("train.epochs") for sent in commands if isinstance(sent, Steer))
        return max([self.planned_epochs, *(count for count in asked if isinstance(count, int))])

    def refresh(self, alive: bool | None = None) -> set[type[Event]]:
        """Fold in the new events, and return their kinds. Pass `alive` if the worker's state is
        known."""
        news: set[type[Event]] = set()
        if self.ended:
            return news
        # Asked before reading, so that a worker's last words are never missed.
        alive = workers.is_alive(self.folder.worker_name()) if alive is None else alive
        for event in self._events.read():
            self.apply(event)
            news.add(type(event))
        if not alive and not self.ended:
            self.apply(_interruption(self.folder))
            news.add(Ended)
        return news

    def apply(self, event: Event) -> None:
        match event:
            case Preparing():
                self.preparing = event
            case Notice():
                if event.message not in self.notices:  # each stretch of a trial repeats it
                    self.notices.append(event.message)
            case Started():
                self.started, self.preparing, self._as_left = event, None, None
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
            case Blowup():
                self.blowup = event
            case Ended():
                self._end(event)
            case Paused():
                self.paused_at = event.step
            case Steered():
                self._steered_at = event.step
                with suppress(InputError):  # a damaged line
                    self._plan(with_turn(self.settings, event.step, event.changes))
            case Reopened():
                self._as_left = (self.ended, self.settings) if self.ended else self._as_left
                self.ended, self.refusal, self.paused_at, self.notices = None, None, None, []
            case Rewound():
                self._rewind(event.epoch)

    def _plan(self, settings: Settings) -> None:
        self.settings = settings  # as it began, with any steering in `train.changes`
        self.planned_epochs = settings_at(settings, math.inf).train.epochs

    def _end(self, event: Ended) -> None:
        """A resume that never came to train takes nothing from the run."""
        self.ended, self.preparing, self.paused_at = event, None, None
        self.refusal = event if event.refused else None
        if not self._as_left:
            return
        earlier, settings = self._as_left
        if event.refused and earlier.status == "finished":
            self.ended, self.notices = earlier, [f"Not trained further: {event.message}"]
            self._plan(settings)
        else:
            scores = {"best_epoch": earlier.best_epoch, "test": earlier.test}
            self.ended = event.model_copy(update=scores)

    def _rewind(self, epoch: int) -> None:
        steps = epoch * self.steps_per_epoch
        self.epochs.truncate(epoch)
        self.best = self.best_within(epoch) if self.epochs else None
        self.probes = [probe for probe in self.probes if epoch and probe.epoch <= epoch]
        self.progress.truncate(bisect_right(self.progress.column("step"), steps))
        self.blowup = self.errors = None

    def best_within(self, epochs: int) -> Epoch:
        """Of the first so many epochs, the one with the lowest validation loss."""
        losses = self.epochs.column("val_loss")[:epochs]
        return self.epochs[losses.index(min(losses))]

    @property
    def seconds(self) -> float:
        """Spent on the epochs that are done."""
        return sum(self.epochs.column("seconds"))

    @property
    def status(self) -> Status:
        return self.ended.status if self.ended else "running"

    @property
    def settings_now(self) -> Settings:
        """With the steering so far in place."""
        steps = self.epochs_done * self.steps_per_epoch
        return settings_at(self.settings, max(round(steps), self.paused_at or 0, self._steered_at))

    @property
    def resumable(self) -> bool:
        return self.status in ("stopped", "interrupted", "failed")

    @property
    def metric(self) -> Literal["accuracy", "r2"]:
        return "r2" if self.started and self.started.data.task == "regression" else "accuracy"

    @property
    def steps_per_epoch(self) -> int:
        """Before it has started there are no steps to count, and any number will do."""
        return self.started.steps_per_epoch if self.started else 1

    @property
    def epochs_done(self) -> float:
        """Including the part of the epoch under way."""
        steps = self.progress[-1].step if self.progress else 0
        return max(len(self.epochs), steps / self.steps_per_epoch)

    @property
    def epochs_reached(self) -> float:
        """Including the steps that led to a blow-up."""
        steps = self.blowup.step if self.blowup else 0
        return max(self.epochs_done, steps / self.steps_per_epoch)


def _hand_over(folder: RunFolder, worker: workers.Worker, *first: Command) -> Run:
    folder.send(*first)
    worker.submit("train", path=str(folder.path))
    return Run(folder)


def _interruption(folder: RunFolder) -> Ended:
    if not folder.path.exists():
        return Ended(status="interrupted", message="The run has been deleted.")
    log = workers.log_file(folder.worker_name())
    hint = f" Its log is {log}." if log.is_file() and log.stat().st_size else ""
    message = (
        "The worker ended without finishing: it was killed, or ran out of memory or disk, or the"
        f" machine went down. The run can be resumed.{hint}"
    )
    # A worker that fills the disk has no room left to say so.
    if shutil.disk_usage(home()).free < _FULL_DISK_BYTES:
        message = f"The disk that holds {home()} is full. Make room, then resume the run."
    return Ended(status="interrupted", message=message)
