"""Runs side by side: their curves on one chart, and only the settings that differ."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from mlplab.errors import InputError
from mlplab.runs.run import Run
from mlplab.runs.sweep import short_key
from mlplab.settings.edit import format_value
from mlplab.views.chart import PALETTE, swatch
from mlplab.views.curves import Measure, Overlay, Rows, reading
from mlplab.views.text import STATUS_STYLES, duration, metric_name, number, one_line, plain, score

MOST_RUNS = len(PALETTE)
_LONGEST_NAME = 40


def check_count(count: int) -> None:
    if count > MOST_RUNS:
        raise InputError(f"At most {MOST_RUNS} runs can share a chart, not {count:,}.")


def differing(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Each setting that is not the same for all, with its value for each run."""
    flat = [run.settings.flat() for run in runs]
    columns = {key: [settings[key] for settings in flat] for key in flat[0]}
    return {key: values for key, values in columns.items() if values.count(values[0]) < len(runs)}


def results(runs: Sequence[Run]) -> dict[str, list[str]]:
    """How each run came out at its best epoch. Rows that no run has a figure for are left out."""
    metric = metric_names(runs)
    table: dict[str, list[str]] = {}
    for run in runs:
        best, test = run.best, run.ended and run.ended.test
        for name, cell in {
            f"Val {metric}": score(best.val_score if best else None, run.metric),
            "Val loss": number(best.val_loss if best else None),
            f"Test {metric}": score(test.score if test else None, run.metric),
            "Best epoch": f"{best.epoch:,} of {len(run.epochs):,}" if best else "–",
            "Time": duration(sum(epoch.seconds for epoch in run.epochs)),
            "Parameters": f"{run.started.parameters:,}" if run.started else "–",
        }.items():
            table.setdefault(name, []).append(cell)
    return {name: cells for name, cells in table.items() if set(cells) != {"–"}}


def metric_names(runs: Sequence[Run]) -> str:
    return " or ".join(sorted({metric_name(run.metric) for run in runs}, reverse=True))


def caveat(runs: Sequence[Run]) -> str:
    """Why the scores may not be like for like, if they may not."""
    splitting = ("source", "target", "task", "validation", "test", "samples", "noise", "seed")
    changed = [key for key in differing(runs) if key.startswith("data.") and key[5:] in splitting]
    if not changed:
        return ""
    return f"Judged on different rows ({', '.join(changed)}), so the scores are not like for like."


def overlays(runs: Sequence[Run], rows: Rows = "val") -> list[Overlay]:
    return [Overlay(run, str(at + 1), PALETTE[at], rows) for at, run in enumerate(runs)]


def comparison_table(runs: Sequence[Run], cursor: int | None = None, rows: Rows = "val") -> Table:
    """A column for each run, headed by its part of the legend. `cursor` is an epoch to read."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(style="dim", no_wrap=True)
    for at, run in enumerate(runs):
        name = plain(f" {at + 1} {one_line(run.name)}")
        name.truncate(_LONGEST_NAME, overflow="ellipsis")
        table.add_column(swatch(at, PALETTE[at]) + name, overflow="fold", vertical="top")
    if cursor:
        measures: dict[Measure, str] = {"loss": "loss", "score": metric_names(runs)}
        for measure, words in measures.items():
            read = (reading(run, rows, measure, cursor) for run in runs)
            table.add_row(f"{words} at {cursor:,}", *read, style="bold")
    for key, values in differing(runs).items():
        table.add_row(Text(short_key(key), "not dim bold"), *(plain(setting(v)) for v in values))
    for words, cells in results(runs).items():
        table.add_row(words, *cells)
    table.add_row("Status", *(Text(run.status, STATUS_STYLES[run.status]) for run in runs))
    table.add_row("Run", *(plain(run.id) for run in runs))
    if any(run.note for run in runs):
        table.add_row("Note", *(plain(run.note) for run in runs))
    return table


def setting(value: Any) -> str:
    return format_value(value) or "–"
