"""The use cases: starting, resuming, stopping and deleting runs, sweeps and searches.

Every front end calls these functions and holds no rules of its own, so all refuse the same things.
A refusal is an `InputError`, and changes nothing. Nothing here waits for training or loads torch:
the caller follows what is returned, by calling its `refresh`.

A function that trains takes a `Worker`. Given none, it starts one that exits when the job is done.
What can be done with a trained model is in `mlplab.export`.
"""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlplab.data.sources import SHAPES
from mlplab.diagnosis.reference import estimated_seconds, references
from mlplab.errors import InputError
from mlplab.model.tasks import TASKS, TaskName
from mlplab.runs import searches
from mlplab.runs.commands import Command
from mlplab.runs.folder import RunFolder
from mlplab.runs.frames import discard_unused_frame
from mlplab.runs.lookup import find_run, names_a_sweep
from mlplab.runs.run import Run
from mlplab.runs.searches import Diagnosing, Fix, RateTest, TuneRecord, Tuning
from mlplab.runs.workers import Worker
from mlplab.settings.edit import change
from mlplab.settings.keys import keys
from mlplab.settings.presets import Preset, anchored, anchored_plan, find_preset
from mlplab.settings.recipe import TableSize, recipe
from mlplab.settings.schema import TRAITS, DataSettings, Settings
from mlplab.settings.sweep_plan import Plan, trials
from mlplab.sweeps.store import Sweep, find_sweep, sweep_training

QUICK_RUN_SECONDS = 0.5  # the experiments on such a run take a few seconds at most
TUNING_MINUTES = 5.0
MOST_TUNING_MINUTES = 7 * 24 * 60


def find(reference: str) -> Run | Sweep:
    """Return the run or sweep named by an id, the start of one, `last` or `sweep`."""
    return find_sweep(reference) if names_a_sweep(reference) else Run(find_run(reference))


def choose_preset(
    name_or_path: str,
    changes: Mapping[str, Any],
    target: str | None = None,
    swept: Collection[str] = (),
) -> Preset:
    """Return a preset, or a table's recipe, with changes by dotted key and a target column.

    `swept` are the keys that a sweep is about to vary.
    """
    preset, changes = find_preset(name_or_path), anchored(dict(changes), Path())
    if target is not None:
        if not (preset.settings.data.is_table or "data.source" in changes):
            raise InputError(f"A target is for tables, and {name_or_path} has none.", "data.target")
        if changes.setdefault("data.target", target) != target:
            raise InputError(
                f"The target is {target!r}, but data.target is {changes['data.target']!r}."
                " A run predicts one column.",
                "data.target",
            )
    if preset.path is None:
        from mlplab.data.tables.size import table_size  # Arrow is slow to load

        chosen = [*changes, *swept]
        typical = change(preset.settings, recipe(TableSize(), chosen) | changes, name_or_path)
        changes = recipe(table_size(typical.data), chosen) | changes
    return replace(preset, settings=change(preset.settings, changes, name_or_path))


def ineffective_keys(settings: Settings, changed: Collection[str]) -> list[str]:
    """Return the changed keys that are off their defaults, yet do not apply to these settings."""
    values = settings.flat()
    return [
        key
        for key in changed
        if not TRAITS[key].applies(values) and values[key] != keys()[key].default
    ]


# Runs


def start_run(
    settings: Settings, name: str, worker: Worker | None = None, first: Sequence[Command] = ()
) -> Run:
    """Start a new run. The worker obeys the `first` commands before it takes a step."""
    with _given_or_new(worker) as worker:
        return Run.start(settings, name, worker, *first)


def resume_run(run: Run, worker: Worker | None = None, first: Sequence[Command] = ()) -> Run:
    """Carry on a paused, stopped, interrupted or failed run, and return the run to follow."""
    require_resumable(run)
    if run.paused_at is not None:
        run.unpause()
        run.folder.send(*first)
        run.paused_at = None
        return run
    with _given_or_new(worker) as worker:
        return run.resume(worker, *first)


def extend_run(
    run: Run, epochs: int, worker: Worker | None = None, first: Sequence[Command] = ()
) -> Run:
    """Train a run for `epochs` more, whether or not it has ended, and return the run to follow."""
    if run.status == "diverged":
        raise InputError(f"Run {run.id} diverged, and would only diverge again.")
    if run.status == "running" and (sweep := sweep_training(run)):
        raise InputError(f"Run {run.id} is training in sweep {sweep}. Wait for it to end first.")
    with _given_or_new(worker) as worker:
        return run.extend(epochs, worker, *first)


def require_resumable(run: Run) -> None:
    """Raise unless `resume_run` would accept the run."""
    if run.resumable or run.paused_at is not None:
        return
    advice = {
        "running": "There is nothing to resume: attach to it instead.",
        "finished": f"There is nothing to resume: `mlplab resume {run.id} --epochs N` trains it"
        " further.",
        "diverged": "It would only diverge again.",
    }
    raise InputError(f"Run {run.id} is {run.status}. {advice[run.status]}")


def raise_if_refused(started: Run | Sweep) -> None:
    """Raise the worker's refusal of a run or a sweep that was just started or resumed.

    Some bad input shows only once the worker has read the data. What is new and was refused whole
    is deleted, since it is an error and not a run to keep.
    """
    runs = started.runs if isinstance(started, Sweep) else [started]
    refused = [(run, run.refusal) for run in runs if run.refusal]
    if len(refused) < len(runs) or (isinstance(started, Sweep) and started.status == "finished"):
        # Of a sweep, only a refusal that keeps it from finishing, and that no status shows.
        refused = [pair for pair in refused if pair[0].status in ("stopped", "interrupted")]
    elif not any(run.started or run.reopened for run in runs):
        with suppress(FileNotFoundError):  # deleted from another terminal
            (started if isinstance(started, Sweep) else started.folder).delete()
    if refused:
        _, refusal = refused[0]
        raise InputError(refusal.message, refusal.key)


# Sweeps


def plan_sweep(
    preset: Preset,
    over: Mapping[str, Any],
    pinned: Collection[str] = (),
    seeds: int | None = None,
    draws: int | None = None,
) -> Plan:
    """Return the preset's own sweep, if it has one, with the axes in `over` added.

    `pinned` are the keys that the user set to one value, which the preset then does not vary.
    """
    own = preset.sweep or Plan()
    if both := [key for key in over if key in pinned]:
        raise InputError(f"{both[0]} is both swept and set to one value. Give one or the other.")
    axes = {key: axis for key, axis in own.over.items() if key not in pinned} | dict(over)
    if not (axes or seeds or preset.sweep):
        raise InputError("There is nothing to vary. Give --over KEY=A,B or --seeds N.")
    plan = replace(
        own, over=axes, seeds=seeds or own.seeds, draws=own.draws if draws is None else draws
    )
    return anchored_plan(plan, Path())


def start_sweep(
    settings: Settings,
    plan: Plan,
    name: str,
    worker: Worker | None = None,
    cluster: str = "",
    rank_by: str = "",
) -> Sweep:
    """Start the runs that `plan` makes of `settings`, here or on a Dask scheduler's `cluster`.

    `rank_by` is a key of the runs' `metrics`. By default it is the score, or AUC for a rare class.
    """
    _require_dask(cluster)
    planned = trials(settings, plan)
    if rank_by:
        _require_metric(rank_by, planned[0].runs[0].data)
    with _given_or_new(worker) as worker:
        return Sweep.start(planned, name, worker, cluster, rank_by)


def resume_sweep(sweep: Sweep, worker: Worker | None = None, cluster: str = "") -> Sweep:
    """Train the runs of a sweep that did not finish, and return the sweep to follow."""
    _require_dask(cluster)
    if sweep.status == "running":
        raise InputError(f"Sweep {sweep.id} is still running.")
    with _given_or_new(worker) as worker:
        return sweep.resume(worker, cluster)


def _require_metric(metric: str, data: DataSettings) -> None:
    if data.is_table:
        from mlplab.data.tables.size import table_size

        if (size := table_size(data)) == TableSize():
            return  # it cannot be read, which training will explain
        classifies = size.classifies
    else:
        classifies = SHAPES[data.source].outputs > 1
    task: TaskName = "classification" if classifies else "regression"
    if metric not in TASKS[task].metrics:
        allowed = ", ".join(TASKS[task].metrics)
        raise InputError(f"A {task} cannot be ranked by {metric}. Allowed here: {allowed}.")


def _require_dask(cluster: str) -> None:
    if cluster and not find_spec("distributed"):
        raise InputError("--cluster needs Dask. In mlplab's clone: pip install '.[cluster]'")


# Searches


def start_diagnosis(run: Run, worker: Worker | None = None) -> Diagnosing:
    """Start a diagnosis by experiment, or return the one that is running or has answered."""
    require_diagnosable(run)
    with _given_or_new(worker) as worker:
        return searches.start_diagnosis(run, worker)


def is_quick_to_diagnose(run: Run) -> bool:
    """Return whether a run has yet to be tested, and its experiments would take only seconds."""
    if run.status not in ("finished", "diverged") or not (run.started and run.probes):
        return False
    data = run.started.data
    repeated = change(run.settings, {"train.epochs": run.planned_epochs})
    reference = change(run.settings, references(run.settings, data)[0])
    is_quick = (
        max(estimated_seconds(one, data) for one in (repeated, reference)) < QUICK_RUN_SECONDS
    )
    return is_quick and not searches.finished_experiments(run)


def start_fix(run: Run, worker: Worker | None = None) -> Fix:
    """Start a fix search, or return the one that is running or has already answered."""
    require_diagnosable(run)
    with _given_or_new(worker) as worker:
        return searches.start_fix(run, worker)


def require_diagnosable(run: Run) -> None:
    """Raise unless `start_diagnosis` and `start_fix` would accept the run."""
    if run.status == "running":
        raise InputError(f"Run {run.id} is still running. Wait for it, or stop it first.")
    if not run.probes:
        why = f" {run.ended.message}" if run.ended and run.ended.message else ""
        raise InputError(f"Run {run.id} never began training, so it has no diagnosis.{why}")


def start_rate_test(settings: Settings, worker: Worker | None = None) -> RateTest:
    """Start a learning-rate range test. The caller ends it with `discard_rate_test`."""
    with _given_or_new(worker) as worker:
        return searches.start_rate_test(settings, worker)


def discard_rate_test(test: RateTest) -> None:
    """Stop a range test if it is running, and remove its files. Its record stays readable."""
    test.stop()
    test.folder.delete()


def start_tuning(
    settings: Settings,
    name: str,
    minutes: float = TUNING_MINUTES,
    pinned: Collection[str] = (),
    worker: Worker | None = None,
    cluster: str = "",
    began: float | None = None,
) -> Tuning:
    """Start a search for the best model, which leaves the `pinned` keys alone.

    It ends `minutes` after `began`, a value of `time.time` that is by default now.
    """
    require_tuning_minutes(minutes)
    _require_dask(cluster)
    record = TuneRecord(
        settings=settings,
        name=name,
        minutes=minutes,
        deadline=(began or time.time()) + 60 * minutes,
        pinned=list(pinned),
        cluster=cluster,
    )
    with _given_or_new(worker) as worker:
        return searches.start_tuning(record, worker)


def require_tuning_minutes(minutes: float) -> None:
    """Raise unless `start_tuning` would accept this time."""
    if not 0 < minutes <= MOST_TUNING_MINUTES:
        raise InputError(
            f"The minutes must be above 0 and at most {MOST_TUNING_MINUTES:,} (a week),"
            f" not {minutes:g}."
        )


# Stopping and deleting


def stop(target: Run | Sweep) -> Run | Sweep | Fix | Diagnosing | None:
    """Ask a run, its experiments or a sweep to stop, keeping the best weights so far.

    Returns what is now stopping, for the caller to follow, or None if nothing was running.
    """
    running: Run | Sweep | Fix | Diagnosing | None = target
    if target.status != "running":
        running = searches.running_experiments(target.folder) if isinstance(target, Run) else None
    if running:
        running.stop()
    return running


def delete(*targets: RunFolder | Sweep) -> list[str]:
    """Delete runs and sweeps with their weights, and return their ids. It is all of them or none.

    A run is given as its folder, so that a damaged one can be deleted too.
    """
    for target in targets:
        _require_deletable(target)
    sources = {source for target in targets for source in _sources(target)}
    deleted = []
    for target in targets:
        with suppress(FileNotFoundError):  # named twice, or with its sweep
            target.delete()
            deleted.append(target.id)
    for source in sources:
        discard_unused_frame(source)
    return deleted


def _require_deletable(target: RunFolder | Sweep) -> None:
    """Raise if a run, a run of a sweep, or experiments on either are running."""
    for folder in target.file.folders() if isinstance(target, Sweep) else [target]:
        if searches.running_experiments(folder):
            raise InputError(
                f"Experiments on {folder.id} are still running. `mlplab stop {folder.id}` first."
            )
        if _is_running(folder):
            raise InputError(f"{target.id} is still running. `mlplab stop {target.id}` first.")


def _sources(target: RunFolder | Sweep) -> Iterator[Path]:
    for folder in target.file.folders() if isinstance(target, Sweep) else [target]:
        with suppress(InputError):  # a damaged run names none
            yield Path(folder.header().settings.data.source)


def _is_running(folder: RunFolder) -> bool:
    try:
        return Run(folder).status == "running"
    except InputError:  # a damaged run can always be deleted
        return False


def _given_or_new(worker: Worker | None) -> AbstractContextManager[Worker]:
    """The caller's worker, left open, or a new one that is closed after the block."""
    return nullcontext(worker) if worker else Worker()
