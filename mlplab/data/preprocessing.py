"""The way from raw rows to a network's inputs, and from its outputs back. Stored with each run."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from mlplab.data.rows import Array
from mlplab.data.steps import ExtraFeatures, FillGaps, GapFlags, Step, StoredStep
from mlplab.model.inference import probabilities
from mlplab.model.losses import LossSpec
from mlplab.runs.events import Record

_FARTHEST = 10  # standard deviations under the mean logarithm
_VALUES_AT_ONCE = 200_000  # so that the temporary arrays of the steps stay in the cache


class Column(Record):
    """One input column of a source, and how its cells are read.

    In a raw row, a number is itself, a date is days since 1970, and a gap in either is NaN. A
    category is its place in `categories`, or -1 if it is not there.
    """

    name: str
    kind: Literal["number", "date", "category"] = "number"
    fill: float = 0.0  # stands in for a gap
    categories: list[str] = []  # noqa: RUF012 (pydantic copies it); "" is a gap
    format: str = ""  # the decimal mark or the date format that training saw
    unit: str = ""  # other units are converted to this one
    first_year: int = 1969  # a two-digit year is in the hundred years from this one
    low: float = 0.0  # the range of the training rows; both are 0 if it is unknown
    high: float = 0.0
    gap_codes: list[float] = []  # noqa: RUF012 (pydantic copies it); numbers that mean a gap

    @property
    def extent(self) -> float:
        """The length of its range."""
        return self.high - self.low

    @property
    def width(self) -> int:
        """How many values it has once it is encoded."""
        return len(self.categories) or 1


def encode(columns: list[Column], raw: Array) -> Array:
    """Return raw rows, [rows, columns], with each category one-hot: what the steps start from."""
    if not any(column.categories for column in columns):
        return raw
    encoded = np.empty((sum(column.width for column in columns), len(raw)))
    start = 0
    for column, values in zip(columns, raw.T, strict=True):
        if column.categories:
            encoded[start : start + column.width] = np.arange(column.width)[:, None] == values
        else:
            encoded[start] = values
        start += column.width
    return encoded.T


class TargetScaling(Record):
    """The network of a regression learns (target − offset) / spread, of the logarithm if `log`."""

    offset: float = 0.0
    spread: float = 1.0
    log: bool = False

    def apply(self, targets: Array) -> Array:
        """Map targets in their own units to what the network should output."""
        if self.log:  # a held-out target may be 0 or less, though no training target is
            targets = np.log(np.maximum(targets, np.exp(self.offset - _FARTHEST * self.spread)))
        return ((targets - self.offset) / self.spread).astype(np.float32)

    def undo(self, outputs: Array) -> Array:
        """Map the network's outputs to the target's own units."""
        values = outputs.astype(np.float64) * self.spread + self.offset
        return np.exp(values) if self.log else values


class Preprocessing(Record):
    """All that lies between a file's values and the network, in both directions."""

    columns: list[Column]
    steps: list[StoredStep]
    target: str
    classes: list[str]  # none for regression
    target_scaling: TargetScaling
    target_gap_codes: list[float] = []  # noqa: RUF012 (pydantic copies it)
    separator: str = ""  # of the text file that was trained on, if it was one
    encoding: str = ""
    headerless_columns: int = 0  # how many the table had, if no row named them

    @cached_property
    def width(self) -> int:
        """The number of the network's inputs."""
        return len(self._apply(np.zeros((1, len(self.columns))), self.steps)[0])

    def inputs(self, raw: Array, out: Array | None = None) -> Array:
        """Map raw rows, [rows, columns], to the network's inputs, [rows, width], in float32."""
        out = np.empty((len(raw), self.width), np.float32) if out is None else out
        return self._fill(out, raw, self.steps)

    def unscaled_inputs(self, raw: Array) -> Array:
        """Map raw rows to their values with gaps flagged and filled: what a checksum covers."""
        steps = [one for one in self.steps if isinstance(one, GapFlags | FillGaps | ExtraFeatures)]
        # The checksum depends on the layout too, which is whatever these steps make of columns.
        first = self._apply(np.asfortranarray(raw[:2]), steps)
        return self._fill(np.empty_like(first, shape=(len(raw), first.shape[1])), raw, steps)

    def predictions(self, outputs: Array, loss: LossSpec) -> Array:
        """Map the network's outputs to probabilities, [rows, classes], or to values, [rows, 1]."""
        return probabilities(outputs, loss) if self.classes else self.target_scaling.undo(outputs)

    def _fill(self, out: Array, raw: Array, steps: Sequence[Step]) -> Array:
        rows = max(64, _VALUES_AT_ONCE // out.shape[1])
        for start in range(0, len(raw), rows):
            out[start : start + rows] = self._apply(raw[start : start + rows], steps)
        return out

    def _apply(self, raw: Array, steps: Sequence[Step]) -> Array:
        x = encode(self.columns, raw)
        for step in steps:
            x = step.apply(x)
        return np.asarray(x)
