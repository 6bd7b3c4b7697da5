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
_LONGEST_NAME = 26
_HEADINGS_WIDTH, _NARROWEST_COLUMN = 18, 13

Cells = dict[str, list[str]]  # for each heading, a cell for each run


def check_count(count: int) -> None:
    if count > MOST_RUNS:
        raise InputError(f"At most {MOST_RUNS} runs can share a chart, not {count:,}.")


def differing(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Each setting that is not the same for all, with its value for each run."""
    flat = [run.settings.flat() for run in runs]
    columns = {key: [settings[key] for settings in flat] for key in flat[0]}
    return {key: values for key, values in columns.items() if values.count(values[0]) < len(runs)}


def results(runs: Sequence[Run]) -> Cells:
    """How each run came out at its best epoch. Rows that no run has a figure for are left out."""
    metric = metric_names(runs)
    table: Cells = {}
    for run in runs:
        best, test = run.best, run.ended and run.ended.test
        for name, cell in {
            f"Val {metric}": score(best.val_score if best else None, run.metric),
            "Val loss": number(best.val_loss if best else None),
            f"Test {metric}": score(test.score if test else None, run.metric),
            "Best epoch": f"{best.epoch:,} of {len(run.epochs):,}" if best else "–",
            "Time": duration(run.seconds),
            "Parameters": f"{run.started.parameters:,}" if run.started else "–",
        }.items():
            table.setdefault(name, []).append(cell)
    return {name: cells for name, cells in table.items() if set(cells) != {"–"}}


def metric_names(runs: Sequence[Run]) -> str:
    metrics = {run.metric for run in runs}
    return metric_name(metrics.pop()) if len(metrics) == 1 else "score"


def caveat(runs: Sequence[Run]) -> str:
    """Why the scores may not be like for like, if they may not."""
    splitting = ("source", "target", "task", "validation", "test", "samples", "noise", "seed")
    changed = [key for key in differing(runs) if key.startswith("data.") and key[5:] in splitting]
    if not changed:
        return ""
    return f"Judged on different rows ({', '.join(changed)}), so the scores are not like for like."


def overlays(runs: Sequence[Run], rows: Rows = "val") -> list[Overlay]:
    return [Overlay(run, str(at + 1), PALETTE[at], rows) for at, run in enumerate(runs)]


def comparison_table(
    runs: Sequence[Run], width: int, cursor: int | None = None, rows: Rows = "val"
) -> Table:
    """The legend, with what differs. `cursor` is an epoch at which to read each run's curves."""
    figures = results(runs)
    if cursor:
        measures: dict[Measure, str] = {"score": metric_names(runs), "loss": "loss"}
        figures = {
            f"{words} at {cursor:,}": [reading(run, rows, measure, cursor) for run in runs]
            for measure, words in measures.items()
        } | figures
    settings = {short_key(k): list(map(setting, values)) for k, values in differing(runs).items()}
    if width < _HEADINGS_WIDTH + _NARROWEST_COLUMN * len(runs):
        return _line_each(runs, dict(list(figures.items())[:2]), settings)
    read = dict(list(figures.items())[: 2 if cursor else 0])
    return _column_each(runs, read | settings, {k: v for k, v in figures.items() if k not in read})


def _column_each(runs: Sequence[Run], first: Cells, rest: Cells) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(no_wrap=True)
    for at, run in enumerate(runs):
        head = _key(at) + " " + _name(run)
        table.add_column(head, overflow="fold", max_width=_LONGEST_NAME + 4)
    rest = rest | {"Status": [run.status for run in runs], "Run": [run.id for run in runs]}
    if any(run.note for run in runs):
        rest["Note"] = [run.note for run in runs]
    for style, part in (("bold", first), ("dim", rest)):
        for words, cells in part.items():
            table.add_row(Text(words, style), *map(plain, cells))
    return table


def _line_each(runs: Sequence[Run], figures: Cells, settings: Cells) -> Table:
    """For more runs than there is room to set side by side."""
    table = Table("", *figures, "", box=None, pad_edge=False)
    for column in table.columns[:-1]:
        column.no_wrap, column.justify = True, "right"
    for at, run in enumerate(runs):
        values = " ".join(
            f"{key}={cells[at].replace(', ', ',')}" for key, cells in settings.items()
        )
        fate = "" if run.status == "finished" else f" {run.status}"
        words = Text.assemble(_name(run), (fate, STATUS_STYLES[run.status]), " ", plain(values))
        table.add_row(_key(at), *(cells[at] for cells in figures.values()), words)
    return table


def _key(at: int) -> Text:
    return swatch(at, PALETTE[at]) + f" {at + 1}"


def _name(run: Run) -> Text:
    name = Text(one_line(run.name), "bold")
    name.truncate(_LONGEST_NAME, overflow="ellipsis")
    return name


def setting(value: Any) -> str:
    return format_value(value) or "–"
