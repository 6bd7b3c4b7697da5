"""Printing results: laid out for a terminal, as plain lines for a pipe, or as JSON."""

import json
import math
from collections.abc import Sequence
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mlplab.diagnosis.diagnose import diagnose
from mlplab.runs.run import Run
from mlplab.views.findings import findings_text
from mlplab.views.record import run_record
from mlplab.views.summary import epoch_line, epoch_table, heading, outcome, telling_epochs

stdout = Console(highlight=False, markup=False, emoji=False)
stderr = Console(highlight=False, markup=False, emoji=False, stderr=True)

_CHART_HEIGHT = 14
_WIDEST = 120


def print_json(value: Any) -> None:
    click.echo(json.dumps(_finite(value), allow_nan=False))


def print_text(text: Text) -> None:
    """Wrapped for a terminal; in a pipe each line stays whole, for grep."""
    if stdout.is_terminal:
        stdout.print(text, width=min(stdout.width, _WIDEST))
    else:
        click.echo(text.plain)


def print_table(columns: Sequence[str], rows: Sequence[Sequence[Text]]) -> None:
    """The last column wraps on a terminal. In a pipe, each row is one line of tabbed fields."""
    if not stdout.is_terminal:
        for row in rows:
            click.echo("\t".join(" ".join(cell.plain.split()) for cell in row))
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(column, no_wrap=column != columns[-1])
    for row in rows:
        table.add_row(*row)
    stdout.print(table)


def print_run(run: Run, as_json: bool, followed: bool = False) -> None:
    """`followed` says that a pipe has already had the heading and the epochs."""
    if as_json:
        print_json(run_record(run))
        return
    if stdout.is_terminal:
        print_text(heading(run))
        if run.epochs:
            stdout.print("", epoch_table(run, telling_epochs(run)), "")
            _print_charts(run)
    elif not (followed and run.started):
        print_text(heading(run))
        for epoch in run.epochs:
            click.echo(epoch_line(epoch, run.metric))
    print_text(outcome(run))
    if run.started:
        print_text(Text("\n") + findings_text(diagnose(run)))


def _print_charts(run: Run) -> None:
    from mlplab.views.curves import loss_chart, score_chart  # plotext is slow to load

    width = min(stdout.width, _WIDEST) // 2 - 1
    charts = Table.grid(padding=(0, 2))
    charts.add_row(loss_chart(run, width, _CHART_HEIGHT), score_chart(run, width, _CHART_HEIGHT))
    stdout.print(charts, "")


def _finite(value: Any) -> Any:
    """Strict JSON has no NaN or Infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
