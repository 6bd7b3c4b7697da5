"""The `diagnose`, `fix` and `find-lr` commands."""

from collections.abc import Callable
from typing import Any

import click
from rich.console import Group, RenderableType
from rich.text import Text

from mlplab import api
from mlplab.cli.consoles import stderr, stdout
from mlplab.cli.exit_codes import FAILED, exit_code
from mlplab.cli.follow import watch
from mlplab.cli.options import chosen_preset, json_option, run_argument, set_option, target_option
from mlplab.cli.output import print_json, print_run, print_table, print_text
from mlplab.errors import InputError
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from mlplab.runs.searches import Fix, Search, kept_run
from mlplab.runs.workers import Worker
from mlplab.settings.edit import differences
from mlplab.settings.presets import Preset, preset_paths, require_preset_name, save_preset
from mlplab.views.findings import set_options
from mlplab.views.record import run_record, search_record
from mlplab.views.searches import (
    diagnosis_verdict,
    difference,
    fix_verdict,
    rate_chart,
    rate_verdict,
    trial_table,
)
from mlplab.views.text import plain, printable, simple_table

_LIVE_ROWS = 14
_CHART_WIDTH, _CHART_HEIGHT = 100, 14


@click.command()
@run_argument
@json_option
@click.pass_obj
def diagnose(worker: Worker, reference: str, as_json: bool) -> None:
    """Find by experiment what holds RUN back.

    It is trained again with one thing changed at a time.
    """
    run = Run(find_run(reference))
    with worker:
        search = api.start_diagnosis(run, worker)
    _follow(search, f"Run {run.id}", lambda: diagnosis_verdict(search))
    if as_json:
        print_json(run_record(run) | {"diagnosis": search_record(search)})
    else:
        print_run(run, as_json=False)
        click.echo()
        print_table(*trial_table(search))
        print_text(diagnosis_verdict(search))
    raise SystemExit(exit_code(search.status))


@click.command()
@run_argument
@click.option("--save", "name", metavar="NAME", help="Keep the result as a preset of this name.")
@json_option
@click.pass_obj
def fix(worker: Worker, reference: str, name: str | None, as_json: bool) -> None:
    """Apply to RUN the changes that experiments bear out.

    The result is kept as a new run.
    """
    faulty = Run(find_run(reference))
    if name is not None:
        require_preset_name(name)
        if name in preset_paths():
            raise InputError(f"There is already a preset named {name}. Choose another name.")
    with worker:
        search = api.start_fix(faulty, worker)
    _follow(search, f"Run {faulty.id}", lambda: fix_verdict(search, faulty, None))
    fixed = kept_run(search)
    _print_fix(search, faulty, fixed, as_json)
    if name and (fixed or search.record.outcome == "healthy"):
        settings = (fixed or faulty).settings
        changed = difference(faulty.settings, settings).plain
        about = f"{faulty.name}, with {changed}." if changed else ""
        click.echo(printable(f"Saved as {save_preset(Preset(name, about, settings))}"), err=True)
    # That no remedy helped is an answer, and not a failure of the search.
    raise SystemExit(exit_code(search.status))


def _print_fix(search: Fix, faulty: Run, fixed: Run | None, as_json: bool) -> None:
    record, kept = search.record, fixed or faulty
    if as_json:
        changes = {
            key: new for key, (_, new) in differences(faulty.settings, kept.settings).items()
        }
        about: dict[str, Any] = {
            "of": faulty.id,
            "fault": record.fault,
            "outcome": record.outcome,
            "set": changes,
        }
        about["reasons"] = record.reasons
        print_json(run_record(kept) | {"fix": about | search_record(search)})
        return
    if fixed:
        print_run(fixed, as_json=False)
        click.echo()
    if record.trials:
        print_text(plain(f"Run {faulty.id}: {record.fault or 'no fault'}", "bold"))
        print_table(*trial_table(search))
        click.echo()
    print_text(fix_verdict(search, faulty, fixed))


@click.command("find-lr")
@click.argument("preset")
@target_option
@set_option
@json_option
@click.pass_obj
def find_lr(
    worker: Worker, preset: str, target: str | None, assignments: tuple[str, ...], as_json: bool
) -> None:
    """Suggest a learning rate for PRESET. A range test finds rates, and trials race them."""
    settings = chosen_preset(preset, assignments, target).settings
    with worker:
        test = api.start_rate_test(settings, worker)
    try:
        _follow(test, preset, lambda: rate_verdict(test))
    finally:
        api.discard_rate_test(test)
    record = test.record
    if as_json:
        curve = [{"lr": rate, "loss": loss} for rate, loss in record.curve]
        print_json(
            {"lr": record.rate, "metric": record.metric, "curve": curve} | search_record(test)
        )
    else:
        if stdout.is_terminal and record.curve:
            stdout.print(rate_chart(test, min(stdout.width, _CHART_WIDTH), _CHART_HEIGHT), "")
        if record.trials:
            print_table(*trial_table(test))
            click.echo()
        print_text(rate_verdict(test))
        if record.rate not in (None, settings.optimizer.lr):
            print_text(Text(f"To take it: {set_options({'optimizer.lr': record.rate})}", "dim"))
    raise SystemExit(exit_code(test.status) or (0 if record.rate else FAILED))


def _follow(search: Search[Any], origin: str, doing: Callable[[], Text]) -> None:
    def view() -> RenderableType:
        columns, rows = trial_table(search)
        return Group(doing(), simple_table(columns, rows[-_LIVE_ROWS:]) if rows else "")

    watch(search.refresh, view if stderr.is_terminal else None, search.stop)
    if (ended := search.record.ended) and ended.refused:
        raise InputError(f"{origin}: {ended.message}", ended.key)
