"""From a file of any supported format to named columns."""

import csv
import zipfile
import zlib
from collections.abc import Collection
from datetime import date
from pathlib import Path

import clevercsv
import numpy as np
import pyarrow as pa
import python_calamine

from mlplab.data.memory import free_memory, require_memory
from mlplab.data.rows import Array
from mlplab.data.tables.cells import Cells, Table, name_key, quoted
from mlplab.data.tables.delimited import read_delimited
from mlplab.data.tables.layout import HEAD_ROWS, assemble, find_header, named
from mlplab.errors import InputError
from mlplab.settings.schema import Data

MAX_BYTES = 2_000_000_000  # unpacked; Arrow counts a column's text in 31 bits
MAX_COLUMNS = 20_000
_MEMORY_PER_BYTE = 6  # at the peak, from reading to the first step of training
_DAMAGE = (
    ValueError,
    EOFError,
    csv.Error,
    clevercsv.Error,
    pa.ArrowException,
    python_calamine.CalamineError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_table(
    path: Path, data: Data, expected: Collection[str] = (), trained_on: str = ""
) -> Table:
    """`expected` names some columns, which helps to find the header and the sheet.

    `trained_on` is the encoding of the model's own table, which a new one is likely to share.
    """
    read = {".xlsx": _workbook, ".parquet": _parquet, ".npz": _arrays}.get(path.suffix.lower())
    try:
        _require_room(path, path.stat().st_size)
        table = (
            read(path, data, expected) if read else read_delimited(path, data, expected, trained_on)
        )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.", "data.source") from None
    except _DAMAGE as error:
        kind = path.suffix.lower() if read else "CSV"
        raise InputError(f"Cannot read {path} as {kind}: {error}", "data.source") from None
    if not table.columns or not len(table):
        raise InputError(f"{path} has no rows of data.", "data.source")
    _require_few_columns(path, len(table.columns))
    return table


def _workbook(path: Path, data: Data, expected: Collection[str]) -> Table:
    _require_room(path, _unpacked_size(path))
    book = python_calamine.load_workbook(path)
    titles = [title for title in book.sheet_names if data.sheet.lower() in ("", title.lower())]
    if not titles:
        raise InputError(
            f"{path} has no sheet {quoted([data.sheet])}. It has {quoted(book.sheet_names, 20)}.",
            "data.sheet",
        )
    wanted = {name_key(name) for name in expected}

    def promise(title: str) -> tuple[bool, bool]:
        head = book.get_sheet_by_name(title, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
        names = {name_key(str(cell)) for row in head for cell in row}
        return bool(wanted & names), len(head) > 2 and len(head[0]) > 1

    title = max(titles, key=promise) if len(titles) > 1 else titles[0]
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    rows = [list(map(_cell_text, row)) for row in sheet.to_python()]
    if not any(cell.strip() for row in rows[:HEAD_ROWS] for cell in row):
        raise InputError(f"{path} is empty.", "data.source")
    names, start, notes = find_header(list(rows[:HEAD_ROWS]), expected)
    if len(titles) > 1:
        notes.append(f"Read the sheet {quoted([title])} of {len(titles)}. data.sheet picks one.")
    columns = [pa.array(cells[start:], pa.string()) for cells in zip(*rows, strict=True)]
    return assemble(names, columns, notes)


def _cell_text(cell: object) -> str:
    """A sheet may mix types in a column, so cells go through the same reading as a CSV file's."""
    if isinstance(cell, float):
        # An exponent keeps 1.234 from ever being taken for a thousand and more.
        text = repr(cell).removesuffix(".0")
        return f"{text}e0" if text[-4:-3] == "." and "e" not in text else text
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _parquet(path: Path, data: Data, expected: Collection[str]) -> Table:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        _require_room(path, file.metadata.num_rows * file.metadata.num_columns * 8)
        table = file.read()
    names, columns, skipped = [], [], []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        try:
            columns.append(_numbers_or_text(cells.combine_chunks()))
            names.append(name)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            skipped.append(name)
    note = f"Skipped {quoted(skipped)}: cells there hold lists, records or raw bytes."
    return Table(named(names, columns), [note] if skipped else [])


def _arrays(path: Path, data: Data, expected: Collection[str]) -> Table:
    _require_room(path, _unpacked_size(path))
    with np.load(path, allow_pickle=False) as file:
        arrays = {name.lower(): _native(file[name]) for name in file if name.lower() in ("x", "y")}
    x, y = arrays.get("x"), arrays.get("y")
    if x is None or not x.ndim or not x.size or (y is not None and y.size != len(x)):
        raise InputError(
            f"{path} should hold x, with a row for each example, and y, with one label or number"
            " for each row of x.",
            "data.source",
        )
    x = x.reshape(len(x), -1)
    _require_few_columns(path, x.shape[1])
    columns = {f"x{place}": values for place, values in enumerate(x.T.copy(), 1)}
    columns |= {} if y is None else {"y": y.ravel()}
    return Table({name: _numbers_or_text(pa.array(values)) for name, values in columns.items()})


def _native(stored: object) -> Array:
    """Arrow takes only this machine's byte order."""
    values = np.asarray(stored)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _numbers_or_text(cells: Cells) -> Cells:
    if pa.types.is_decimal(cells.type):  # as text, 1.234 might be taken for thousands
        return cells.cast(pa.float64())
    numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    return cells if numeric else cells.cast(pa.string())


def _unpacked_size(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(entry.file_size for entry in archive.infolist())


def _require_room(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds {size / 1e9:,.1f} GB, and the limit is {MAX_BYTES / 1e9:.0f} GB."
            " Use a sample of its rows.",
            "data.source",
        )
    require_memory(size * _MEMORY_PER_BYTE, free_memory(), str(path), "data.source")


def _require_few_columns(path: Path, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{path} has {count:,} columns, and the limit is {MAX_COLUMNS:,}.", "data.source"
        )
