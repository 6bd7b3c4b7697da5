"""The table that an exported script trains on: the user's own, or else a tidy copy of it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlplab.data.dataset import Dataset
from mlplab.data.preprocessing import Column, encode
from mlplab.data.rows import Array
from mlplab.data.steps import GapCodes
from mlplab.data.tables.cells import GAPS
from mlplab.export.model import TrainedModel

_UNSEEN = "(another)"  # in a tidy copy, a category that the training rows lack


class ScriptTable(NamedTuple):
    """The values of a script's COLUMNS and GAPS, and the table that it reads."""

    columns: list[dict[str, Any]]
    gaps: list[str]
    separator: str
    tidy_copy: bytes | None = None  # Parquet: exact, and no spreadsheet runs a formula in it


def script_table(model: TrainedModel, dataset: Dataset | None, reader: str) -> ScriptTable:
    """Choose the script's table. `reader` is the source code that the script reads it with.

    A short script cannot read all that mlplab can, so that code is tried on the file first.
    """
    data, preprocessing = model.settings.data, model.preprocessing
    gaps = ["", *data.missing] if data.rules == "current" else list(GAPS)
    columns = [_described(column) for column in preprocessing.columns]
    table = ScriptTable(columns, gaps, preprocessing.separator or ",")
    if not dataset or (
        preprocessing.separator and _reads_alike(reader, table, data.source, dataset)
    ):
        return table
    return table._replace(tidy_copy=_tidy_copy(dataset))


def _described(column: Column) -> dict[str, Any]:
    if column.kind == "category":
        return {"name": column.name, "categories": column.categories}
    if column.kind == "number":
        return {"name": column.name}
    # pandas might put a two-digit year in another century, so the script does not accept those.
    return {"name": column.name, "format": "ISO8601" if "%y" in column.format else column.format}


def _reads_alike(reader: str, table: ScriptTable, path: str, dataset: Dataset) -> bool:
    script: dict[str, Any] = {"np": np, "pd": pd, "GAPS": table.gaps}
    exec(reader, script)  # mlplab's own template, with nothing of the user's in it
    preprocessing = dataset.preprocessing
    try:
        cells = script["read_table"](path, table.separator)
        x, targets = script["encode"](cells, table.columns), cells[preprocessing.target]
        for step in preprocessing.steps:
            x = step.apply(x) if isinstance(step, GapCodes) else x  # mlplab's rows have none left
        if preprocessing.classes:
            y = np.argmax(script["one_hot"](targets, preprocessing.classes), 0)
        else:
            y = script["numbers"](targets).to_numpy()
        return all(
            _same(x[rows.numbers], encode(preprocessing.columns, rows.x))
            and _same(y[rows.numbers], rows.y)
            for rows in dataset.sets
        )
    except (LookupError, ValueError):
        return False


def _same(theirs: Array, ours: Array) -> bool:
    return bool(np.allclose(theirs, ours, rtol=1e-12, atol=0, equal_nan=True))


def _tidy_copy(dataset: Dataset) -> bytes:
    """The columns in use, with numbers as numbers, dates as days, and one spelling of each word."""
    preprocessing, (x, y) = dataset.preprocessing, dataset.in_source_order()

    def cells(values: Array, categories: list[str]) -> Array:
        return (
            np.array([*categories, _UNSEEN], object)[values.astype(int)] if categories else values
        )

    pairs = zip(preprocessing.columns, x.T, strict=True)
    tidy = {column.name: cells(values, column.categories) for column, values in pairs}
    tidy[preprocessing.target] = cells(y, preprocessing.classes)
    return pd.DataFrame(tidy).to_parquet()
