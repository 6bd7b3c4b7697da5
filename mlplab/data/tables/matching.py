"""Reading a new table the way that training read its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mlplab.data.preprocessing import Column, Preprocessing
from mlplab.data.rows import Array
from mlplab.data.tables.cells import Table, quoted
from mlplab.data.tables.columns import Numbers, written
from mlplab.data.tables.dates import in_order
from mlplab.data.tables.files import read_table
from mlplab.data.tables.layout import Hints
from mlplab.data.tables.legacy import column_reader
from mlplab.data.tables.words import Levels
from mlplab.errors import InputError, did_you_mean
from mlplab.formatting import counted
from mlplab.settings.schema import DataSettings

_FAR = 0.5  # of the training range, beyond either of its ends
_MOST_RANGE_NOTES = 5


def read_new_table(
    path: Path,
    preprocessing: Preprocessing,
    training: DataSettings,
    given: DataSettings,
    labelled: bool,
) -> tuple[Table, DataSettings]:
    """Return a file's cells, and the settings to read them by.

    `training` are the model's data settings, and `given` is what the user says about this file.
    Unless it is `labelled`, no row is skipped, so that predictions line up with the file.
    """
    missing = training.missing if given.missing == DataSettings().missing else given.missing
    data = given.model_copy(update={"missing": missing, "rules": training.rules})
    hints = Hints(
        separator=preprocessing.separator,
        encoding=preprocessing.encoding,
        sheet=training.sheet,
        headerless=bool(preprocessing.headerless_columns),
        every_row=data.rules == "current" and not labelled,
    )
    expected = [column.name for column in preprocessing.columns]
    if labelled:
        expected.append(preprocessing.target)
    table = read_table(path, data, expected, hints)
    if table.headerless_columns and table.headerless_columns < preprocessing.headerless_columns:
        table = _renumbered(table, preprocessing)
    return table, data


def read_labels(
    table: Table, preprocessing: Preprocessing, data: DataSettings
) -> tuple[Array, Array]:
    """Return the places of the rows that have a target, and those targets."""
    target, classes = preprocessing.target, preprocessing.classes
    if not (name := table.find(target)):
        raise InputError(
            f"The file lacks the target column {quoted([target])}, so it cannot be scored."
            f"{did_you_mean(target, table.columns)} {table.listed()}"
        )
    reader = column_reader(table, data, preprocessing.columns)
    cells = reader.cells(name)
    if classes:
        levels = reader.levels(cells, classes)
        y = levels.places_in(classes)
        unknown = [levels.names[code] for code in np.unique(levels.codes[y < 0])]
        if unseen := [label for label in unknown if label]:
            raise InputError(
                f"{quoted([name])} has a class that training never saw: {quoted(unseen)}. The"
                f" model's classes are {quoted(classes, 10)}."
            )
        labelled = np.flatnonzero(y >= 0)
    else:
        read = reader.numbers(name, cells)
        y = np.where(np.isin(read.values, preprocessing.target_gap_codes), np.nan, read.values)
        labelled = np.flatnonzero(~np.isnan(y))
        reader.require_scalable(name, y, 0.0, np.inf)
        table.notes += [f"{quoted([name])}: {remark}." for remark in read.strays]
    if not len(labelled):
        wanted = "class" if classes else "number"
        raise InputError(f"No row of the file has a {wanted} in the column {quoted([name])}.")
    if unlabelled := len(table) - len(labelled):
        table.notes.append(f"Left out {counted(unlabelled, 'row')} with no {quoted([name])}.")
    return labelled, y[labelled]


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
    """Return [rows, columns], matched by name. What is filled in or unusual goes in the notes."""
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
            ordered = column.model_copy(update={"format": in_order(column.format, data.dates)})
            values[:], remark = _numbers(column, reader.dates_as_trained(name, cells, ordered))
        else:
            values[:], remark = _numbers(column, reader.numbers(name, cells, column))
            reader.require_scalable(name, values, column.fill, column.extent or np.inf)
        table.notes += [f"{quoted([name])}: {remark}."] if remark else []
    table.notes += _range_notes(columns, raw)
    return raw.T


def _range_notes(columns: list[Column], raw: Array) -> list[str]:
    """A note for each column of `raw`, [columns, rows], that goes far beyond training's range."""
    notes = []
    for column, values in zip(columns, raw, strict=True):
        if not column.extent:  # a category, or a run that stored no range
            continue
        beyond = np.maximum(column.low - values, values - column.high)
        if count := int((beyond > _FAR * column.extent).sum()):
            low, high, farthest = (
                written(column, value)
                for value in (column.low, column.high, values[np.nanargmax(beyond)])
            )
            notes.append(
                f"{quoted([column.name])}: far outside the training range of {low} to {high} in"
                f" {counted(count, 'row')}, as far as {farthest}. Predictions there are"
                " extrapolation."
            )
    if more := len(notes[_MOST_RANGE_NOTES:]):
        notes[_MOST_RANGE_NOTES:] = [f"The same goes for {counted(more, 'more column')}."]
    return notes


def _categories(column: Column, levels: Levels) -> tuple[Array, str]:
    places = levels.places_in(column.categories)
    unseen = [levels.names[code] for code in np.unique(levels.codes[places < 0])]
    remark = f"training never saw {quoted(unseen)}, in {counted(int((places < 0).sum()), 'row')}"
    return places, remark if unseen else ""


def _numbers(column: Column, read: Numbers) -> tuple[Array, str]:
    values = np.where(np.isin(read.values, column.gap_codes), np.nan, read.values)
    gaps = int(np.isnan(values).sum())
    if read.strays and np.isnan(read.values).all():
        unit = f" in {column.unit}" if column.unit else ""
        raise InputError(
            f"{quoted([column.name])} held {column.kind}s{unit} in training, but here:"
            f" {read.strays[0]}."
        )
    filled = [f"{counted(gaps, 'gap')} filled with the training median"] if gaps else []
    return values, "; ".join([*read.strays, *filled])
