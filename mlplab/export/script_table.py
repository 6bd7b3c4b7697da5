"""The table that an exported script trains on: the user's own, or else a tidy copy of it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlplab.data.preprocessing import Column, Preprocessing, encode
from mlplab.data.rows import Array
from mlplab.data.tables.files import read_table
from mlplab.data.tables.matching import raw_rows
from mlplab.export import plain_table
from mlplab.export.model import TrainedModel


class ScriptTable(NamedTuple):
    columns: list[dict[str, Any]]
    separator: str = ","
    tidy_copy: bytes | None = None  # Parquet: exact, and no spreadsheet runs a formula in it


def script_table(model: TrainedModel) -> ScriptTable:
    """A short script cannot read all that mlplab can, so its way is tried on the file first."""
    data, preprocessing = model.settings.data, model.preprocessing
    columns = [_described(column) for column in preprocessing.columns]
    if not Path(data.source).exists():
        return ScriptTable(columns, preprocessing.separator or ",")
    classes = preprocessing.classes
    target = Column(
        name=preprocessing.target, kind="category" if classes else "number", categories=classes
    )
    table = read_table(Path(data.source), data, [target.name])
    both = raw_rows(table, [*preprocessing.columns, target], data)
    raw, targets = both[:, :-1], both[:, -1]
    targets = np.where(targets < 0, np.nan, targets) if classes else targets
    if table.separator and _reads_alike(data.source, table.separator, preprocessing, raw, targets):
        return ScriptTable(columns, table.separator)
    tidy = {}
    for column, values in zip([*preprocessing.columns, target], both.T, strict=True):
        unseen = "" if column is target else "(another)"
        names = np.array([*column.categories, unseen], object)
        tidy[column.name] = names[values.astype(int)] if column.categories else values
    # In the copy, dates are days already.
    columns = [{key: column[key] for key in column if key != "format"} for column in columns]
    return ScriptTable(columns, tidy_copy=pd.DataFrame(tidy).to_parquet())


def _described(column: Column) -> dict[str, Any]:
    fields = {"number": {"fill"}, "date": {"fill", "format"}, "category": {"categories"}}
    return column.model_dump(include={"name", *fields[column.kind]})


def _reads_alike(
    path: str, separator: str, preprocessing: Preprocessing, raw: Array, targets: Array
) -> bool:
    try:
        table = plain_table.read_table(path, separator)
        x = plain_table.encode(table, [_described(column) for column in preprocessing.columns])
        y = plain_table.read_targets(table[preprocessing.target], preprocessing.classes)
    except (KeyError, ValueError):
        return False
    return (
        len(x) == len(raw)
        and np.allclose(x, encode(preprocessing.columns, raw), rtol=1e-12, atol=0)
        and np.allclose(y, targets, rtol=1e-12, atol=0, equal_nan=True)
    )
