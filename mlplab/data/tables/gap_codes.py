"""Numbers such as -999 that a table has in place of a missing value."""

import re

import numpy as np

from mlplab.data.rows import Array

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_SIZES = [*_NINES, *(nines - less for nines in _NINES for less in (1, 2)), 99.9, 999.9, 9999.9]
_SIZES += [99.99, 999.99, 9999.99, 777, 888, 7777, 8888]
_CODES = {*_SIZES, *(-size for size in _SIZES), -9.0, -32768.0, -2147483648.0}
_FAR = 3  # times the range of the other numbers
_MONEY = re.compile(r"price|cost|amount|fee|fare", re.IGNORECASE)


def find_gap_codes(name: str, values: Array) -> list[float]:
    """Return the usual codes for a gap that lie far from a column's other numbers, [rows]."""
    if not _CODES & {np.fmin.reduce(values), np.fmax.reduce(values)}:
        return []
    coded = np.isin(values, list(_CODES))
    others = values[~coded & ~np.isnan(values)]
    if not len(others) or others.min() == others.max():
        return []
    low, high = others.min(), others.max()
    reach = _FAR * (high - low)
    # Prices end in nines of their own accord.
    like_prices = _MONEY.search(name) or (np.floor(others) % 10 == 9).mean() > 0.5

    def is_code(code: float, count: int) -> bool:
        if code < 0:  # among numbers that are never negative, the sign sets it apart
            return bool(code < low - reach or (low >= 0 and code <= -99 and count > 1))
        if code < 1000 and (like_prices or count == 1):
            return False
        return bool(code > high + reach)

    codes, counts = np.unique(values[coded], return_counts=True)
    return [float(code) for code, count in zip(codes, counts, strict=True) if is_code(code, count)]
