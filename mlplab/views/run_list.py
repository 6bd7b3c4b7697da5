"""The history's list of runs: its columns, its order and its filter."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rich.text import Text

from mlplab.formatting import counted, duration, minute, number, score
from mlplab.runs.index import Summary
from mlplab.views.chart import PALETTE
from mlplab.views.text import STATUS_STYLES, one_line, plain, shortened

_PICK = 2  # columns before the first, for a picked run's number
_GAP = 2


class ListColumn(NamedTuple):
    """One column of the list: its width, its text, and how it sorts."""

    width: int  # at least
    needs: int  # it is left out of a table narrower than this
    cell: Callable[[Summary], str]
    key: Callable[[Summary], Any]  # None sorts last
    descending: bool = False  # at first
    right: bool = False
    grows: int = 0  # its part of any spare width


COLUMNS = {
    "Started": ListColumn(11, 0, lambda r: minute(r.created)[5:], lambda r: r.age_order, True),
    "Name": ListColumn(
        8, 0, lambda r: r.name or f"damaged run {r.id}", lambda r: r.name.casefold(), grows=5
    ),
    "Status": ListColumn(11, 0, lambda r: r.state, lambda r: r.state),
    "Score": ListColumn(
        7, 0, lambda r: score(r.headline_score, r.metric), lambda r: r.headline_score, True, True
    ),
    "Loss": ListColumn(8, 0, lambda r: number(r.val_loss), lambda r: r.val_loss, False, True),
    "Epochs": ListColumn(
        8, 125, lambda r: f"{r.epochs_done:,}", lambda r: r.epochs_done, True, True
    ),
    "Time": ListColumn(11, 165, lambda r: duration(r.seconds), lambda r: r.seconds, True, True),
    "Data": ListColumn(13, 145, lambda r: r.source, lambda r: r.source.casefold()),
    "Network": ListColumn(9, 96, lambda r: r.network, lambda r: r.network, grows=1),
    "Optimizer": ListColumn(12, 110, lambda r: r.optimizer, lambda r: r.optimizer),
    "Run": ListColumn(8, 180, lambda r: r.id, lambda r: r.id),
    "Note": ListColumn(6, 0, lambda r: r.note, lambda r: r.note.casefold() or None, grows=2),
}

Layout = dict[str, int]  # the width of each column on show


class SortOrder(NamedTuple):
    """The column that the list is sorted by, and the direction."""

    title: str = "Started"
    descending: bool = True

    def by(self, title: str) -> "SortOrder":
        """Return the order for a column. Choosing the same column again reverses it."""
        same = title == self.title
        return SortOrder(title, not self.descending if same else COLUMNS[title].descending)

    def applied(self, runs: list[Summary]) -> list[Summary]:
        """Return the runs in this order. Those with no value come last."""
        key = COLUMNS[self.title].key
        known = sorted((r for r in runs if key(r) is not None), key=key, reverse=self.descending)
        return known + [run for run in runs if key(run) is None]


def matching(runs: Iterable[Summary], query: str) -> list[Summary]:
    """Return the runs that match every word of the query, as text or as KEY=VALUE."""
    words = query.casefold().split()
    return [run for run in runs if all(_has(run, word) for word in words)]


def _has(run: Summary, word: str) -> bool:
    if "=" in word:
        settings = f"\n{run.settings}\n".casefold().replace(" ", "")
        return f".{word}\n" in settings or f"\n{word}\n" in settings
    texts = (run.id, run.name, run.note, run.state, run.source, run.network, run.optimizer)
    return word in " ".join((*texts, minute(run.created))).casefold()


def layout(width: int, notes: bool) -> Layout:
    """Return the width of each column that fits. With no `notes`, their room goes to names."""
    shown = {title: column for title, column in COLUMNS.items() if width >= column.needs}
    if not notes:
        del shown["Note"]
    spare = max(width - _PICK + _GAP - sum(column.width + _GAP for column in shown.values()), 0)
    parts = sum(column.grows for column in shown.values())
    return {title: one.width + spare * one.grows // parts for title, one in shown.items()}


def column_at(columns: Layout, x: int) -> str:
    """Return the title of the column at a horizontal position."""
    for title, width in columns.items():
        x -= width + _GAP
        if x < _PICK:
            return title
    return list(columns)[-1]


def head_line(columns: Layout, order: SortOrder) -> Text:
    """Return the header line, with an arrow on the sorted column."""
    arrows = {order.title: " ↓" if order.descending else " ↑"}
    cells = [Text(title + arrows.get(title, ""), "bold") for title in columns]
    return _line(columns, Text(), cells)


def run_line(columns: Layout, run: Summary, pick: int | None, current: bool) -> Text:
    """Return one run's line. `pick` is its place among those to compare."""
    styles = {"Status": STATUS_STYLES[run.status], "Started": "dim", "Run": "dim"}
    words = {title: one_line(COLUMNS[title].cell(run)) for title in columns}
    words["Name"] = shortened(words["Name"], columns["Name"])
    cells = [Text(cell, "" if current else styles.get(title, "")) for title, cell in words.items()]
    mark = Text() if pick is None else Text(str(pick + 1), f"bold color({PALETTE[pick]})")
    line = _line(columns, mark, cells)
    line.stylize("reverse" if current else "", _PICK)
    return line


def _line(columns: Layout, mark: Text, cells: list[Text]) -> Text:
    mark.align("left", _PICK)
    for (title, width), cell in zip(columns.items(), cells, strict=True):
        cell.truncate(width, overflow="ellipsis")
        cell.align("right" if COLUMNS[title].right else "left", width)
    return Text.assemble(mark, Text(" " * _GAP).join(cells))


def about(run: Summary) -> Text:
    """Return three lines on a run, with what a narrow table leaves out or cuts short."""
    if run.damaged:
        return plain(run.message, "red")
    facts = (
        f"{run.source} · {run.network} · {run.optimizer}"
        f" · {counted(run.epochs_done, 'epoch')} in {duration(run.seconds)}"
    )
    remark = Text(one_line(run.note), "italic") if run.note else Text(one_line(run.message), "dim")
    return Text("\n").join([Text(one_line(run.name), "bold"), plain(facts), remark])
