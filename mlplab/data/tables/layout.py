"""Finding the table among what people put around it: titles, units, totals and empty rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlplab.data.tables.cells import Cells, Table, is_gap, name_key, quoted
from mlplab.data.tables.numbers import parse_numbers
from mlplab.errors import InputError
from mlplab.formatting import counted
from mlplab.settings.schema import DataSettings

HEAD_ROWS = 100  # the names of the columns are looked for among this many

Row = Sequence[str]

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|итого|合计|总计|合計|합계):?")
_SUMMED_COLUMNS = 30  # enough to tell a row of totals


@dataclass(frozen=True)
class Hints:
    """How a model's own table was written, which a new one is likely to share."""

    separator: str = ""
    encoding: str = ""
    sheet: str = ""
    headerless: bool = False
    every_row: bool = False  # nothing below the header is skipped, so that predictions line up


def find_header(
    head: list[Row], data: DataSettings, expected: Collection[str], hints: Hints
) -> tuple[list[str], int, list[str]]:
    """The names of the columns, the number of rows before the data, and notes on those rows."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    width = Counter(count for count in filled if count > 1).most_common(1) or [(1, 0)]
    usual, wanted = width[0][0], {name_key(name) for name in expected}
    wide = [index for index, count in enumerate(filled) if 2 * count > usual]
    naming = [index for index in wide if wanted & set(map(name_key, head[index]))]
    # A saved row index has no name, so a header may be one short.
    full = [index for index in wide if filled[index] >= usual - (not head[index][0].strip())]
    at = (naming or full)[0]
    if data.header == "false" or (data.header == "auto" and hints.headerless and not naming):
        return [], next(index for index, count in enumerate(filled) if count), []
    above = [next(filter(str.strip, row)) for row in head[:at] if any(map(str.strip, row))]
    notes = [f"Skipped {counted(len(above), 'row')} above the table: {quoted(above)}."]
    notes = notes if above else []
    if data.header == "auto":
        recurs = data.rules == "current" and not hints.every_row and _recurs(head[at], head[at:])
        if not naming and (recurs or _is_data(head[at])):
            note = "No row names the columns, so they are column1, column2 and so on."
            return [], at, [*notes, note]
        if recurs:
            raise InputError(
                f"The first row, {quoted(list(head[at]))}, looks like the others. If it names the"
                " columns, set data.header to true. If not, set it to false, and the columns are"
                " column1, column2 and so on.",
                "data.header",
            )
    start = at + 1
    if not hints.every_row and len(head) > start + 2 and _is_units(head[start], head[start + 1 :]):
        notes.append(f"Skipped a row of units: {quoted(list(filter(None, head[start])))}.")
        start += 1
    return list(head[at]), start, notes


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _is_data(row: Row) -> bool:
    """Numbers can be names too, but then they rise, as years or wavelengths do."""
    numbers = [(len(cell), cell) for cell in row if _is_number(cell)]
    return 2 * len(numbers) > len(row) and not all(a < b for a, b in pairwise(numbers))


def _recurs(row: Row, rows: list[Row]) -> bool:
    """Whether each of its cells comes again in its column, in rows that are no copy of it."""
    others = [other for other in rows if len(other) == len(row) and other[1:] != row[1:]]
    if not others or all(map(_is_number, row)):
        return False
    columns = zip(*others, strict=True)
    return all(cell in column for cell, column in zip(row, columns, strict=True))


def _name_keys(row: Row) -> list[str]:
    """A second file, pasted below the first, may bring its byte order mark along."""
    return [name_key(cell.strip('\ufeff"')) for cell in row]


def _is_units(row: Row, below: list[Row]) -> bool:
    """Words above numbers, in a row that has nothing in common with the others."""
    words = [(place, cell) for place, cell in enumerate(row) if not is_gap(cell)]
    columns = [[other[place] for other in below if place < len(other)] for place, _ in words]
    numeric = (2 * sum(map(_is_number, column)) > len(column) for column in columns)
    alike = (
        _is_number(cell) or cell in column for (_, cell), column in zip(words, columns, strict=True)
    )
    return not any(alike) and any(numeric)


def assemble(
    names: list[str], columns: list[Cells], notes: list[str], data: DataSettings, hints: Hints
) -> Table:
    """A table from the text below the header, less the rows that hold no data."""
    if not hints.every_row:
        columns = _without_empty_rows(columns, notes)
        if data.rules == "current":
            columns = _without_sums(_without_headers(names, columns, notes), notes)
    return Table(named(names, columns), notes, headerless_columns=0 if names else len(columns))


def _without_empty_rows(columns: list[Cells], notes: list[str]) -> list[Cells]:
    """A last row that is labelled as a total goes too."""
    kept = np.zeros(len(columns[0]), bool)
    for cells in columns:
        doubtful = np.flatnonzero(~kept)
        if not len(doubtful):
            break
        filled = pc.not_equal(pc.utf8_trim_whitespace(cells.take(doubtful)), "").fill_null(False)
        kept[doubtful] = filled.to_numpy(zero_copy_only=False)
    if kept.any() and (word := _closing_word(columns, last := int(np.flatnonzero(kept)[-1]))):
        notes.append(f"Skipped the last row, which begins {quoted([word])}.")
        kept[last] = False
    kept = np.trim_zeros(kept, "b")
    columns = [cells[: len(kept)] for cells in columns]
    if empty := int(np.count_nonzero(~kept)):
        notes.append(f"Skipped {counted(empty, 'empty row')}.")
        columns = [cells.filter(pa.array(kept)) for cells in columns]
    return columns


def _without_headers(names: list[str], columns: list[Cells], notes: list[str]) -> list[Cells]:
    """Files that were joined end to end each bring their header."""
    words = [place for place, name in enumerate(names) if name.strip() and not _is_number(name)]
    if not words:
        return columns
    spellings = pa.array([name.strip().lower() for name in names if name.strip()])
    likely = pc.is_in(pc.utf8_lower(pc.utf8_trim(columns[words[-1]], ' "')), spellings)
    places = pc.indices_nonzero(likely)
    if not len(places):
        return columns
    header, kept = _name_keys(names), np.ones(len(likely), bool)
    texts = (cells.take(places).fill_null("").to_pylist() for cells in columns[: len(names)])
    for place, row in zip(places.to_pylist(), zip(*texts, strict=True), strict=True):
        kept[place] = _name_keys(row) != header
        if kept[place] and sorted(_name_keys(row)) == sorted(header):
            raise InputError(
                f"Row {place + 1:,} of the data names the columns again, in another order:"
                f" {quoted(list(row))}. Give every part of the file the same order.",
                "data.source",
            )
    if kept.all():
        return columns
    notes.append(f"Skipped {counted(int((~kept).sum()), 'row')} with the header again.")
    return [cells.filter(kept) for cells in columns]


def _without_sums(columns: list[Cells], notes: list[str]) -> list[Cells]:
    """A last row of totals, whatever its label. With none, it may be a little out of date."""
    if len(columns[0]) < 4:
        return columns
    some = columns[:_SUMMED_COLUMNS]
    last = [(cells[-1].as_py() or "").strip() for cells in some]
    unlabelled = any(not text and cells[-2].as_py() for text, cells in zip(last, some, strict=True))
    numeric = [cells for text, cells in zip(last, some, strict=True) if re.match(r"\W*\d", text)]
    sums = sum(_ends_in_its_sum(cells, 0.15 if unlabelled else 0.005) for cells in numeric)
    if sums < max(1 if unlabelled else 2, len(numeric) / 2):
        return columns
    notes.append(f"Skipped the last row, which holds totals: {quoted(list(filter(None, last)))}.")
    return [cells[:-1] for cells in columns]


def _ends_in_its_sum(cells: Cells, tolerance: float) -> bool:
    for decimal in ("point", "comma"):
        ending, _ = parse_numbers(cells[-100:], decimal)  # which spares most columns a full reading
        if abs(ending[-1]) > 1.5 * np.abs(np.nan_to_num(ending[:-1])).max():
            values, _ = parse_numbers(cells, decimal)
            with np.errstate(all="ignore"):
                if abs(np.nansum(values[:-1]) / values[-1] - 1) < tolerance:
                    return True
    return False


def _closing_word(columns: list[Cells], last: int) -> str | None:
    cells = next(cells for cells in columns if (cells[last].as_py() or "").strip())
    word: str = cells[last].as_py()
    closes = _TOTAL.fullmatch(word.strip().casefold()) or word == "```"
    return word if closes and pc.sum(pc.equal(cells, word)).as_py() == 1 else None


def named(names: list[str], columns: list[Cells]) -> dict[str, Cells]:
    """Every column under a name of its own. Those that trailing separators make are dropped."""
    table: dict[str, Cells] = {}
    for place, cells in enumerate(columns):
        name = " ".join(names[place].split()) if place < len(names) else ""
        if not name and all(is_gap(str(cell)) for cell in pc.unique(cells).drop_null()[:20]):
            continue
        name = name or f"column{place + 1}"
        table[f"{name} (column {place + 1})" if name in table else name] = cells
    return table
