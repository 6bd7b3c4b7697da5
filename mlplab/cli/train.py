"""`run` and `attach`: training without the playground."""

import click

from mlplab.cli.follow import exit_code, follow, raise_if_refused
from mlplab.cli.options import chosen_preset, json_option, run_argument, set_option, target_option
from mlplab.cli.output import print_json, print_run
from mlplab.runs.folder import find_run
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.views.record import run_record


@click.command()
@click.argument("preset")
@target_option
@set_option
@json_option
@click.option("--detach", is_flag=True, help="Print the run's id once it has started, and return.")
def run(
    preset: str, target: str | None, assignments: tuple[str, ...], as_json: bool, detach: bool
) -> None:
    """Train PRESET, a name, a file or a table. Ctrl-C stops, and keeps the best weights."""
    chosen = chosen_preset(preset, assignments, target)
    with Worker() as worker:
        started = Run.start(chosen.settings, chosen.name, worker)
    follow(started, quiet=as_json or detach, until_started=detach, stop_on_interrupt=True)
    raise_if_refused(started, preset)
    if not detach or not started.started:
        _finish(started, as_json)
    elif as_json:
        print_json(run_record(started))
    else:
        click.echo(started.id)
        click.echo(
            f"Training in the background. `mlplab attach {started.id}` follows it.", err=True
        )


@click.command()
@run_argument
@json_option
def attach(reference: str, as_json: bool) -> None:
    """Follow a run to its end. Ctrl-C leaves it running."""
    attached = Run(find_run(reference))
    follow(attached, quiet=as_json)
    _finish(attached, as_json)


def _finish(run: Run, as_json: bool) -> None:
    print_run(run, as_json, followed=True)
    raise SystemExit(exit_code(run))
