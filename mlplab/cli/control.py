"""`stop` and `delete`."""

from contextlib import suppress

import click

from mlplab.cli.follow import follow, follow_sweep, watch
from mlplab.cli.options import run_argument, runs_argument
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder, find_run
from mlplab.runs.run import Run
from mlplab.runs.searches import running_fix
from mlplab.runs.sweep import Sweep, find_sweep, names_a_sweep


@click.command()
@run_argument
def stop(reference: str) -> None:
    """Stop a run, its fix or a sweep, keeping the best weights so far."""
    target = find_sweep(reference) if names_a_sweep(reference) else Run(find_run(reference))
    if isinstance(target, Run) and target.ended and (fix := running_fix(target.folder)):
        fix.stop()
        watch(fix.refresh, None, None)
        click.echo(f"The fix of {target.id} is now {fix.status}.")
        return
    if target.status != "running":
        click.echo(f"{target.id} had already ended: {target.status}.")
        return
    target.stop()
    if isinstance(target, Sweep):
        follow_sweep(target)
    else:
        follow(target, quiet=True)
    click.echo(f"{target.id} is now {target.status}. `mlplab resume {target.id}` carries it on.")


@click.command()
@runs_argument
def delete(references: tuple[str, ...]) -> None:
    """Delete runs or sweeps for good, with their weights."""
    targets = [find_sweep(name) if names_a_sweep(name) else find_run(name) for name in references]
    for target in targets:
        if _is_running(target):
            raise InputError(f"{target.id} is still running. `mlplab stop {target.id}` first.")
    for target in targets:
        with suppress(FileNotFoundError):  # named twice, or with its sweep
            target.delete()
            click.echo(f"Deleted {target.id}.")


def _is_running(target: RunFolder | Sweep) -> bool:
    if isinstance(target, RunFolder) and running_fix(target):
        return True
    with suppress(InputError):  # a damaged run can always go
        return (target if isinstance(target, Sweep) else Run(target)).status == "running"
    return False
