"""The `sweep` command."""

import signal
from typing import NoReturn

import click

from mlplab import api
from mlplab.cli.exit_codes import exit_code
from mlplab.cli.follow import (
    follow_sweep,
    on_interrupt,
    raise_if_refused,
    warn_of_logout,
)
from mlplab.cli.options import chosen_preset, json_option, set_option, target_option
from mlplab.cli.output import print_json, print_sweep
from mlplab.model.tasks import TASKS
from mlplab.runs.workers import Worker
from mlplab.settings.edit import parse_assignments
from mlplab.settings.sweep_plan import parse_axes
from mlplab.sweeps.store import Sweep
from mlplab.views.record import brief_sweep_record

cluster_option = click.option(
    "--cluster",
    default="",
    metavar="ADDRESS",
    help="Train on the Dask scheduler at this address.",
)


@click.command()
@click.argument("preset")
@click.option(
    "--over",
    "axes",
    multiple=True,
    metavar="KEY=A,B,...",
    help="Values to try, or LOW..HIGH with --draws. May be repeated.",
)
@click.option("--seeds", type=click.IntRange(min=1), help="Runs of each choice of values.")
@click.option("--draws", type=click.IntRange(min=0), help="Random picks, in place of the grid.")
@click.option(
    "--rank-by",
    type=click.Choice(
        [key for task in TASKS.values() for key in task.metrics], case_sensitive=False
    ),
    metavar="METRIC",
    help="A key of a run's metrics, such as log_loss, f1 or mae. By default accuracy or r2, or"
    " auc if a class is rare.",
)
@target_option
@set_option
@cluster_option
@json_option
@click.option("--detach", is_flag=True, help="Print the sweep's id, and return.")
@click.pass_obj
def sweep(
    worker: Worker,
    preset: str,
    axes: tuple[str, ...],
    seeds: int | None,
    draws: int | None,
    rank_by: str | None,
    target: str | None,
    assignments: tuple[str, ...],
    cluster: str,
    as_json: bool,
    detach: bool,
) -> None:
    """Train many variations of PRESET at once, and rank them."""
    chosen = chosen_preset(preset, assignments, target, swept=parse_axes(axes))
    pinned = set(parse_assignments(assignments))
    if target is not None:
        pinned.add("data.target")
    plan = api.plan_sweep(chosen, parse_axes(axes), pinned, seeds, draws)
    with worker, on_interrupt(signal.default_int_handler):  # so that it can tidy up
        started = api.start_sweep(
            chosen.settings, plan, chosen.name, worker, cluster, rank_by or ""
        )
    if detach:
        if as_json:
            print_json(brief_sweep_record(started))
        else:
            click.echo(started.id)
        warn_of_logout()
        return
    follow_sweep(started, stop_on_interrupt=True)
    raise_if_refused(started, preset)
    finish_sweep(started, as_json)


def finish_sweep(ended: Sweep, as_json: bool) -> NoReturn:
    """Print an ended sweep, and exit with the code for its status."""
    print_sweep(ended, as_json)
    raise SystemExit(exit_code(ended.status))
