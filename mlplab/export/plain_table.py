"""How an exported script reads a table. These functions are copied into it, word for word."""

from typing import Any

import numpy as np
import pandas as pd

from mlplab.data.rows import Array
from mlplab.data.tables.cells import GAPS


def read_table(path: str, separator: str) -> pd.DataFrame:
    return pd.read_csv(path, sep=separator, dtype=str, na_values=GAPS, keep_default_na=False)


def encode(table: pd.DataFrame, columns: list[dict[str, Any]]) -> Array:
    """Numbers with their gaps filled, dates as days since 1970, and categories one-hot."""
    inputs = []
    for column in columns:
        cells = table[column["name"]]
        if "categories" in column:
            inputs += [cells.fillna("") == category for category in column["categories"]]
            continue
        if "format" in column:
            dates = pd.to_datetime(cells, format=column["format"], errors="coerce", utc=True)
            cells = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
        inputs.append(pd.to_numeric(cells, errors="coerce").fillna(column["fill"]))
    return np.column_stack(inputs).astype(float)


def read_targets(cells: "pd.Series[str]", classes: list[str]) -> Array:
    """Class numbers, or with no classes the numbers themselves. NaN where there is none."""
    numbers = cells.map({name: number for number, name in enumerate(classes)}) if classes else cells
    return pd.to_numeric(numbers, errors="coerce").to_numpy(float)
