"""Building blocks for terminal output: users' text made safe, tables and bars."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size
from rich.text import Text

if TYPE_CHECKING:  # the lists of runs use this module, and cannot wait for these to load
    from rich.table import Table

    from mlplab.runs.events import Status

# Control characters other than a newline, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

STATUS_STYLES: dict[Status, str] = {
    "running": "cyan",
    "finished": "green",
    "stopped": "yellow",
    "interrupted": "yellow",
    "diverged": "red",
    "failed": "red",
}


def printable(text: str) -> str:
    """Return a user's text without the control characters that a terminal would obey."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n").replace("\t", " "))


def one_line(text: str) -> str:
    """Return a user's text as one printable line."""
    return " ".join(printable(text).split())


def shortened(text: str, width: int) -> str:
    """Fit text to a width by cutting its middle, since like names often differ at the end."""
    text = one_line(text)
    if cell_len(text) <= width:
        return text
    end = set_cell_size(text[::-1], max(width - 1, 0) // 2)[::-1]
    return f"{set_cell_size(text, width // 2)}…{end}"


def plain(text: str, style: str = "") -> Text:
    """Return a user's text as Rich text, safe from the terminal and never read as markup."""
    return Text(printable(text), style)


def ruled_table(**options: Any) -> Table:
    """Return an empty table with a rule under its headings, and no frame."""
    from rich import box
    from rich.table import Table

    usual: dict[str, Any] = {"show_edge": False, "pad_edge": False, "collapse_padding": True}
    return Table(box=box.SIMPLE_HEAD, **usual | options)


def simple_table(columns: Sequence[str], rows: Iterable[Sequence[Text]]) -> Table:
    """Return a table of these rows, in which only the last column wraps."""
    table = ruled_table()
    for place, column in enumerate(columns, 1):
        table.add_column(plain(column), no_wrap=place < len(columns))
    for row in rows:
        table.add_row(*row)
    return table


def bar(share: float, width: int) -> Text:
    """Return a bar that is `share` full, drawn so that it reads without colour too."""
    full = round(min(max(share, 0), 1) * width)
    return Text.assemble(("━" * full, "blue"), ("·" * (width - full), "dim"))
