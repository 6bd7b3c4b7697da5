"""Excel workbooks."""

import re
import zipfile
from collections.abc import Collection
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa
import python_calamine

from mlplab.data.tables.cells import Table, name_key, quoted
from mlplab.data.tables.layout import HEAD_ROWS, Hints, assemble, find_header
from mlplab.data.tables.unpacking import require_room
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings

# The reference of a cell with content, as opposed to <c r="A1" s="2"/>, which has only a style.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>/]*><(?!/)')
_MOST_EMPTY_CELLS = 500_000  # or 50 for each filled one, if that is more


def read_workbook(path: Path, data: DataSettings, expected: Collection[str], hints: Hints) -> Table:
    """The sheet that `data.sheet` names, or else the first that has an expected column."""
    with zipfile.ZipFile(path) as archive:
        require_room(path, sum(entry.file_size for entry in archive.infolist()))
        far_cells = _far_cells(archive) if data.rules == "current" else {}
    book = python_calamine.load_workbook(path)
    titles = [title for title in book.sheet_names if data.sheet.lower() in ("", title.lower())]
    if not titles:
        raise InputError(
            f"{path} has no sheet {quoted([data.sheet])}. It has {quoted(book.sheet_names, 20)}.",
            "data.sheet",
        )
    wanted = {name_key(name) for name in expected}

    def promise(title: str) -> tuple[bool, bool, bool]:
        if title in far_cells:  # it cannot be looked at, and may be the one that is meant
            return False, True, True
        head = book.get_sheet_by_name(title, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
        names = {name_key(str(cell)) for row in head for cell in row}
        as_trained = data.rules == "current" and title.lower() == hints.sheet.lower()
        return bool(wanted & names), as_trained, len(head) > 2 and len(head[0]) > 1

    title = max(titles, key=promise) if len(titles) > 1 else titles[0]
    if title in far_cells:
        raise InputError(
            f"The sheet {quoted([title])} of {path} is nearly all empty, because of a cell far from"
            f" the table: {far_cells[title]}. Delete that cell, or save the table as CSV.",
            "data.source",
        )
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    rows = [list(map(_cell_text, row)) for row in sheet.to_python()]
    if not any(cell.strip() for row in rows[:HEAD_ROWS] for cell in row):
        raise InputError(f"{path} is empty.", "data.source")
    names, start, notes = find_header(list(rows[:HEAD_ROWS]), data, expected, hints)
    if len(titles) > 1:
        notes.append(f"Read the sheet {quoted([title])} of {len(titles)}. data.sheet picks one.")
    columns = [pa.array(cells[start:], pa.string()) for cells in zip(*rows, strict=True)]
    return assemble(names, columns, notes, data, hints)


def _cell_text(cell: object) -> str:
    """A sheet may mix types in a column, so cells go through the same reading as a CSV file's."""
    if isinstance(cell, float):
        # An exponent keeps 1.234 from ever being taken for a thousand and more.
        text = repr(cell).removesuffix(".0")
        return f"{text}e0" if text[-4:-3] == "." and "e" not in text else text
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _far_cells(archive: zipfile.ZipFile) -> dict[str, str]:
    """For each sheet that is nearly all empty, its outermost cells.

    calamine fills in the whole rectangle up to them, which can take gigabytes for a tiny file.
    """
    far = {}
    for title, member in _sheet_members(archive).items():
        cells = _FILLED_CELL.findall(archive.read(member))
        if not cells:
            continue
        lowest = max(cells, key=lambda cell: int(cell[1]))
        rightmost = max(cells, key=lambda cell: (len(cell[0]), cell[0]))
        width = sum((letter - 64) * 26**place for place, letter in enumerate(rightmost[0][::-1]))
        if width * int(lowest[1]) > max(_MOST_EMPTY_CELLS, 50 * len(cells)):
            outermost = [lowest] if int(lowest[1]) > 100 * width else [lowest, rightmost]
            far[title] = " or ".join(dict.fromkeys(b"".join(cell).decode() for cell in outermost))
    return far


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """The name of each sheet's file in the archive, by its title."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    members = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = next((targets[id] for key, id in sheet.items() if key.endswith("}id")), "")
        members[sheet.get("name", "")] = f"xl/{target.lstrip('/').removeprefix('xl/')}"
    return {title: member for title, member in members.items() if member in archive.namelist()}
