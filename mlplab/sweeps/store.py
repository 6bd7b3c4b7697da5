"""A sweep: a small file that lists ordinary runs. Its id begins with s, as no run's does."""

import secrets
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from mlplab.errors import InputError
from mlplab.runs import workers
from mlplab.runs.events import Status
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import overall_status
from mlplab.runs.migrations import FORMAT
from mlplab.runs.run import Run
from mlplab.runs.staging import recover, staged, sweep_path
from mlplab.settings.edit import format_value
from mlplab.settings.sweep_plan import SPLIT_SEED, SweepPoint
from mlplab.storage import home, private_folder, write_atomically


class Listed(BaseModel):
    """One choice of values in a sweep's file, with the id of its run for each seed."""

    changes: dict[str, Any]
    runs: list[str]


class SweepFile(BaseModel):
    """A sweep as it is stored."""

    format: int = FORMAT
    name: str
    created: datetime
    trials: list[Listed]
    rank_by: str = ""  # a key of the runs' `metrics`, or "" to let the data decide

    def folders(self) -> list[RunFolder]:
        """Return the folders of its runs, except those that have been deleted."""
        folders = (RunFolder.of(run) for trial in self.trials for run in trial.runs)
        return [folder for folder in folders if folder.header_file.exists()]


class Entry(NamedTuple):
    """One choice of values, with its run for each seed and each split."""

    changes: dict[str, Any]
    runs: list[Run]
    rank_by: str = ""  # the sweep's


class Sweep:
    """A sweep and its runs, as a reader sees them. Call `refresh` to catch up with the worker."""

    def __init__(self, id: str) -> None:
        self.file = read_sweep_file(id)
        self.id, self.name, self.created = id, self.file.name, self.file.created
        entries: dict[str, Entry] = {}
        for trial in self.file.trials:
            # Runs on other splits are repeats of one choice. A split that "wins" is only lucky.
            changes = {key: value for key, value in trial.changes.items() if key != SPLIT_SEED}
            entry = entries.setdefault(repr(changes), Entry(changes, [], self.file.rank_by))
            for run in trial.runs:
                with suppress(InputError):  # a deleted or damaged run hides no other
                    entry.runs.append(Run(RunFolder.of(run)))
        self.entries = list(entries.values())
        self.runs = [run for entry in self.entries for run in entry.runs]
        self.varied = list(self.file.trials[0].changes) if self.file.trials else []
        self.axes = [key for key in self.varied if key != SPLIT_SEED]  # those that are compared
        self._workers = {run.id: run.folder.worker_name() for run in self.runs}

    @classmethod
    def start(
        cls,
        trials: list[SweepPoint],
        name: str,
        worker: workers.Worker,
        cluster: str = "",
        rank_by: str = "",
    ) -> "Sweep":
        """Create the runs and the sweep's file, and hand them to the worker."""
        id, listed = f"s{secrets.token_hex(4)}", []
        with staged(id) as hidden:  # half a sweep could be neither resumed nor deleted as one
            for trial in trials:
                title = f"{name} {label(trial.changes)}".strip()
                runs = [RunFolder.create(one, title, worker.name, hidden).id for one in trial.runs]
                listed.append(Listed(changes=trial.changes, runs=runs))
            file = SweepFile(
                name=name, created=datetime.now().astimezone(), trials=listed, rank_by=rank_by
            )
            private_folder("sweeps")
            write_atomically(sweep_path(id), file.model_dump_json().encode())
        worker.submit("sweep", id=id, cluster=cluster)
        return cls(id)

    def refresh(self) -> bool:
        """Catch up with the runs, and say whether there was any news."""
        alive = {name: workers.is_alive(name) for name in set(self._workers.values())}
        news = [run.refresh(alive[self._workers[run.id]]) for run in self.runs]
        return any(news)

    def stop(self) -> None:
        """Ask every run that has not ended to stop."""
        for run in self.runs:
            if not run.ended:
                run.stop()

    def resume(self, worker: workers.Worker, cluster: str = "") -> "Sweep":
        """Resume the runs that did not finish, and return the sweep to follow from now on."""
        with ExitStack() as undo:
            for run in self.runs:
                if run.resumable:
                    run.reopen(worker)
                    undo.callback(run.undo_reopen)
            undo.pop_all()
        worker.submit("sweep", id=self.id, cluster=cluster)
        return Sweep(self.id)

    def delete(self) -> None:
        """Delete the sweep and its runs."""
        for folder in self.file.folders():
            folder.delete()
        sweep_path(self.id).unlink()

    @property
    def status(self) -> Status:
        """One status for all its runs."""
        return overall_status(run.status for run in self.runs)

    @property
    def fraction_done(self) -> float:
        """The mean progress of its runs, from 0 to 1."""
        fractions = (1 if run.ended else run.epochs_done / run.planned_epochs for run in self.runs)
        return sum(fractions) / max(1, len(self.runs))


def label(changes: dict[str, Any]) -> str:
    """Return changed settings as short text, such as `lr=0.01 hidden=[32]`."""
    return " ".join(f"{short_key(key)}={format_value(value)}" for key, value in changes.items())


def short_key(key: str) -> str:
    """Return a setting's key without its section, where that leaves it clear."""
    name = key.partition(".")[2]
    return {"optimizer.name": "optimizer", "data.seed": key}.get(key, name)


def read_sweep_file(id: str) -> SweepFile:
    """Read a sweep's file, or raise InputError if it is missing or damaged."""
    recover()
    try:
        return SweepFile.model_validate_json(sweep_path(id).read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"Sweep {id} is damaged: cannot read {sweep_path(id)}. Its runs are still in"
            " `mlplab runs`, and that file can be removed."
        ) from None


def sweep_ids() -> list[str]:
    """Return the ids of all sweeps, newest first."""
    paths = sorted(home().glob("sweeps/s*.json"), key=lambda path: -path.stat().st_mtime_ns)
    return [path.stem for path in paths]


def sweep_training(run: Run) -> str | None:
    """Return the id of the sweep whose worker has this run along with others, if there is one."""
    worker = run.folder.worker_name()
    for id in sweep_ids():
        with suppress(InputError):
            file = read_sweep_file(id)
            if any(run.id in trial.runs for trial in file.trials):
                others = (folder for folder in file.folders() if folder != run.folder)
                return id if any(folder.worker_name() == worker for folder in others) else None
    return None


def find_sweep(reference: str) -> Sweep:
    """Find a sweep by id, by a unique prefix of one, or by `sweep` for the latest."""
    ids = sweep_ids()
    matches = ids[:1] if reference == "sweep" else [id for id in ids if id.startswith(reference)]
    if len(matches) != 1:
        count = "Several sweeps are" if matches else "No sweep is"
        raise InputError(f"{count} '{reference}'. `mlplab sweeps` lists the sweeps.")
    return Sweep(matches[0])
