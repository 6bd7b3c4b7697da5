"""Choosing the steps of preprocessing, and fitting their constants to the training rows."""

import numpy as np

from mlplab.data.preprocessing import Column, TargetScaling, encode
from mlplab.data.rows import Array
from mlplab.data.steps import AnyStep, ExtraFeatures, FillGaps, Scale, SignedRoot
from mlplab.settings.schema import IMAGE_SOURCES, DataSettings

_VALUES_AT_ONCE = 50_000


def fit_steps(columns: list[Column], raw: Array, data: DataSettings) -> list[AnyStep]:
    """Return the steps that the settings ask for, fitted to raw rows, [rows, columns]."""
    steps: list[AnyStep] = []
    x = encode(columns, raw)
    widths = [column.width for column in columns]

    def add(step: AnyStep) -> Array:
        steps.append(step)
        return step.apply(x)

    if data.source not in IMAGE_SOURCES:  # whose bytes would become doubles, eight times as large
        x = add(FillGaps(fill=np.repeat([column.fill for column in columns], widths).tolist()))
    if data.features:
        x = add(ExtraFeatures(features=data.features))
    if data.normalize == "root":
        x = add(SignedRoot())

    # Pixels share one offset and spread: they share a unit, and augmentation moves them about.
    offset, spread = _offset_and_spread(x, data.normalize, data.source not in IMAGE_SOURCES)
    one_hot = np.repeat([bool(column.categories) for column in columns], widths)
    if one_hot.any():  # standardised, a rare category's 1 would be enormous
        offset, spread = np.where(one_hot, 0.0, offset), np.where(one_hot, 1.0, spread)
    return [*steps, Scale(offset=offset.ravel().tolist(), spread=spread.ravel().tolist())]


def fit_target_scaling(targets: Array, data: DataSettings) -> TargetScaling:
    """Return the scaling of a regression's targets."""
    if data.normalize == "none":
        return TargetScaling()
    offset, spread = _offset_and_spread(targets, "standard", per_column=False)
    return TargetScaling(offset=float(offset), spread=float(spread))


def _offset_and_spread(values: Array, method: str, per_column: bool) -> tuple[Array, Array]:
    if method == "none":
        return np.zeros(()), np.ones(())
    axis = 0 if per_column else None
    low = values.min(axis=axis).astype(np.float64)
    extent = values.max(axis=axis) - low
    if method == "unit":
        offset, spread = low, extent
    elif method == "symmetric":
        offset, spread = low + extent / 2, extent / 2
    else:
        offset, spread = _mean_and_std(values, axis)
    # A constant column's spread is rounding error, and dividing by it would blow up any row that
    # differs later.
    return np.asarray(offset), np.where(extent > 0, spread, 1.0)


def _mean_and_std(values: Array, axis: int | None) -> tuple[Array, Array]:
    """In pieces, so that no temporary array is as large as the data."""
    mean = values.mean(axis=axis, dtype=np.float64)
    rows = max(1, _VALUES_AT_ONCE * len(values) // values.size)
    pieces = (values[start : start + rows] for start in range(0, len(values), rows))
    squares = sum(np.square(piece - mean).sum(axis=axis) for piece in pieces)
    return mean, np.sqrt(squares / (values.size / mean.size))
