"""Numbers, times, lists and system errors as people read them."""

import math
from collections.abc import Iterable

_METRIC_NAMES = {"r2": "R²", "auc": "AUC", "f1": "F1", "rmse": "RMSE", "mae": "MAE"}
_PERCENTAGES = ("accuracy", "balanced_accuracy", "precision", "recall", "median_relative_error")
_IN_TARGET_UNITS = ("rmse", "mae")


def counted(count: int, noun: str) -> str:
    """Return a count with its noun: 1 epoch, 1,200 epochs."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    """Join words as "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def describe_os_error(error: OSError) -> str:
    """Return a sentence that names the file and the cause of an OSError."""
    return f"Cannot use {error.filename or 'the disk'}: {error.strerror or error}."


def number(value: float | None, decimals: int = 4) -> str:
    """Format a loss for a table, with fixed decimals unless it is tiny or large: 0.0312, 123."""
    if value is None:
        return "–"
    return f"{value:.{decimals}f}" if value == 0 or 0.001 <= abs(value) < 100 else f"{value:.3g}"


def figure(value: float, digits: int = 3) -> str:
    """Format a number for a sentence, to significant digits but whole if large: 0.0312, 12,345."""
    is_large = 10 ** (digits - 1) <= abs(value) < 1e12
    return f"{value:,.0f}" if is_large else f"{value:.{digits}g}"


def tick_label(value: float) -> str:
    """Format a tick of an axis, with no needless digits: 0.25, 1e-5, 2.5e6."""
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        return f"{value:.5g}"
    return _scientific(value, decimals=1)


def magnitude(value: float | None) -> str:
    """Format a size whose order alone matters, in five characters: 0.03, 120, 3e-7."""
    if value is None:
        return "–"
    if not math.isfinite(value) or value == 0 or 0.01 <= value < 1000:
        return f"{value:.2f}" if 0 < value < 10 else f"{value:.0f}"
    return _scientific(value, decimals=0)


def short_count(count: float) -> str:
    """Format a count in six characters: 12,345, 250k, 1.5M."""
    for unit, size in (("T", 1e12), ("G", 1e9), ("M", 1e6)):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{unit}"
    return f"{count / 1000:.0f}k" if count >= 99_999.5 else f"{count:,.0f}"


def score(value: float | None, metric: str) -> str:
    """Format a metric's value: an accuracy as 97.5%, an R² or an AUC as 0.975."""
    if value is None or math.isnan(value):
        return "–"
    if metric in _PERCENTAGES:
        return f"{value:.1%}"
    if metric in _IN_TARGET_UNITS:
        return figure(value, 4)
    return f"{value:z.3f}" if abs(value) < 10 else f"{value:.2g}"


def metric_name(metric: str) -> str:
    """Return the name that people read for a metric."""
    return _METRIC_NAMES.get(metric, metric.replace("_", " "))


def minute(timestamp: str) -> str:
    """Format an ISO 8601 time to the minute: 2025-03-01 14:05."""
    return timestamp[:16].replace("T", " ")


def duration(seconds: float) -> str:
    """Format a length of time: 250 ms, 3.2 s, 2 min 5 s, 1 h 10 min."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _scientific(value: float, decimals: int) -> str:
    """Format as 1e-5 where Python writes 1.0e-05."""
    mantissa, exponent = f"{value:.{decimals}e}".split("e")
    return f"{mantissa.removesuffix('.0')}e{int(exponent)}"
