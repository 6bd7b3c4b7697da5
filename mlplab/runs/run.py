"""A run as its readers hold it: following its log, and starting, stopping and resuming it."""

import errno
import os
import shutil
from contextlib import suppress
from typing import Any

from mlplab.errors import InputError
from mlplab.formatting import describe_os_error
from mlplab.runs import workers
from mlplab.runs.commands import COMMAND, Command, Pace, Play, Steer, Stop
from mlplab.runs.events import EVENT, Ended, Event, Reopened, Steered
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.labels import read_label
from mlplab.runs.locks import lock_file
from mlplab.runs.state import KILLED, RunState
from mlplab.runs.weights import saved_epoch
from mlplab.settings.edit import steered
from mlplab.settings.schema import Settings
from mlplab.settings.steering import settings_at, with_change
from mlplab.storage import clear_partial_writes, home, write_atomically

_FULL_DISK_BYTES = 65_536


class Run(RunState):
    """A run's state, with its folder. Call `refresh` to catch up with its worker."""

    def __init__(self, folder: RunFolder, alive: bool | None = None) -> None:
        header = folder.header()
        super().__init__(header.settings)
        self.folder = folder
        self.id = folder.id
        self.first_name = header.name
        name, self.note = read_label(folder.path)
        self.name = name or header.name
        self.created = header.created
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

    def _score_saved_weights(self) -> None:
        """Go back to the epoch whose weights are on the disk, and drop any score of others."""
        numbers = self.epochs.column("epoch")
        saved = saved_epoch(self.folder, lambda count: self.best_within(count).epoch)
        best = self.epochs[numbers.index(saved)] if saved and saved in numbers else None
        if best != self.best:
            self.best, self.errors, self.metrics = best, None, None
        if self.ended and self.ended.best_epoch != saved:
            self.ended = self.ended.model_copy(update={"best_epoch": None, "test": None})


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
    try:
        worker.submit("train", path=str(folder.path))
        return Run(folder)
    except KeyboardInterrupt:  # the caller has no run to stop yet
        folder.send(Stop())
        raise


def _interruption(folder: RunFolder) -> Ended:
    if not folder.path.exists():
        return Ended(status="interrupted", message="The run has been deleted.")
    log = workers.log_file(folder.worker_name())
    hint = f" Its log is {log}." if log.is_file() and log.stat().st_size else ""
    message = KILLED + hint
    # A worker that fills the disk has no room left to say so.
    if shutil.disk_usage(home()).free < _FULL_DISK_BYTES:
        message = f"The disk that holds {home()} is full. Make room, then resume the run."
    return Ended(status="interrupted", message=message)
