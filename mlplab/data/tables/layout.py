"""Finding the table among what people put around it: titles, units, totals and empty rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlplab.data.tables.cells import Cells, Table, name_key, quoted, word_key
from mlplab.words import counted

HEAD_ROWS = 100  # the names of the columns are looked for among this many

Row = Sequence[str]

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|итого|合计|总计|合計|합계):?")


def find_header(head: list[Row], expected: Collection[str]) -> tuple[list[str], int, list[str]]:
    """The names of the columns, the number of rows before the data, and notes on those rows."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    width = Counter(count for count in filled if count > 1).most_common(1) or [(1, 0)]
    usual, wanted = width[0][0], {name_key(name) for name in expected}
    wide = [index for index, count in enumerate(filled) if 2 * count > usual]
    naming = [index for index in wide if wanted & set(map(name_key, head[index]))]
    # A saved row index has no name, so a header may be one short.
    full = [index for index in wide if filled[index] >= usual - (not head[index][0].strip())]
    at = (naming or full)[0]
    above = [next(filter(str.strip, row)) for row in head[:at] if any(map(str.strip, row))]
    notes = [f"Skipped {counted(len(above), 'row')} above the table: {quoted(above)}."]
    notes = notes if above else []
    if not naming and _is_data(head[at]):
        return [], at, [*notes, "No row names the columns, so they are column1, column2 and so on."]
    start = at + 1
    if len(head) > start + 2 and _is_units(head[start], head[start + 1 :]):
        notes.append(f"Skipped a row of units: {quoted(list(filter(None, head[start])))}.")
        start += 1
    return list(head[at]), start, notes


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _is_data(row: Row) -> bool:
    """Numbers can be names too, but then they rise, as years or wavelengths do."""
    numbers = [(len(cell), cell) for cell in row if _is_number(cell)]
    return 2 * len(numbers) > len(row) and not all(a < b for a, b in pairwise(numbers))


def _is_units(row: Row, below: list[Row]) -> bool:
    """Words above numbers, in a row that has nothing in common with the others."""
    words = [(place, cell) for place, cell in enumerate(row) if word_key(cell)]
    columns = [[other[place] for other in below if place < len(other)] for place, _ in words]
    numeric = [2 * sum(map(_is_number, column)) > len(column) for column in columns]
    alike = [
        _is_number(cell) or cell in column for (_, cell), column in zip(words, columns, strict=True)
    ]
    return any(numeric) and not any(alike)


def assemble(names: list[str], columns: list[Cells], notes: list[str]) -> Table:
    """A table from the text below the header, less its empty rows and a row of totals."""
    kept = np.zeros(len(columns[0]), bool)
    for cells in columns:
        doubtful = np.flatnonzero(~kept)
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
    return Table(named(names, columns), notes)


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
        if not name and not any(map(word_key, map(str, pc.unique(cells).drop_null()[:20]))):
            continue
        name = name or f"column{place + 1}"
        table[f"{name} (column {place + 1})" if name in table else name] = cells
    return table
