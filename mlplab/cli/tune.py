"""The `tune` command."""

import time
from functools import partial
from typing import NoReturn

import click
from rich.text import Text

from mlplab import api
from mlplab.cli.consoles import stderr
from mlplab.cli.exit_codes import exit_code
from mlplab.cli.follow import warn_of_logout, watch
from mlplab.cli.options import chosen_preset, json_option, set_option, target_option
from mlplab.cli.output import print_json, print_run, print_table, print_text
from mlplab.cli.sweep import cluster_option
from mlplab.errors import InputError
from mlplab.runs.searches import Tuning, kept_run
from mlplab.runs.workers import Worker
from mlplab.settings.edit import differences, parse_assignments
from mlplab.views.record import run_record, search_record
from mlplab.views.tuning import leading_trials, tuning_progress_view, tuning_status, tuning_verdict

_ROWS = 8
_LINE_SECONDS = 10  # between lines of progress, where there is no terminal to redraw


@click.command()
@click.argument("preset")
@click.option(
    "--minutes",
    type=float,
    default=api.TUNING_MINUTES,
    show_default=True,
    metavar="N",
    help="The time for the whole command.",
)
@target_option
@set_option
@cluster_option
@json_option
@click.pass_obj
def tune(
    worker: Worker,
    preset: str,
    minutes: float,
    target: str | None,
    assignments: tuple[str, ...],
    cluster: str,
    as_json: bool,
) -> None:
    """Search for PRESET's best settings within a time.

    The best model is kept as a run. Settings given with --set stay as they are.
    Ctrl-C stops, and keeps the best so far.
    """
    began = time.time()
    with worker:
        chosen = chosen_preset(preset, assignments, target)
        pinned = parse_assignments(assignments).keys()
        tuning = api.start_tuning(
            chosen.settings, chosen.name, minutes, pinned, worker, cluster, began
        )
    if not as_json:
        again = f"If this terminal closes, `mlplab attach {tuning.id}` follows the tuning again."
        stderr.print(Text(again, "dim"), soft_wrap=True)
        warn_of_logout()
    follow_tuning(tuning, quiet=as_json, stop_on_interrupt=True)
    finish_tuning(tuning, as_json)


def follow_tuning(tuning: Tuning, quiet: bool, stop_on_interrupt: bool = False) -> None:
    """Wait for a tuning, with its best trials on a terminal, or a line now and then in a pipe."""
    next_line = 0.0

    def is_over() -> bool:
        nonlocal next_line
        if tuning.refresh():
            return True
        if not (quiet or stderr.is_terminal) and time.monotonic() >= next_line:
            stderr.print(Text(tuning_status(tuning)), soft_wrap=True)
            next_line = time.monotonic() + _LINE_SECONDS
        return False

    view = partial(tuning_progress_view, tuning, _ROWS) if stderr.is_terminal else None
    watch(is_over, view, tuning.stop if stop_on_interrupt else None)


def finish_tuning(tuning: Tuning, as_json: bool) -> NoReturn:
    """Print an ended tuning with the run that it kept, and exit with the code for its status."""
    record, kept = tuning.record, kept_run(tuning)
    if record.ended and record.ended.refused:
        raise InputError(f"{record.name}: {record.ended.message}", record.ended.key)
    if as_json:
        changed = differences(record.settings, kept.settings) if kept else {}
        about = {
            "id": tuning.id,
            "minutes": record.minutes,
            "set": {key: new for key, (_, new) in changed.items()},
        }
        print_json((run_record(kept) if kept else {}) | {"tune": about | search_record(tuning)})
    else:
        if kept:
            print_run(kept, as_json=False)
            click.echo()
            print_table(*leading_trials(tuning, _ROWS))
            click.echo()
        print_text(tuning_verdict(tuning, kept))
    raise SystemExit(exit_code(tuning.status))
