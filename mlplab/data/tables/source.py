"""A table as a source: its rows split, and its columns fitted on the training rows alone."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from mlplab.data.memory import free_memory
from mlplab.data.preprocessing import Column, Preprocessing, TargetScaling
from mlplab.data.rows import Array, Report, Rows
from mlplab.data.splits import Splits
from mlplab.data.tables.cells import Table, quoted
from mlplab.data.tables.columns import Categories, Numbers, Unused
from mlplab.data.tables.held_out_file import HeldOutFile
from mlplab.data.tables.legacy import column_reader
from mlplab.data.tables.splitting import plan_split, split_by_plan
from mlplab.data.tables.target import predictive_power, read_target
from mlplab.errors import InputError, did_you_mean
from mlplab.formatting import counted
from mlplab.runs.events import ColumnReading, Preparing, TableReading
from mlplab.settings.schema import DataSettings

MIN_ROWS = 4
_LEAK_CHECK_ROWS = 5000  # enough to see whether one column gives the target away
_COLUMNS_PER_REPORT = 500
_BYTES_PER_INPUT = 14  # encoded in doubles, then scaled in floats

_Result = TypeVar("_Result")


class _FittedColumn(NamedTuple):
    column: Column
    raw: Array  # [the table's rows]
    reading: ColumnReading


class LoadedTable(NamedTuple):
    """A table that is read and split, with its columns fitted."""

    splits: Splits  # of raw rows, with one value for each of `columns`
    columns: list[Column]
    target: str
    classes: list[str]
    reading: TableReading
    headerless_columns: int
    target_gap_codes: list[float]


def load_table(
    table: Table, data: DataSettings, rng: Generator, report: Report = lambda event: None
) -> LoadedTable:
    """Split the rows of the table that the settings name, and fit its columns."""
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
    names = [name for name in table.columns if name != target_name]
    left_out = dict.fromkeys(ignored, "named in data.ignore")

    def read_input(name: str) -> Numbers | Categories:
        return reader.read_input(name, name in kept or len(names) == 1, name in as_categories)

    size = sum(cells.nbytes for cells in table.columns.values())

    def report_progress(columns_read: int) -> None:
        message = f"Reading {len(names):,} columns"
        report(Preparing(message=message, done=size * columns_read // len(names), total=size))

    inputs = _map_columns(read_input, names, left_out, report_progress)

    # Counted up to the last that has a value, since a trailing separator adds an empty one.
    headerless = int([*table.columns][-1].removeprefix("column")) if table.headerless_columns else 0
    test_file = None
    if data.test_file:
        layout = Preprocessing(  # only names and the file's layout are known before the split
            columns=[Column(name=name, kind="category") for name in inputs],
            steps=[],
            target=target_name,
            target_gap_codes=target.gap_codes,
            classes=target.classes,
            target_scaling=TargetScaling(),
            separator=table.separator,
            encoding=table.encoding,
            headerless_columns=headerless,
        )
        test_file = HeldOutFile(layout, len(table), data)

    # Row numbers are split first, because the columns must not learn from the other rows.
    candidates = _split_candidates(table, target_name, as_categories, data)
    plan = plan_split(table, inputs, target, candidates, data)
    numbers, plan = split_by_plan(
        plan, target, test_file.numbered if test_file else None, data, rng
    )
    if plan.kind == "group" and plan.column not in kept and len(inputs) > 1:
        left_out.setdefault(plan.column, "the group that rows are split by; new ones have new ids")
    if not target.classes:
        low, high = float(numbers.train.y.min()), float(numbers.train.y.max())
        centre = float(np.median(numbers.train.y))
        reader.require_scalable(target_name, target.values, centre, high - low or 1.0)
    sampled = numbers.train.take(rng.permutation(len(numbers.train))[:_LEAK_CHECK_ROWS])

    def fit(name: str) -> _FittedColumn:
        column, raw, detail = inputs.pop(name).fit(numbers.train.x)
        if column.kind == "number":
            reader.require_scalable(name, raw, column.fill, column.extent)
        tells = predictive_power(raw[sampled.x], sampled.y, len(target.classes))
        reading = ColumnReading(name=name, role=column.kind, detail=detail, tells=tells)
        return _FittedColumn(column, raw, reading)

    fitted = _map_columns(fit, names, left_out)
    readings = [ColumnReading(name=target_name, role="target", detail=target.detail)]
    readings += [
        fitted[name].reading
        if name in fitted
        else ColumnReading(name=name, role="left out", detail=left_out[name])
        for name in names
    ]
    columns = [one.column for one in fitted.values()]
    values = [one.raw for one in fitted.values()]
    _require_inputs(columns, readings, len(target.labelled))

    test_rows, test_notes = test_file.read(columns, values) if test_file else (None, [])

    def with_inputs(rows: Rows) -> Rows:
        if test_file and test_rows and rows is test_file.numbered:
            return test_rows
        return replace(rows, x=_gather(values, rows.numbers))

    reading = TableReading(
        rows=len(table),
        columns=readings,
        notes=table.notes + test_notes,
        split=plan.description,
        split_kind=plan.kind,
        split_by=plan.column,
        separator=table.separator,
        encoding=table.encoding,
    )
    splits = numbers.map(with_inputs)
    return LoadedTable(
        splits, columns, target_name, target.classes, reading, headerless, target.gap_codes
    )


def _map_columns(
    function: Callable[[str], _Result],
    names: list[str],
    left_out: dict[str, str],
    report_progress: Callable[[int], None] = lambda done: None,
) -> dict[str, _Result]:
    """Apply a function to the columns not yet `left_out`, which gains those that raise Unused."""

    def attempt(name: str) -> _Result | None:
        try:
            return None if name in left_out else function(name)
        except Unused as reason:
            left_out[name] = str(reason)
            return None

    results: list[_Result | None] = []
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow and NumPy let go of the GIL
        for start in range(0, len(names), _COLUMNS_PER_REPORT):
            if start:
                report_progress(start)
            results += pool.map(attempt, names[start : start + _COLUMNS_PER_REPORT])
    pairs = zip(names, results, strict=True)
    return {name: result for name, result in pairs if result is not None}


def _split_candidates(
    table: Table, target: str, as_categories: set[str], data: DataSettings
) -> list[str]:
    """The columns that may hold the group or the time. What the user calls a category is one."""
    if not data.split_by:
        return [name for name in table.columns if name != target and name not in as_categories]
    if (name := _column(table, data.split_by, "data.split_by")) == target:
        raise InputError("data.split_by cannot be the target.", "data.split_by")
    return [name]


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

    def gather(place: int) -> None:
        raw[place] = values[place][rows]

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(gather, range(len(values))))
    return raw.T
