"""Reading a new table the way that training read its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mlplab.data.preprocessing import Column, Preprocessing
from mlplab.data.rows import Array
from mlplab.data.tables.cells import Table, quoted
from mlplab.data.tables.columns import Numbers
from mlplab.data.tables.dates import in_order
from mlplab.data.tables.files import read_table
from mlplab.data.tables.layout import Hints
from mlplab.data.tables.legacy import column_reader
from mlplab.data.tables.words import Levels
from mlplab.errors import InputError, did_you_mean
from mlplab.formatting import counted
from mlplab.settings.schema import DataSettings


def read_new_rows(
    path: Path, preprocessing: Preprocessing, training: DataSettings, given: DataSettings
) -> tuple[Array, list[str]]:
    """A raw row for every row of a file, and notes on whatever had to be made up.

    `training` are the model's data settings, and `given` is what the user says about this file.
    """
    missing = training.missing if given.missing == DataSettings().missing else given.missing
    data = given.model_copy(update={"missing": missing, "rules": training.rules})
    hints = Hints(
        separator=preprocessing.separator,
        encoding=preprocessing.encoding,
        sheet=training.sheet,
        headerless=bool(preprocessing.headerless_columns),
        every_row=data.rules == "current",
    )
    columns = preprocessing.columns
    table = read_table(path, data, [column.name for column in columns], hints)
    if table.headerless_columns and table.headerless_columns < preprocessing.headerless_columns:
        table = _renumbered(table, preprocessing)
    columns = [
        column.model_copy(update={"format": in_order(column.format, given.dates)})
        for column in columns
    ]
    return raw_rows(table, columns, data), table.notes


def _renumbered(table: Table, preprocessing: Preprocessing) -> Table:
    """With no names to match, a file must have training's columns, with or without the target."""
    names = [f"column{place + 1}" for place in range(preprocessing.headerless_columns)]
    inputs = [name for name in names if name != preprocessing.target]
    if table.headerless_columns != len(inputs):
        raise InputError(
            f"The file has {counted(table.headerless_columns, 'column')} and no header. The model"
            f" needs {len(names):,} as in training, or {len(inputs):,} without the target."
        )
    pairs = zip(inputs, names, strict=False)
    columns = {new: table.columns[old] for new, old in pairs if old in table.columns}
    return replace(table, columns=columns)


def raw_rows(table: Table, columns: list[Column], data: DataSettings) -> Array:
    """[rows, columns], matched by name. Whatever had to be made up goes in the table's notes."""
    names = [table.find(column.name) for column in columns]
    if missing := [column.name for column, name in zip(columns, names, strict=True) if not name]:
        spare = table.columns.keys() - set(names)
        raise InputError(
            f"The file lacks {counted(len(missing), 'column')} that the model needs:"
            f" {quoted(missing, 10)}.{did_you_mean(missing[0], spare)} {table.listed()}"
        )
    reader = column_reader(table, data, columns)
    raw = np.empty((len(columns), len(table)))
    for values, column, name in zip(raw, columns, filter(None, names), strict=True):
        cells = reader.cells(name)
        if column.kind == "category":
            values[:], remark = _categories(column, reader.levels(cells, column.categories))
        elif column.kind == "date":
            values[:], remark = _numbers(column, reader.dates_as_trained(name, cells, column))
        else:
            values[:], remark = _numbers(column, reader.numbers(name, cells, column))
            reader.require_scalable(name, values, column.fill, column.extent or np.inf)
        table.notes += [f"{quoted([name])}: {remark}."] if remark else []
    return raw.T


def _categories(column: Column, levels: Levels) -> tuple[Array, str]:
    places = levels.places_in(column.categories)
    unseen = [levels.names[code] for code in np.unique(levels.codes[places < 0])]
    remark = f"training never saw {quoted(unseen)}, in {counted(int((places < 0).sum()), 'row')}"
    return places, remark if unseen else ""


def _numbers(column: Column, read: Numbers) -> tuple[Array, str]:
    gaps = int(np.isnan(read.values).sum())
    if read.strays and gaps == len(read.values):
        unit = f" in {column.unit}" if column.unit else ""
        raise InputError(
            f"{quoted([column.name])} held {column.kind}s{unit} in training, but here:"
            f" {read.strays[0]}."
        )
    filled = [f"{counted(gaps, 'gap')} filled with the training median"] if gaps else []
    return read.values, "; ".join([*read.strays, *filled])
