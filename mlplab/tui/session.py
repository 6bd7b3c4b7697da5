"""The playground's side of training: a warm worker, and the run that is on show."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mlplab import api
from mlplab.diagnosis.findings import Finding
from mlplab.diagnosis.tested import current_findings
from mlplab.errors import InputError
from mlplab.runs import workers
from mlplab.runs.commands import Command, Pace, Pause, Play, Steer
from mlplab.runs.events import Preparing, Progress
from mlplab.runs.run import Run
from mlplab.runs.searches import Diagnosing, finished_experiments
from mlplab.settings.schema import IMAGE_SOURCES, DataSettings, Settings
from mlplab.settings.steering import settings_at
from mlplab.sweeps.store import sweep_training

# A paced run lasts this long, unless it has few epochs or is slower by itself.
_PACE_SECONDS, _PACE_EPOCH_SECONDS = 8.0, 0.25


def paced_seconds(epochs: int) -> float:
    """Return how long a paced run of this many epochs lasts, at least."""
    return min(_PACE_SECONDS, epochs * _PACE_EPOCH_SECONDS)


@dataclass(frozen=True)
class Watched:
    """The run on show, with its findings. Every view is given this."""

    run: Run | None = None
    findings: tuple[Finding, ...] = ()
    paced: bool = True  # whether quick runs are slowed down to be watched
    previous: Run | None = None  # the run before the latest change of settings, to compare with
    sweep_id: str | None = None  # of the sweep that trains the run along with others
    testing: bool = False  # whether experiments are testing the findings now
    tested: bool = False  # whether they have done so

    @property
    def faulty(self) -> bool:
        """Whether the diagnosis has found a warning or an error."""
        return any(finding.severity != "info" for finding in self.findings)


class Session:
    """One playground's worker and the run on show, with the commands that act on that run."""

    def __init__(self) -> None:
        self.watched = Watched()
        self.worker: workers.Worker | None = None
        self.stopping: Run | None = None  # the latest run that was asked to stop
        self.job_workers: list[workers.Worker] = []
        self.experiments: Diagnosing | None = None  # that began by themselves, on the run on show
        self._to_test: Run | None = None  # once it has ended
        self._before_refusal = Watched()  # comes back if the run after it is refused
        self._started_here: Run | None = None  # the latest that began here; only it goes if refused
        self._preloaded: set[str] = set()
        self._compared: dict[Settings, Run] = {}
        # Where the steps asked for will leave a run. Keys can come faster than the run answers.
        self._step_target: tuple[Run, int] | None = None

    @property
    def running(self) -> Run | None:
        """The run on show, unless it has ended."""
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
        """Return the worker, after starting a new one if there is none alive."""
        if self.worker is None or not self.worker.alive:
            self.release()
            self.worker = workers.Worker()
        return self.worker

    def preload(self, data: DataSettings) -> None:
        """Start the worker, and have it load an image set before any run asks for it."""
        worker = self.warm()
        if data.source in IMAGE_SOURCES and data.source not in self._preloaded:
            self._preloaded.add(data.source)
            worker.submit("preload_images", source=data.source, folder=data.folder)

    def take_worker(self) -> workers.Worker:
        """Return a worker for a long job, which the caller closes: the warm one if it is free."""
        self.stop_experiments()
        if self.running:
            worker = workers.Worker()
        else:
            worker, self.worker = self.warm(), None
            self._preloaded.clear()
        self.job_workers = [*(other for other in self.job_workers if other.alive), worker]
        return worker

    def start(self, settings: Settings, name: str, *first: Command, live: bool = False) -> Run:
        """Start a run and show it. The worker obeys the `first` commands before any step.

        A `live` run is not paced, tested by experiment, or compared with one that it cuts short.
        """
        self.stop_experiments()
        self._before_refusal = Watched() if self.running else self.watched
        earlier = (None if live and self.running else self.watched.run, self.watched.previous)
        before = next((run for run in earlier if run and _is_comparable(run, settings)), None)
        pace = [] if live else [self.pace(settings_at(settings, math.inf).train.epochs)]
        self._started_here = api.start_run(settings, name, self.warm(), [*pace, *first])
        self._compared = {settings: before} if before else {}
        self._to_test = None if live else self._started_here
        self.watch(self._started_here)
        return self._started_here

    def resume(self, run: Run) -> Run:
        """Resume a run from the history, and return the run to follow."""
        api.require_resumable(run)  # before anything is changed for its sake
        self.stop_experiments()
        if self.running and self.running.id != run.id:
            self.unpause()
        return api.resume_run(run, self.warm())

    def pace(self, epochs: int) -> Pace:
        """Return the command that slows a run down to be watched, or that lifts the limit."""
        return Pace(seconds=paced_seconds(epochs) if self.watched.paced else 0)

    def set_paced(self, paced: bool) -> None:
        """Switch pacing on or off, for this run and later ones."""
        self.watched = replace(self.watched, paced=paced)
        if run := self.running:
            self.send(self.pace(run.planned_epochs))

    def send(self, *commands: Command) -> None:
        """Send commands to the run on show, if it can be steered."""
        if run := self.steerable:
            with suppress(FileNotFoundError):  # deleted from another terminal
                run.folder.send(*commands)

    def require_steerable(self) -> None:
        """Raise if the run on show is one that a sweep is training."""
        if self.running and not self.steerable:
            sweep = self.watched.sweep_id
            raise InputError(f"Sweep {sweep} is training this run, so it cannot be steered.")

    def pause_or_play(self, run: Run) -> None:
        """Pause the run, or continue it if it is paused."""
        if self._pause_step(run) is None:
            self.send(Pause())
        else:
            self._step_target = None
            self.send(self.pace(run.planned_epochs), Play())

    def step(self, run: Run, whole_epoch: bool) -> None:
        """Train one batch, or to the end of the epoch. A run that is not paused only pauses."""
        place = self._pause_step(run)
        if place is None or run.started is None:
            self.send(Pause())
            return
        per_epoch = run.started.steps_per_epoch
        steps = per_epoch - place % per_epoch if whole_epoch else 1
        self._step_target = run, place + steps
        self.send(Pause(steps=steps))

    def steer(self, changes: dict[str, Any]) -> None:
        """Change settings of the run on show, from its next batch."""
        if changes:
            self.send(Steer(changes=changes))

    def more_epochs(self, changes: dict[str, Any]) -> None:
        """Train for as many epochs again as the run began with, with these changes."""
        run = self.watched.run
        if run is None:
            raise InputError("There is no run to train further. Train first.")
        self.stop_experiments()
        more = run.settings.train.epochs
        first = [self.pace(run.planned_epochs + more)]
        steering = [Steer(changes=changes)] if changes else []
        self._to_test = api.extend_run(run, more, self.warm(), [*first, *steering])
        self.watch(self._to_test)

    def _pause_step(self, run: Run) -> int | None:
        """Return the step at which the run is or will be paused, or None if it runs on."""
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
        """Stop the run on show, keeping its best weights."""
        if run := self.watched.run:
            with suppress(FileNotFoundError):
                api.stop(run)
            self.stopping = self.running
            if run.preparing:
                self.release()  # a stalled download must not hold up the next run

    def compare(self, before: Run, after: Settings) -> None:
        """Show `before` beside any run of these settings."""
        self._compared = {after: before}

    def watch(self, run: Run) -> None:
        """Put a run on show, and diagnose it."""
        previous, sweep_id = self.watched.previous, self.watched.sweep_id
        if run is not self.watched.run:  # not at every change, since steering alters its settings
            self.stop_experiments()
            previous = self._compared.get(run.settings)
            sweep_id = None if run is self._started_here else sweep_training(run)
        if previous:
            with suppress(FileNotFoundError):  # deleted from the history
                previous.refresh()
        findings, paced = tuple(current_findings(run)), self.watched.paced
        testing, tested = bool(self.experiments), bool(finished_experiments(run))
        self.watched = Watched(run, findings, paced, previous, sweep_id, testing, tested)

    def stop_experiments(self) -> None:
        """Stop the experiments that began by themselves. They give way to whatever is asked for."""
        if self.experiments:
            with suppress(OSError):
                self.experiments.stop()
        self.experiments, self.watched = None, replace(self.watched, testing=False)

    def forget(self, id: str) -> None:
        """Take a run off the screen."""
        if self.watched.run and self.watched.run.id == id:
            self.stop_experiments()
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
                self.watched = replace(self._before_refusal, paced=self.watched.paced)
                raise
        if news and run.status == "failed":
            self.release()  # its worker may be about to exit, as after a fatal CUDA error
        began_or_ended = self._follow_experiments(run)
        if began_or_ended or news - {Progress, Preparing}:
            self.watch(run)
        return began_or_ended or bool(news)

    def _follow_experiments(self, run: Run) -> bool:
        """Test a quick run that has just ended. Returns whether experiments began or ended."""
        before = self.experiments
        try:
            if run is self._to_test and run.ended:
                self._to_test = None
                if api.is_quick_to_diagnose(run):
                    self.experiments = api.start_diagnosis(run, self.warm())
            elif self.experiments and self.experiments.refresh():
                self.experiments = None
        except (InputError, OSError):  # the run was deleted; the rules' findings stand
            self.experiments = None
        return self.experiments is not before

    def release(self) -> None:
        """Let the worker go. It finishes what it was given, then exits."""
        self.stop_experiments()
        if self.worker:
            self.worker.close()
        self.worker = None
        self._preloaded.clear()


def _is_comparable(run: Run, settings: Settings) -> bool:
    """Whether a run shows what other settings make of the same problem."""
    old, new = run.settings.data, settings.data
    same_problem = (old.source, old.target, old.task) == (new.source, new.target, new.task)
    return bool(run.started and same_problem and run.settings != settings)
