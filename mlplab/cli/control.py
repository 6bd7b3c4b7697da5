"""The `stop` and `delete` commands."""

import click

from mlplab import api
from mlplab.cli.follow import follow, follow_sweep, watch
from mlplab.cli.options import run_argument, runs_argument
from mlplab.runs.lookup import find_run, names_a_sweep
from mlplab.runs.run import Run
from mlplab.runs.searches import Tuning, find_tuning
from mlplab.sweeps.store import Sweep, find_sweep


@click.command()
@run_argument
def stop(reference: str) -> None:
    """Stop a run, its experiments, a sweep or a tuning.

    The best weights so far are kept.
    """
    if tuning := find_tuning(reference):
        _stop_tuning(tuning)
        return
    target = api.find(reference)
    match api.stop(target):
        case None:
            click.echo(f"{target.id} had already ended: {target.status}.")
            return
        case Run() as run:
            follow(run, quiet=True)
        case Sweep() as sweep:
            follow_sweep(sweep)
        case experiments:
            watch(experiments.refresh, None, None)
            click.echo(f"The experiments on {target.id} are now {experiments.status}.")
            return
    click.echo(f"{target.id} is now {target.status}. `mlplab resume {target.id}` carries it on.")


def _stop_tuning(tuning: Tuning) -> None:
    state = "is now" if tuning.status == "running" else "had already ended:"
    if tuning.status == "running":
        tuning.stop()
        watch(tuning.refresh, None, None)
    kept = f"It kept run {tuning.record.result}." if tuning.record.result else "It kept no run."
    click.echo(f"{tuning.id} {state} {tuning.status}. {kept}")


@click.command()
@runs_argument
def delete(references: tuple[str, ...]) -> None:
    """Delete runs or sweeps for good, with their weights."""
    targets = [find_sweep(name) if names_a_sweep(name) else find_run(name) for name in references]
    for id in api.delete(*targets):
        click.echo(f"Deleted {id}.")
