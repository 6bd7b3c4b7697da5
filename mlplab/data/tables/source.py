"""A table as a source: its rows split, and its columns fitted on the training rows alone."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from mlplab.data.memory import free_memory
from mlplab.data.preprocessing import Column
from mlplab.data.rows import Array, Report, Rows, Source
from mlplab.data.splits import Splits, split
from mlplab.data.tables.cells import Table, quoted
from mlplab.data.tables.columns import Unused
from mlplab.data.tables.files import read_table
from mlplab.data.tables.legacy import column_reader
from mlplab.data.tables.target import read_target, told_by
from mlplab.errors import InputError, did_you_mean
from mlplab.formatting import counted
from mlplab.runs.events import ColumnReading, Preparing, TableReading
from mlplab.settings.schema import DataSettings

MIN_ROWS = 4
_TELLING_ROWS = 5000  # enough to see whether one column gives the target away
_COLUMNS_PER_REPORT = 500
_BYTES_PER_INPUT = 14  # encoded in doubles, then scaled in floats


class LoadedTable(NamedTuple):
    splits: Splits  # of raw rows, with one value for each of `columns`
    columns: list[Column]
    target: str
    classes: list[str]
    reading: TableReading
    headerless_columns: int


def load_table(
    data: DataSettings, rng: Generator, report: Report = lambda event: None
) -> LoadedTable:
    """Read the table that the settings name, split its rows, and fit its columns."""
    table = read_table(Path(data.source), data, [data.target] if data.target else [])
    target_name = _target_name(table, data)
    ignored, kept, as_categories = (
        {_column(table, name, f"data.{key}") for name in getattr(data, key)}
        for key in ("ignore", "keep", "categories")
    )
    reader = column_reader(table, data)
    target = read_target(reader, target_name, data.task)
    if unlabelled := len(table) - len(target.labelled):
        table.notes.append(
            f"Left out {counted(unlabelled, 'row')} with no {quoted([target_name])}."
        )
    if len(target.labelled) < MIN_ROWS:
        raise InputError(f"Training needs at least {MIN_ROWS} rows with a target.", "data.source")
    # Row numbers are split first, because the columns must not learn from the other rows.
    numbered = Rows(
        target.labelled, target.values[target.labelled], target.labelled, target.labelled
    )
    numbers = split(Source(numbered, tuple(target.classes)), data, rng)
    if not target.classes:
        low, high = float(numbers.train.y.min()), float(numbers.train.y.max())
        centre = float(np.median(numbers.train.y))
        reader.require_scalable(target_name, target.values, centre, high - low or 1.0)
    telling = numbers.train.take(rng.permutation(len(numbers.train))[:_TELLING_ROWS])

    inputs = [name for name in table.columns if name != target_name]

    def fit(name: str) -> tuple[ColumnReading, tuple[Column, Array] | None]:
        try:
            if name in ignored:
                raise Unused("named in data.ignore")
            keep = name in kept or len(inputs) == 1
            read = reader.read_input(name, keep, name in as_categories)
            column, raw, detail = read.fit(numbers.train.x)
        except Unused as reason:
            return ColumnReading(name=name, role="left out", detail=str(reason)), None
        if column.kind == "number":
            reader.require_scalable(name, raw, column.fill, column.extent)
        tells = told_by(raw[telling.x], telling.y, len(target.classes))
        return ColumnReading(name=name, role=column.kind, detail=detail, tells=tells), (column, raw)

    readings = [ColumnReading(name=target_name, role="target", detail=target.detail)]
    fitted: list[tuple[ColumnReading, tuple[Column, Array] | None]] = []
    size = sum(cells.nbytes for cells in table.columns.values())
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow and NumPy let go of the GIL
        for start in range(0, len(inputs), _COLUMNS_PER_REPORT):
            if start:
                message = f"Reading {len(inputs):,} columns"
                report(Preparing(message=message, done=size * start // len(inputs), total=size))
            fitted += pool.map(fit, inputs[start : start + _COLUMNS_PER_REPORT])
    readings += [reading for reading, _ in fitted]
    columns = [used[0] for _, used in fitted if used]
    values = [used[1] for _, used in fitted if used]
    _require_inputs(columns, readings, len(numbered))
    reading = TableReading(
        rows=len(table),
        columns=readings,
        notes=table.notes,
        separator=table.separator,
        encoding=table.encoding,
    )
    splits = numbers.map(lambda rows: replace(rows, x=_gather(values, rows.numbers)))
    # Counted up to the last that has a value, since a trailing separator adds an empty one.
    headerless = int([*table.columns][-1].removeprefix("column")) if table.headerless_columns else 0
    return LoadedTable(splits, columns, target_name, target.classes, reading, headerless)


def _column(table: Table, wanted: str, key: str) -> str:
    if name := table.find(wanted):
        return name
    raise InputError(
        f"{key}: the table has no column {quoted([wanted])}.{did_you_mean(wanted, table.columns)}"
        f" {table.listed()}",
        key,
    )


def _target_name(table: Table, data: DataSettings) -> str:
    if data.target or data.source.lower().endswith(".npz"):
        return _column(table, data.target or "y", "data.target")
    raise InputError(
        f"Name the table's column to predict, with --target or data.target. {table.listed()}",
        "data.target",
    )


def _require_inputs(columns: list[Column], readings: list[ColumnReading], rows: int) -> None:
    if not columns:
        reasons = "".join(f" {quoted([r.name])} is {r.detail}." for r in readings[1:6])
        hint = " data.keep brings back an id or a text." if reasons else ""
        raise InputError(f"No column is left to learn from.{reasons}{hint}", "data.keep")
    needed = rows * sum(column.width for column in columns) * _BYTES_PER_INPUT
    if needed > free_memory():
        widest = max(columns, key=lambda column: column.width)
        raise InputError(
            f"The encoded table needs about {needed / 1e9:,.1f} GB of memory, which is not free."
            f" Use fewer rows, or add {quoted([widest.name])} ({counted(widest.width, 'input')})"
            " to data.ignore.",
            "data.ignore",
        )


def _gather(values: list[Array], rows: Array) -> Array:
    """[rows, columns], laid out by column, which is how it is filled and encoded."""
    raw = np.empty((len(values), len(rows)))
    for place, column in enumerate(values):
        raw[place] = column[rows]
    return raw.T
