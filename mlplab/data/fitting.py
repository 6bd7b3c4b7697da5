"""Choosing the steps of preprocessing, and fitting their constants to the training rows."""

from collections.abc import Sequence

import numpy as np

from mlplab.data.preprocessing import Column, TargetScaling, encode
from mlplab.data.rows import Array
from mlplab.data.steps import (
    AnyStep,
    Bins,
    Cycles,
    ExtraFeatures,
    FillGaps,
    GapCodes,
    GapFlags,
    Scale,
    SignedRoot,
    SoftClip,
)
from mlplab.errors import InputError
from mlplab.settings.schema import IMAGE_SOURCES, DataSettings

_VALUES_AT_ONCE = 50_000
_SAMPLE_VALUES = 4_000_000  # quantiles need no more, and bins would take much memory for all rows
_PERIODS = {"season": 365.2425, "weekday": 7.0, "hour": 1.0}  # in days
_LEAST_PERIODS = 1.5  # that the dates must span, or a cycle cannot be told from a trend
_WINSORIZED = 0.01  # share of the values at each end that the robust spread ignores
_CLIP_LIMIT = 10.0  # spreads: wide, so that a long tail can still be extrapolated
_BIN_SPREAD = 2.0  # so that a number's many bins do not drown the other inputs
_LOG_RATIO = 1000  # between a target's 99th and 1st percentiles, for `auto` to take its logarithm


def fit_steps(columns: list[Column], raw: Array, data: DataSettings) -> list[AnyStep]:
    """Return the steps that the settings ask for, fitted to shuffled raw rows, [rows, columns]."""
    if data.source in IMAGE_SOURCES:
        return _fit_pixels(raw, data.normalize)

    # Each column's first place among the encoded inputs.
    places = np.cumsum([0, *(column.width for column in columns)]).tolist()
    numeric = [
        (place, one) for place, one in zip(places, columns, strict=False) if not one.categories
    ]
    with_gaps = {places[index] for index in np.flatnonzero(np.isnan(raw).any(0))}
    if data.bins or data.normalize == "robust":
        raw = raw[: max(1000, _SAMPLE_VALUES // (places[-1] + data.bins * len(numeric)))]

    steps: list[AnyStep] = []
    x = encode(columns, raw)

    def add(step: AnyStep) -> Array:
        steps.append(step)
        return step.apply(x)

    if pairs := [(place, code) for place, column in numeric for code in column.gap_codes]:
        x = add(GapCodes(coded=[place for place, _ in pairs], codes=[code for _, code in pairs]))
    if data.gap_flags and (flagged := [place for place, _ in numeric if place in with_gaps]):
        x = add(GapFlags(flagged=flagged))
    fill = np.zeros(x.shape[1])
    fill[[place for place, _ in numeric]] = [column.fill for _, column in numeric]
    x = add(FillGaps(fill=fill.tolist()))

    # Flags, cycles, bins and one-hot categories are of a good size already. Standardised, a rare
    # category's 1 would be enormous.
    to_scale = [place for place, _ in numeric]
    if data.features:
        before, x = x.shape[1], add(ExtraFeatures(features=data.features))
        to_scale += range(before, x.shape[1])
    dates = [place for place, column in numeric if column.kind == "date"]
    if cycles := _fit_cycles(x, dates, data.date_parts):
        x = add(cycles)
    first_bin = x.shape[1]
    if bins := _fit_bins(x, [place for place, _ in numeric], data.bins):
        x = add(bins)
    if data.normalize == "root":
        x = add(SignedRoot())

    offset, spread = np.zeros(x.shape[1]), np.ones(x.shape[1])
    if data.normalize == "robust":
        offset, spread[first_bin:] = x.mean(0), _BIN_SPREAD
    scaled = x if len(to_scale) == x.shape[1] else x[:, to_scale]
    offset[to_scale], spread[to_scale] = _offset_and_spread(scaled, data.normalize, per_column=True)
    steps.append(Scale(offset=offset.tolist(), spread=spread.tolist()))
    return [*steps, SoftClip(limit=_CLIP_LIMIT)] if data.normalize == "robust" else steps


def fit_target_scaling(targets: Array, data: DataSettings) -> TargetScaling:
    """Return the scaling of a regression's targets."""
    log = data.is_table and data.target_scale == "log"
    if log and targets.min() <= 0:
        raise InputError(
            f"data.target_scale is log, but the target goes down to {targets.min():g}, which has no"
            " logarithm. Set it to linear.",
            "data.target_scale",
        )
    if data.is_table and data.target_scale == "auto" and targets.min() > 0:
        low, high = np.quantile(targets, [0.01, 0.99])
        log = bool(high >= _LOG_RATIO * low)
    method = "none" if data.normalize == "none" else "standard"
    offset, spread = _offset_and_spread(
        np.log(targets) if log else targets, method, per_column=False
    )
    return TargetScaling(offset=float(offset), spread=float(spread), log=log)


def _fit_pixels(pixels: Array, method: str) -> list[AnyStep]:
    """Pixels share one offset and spread: they share a unit, and augmentation moves them about."""
    steps: list[AnyStep] = [SignedRoot()] if method == "root" else []
    if method in ("root", "standard", "robust"):  # bytes have no outliers
        # From a count of each of the 256 values, which spares a copy of the images in floats.
        pieces = np.array_split(pixels, max(1, pixels.size // _VALUES_AT_ONCE))
        counts = np.sum([np.bincount(piece.ravel(), minlength=256) for piece in pieces], axis=0)
        values = steps[0].apply(np.arange(256)) if steps else np.arange(256)
        offset = np.average(values, weights=counts)
        variance = np.average(np.square(values - offset), weights=counts)
        spread = np.sqrt(variance) if np.count_nonzero(counts) > 1 else 1
    else:
        offset, spread = _offset_and_spread(pixels, method, per_column=False)
    return [*steps, Scale(offset=[float(offset)], spread=[float(spread)])]


def _fit_cycles(x: Array, dates: list[int], parts: Sequence[str]) -> Cycles | None:
    """A cycle for each part that a column's dates both span and vary in."""
    cycles = [
        (place, period)
        for place in dates
        for part, period in _PERIODS.items()
        if part in parts
        and np.ptp(x[:, place]) >= _LEAST_PERIODS * period
        and np.ptp(x[:, place] % period) > period / 100
    ]
    cyclic, periods = [place for place, _ in cycles], [period for _, period in cycles]
    return Cycles(cyclic=cyclic, period=periods) if cycles else None


def _fit_bins(x: Array, places: list[int], count: int) -> Bins | None:
    """Bins between quantiles. Ties make fewer, and one alone would only repeat the column."""
    binned: list[int] = []
    starts: list[float] = []
    widths: list[float] = []
    for place in places if count else []:
        edges = np.unique(np.quantile(x[:, place], np.linspace(0, 1, count + 1), method="nearest"))
        if len(edges) > 2:
            binned += [place] * (len(edges) - 1)
            starts += edges[:-1].tolist()
            widths += np.diff(edges).tolist()
    return Bins(binned=binned, bin_start=starts, bin_width=widths) if binned else None


def _offset_and_spread(values: Array, method: str, per_column: bool) -> tuple[Array, Array]:
    if method == "none" or not values.size:
        return np.zeros(()), np.ones(())
    axis = 0 if per_column else None
    low = values.min(axis=axis).astype(np.float64)
    extent = values.max(axis=axis) - low
    if method == "unit":
        offset, spread = low, extent
    elif method == "symmetric":
        offset, spread = low + extent / 2, extent / 2
    elif method == "robust":
        offset, spread = _median_and_winsorized_std(values)
    else:
        offset, spread = _mean_and_std(values, axis)
    # A constant column's spread is rounding error, and dividing by it would blow up any row that
    # differs later.
    return np.asarray(offset), np.where(extent > 0, spread, 1.0)


def _median_and_winsorized_std(values: Array) -> tuple[Array, Array]:
    """A column of two values, such as 0 and 1, is treated as a one-hot category is."""
    low, high = values.min(0), values.max(0)
    lower, median, upper = np.quantile(values, [_WINSORIZED, 0.5, 1 - _WINSORIZED], axis=0)
    spread = np.where(lower < upper, values.clip(lower, upper).std(0), values.std(0))
    binary = ((values == low) | (values == high)).all(0)
    return np.where(binary, values.mean(0), median), np.where(binary, high - low, spread)


def _mean_and_std(values: Array, axis: int | None) -> tuple[Array, Array]:
    """In pieces, so that no temporary array is as large as the data."""
    mean = values.mean(axis=axis, dtype=np.float64)
    rows = max(1, _VALUES_AT_ONCE * len(values) // values.size)
    pieces = (values[start : start + rows] for start in range(0, len(values), rows))
    squares = sum(np.square(piece - mean).sum(axis=axis) for piece in pieces)
    return mean, np.sqrt(squares / (values.size / mean.size))
