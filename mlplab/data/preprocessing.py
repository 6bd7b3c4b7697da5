"""The way from raw rows to a network's inputs, and from its outputs back. Stored with each run."""

from typing import Literal

import numpy as np

from mlplab.data.features import with_features
from mlplab.data.rows import Array
from mlplab.data.scaling import Scaler
from mlplab.runs.events import Record


class Column(Record):
    """In a raw row, a number is itself, a date is days since 1970, and a gap in either is NaN.

    A category is its place in `categories`, or -1 if it is not there.
    """

    name: str
    kind: Literal["number", "date", "category"] = "number"
    fill: float = 0.0  # stands in for a gap
    categories: list[str] = []  # noqa: RUF012 (pydantic copies it); "" is a gap
    format: str = ""  # the decimal mark or the date format that training saw
    unit: str = ""  # other units are converted to this one
    first_year: int = 1969  # a two-digit year is in the hundred years from this one
    extent: float = 0.0  # of the training rows, from the lowest number to the highest; 0 if unknown

    @property
    def width(self) -> int:
        return len(self.categories) or 1


def encode(columns: list[Column], raw: Array) -> Array:
    """Raw rows as the network's inputs, before scaling: gaps filled and categories one-hot."""
    if raw.dtype == np.uint8:  # pixels, which need neither
        return raw
    inputs = np.empty((sum(column.width for column in columns), len(raw)))
    start = 0
    for column, values in zip(columns, raw.T, strict=True):
        if column.categories:
            inputs[start : start + column.width] = np.arange(column.width)[:, None] == values
        else:
            inputs[start] = np.where(np.isnan(values), column.fill, values)
        start += column.width
    return inputs.T


class Scaling(Record):
    """A `Scaler`, as it is stored."""

    offset: list[float]
    spread: list[float]
    root: bool = False

    @classmethod
    def of(cls, scaler: Scaler) -> "Scaling":
        offset, spread = scaler.offset.ravel().tolist(), scaler.spread.ravel().tolist()
        return cls(offset=offset, spread=spread, root=scaler.root)

    @property
    def scaler(self) -> Scaler:
        return Scaler(np.array(self.offset), np.array(self.spread), self.root)


class Preprocessing(Record):
    columns: list[Column]
    input_scaling: Scaling
    target: str
    classes: list[str]  # none for regression
    target_scaling: Scaling
    separator: str = ""  # of the text file that was trained on, if it was one
    encoding: str = ""
    headerless_columns: int = 0  # how many the table had, if no row named them
    features: tuple[str, ...] = ()

    def inputs(self, raw: Array) -> Array:
        return self.input_scaling.scaler.apply(
            with_features(encode(self.columns, raw), self.features)
        )
