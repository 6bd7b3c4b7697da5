"""From a file of any supported format to named columns."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import python_calamine

from mlplab.data.rows import Array
from mlplab.data.tables.cells import Cells, Table, quoted
from mlplab.data.tables.delimited import read_delimited
from mlplab.data.tables.layout import Hints, named
from mlplab.data.tables.unpacking import require_room
from mlplab.data.tables.workbooks import read_workbook
from mlplab.errors import InputError
from mlplab.settings.schema import COMPRESSED_SUFFIXES, DataSettings

MAX_COLUMNS = 20_000
_DAMAGE = (
    ValueError,
    EOFError,
    KeyError,  # an archive lacks a file
    ElementTree.ParseError,
    lzma.LZMAError,
    csv.Error,
    pa.ArrowException,
    python_calamine.CalamineError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_source(data: DataSettings) -> Table:
    """Read the table that the settings name to train on."""
    return read_table(Path(data.source), data, [data.target] if data.target else [])


def read_table(
    path: Path, data: DataSettings, expected: Collection[str] = (), hints: Hints | None = None
) -> Table:
    """Read a file. `expected` names some columns, which helps to find the header and the sheet."""
    suffix, hints = path.suffix.lower(), hints or Hints()
    try:
        require_room(path, path.stat().st_size)
        if suffix == ".parquet":
            table = _parquet(path)
        elif suffix == ".npz":
            table = _arrays(path)
        elif suffix == ".xlsx":
            table = read_workbook(path, data, expected, hints)
        else:
            table = read_delimited(path, data, expected, hints)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.", "data.source") from None
    except _DAMAGE as error:
        kind = suffix if suffix in (".parquet", ".npz", ".xlsx", *COMPRESSED_SUFFIXES) else "CSV"
        raise InputError(f"Cannot read {path} as {kind}: {error}", "data.source") from None
    if not table.columns or not len(table):
        raise InputError(f"{path} has no rows of data.", "data.source")
    _require_few_columns(path, len(table.columns))
    return table


def _parquet(path: Path) -> Table:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        require_room(path, file.metadata.num_rows * file.metadata.num_columns * 8)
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


def _arrays(path: Path) -> Table:
    with zipfile.ZipFile(path) as archive:
        require_room(path, sum(entry.file_size for entry in archive.infolist()))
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


def _require_few_columns(path: Path, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{path} has {count:,} columns, and the limit is {MAX_COLUMNS:,}.", "data.source"
        )
