"""Runs side by side: their curves on one chart, and only the settings that differ."""

from collections.abc import Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from mlplab.errors import InputError
from mlplab.formatting import duration, metric_name, number, score
from mlplab.runs.run import Run
from mlplab.settings.edit import format_value
from mlplab.settings.schema import TRAITS
from mlplab.sweeps.store import short_key
from mlplab.views.chart import PALETTE, swatch
from mlplab.views.curves import Measure, Overlay, SetName, reading
from mlplab.views.text import STATUS_STYLES, one_line, plain, ruled_table, shortened

MAX_RUNS = len(PALETTE)
_LONGEST_NAME = 36
_HEADINGS_WIDTH, _NARROWEST_COLUMN = 18, 13
_PLACES = ("data.source", "data.folder")


TableRows = dict[str, list[str]]  # for each heading, a cell for each run


def check_count(count: int) -> None:
    """Raise InputError if there are more runs than a chart has colours for."""
    if count > MAX_RUNS:
        raise InputError(f"At most {MAX_RUNS} runs can share a chart, not {count:,}.")


def differing(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Return each setting that is not the same for all, with its value for each run."""
    flat = [run.settings.flat() for run in runs]
    # Copies of one table, as on the machines of a class, are the same data wherever they lie.
    unlisted = _PLACES if len(_checksums(runs)) == 1 and all(run.started for run in runs) else ()
    columns = {key: [each[key] for each in flat] for key in flat[0] if key not in unlisted}
    return {key: values for key, values in columns.items() if values.count(values[0]) < len(runs)}


def results(runs: Sequence[Run]) -> TableRows:
    """Return each run's results at its best epoch, without the rows that no run has."""
    metric = metric_names(runs)
    table: TableRows = {}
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
    """Return the name of the runs' metric, or "score" if they have different ones."""
    metrics = {run.metric for run in runs}
    return metric_name(metrics.pop()) if len(metrics) == 1 else "score"


def caveat(runs: Sequence[Run]) -> str:
    """Return a warning if the runs were scored on different rows, or else ""."""
    of_data = [key for key in differing(runs) if key.startswith("data.")]
    changed = ", ".join(key for key in of_data if TRAITS[key].changes_split)
    if not of_data and runs[0].settings.data.is_table and len(_checksums(runs)) > 1:
        changed = "the table changed"
    if not changed:
        return ""
    return f"Judged on different rows ({changed}), so the scores are not like for like."


def _checksums(runs: Sequence[Run]) -> set[int]:
    return {run.started.data_checksum for run in runs if run.started}


def overlays(runs: Sequence[Run], rows: SetName = "val") -> list[Overlay]:
    """Return a numbered, coloured curve for each run."""
    return [Overlay(run, str(at + 1), PALETTE[at], rows) for at, run in enumerate(runs)]


def comparison_table(
    runs: Sequence[Run], width: int, cursor: int | None = None, rows: SetName = "val"
) -> RenderableType:
    """Return the legend, with what differs. `cursor` is an epoch to read values at."""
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
    rest = {words: cells for words, cells in figures.items() if words not in read}
    return _column_each(runs, read | settings, rest, (width - _HEADINGS_WIDTH) // len(runs) - 1)


def _column_each(runs: Sequence[Run], first: TableRows, rest: TableRows, room: int) -> Group:
    """Return a table with a column for each run. Names longer than `room` go above it, whole."""
    names = [_key(at) + plain(f" {one_line(run.name)}", "bold") for at, run in enumerate(runs)]
    fit = all(name.cell_len <= room for name in names)
    table = ruled_table()
    table.add_column(no_wrap=True)
    for at, name in enumerate(names):
        table.add_column(name if fit else _key(at), overflow="fold")
    if "source" in first:
        first = first | {"source": [shortened(path, room) for path in first["source"]]}
    rest = rest | {"Status": [run.status for run in runs], "Run": [run.id for run in runs]}
    if any(run.note for run in runs):
        rest["Note"] = [run.note for run in runs]
    for style, part in (("bold", first), ("dim", rest)):
        for words, cells in part.items():
            table.add_row(Text(words, style), *map(plain, cells))
    return Group(table) if fit else Group(*names, table)


def _line_each(runs: Sequence[Run], figures: TableRows, settings: TableRows) -> Table:
    """Return a table with a line for each run, for when they do not fit side by side."""
    table = Table("", *figures, "", box=None, pad_edge=False)
    for column in table.columns[:-1]:
        column.no_wrap, column.justify = True, "right"
    for at, run in enumerate(runs):
        values = " ".join(
            f"{key}={cells[at].replace(', ', ',')}" for key, cells in settings.items()
        )
        status = "" if run.status == "finished" else f" {run.status}"
        name = (shortened(run.name, _LONGEST_NAME), "bold")
        words = Text.assemble(name, (status, STATUS_STYLES[run.status]), " ", plain(values))
        table.add_row(_key(at), *(cells[at] for cells in figures.values()), words)
    return table


def _key(at: int) -> Text:
    return swatch(at, PALETTE[at]) + f" {at + 1}"


def setting(value: Any) -> str:
    """Format a setting's value for a table's cell."""
    return format_value(value) or "–"
