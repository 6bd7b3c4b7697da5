"""Units that follow a number, and how to convert between those of one quantity."""

import re
from collections import Counter
from fractions import Fraction
from typing import NamedTuple


class Size(NamedTuple):
    """What a unit measures, and how many of that quantity's base unit it is."""

    quantity: str
    factor: Fraction


_PREFIXES = {"n": -9, "μ": -6, "u": -6, "m": -3, "c": -2, "": 0, "k": 3, "K": 3, "M": 6, "G": 9}
_METRIC = ("g", "m", "l", "L", "s", "Hz", "W", "Wh", "V", "J", "Pa", "bps")
_OTHERS: dict[str, dict[str, int | str]] = {
    "": {"": 1, "%": "0.01", "k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "bn": 10**9},
    "g": {"KG": 1000, "t": 10**6, "oz": "28.349523125", "lb": "453.59237", "lbs": "453.59237"},
    "m": {"in": "0.0254", "ft": "0.3048", "mi": "1609.344"},
    "s": {
        **{"sec": 1, "min": 60, "h": 3600, "hr": 3600, "hour": 3600, "hours": 3600},
        **{"d": 86_400, "day": 86_400, "days": 86_400, "week": 604_800, "weeks": 604_800},
        **{"month": 2_629_800, "months": 2_629_800, "year": 31_557_600, "years": 31_557_600},
    },
    "bytes": {
        **{"kB": 10**3, "KB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12, "PB": 10**15},
        **{"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40},
    },
}
_SIZES = {
    prefix + base: Size(base.lower(), Fraction(10) ** power)
    for base in _METRIC
    for prefix, power in _PREFIXES.items()
} | {
    unit: Size(quantity, Fraction(str(factor)))
    for quantity, units in _OTHERS.items()
    for unit, factor in units.items()
}
_MONEY = re.compile(r"([A-Z]{0,2}[$¢-¥₠-⃀])(|k|K|m|M|B|bn)")


def _size(unit: str) -> Size:
    if money := _MONEY.fullmatch(unit):
        return Size(money[1], _SIZES[money[2].replace("m", "M")].factor)
    return _SIZES.get(unit, Size(unit, Fraction(1)))


def column_unit(counts: Counter[str]) -> str:
    """The unit to read a column in, given how often each is written. "" is a bare number."""
    if len(counts) == 1 and "%" not in counts:  # so that 300K alone is not taken for thousands
        return next(iter(counts))
    quantities: Counter[str] = Counter()
    for unit, count in counts.items():
        quantities[_size(unit).quantity] += count
    quantity = max(quantities, key=quantities.__getitem__, default="")
    if not quantity or _MONEY.fullmatch(quantity):
        return quantity
    return next(unit for unit, _ in counts.most_common() if _size(unit).quantity == quantity)


def conversion(written: str, unit: str) -> Fraction | None:
    """What to multiply a cell by, in a column that is read in `unit`. None if nothing will do."""
    if not written:
        return Fraction(1)
    source, target = _size(written), _size(unit)
    if source.quantity == target.quantity:
        return source.factor / target.factor
    # Money is often written bare, or as a bare 5k, beside a few cells with its sign.
    quantities = {source.quantity, target.quantity}
    if "" in quantities and any(map(_MONEY.fullmatch, quantities)):
        return source.factor / target.factor
    return None
