"""Stepping a number up or down through round values that suit its setting."""

from collections.abc import Sequence
from functools import cache

from mlplab.errors import InputError
from mlplab.settings.edit import change
from mlplab.settings.keys import keys
from mlplab.settings.schema import Settings

_TENTHS = [tenths / 10 for tenths in range(10)]
_BY_FACTORS = [float(f"{digit}e{power}") for power in range(-6, 6) for digit in (1, 2, 5)]
_SHARES = sorted([*_TENTHS, 0.05, 0.15, 0.95, 0.99, 0.999])
_SPECIAL_VALUES: dict[str, Sequence[float]] = {
    "model.hidden": [*range(1, 8), *(size << power for power in range(2, 12) for size in (2, 3))],
    "model.dropout": _TENTHS,
    "train.batch_size": [2**power for power in range(17)],
}


def nudged(key: str, value: float, by: int) -> float:
    """Return the next round value above (`by` 1) or below (-1), or `value` if none is allowed."""
    counts_by_one = "integer" in keys()[key].types and not (
        keys()[key].log or key in _SPECIAL_VALUES
    )
    values = [int(value) + by] if counts_by_one else round_values(key)
    candidate = next((one for one in values[::by] if (one - value) * by > 0), value)
    return candidate if _is_allowed(key, candidate) else value


@cache
def round_values(name: str) -> Sequence[float]:
    """Return the round values that a setting allows, from the least."""
    key, large = keys()[name], [one for one in _BY_FACTORS if one >= 1]
    values: Sequence[float]
    if name in _SPECIAL_VALUES:
        values = _SPECIAL_VALUES[name]
    elif "integer" in key.types:
        values = list(map(int, large))
    else:
        values = [0.0, *_BY_FACTORS] if key.log else [*_SHARES, *large]
    return [value for value in values if _is_allowed(name, value)]


def _is_allowed(key: str, value: float) -> bool:
    try:
        change(Settings(), {key: value})
    except InputError:
        return False
    return True
