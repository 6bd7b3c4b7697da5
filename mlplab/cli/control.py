"""`stop` and `delete`."""

from contextlib import suppress

import click

from mlplab.cli.follow import follow
from mlplab.cli.options import run_argument
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder, find_run
from mlplab.runs.run import Run


@click.command()
@run_argument
def stop(reference: str) -> None:
    """Stop a run, keeping its best weights so far."""
    run = Run(find_run(reference))
    if run.ended:
        click.echo(f"Run {run.id} had already ended: {run.status}.")
        return
    run.stop()
    follow(run, quiet=True)
    click.echo(f"Run {run.id} {run.status} after {len(run.epochs)} epochs.")


@click.command()
@click.argument("references", metavar="RUN...", nargs=-1, required=True)
def delete(references: tuple[str, ...]) -> None:
    """Delete runs for good, with their weights."""
    folders = list(dict.fromkeys(find_run(reference) for reference in references))
    for folder in folders:
        if _is_running(folder):
            raise InputError(f"Run {folder.id} is still running. `mlplab stop {folder.id}` first.")
    for folder in folders:
        folder.delete()
        click.echo(f"Deleted run {folder.id}.")


def _is_running(folder: RunFolder) -> bool:
    with suppress(InputError):  # a damaged run can always go
        return Run(folder).status == "running"
    return False
