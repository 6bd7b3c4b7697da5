"""`run`, `attach` and `resume`: training without the playground."""

import os
from contextlib import suppress

import click

from mlplab import api
from mlplab.cli.exit_codes import FAILED, exit_code
from mlplab.cli.follow import follow, follow_sweep, raise_if_refused, warn_of_logout
from mlplab.cli.options import chosen_preset, json_option, run_argument, set_option, target_option
from mlplab.cli.output import print_json, print_run
from mlplab.cli.sweep import cluster_option, finish_sweep
from mlplab.cli.tune import finish_tuning, follow_tuning
from mlplab.errors import InputError
from mlplab.lessons.record import record_goals, record_lesson
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import find_tuning
from mlplab.runs.workers import Worker
from mlplab.settings.edit import change
from mlplab.settings.presets import Preset
from mlplab.sweeps.store import Sweep
from mlplab.views.record import run_record
from mlplab.views.text import printable


@click.command()
@click.argument("preset")
@target_option
@set_option
@json_option
@click.option("--detach", is_flag=True, help="Print the run's id once it has started, and return.")
@click.pass_obj
def run(
    worker: Worker,
    preset: str,
    target: str | None,
    assignments: tuple[str, ...],
    as_json: bool,
    detach: bool,
) -> None:
    """Train PRESET, a name, a file or a table. Ctrl-C stops, and keeps the best weights."""
    with worker:
        chosen = chosen_preset(preset, assignments, target)
        if chosen.sweep:
            hint = f"Training one run. For the whole sweep: mlplab sweep {printable(preset)}"
            click.echo(hint, err=True)
        started = _start(chosen, worker)
        record_lesson(started, chosen)
    follow(started, quiet=as_json or detach, until_started=detach, stop_on_interrupt=True)
    raise_if_refused(started, preset)
    if not detach or not started.started:
        _finish(started, as_json)
    elif as_json:
        print_json(run_record(started))
        warn_of_logout()
    else:
        click.echo(started.id)
        click.echo(
            f"Training in the background. `mlplab attach {started.id}` follows it.", err=True
        )
        warn_of_logout()


@click.command()
@run_argument
@json_option
def attach(reference: str, as_json: bool) -> None:
    """Follow a run, a sweep or a tuning to its end. Ctrl-C leaves it running."""
    if tuning := find_tuning(reference):
        follow_tuning(tuning, quiet=as_json)
        finish_tuning(tuning, as_json)
    attached = api.find(reference)
    if isinstance(attached, Sweep):
        follow_sweep(attached)
        finish_sweep(attached, as_json)
    follow(attached, quiet=as_json)
    _finish(attached, as_json)


@click.command()
@run_argument
@click.option("--epochs", type=click.IntRange(min=1), help="Train for this many more epochs.")
@cluster_option
@json_option
def resume(reference: str, epochs: int | None, cluster: str, as_json: bool) -> None:
    """Carry on a run or a sweep. It may be paused, stopped or interrupted."""
    found = api.find(reference)
    if isinstance(found, Sweep):
        if epochs:
            raise InputError("--epochs is for one run, not a sweep.")
        sweep = api.resume_sweep(found, cluster=cluster)
        follow_sweep(sweep, stop_on_interrupt=True)
        raise_if_refused(sweep, f"Sweep {sweep.id}")
        finish_sweep(sweep, as_json)
    if cluster:
        raise InputError("--cluster is for a sweep, not one run.")
    run = api.extend_run(found, epochs) if epochs else api.resume_run(found)
    if run.paused_at is not None:  # it was given more epochs while paused
        run = api.resume_run(run)
    follow(run, quiet=as_json, stop_on_interrupt=True)
    raise_if_refused(run, f"Run {run.id}")
    _finish(run, as_json)


def _start(preset: Preset, worker: Worker) -> Run:
    """Under torchrun every process comes here, and the first makes the run."""
    size = int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1
    if size == 1:
        return api.start_run(preset.settings, preset.name, worker)
    settings = change(preset.settings, {"train.devices": size})
    if os.environ["RANK"] != "0":
        worker.submit("join_torchrun", path=None, device=settings.train.device)
        worker.close()
        raise SystemExit(worker.process.wait() and FAILED)
    folder = RunFolder.create(settings, preset.name, worker.name)
    worker.submit("join_torchrun", path=str(folder.path), device=settings.train.device)
    return Run(folder)


def _finish(run: Run, as_json: bool) -> None:
    with suppress(OSError):  # the goals can be checked again from the run
        record_goals(run)
    print_run(run, as_json, followed=True)
    raise SystemExit(exit_code(run.status))
