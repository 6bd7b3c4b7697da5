"""Reading a new table the way that training read its own."""

import numpy as np

from mlplab.data.preprocessing import Column
from mlplab.data.rows import Array
from mlplab.data.tables.cells import Cells, Levels, Table, quoted
from mlplab.data.tables.columns import Numbers
from mlplab.data.tables.dates import date_format
from mlplab.data.tables.numbers import DecimalMarks
from mlplab.errors import InputError, did_you_mean
from mlplab.settings.schema import Data
from mlplab.words import counted


def raw_rows(table: Table, columns: list[Column], data: Data) -> Array:
    """[rows, columns], matched by name. Whatever had to be made up goes in the table's notes."""
    names = [table.find(column.name) for column in columns]
    if missing := [column.name for column, name in zip(columns, names, strict=True) if not name]:
        spare = table.columns.keys() - set(names)
        raise InputError(
            f"The file lacks {counted(len(missing), 'column')} that the model needs:"
            f" {quoted(missing, 10)}.{did_you_mean(missing[0], spare)} {table.listed()}"
        )
    marks = DecimalMarks(table, data.decimal)
    raw = np.empty((len(columns), len(table)))
    for values, column, name in zip(raw, columns, filter(None, names), strict=True):
        cells = table.columns[name]
        if column.kind == "category":
            values[:], remark = _categories(column, cells)
        elif column.kind == "date":
            form = date_format(name, cells, data.dates, column.format) or column.format
            values[:], remark = _numbers(column, Numbers.read_dates(name, cells, form))
        else:
            read = Numbers.read(name, cells, marks.of(name, column.format))
            values[:], remark = _numbers(column, read)
        table.notes += [f"{quoted([name])}: {remark}."] if remark else []
    return raw.T


def _categories(column: Column, cells: Cells) -> tuple[Array, str]:
    levels = Levels.of(cells)
    places = levels.places_in(column.categories)
    unseen = [levels.names[code] for code in np.unique(levels.codes[places < 0])]
    remark = f"training never saw {quoted(unseen)}, in {counted(int((places < 0).sum()), 'row')}"
    return places, remark if unseen else ""


def _numbers(column: Column, read: Numbers) -> tuple[Array, str]:
    name, gaps = quoted([column.name]), int(np.isnan(read.values).sum())
    if column.unit and read.column.unit not in ("", column.unit):
        raise InputError(f"{name} is in {read.column.unit}, but was in {column.unit} for training.")
    if read.strays and gaps == len(read.values):
        raise InputError(f"{name} held {column.kind}s in training, but here: {read.strays[0]}.")
    filled = [f"{counted(gaps, 'gap')} filled with the training median"] * bool(gaps)
    return read.values, "; ".join([*read.strays, *filled])
