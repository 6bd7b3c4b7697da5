"""The playground's side of training: a warm worker, and the run that is on show."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mlplab import api
from mlplab.diagnosis.diagnose import diagnose
from mlplab.diagnosis.findings import Finding
from mlplab.errors import InputError
from mlplab.runs import workers
from mlplab.runs.commands import Command, Pace, Pause, Play, Steer
from mlplab.runs.events import Preparing, Progress
from mlplab.runs.run import Run
from mlplab.settings.schema import IMAGE_SOURCES, DataSettings, Settings
from mlplab.settings.steering import settings_at
from mlplab.sweeps.store import sweep_training

# A paced run lasts this long, unless it has few epochs or is slower by itself.
_PACE_SECONDS, _PACE_EPOCH_SECONDS = 8.0, 0.25


def paced_seconds(epochs: int) -> float:
    return min(_PACE_SECONDS, epochs * _PACE_EPOCH_SECONDS)


@dataclass(frozen=True)
class Watched:
    """What every view is given."""

    run: Run | None = None
    findings: tuple[Finding, ...] = ()
    paced: bool = True  # whether quick runs are slowed down to be watched
    remedied: Run | None = None  # the run that this one was meant to put right
    sweep_id: str | None = None  # of the sweep that trains the run along with others

    @property
    def faulty(self) -> bool:
        return any(finding.severity != "info" for finding in self.findings)


class Session:
    def __init__(self) -> None:
        self.watched = Watched()
        self.worker: workers.Worker | None = None
        self.stopping: Run | None = None  # the latest run that was asked to stop
        self.job_workers: list[workers.Worker] = []
        self._previous = Watched()  # comes back if the run after it is refused
        self._started_here: Run | None = None  # the latest that began here; only it goes if refused
        self._preloaded: set[str] = set()
        self._remedied: dict[Settings, Run] = {}
        # Where the steps asked for will leave a run. Keys can come faster than the run answers.
        self._step_target: tuple[Run, int] | None = None

    @property
    def running(self) -> Run | None:
        run = self.watched.run
        return run if run and not run.ended else None

    @property
    def trains_here(self) -> bool:
        """Whether the run on show is in this playground's worker, rather than only watched."""
        run, worker = self.running, self.worker
        return bool(run and worker and run.folder.worker_name() == worker.name)

    @property
    def steerable(self) -> Run | None:
        """The running run, unless a sweep is training it: those train together, as planned."""
        return None if self.watched.sweep_id else self.running

    def warm(self) -> workers.Worker:
        """A live worker: the one there is, or a new one in place of a dead one."""
        if self.worker is None or not self.worker.alive:
            self.release()
            self.worker = workers.Worker()
        return self.worker

    def preload(self, data: DataSettings) -> None:
        worker = self.warm()
        if data.source in IMAGE_SOURCES and data.source not in self._preloaded:
            self._preloaded.add(data.source)
            worker.submit("preload_images", source=data.source, folder=data.folder)

    def take_worker(self) -> workers.Worker:
        """A worker for a long job, which the caller closes: the warm one, unless that is busy."""
        if self.running:
            worker = workers.Worker()
        else:
            worker, self.worker = self.warm(), None
            self._preloaded.clear()
        self.job_workers = [*(other for other in self.job_workers if other.alive), worker]
        return worker

    def start(self, settings: Settings, name: str, *first: Command) -> None:
        self._previous = Watched() if self.running else self.watched
        pace = self.pace(settings_at(settings, math.inf).train.epochs)
        self._started_here = api.start_run(settings, name, self.warm(), [pace, *first])
        self.watch(self._started_here)

    def resume(self, run: Run) -> Run:
        """Resume a run from the history, and return the run to follow."""
        api.require_resumable(run)  # before anything is changed for its sake
        if self.running and self.running.id != run.id:
            self.unpause()
        return api.resume_run(run, self.warm())

    def pace(self, epochs: int) -> Pace:
        return Pace(seconds=paced_seconds(epochs) if self.watched.paced else 0)

    def set_paced(self, paced: bool) -> None:
        self.watched = replace(self.watched, paced=paced)
        if run := self.running:
            self.send(self.pace(run.planned_epochs))

    def send(self, *commands: Command) -> None:
        if run := self.steerable:
            with suppress(FileNotFoundError):  # deleted from another terminal
                run.folder.send(*commands)

    def require_steerable(self) -> None:
        """Raise if the run on show is one that a sweep is training."""
        if self.running and not self.steerable:
            sweep = self.watched.sweep_id
            raise InputError(f"Sweep {sweep} is training this run, so it cannot be steered.")

    def pause_or_play(self, run: Run) -> None:
        if self._pause_step(run) is None:
            self.send(Pause())
        else:
            self._step_target = None
            self.send(self.pace(run.planned_epochs), Play())

    def step(self, run: Run, whole_epoch: bool) -> None:
        """A run that is not paused yet only pauses."""
        place = self._pause_step(run)
        if place is None or run.started is None:
            self.send(Pause())
            return
        per_epoch = run.started.steps_per_epoch
        steps = per_epoch - place % per_epoch if whole_epoch else 1
        self._step_target = run, place + steps
        self.send(Pause(steps=steps))

    def steer(self, changes: dict[str, Any]) -> None:
        if changes:
            self.send(Steer(changes=changes))

    def more_epochs(self, changes: dict[str, Any]) -> None:
        """As many again as the run began with, with these changes from the first of them."""
        run = self.watched.run
        if run is None:
            raise InputError("There is no run to train further. Train first.")
        more = run.settings.train.epochs
        first = [self.pace(run.planned_epochs + more)]
        steering = [Steer(changes=changes)] if changes else []
        self.watch(api.extend_run(run, more, self.warm(), [*first, *steering]))

    def _pause_step(self, run: Run) -> int | None:
        if self._step_target and self._step_target[0] is run:
            if run.paused_at is None or run.paused_at < self._step_target[1]:
                return self._step_target[1]
            self._step_target = None
        return run.paused_at

    def unpause(self) -> None:
        """Leave the run to finish unwatched, at full speed and with the worker to itself."""
        if run := self.steerable:
            with suppress(FileNotFoundError):
                run.unpause()
            self.release()

    def stop(self) -> None:
        if run := self.watched.run:
            with suppress(FileNotFoundError):
                api.stop(run)
            self.stopping = self.running
            if run.preparing:
                self.release()  # a stalled download must not hold up the next run

    def compare(self, before: Run, after: Settings) -> None:
        """Show `before` beside any run of these settings."""
        self._remedied = {after: before}

    def watch(self, run: Run) -> None:
        remedied, sweep_id = self.watched.remedied, self.watched.sweep_id
        if run is not self.watched.run:  # not at every change, since steering alters its settings
            remedied = self._remedied.get(run.settings)
            sweep_id = None if run is self._started_here else sweep_training(run)
        if remedied:
            remedied.refresh()
        findings = tuple(diagnose(run))
        self.watched = Watched(run, findings, self.watched.paced, remedied, sweep_id)

    def forget(self, id: str) -> None:
        """Take a run off the screen."""
        if self.watched.run and self.watched.run.id == id:
            self.watched = Watched(paced=self.watched.paced)

    def poll(self) -> bool:
        """Catch up with the run, and say whether anything is new. Raises if it was refused."""
        run = self.watched.run
        if run is None:
            return False
        news = run.refresh()
        if run is self._started_here and not run.started:
            try:
                api.raise_if_refused(run)
            except InputError:
                self.watched = replace(self._previous, paced=self.watched.paced)
                raise
        if news and run.status == "failed":
            self.release()  # its worker may be about to exit, as after a fatal CUDA error
        if news - {Progress, Preparing}:
            self.watch(run)
        return bool(news)

    def release(self) -> None:
        """Let the worker go. It finishes what it was given, then exits."""
        if self.worker:
            self.worker.close()
        self.worker = None
        self._preloaded.clear()
