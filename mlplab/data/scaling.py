"""Bringing inputs and targets to a size that networks train well on."""

from dataclasses import dataclass, replace

import numpy as np

from mlplab.data.rows import Array


@dataclass(frozen=True)
class Scaler:
    """(value − offset) / spread, with one pair for each column or one for all."""

    offset: Array
    spread: Array
    root: bool = False  # whether each value is first replaced by its square root, with its sign

    @classmethod
    def fit(cls, values: Array, method: str, per_column: bool = True) -> "Scaler":
        """Pixels share one pair: they share a unit, and augmentation moves them about."""
        if method == "none":
            return cls(np.zeros(()), np.ones(()))
        if method == "root":
            roots = cls(np.zeros(()), np.ones(()), root=True).apply(values)
            return replace(cls.fit(roots, "standard", per_column), root=True)
        axis = 0 if per_column else None
        low = values.min(axis=axis).astype(np.float64)
        extent = values.max(axis=axis) - low
        if method == "unit":
            offset, spread = low, extent
        elif method == "symmetric":
            offset, spread = low + extent / 2, extent / 2
        else:
            offset, spread = _mean_and_std(values, axis)
        # A constant column's spread is rounding error, and dividing by it would blow up any row
        # that differs later.
        return cls(np.asarray(offset), np.where(extent > 0, spread, 1.0))

    def sparing(self, spared: Array) -> "Scaler":
        """The same, but leaving some columns as they are."""
        offset, spread = np.where(spared, 0.0, self.offset), np.where(spared, 1.0, self.spread)
        return replace(self, offset=offset, spread=spread)

    def apply(self, values: Array, out: Array | None = None) -> Array:
        out = np.empty(values.shape, np.float32) if out is None else out
        precision = np.result_type(values.dtype, np.float32)  # bytes need no doubles
        offset, spread = self.offset.astype(precision), self.spread.astype(precision)
        for piece in _pieces(values):
            some = values[piece].astype(precision, copy=False)
            if self.root:
                some = np.copysign(np.sqrt(np.abs(some)), some)
            out[piece] = (some - offset) / spread
        return out

    def undo(self, values: Array) -> Array:
        """For targets, which take no root."""
        return np.asarray(values * self.spread + self.offset)


def _mean_and_std(values: Array, axis: int | None) -> tuple[Array, Array]:
    mean = values.mean(axis=axis, dtype=np.float64)
    squares = sum(np.square(values[piece] - mean).sum(axis=axis) for piece in _pieces(values))
    return mean, np.sqrt(squares / (values.size / mean.size))


def _pieces(values: Array) -> list[slice]:
    """Runs of rows that fit the cache, so that no temporary is as large as the data."""
    rows = max(1, 50_000 * len(values) // max(1, values.size))
    return [slice(start, start + rows) for start in range(0, len(values), rows)]
