"""A search for better settings, as its readers see it.

A worker runs the search, so it outlives the terminal. Its folder holds one record, which the worker
replaces after each step, and the folders of its trials for as long as it runs.
"""

import re
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from pydantic import ValidationError

from mlplab.errors import InputError
from mlplab.runs import workers
from mlplab.runs.commands import Stop
from mlplab.runs.events import Ended, Record, Status
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.settings.schema import Settings
from mlplab.storage import home, private_folder, write_atomically

Outcome = Literal["cured", "improved", "unhelped", "healthy"]
_KEPT_SECONDS = 60  # an ended tuning's record is safe for this long, so that its readers see it


class TrialRecord(Record):
    """One trial of a search: what it changed, and what it has measured so far."""

    id: str
    title: str
    parent: str | None  # the trial that this one changes further
    changes: dict[str, Any]  # from the settings that the search began with
    epochs: int
    planned_epochs: int
    val_loss: float | None  # at its best epoch
    val_score: float | None
    fault: str  # the title of the finding that stands, or why it could not train
    training: bool


class SearchRecord(Record):
    """The state of a search, which its worker writes and its readers poll."""

    worker: str = ""
    settings: Settings
    metric: str = "accuracy"
    held_out: bool = False  # the settings watch the test set, so trials were judged on other rows
    trials: list[TrialRecord] = []  # noqa: RUF012 (pydantic copies it)
    chosen: str | None = None  # a trial's id
    result: str | None = None  # the id of the run that was kept
    cost: float = 0  # all the training done, in runs of this size
    ended: Ended | None = None


class ExperimentRecord(SearchRecord):
    """The state of a run's diagnosis by experiment. `chosen` is the trial that won."""

    epochs: int  # of the run, when the experiments began
    references: list[str] = []  # noqa: RUF012 (ids of trials)
    findings: list[dict[str, Any]] = []  # noqa: RUF012 (the fields of each `Finding`)

    def is_about(self, run: Run) -> bool:
        """Return whether the run is still as it was when the experiments began."""
        return (self.settings, self.epochs) == (run.settings, len(run.epochs))


class FixRecord(ExperimentRecord):
    """The state of a search for the settings that remove a run's fault."""

    fault: str = ""
    outcome: Outcome | None = None
    reasons: list[str] = []  # noqa: RUF012 (the evidence for each change that was kept)


class RateRecord(SearchRecord):
    """The state of a search for a learning rate."""

    curve: list[tuple[float, float]] = []  # noqa: RUF012 (each rate, and the loss there)
    rate: float | None = None


class TuneRecord(SearchRecord):
    """The state of a search for the best model within a time. `chosen` is the search's leader."""

    name: str  # of the preset
    minutes: float
    deadline: float  # as `time.time` gives it
    pinned: list[str] = []  # noqa: RUF012 (the keys to leave alone)
    cluster: str = ""
    stage: Literal["timing", "search", "final"] = "timing"
    # Ids of trials.
    baseline: str | None = None  # the starting settings
    final: str | None = None  # the leader, made as large as the time allows
    winner: str | None = None  # the one that was kept


R = TypeVar("R", bound=SearchRecord)
E = TypeVar("E", bound=ExperimentRecord)


@dataclass(frozen=True)
class SearchFolder:
    """The files of one search."""

    path: Path

    @property
    def record_file(self) -> Path:
        """The file that holds the `SearchRecord`."""
        return self.path / "search.json"

    @property
    def stop_file(self) -> Path:
        """The file whose existence asks the worker to stop."""
        return self.path / "stop"

    @property
    def trials(self) -> Path:
        """The folder of the trials' runs."""
        return self.path / "trials"

    def begin(self, record: SearchRecord) -> None:
        """Make the folder with its first record, replacing any earlier search."""
        self.delete()
        try:
            self.trials.mkdir(parents=True)
            self.write(record)
        except OSError:  # such as a full disk
            self.delete()
            raise

    def write(self, record: SearchRecord) -> None:
        """Replace the record atomically."""
        write_atomically(self.record_file, record.model_dump_json().encode())

    def read(self, kind: type[R]) -> R:
        """Read the record, or raise InputError if it is missing or damaged."""
        try:
            return kind.model_validate_json(self.record_file.read_bytes())
        except (OSError, ValidationError):
            raise InputError(f"The search is gone: cannot read {self.record_file}.") from None

    def delete(self) -> None:
        """Delete the folder, if it exists."""
        shutil.rmtree(self.path, ignore_errors=True)


class Search(Generic[R]):
    """A search as a reader sees it. Call `refresh` to catch up with the worker."""

    def __init__(self, folder: SearchFolder, record: R) -> None:
        self.folder, self.record = folder, record
        self.live: dict[str, Run] = {}  # the trials that are training now

    @property
    def id(self) -> str:
        """The name of its folder, by which a tuning is found."""
        return self.folder.path.name

    @property
    def status(self) -> Status:
        """How it ended, or "running"."""
        return self.record.ended.status if self.record.ended else "running"

    def refresh(self) -> bool:
        """Read the latest record, and return whether the search has ended."""
        if self.record.ended:
            return True
        alive = workers.is_alive(self.record.worker)  # asked first, as for a run
        self.record = self.folder.read(type(self.record))
        if not (alive or self.record.ended):
            ended = Ended(status="interrupted", message="The worker ended without finishing.")
            self.record = self.record.model_copy(update={"ended": ended})
        before, self.live = self.live, {}
        for trial in self.record.trials:
            if trial.training and not self.record.ended:
                with suppress(InputError):  # the search has just cleared its trials away
                    folder = RunFolder(self.folder.trials / trial.id)
                    self.live[trial.id] = before.get(trial.id) or Run(folder, alive=True)
                    self.live[trial.id].refresh(alive=True)
        return bool(self.record.ended)

    def stop(self) -> None:
        """Ask the search and its trials to stop.

        The worker looks for the stop file after making a trial, so no trial can be missed.
        """
        with suppress(FileNotFoundError):
            self.folder.stop_file.touch()
            for trial in self.folder.trials.iterdir():
                RunFolder(trial).send(Stop())


Diagnosing = Search[ExperimentRecord]
Fix = Search[FixRecord]
RateTest = Search[RateRecord]
Tuning = Search[TuneRecord]


def diagnosis_folder(run: RunFolder) -> SearchFolder:
    """Return the folder of a run's experiments. It lies inside the run's, and goes with it."""
    return SearchFolder(run.path / "diagnosis")


def fix_folder(run: RunFolder) -> SearchFolder:
    """Return the folder of a run's fix search, which also lies inside the run's."""
    return SearchFolder(run.path / "fix")


def latest_diagnosis(run: RunFolder) -> Diagnosing | None:
    """Return a run's diagnosis by experiment, running or ended, if it has one."""
    return _read_search(diagnosis_folder(run), ExperimentRecord)


def latest_fix(run: RunFolder) -> Fix | None:
    """Return a run's fix search, running or ended, if it has one."""
    return _read_search(fix_folder(run), FixRecord)


def _read_search(folder: SearchFolder, kind: type[R]) -> Search[R] | None:
    """Return the search in a folder, or None if there is none, or it is being made or deleted."""
    with suppress(InputError):
        search = Search(folder, folder.read(kind))
        search.refresh()
        return search
    return None


def running_experiments(run: RunFolder) -> Fix | Diagnosing | None:
    """Return a run's fix search or diagnosis, if one is running."""
    searches = (latest_fix(run), latest_diagnosis(run))
    return next((one for one in searches if one and one.status == "running"), None)


def finished_experiments(run: Run) -> ExperimentRecord | None:
    """Return the record of the diagnosis or fix that has tested the run as it now stands."""
    for latest in (latest_diagnosis, latest_fix):
        search = latest(run.folder) if run.ended else None
        if search and search.record.findings and search.record.is_about(run):
            return search.record
    return None


def kept_run(search: Search[Any]) -> Run | None:
    """Return the run that a search kept, unless it has been deleted since."""
    with suppress(InputError):
        return Run(RunFolder.of(search.record.result)) if search.record.result else None
    return None


def start_diagnosis(run: Run, worker: workers.Worker) -> Diagnosing:
    """Start a diagnosis by experiment, or return the one that is running or has answered."""
    return _start_experiments(
        run, worker, "diagnose", diagnosis_folder(run.folder), ExperimentRecord
    )


def start_fix(run: Run, worker: workers.Worker) -> Fix:
    """Start a fix search, or return the one that is running or has answered for this run."""
    return _start_experiments(run, worker, "fix", fix_folder(run.folder), FixRecord)


def _start_experiments(
    run: Run, worker: workers.Worker, job: str, folder: SearchFolder, kind: type[E]
) -> Search[E]:
    with run.folder.locked():
        if (earlier := _read_search(folder, kind)) and _can_reuse(earlier, run):
            return earlier
        record = kind(worker=worker.name, settings=run.settings, epochs=len(run.epochs))
        folder.begin(record)
    worker.submit(job, path=str(run.folder.path))
    return Search(folder, record)


def _can_reuse(search: Search[E], run: Run) -> bool:
    record = search.record
    if search.status == "running":
        return True
    has_answer = search.status == "finished" and bool(record.findings) and record.is_about(run)
    return has_answer and (not record.result or kept_run(search) is not None)


def start_rate_test(settings: Settings, worker: workers.Worker) -> RateTest:
    """Start a learning-rate search. The caller deletes its folder once it has ended."""
    folder = SearchFolder(private_folder("rate-tests") / secrets.token_hex(4))
    record = RateRecord(worker=worker.name, settings=settings)
    folder.begin(record)
    worker.submit("find_rate", path=str(folder.path))
    return Search(folder, record)


def start_tuning(record: TuneRecord, worker: workers.Worker) -> Tuning:
    """Start a tuning, and delete what remains of those that have ended."""
    for earlier in tunings():
        with suppress(OSError):
            age = time.time() - earlier.folder.record_file.stat().st_mtime
            if earlier.status != "running" and age > _KEPT_SECONDS:
                earlier.folder.delete()
    folder = SearchFolder(private_folder("tunings") / f"tune-{secrets.token_hex(3)}")
    record = record.model_copy(update={"worker": worker.name})
    folder.begin(record)
    worker.submit("tune", path=str(folder.path))
    return Search(folder, record)


def tunings() -> list[Tuning]:
    """Return the tunings that are running or have lately ended, the latest to begin first."""
    folders = map(SearchFolder, (home() / "tunings").glob("tune-*"))
    found = filter(None, (_read_search(folder, TuneRecord) for folder in folders))
    return sorted(
        found, key=lambda one: one.record.deadline - 60 * one.record.minutes, reverse=True
    )


def find_tuning(reference: str) -> Tuning | None:
    """Return the tuning with this id, or the latest for `tune`. None if it names something else."""
    if not re.fullmatch("tune(-[0-9a-f]{6})?", reference):
        return None
    for tuning in tunings():
        if reference in ("tune", tuning.id):
            return tuning
    raise InputError(f"There is no tuning '{reference}'. `mlplab runs` lists the tuned runs.")
