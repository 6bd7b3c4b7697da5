"""Chart axes that end on round numbers, so that they hold still while a curve grows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

# Values are clamped to this range, so that no sum or logarithm of them can overflow.
HUGE, TINY = 1e100, 1e-100
_FARTHEST = 1e150  # beyond the end of any axis
_ENOUGH_GAPS, _MOST_GAPS = 4, 8
# The gaps between ticks, times a power of ten, with the rounder first.
_STEPS = (1, 2, 2.5, 4, 5, 10, 20, 25, 40, 1.5, 3, 15, 30)
_TICK_WORTH = 0.08  # the share of a chart's height that one more tick is worth


@dataclass(frozen=True)
class Axis:
    """The range and ticks of a chart's axis."""

    low: float
    high: float
    ticks: Sequence[float]
    log: bool = False
    needed: tuple[float, float] | None = None  # the range to hold, if its ends may change

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, clamped to between 0 and 1."""
        return min(max(self.position(value), 0), 1)

    def position(self, value: float) -> float:
        """Return how far along the axis a value lies: under 0 or over 1 if it is beyond an end."""
        value = min(max(value, 1 / _FARTHEST if self.log else -_FARTHEST), _FARTHEST)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def over(self, cells: int, least: int) -> tuple["Axis", float]:
        """Fit the axis to some cells, so that each tick is the same whole number of cells on.

        Returns an axis whose ticks are `least` or more cells apart, where there is room for that,
        and the distance between its ends in cells. That may leave some cells unused.
        """
        room = max(cells - 1, 1)
        axis = self if self.needed is None else _best_fit(self, room, least)
        ticks = sorted(axis.ticks)
        if len(ticks) < 2:
            return axis, room
        share = axis.position(ticks[1]) - axis.position(ticks[0])
        stride = min(math.ceil(least / (share * room) - 1e-9), len(ticks) - 1)
        apart = math.floor(share * stride * room + 1e-9)
        return replace(axis, ticks=ticks[::stride]), apart / (share * stride) if apart else room


def _best_fit(axis: Axis, room: int, least: int) -> Axis:
    """Return the axis with round ends on which the needed range covers the most cells."""
    assert axis.needed
    low, high = axis.needed
    most = min(max(room // least, 1), _MOST_GAPS)
    if axis.log:
        options = [log_axis(low, high, gaps) for gaps in range(1, most + 1)]
    else:
        power = 10.0 ** math.floor(math.log10((high - low) / most))
        options = [_stepped(low, high, power * digit) for digit in _STEPS]

    def preference(option: Axis) -> tuple[bool, bool, float]:
        gaps = len(option.ticks) - 1
        covered = (option.position(high) - option.position(low)) * (room // gaps * gaps)
        return (
            gaps <= most,
            option.high <= axis.high * (1 + 1e-9),
            covered / room + _TICK_WORTH * min(gaps, _ENOUGH_GAPS),
        )

    return max(options, key=preference)


def _stepped(low: float, high: float, step: float) -> Axis:
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [count * step for count in range(first, max(last, first + 1) + 1)]
    return Axis(ticks[0], ticks[-1], ticks, needed=(low, high))


def linear_axis(low: float, high: float, gaps: int) -> Axis:
    """Return an axis between round numbers around `low` and `high`, in about `gaps` steps."""
    low, high = (min(max(end, -HUGE), HUGE) for end in (low, high))
    if high - low <= max(abs(high) * 1e-3, TINY):
        high = low + (abs(low) / 10 if abs(low) > TINY else 1)
    return _stepped(low, high, round_up((high - low) / max(gaps, 1)))


def log_axis(low: float, high: float, gaps: int) -> Axis:
    """Return a log axis with ticks at powers of ten, or at doublings where the range is narrow."""
    low, high = (min(max(end, TINY), HUGE) for end in (low, high))
    base, unit = (2, 10.0 ** math.floor(math.log10(low))) if high / low < 20 else (10, 1)
    first = math.floor(math.log(low / unit, base) + 1e-9)
    powers = max(math.ceil(math.log(high / unit, base) - 1e-9) - first, 1)
    stride = math.ceil(powers / max(gaps, 1))
    ticks = [unit * float(base) ** (first + n) for n in range(0, powers + stride, stride)]
    return Axis(ticks[0], ticks[-1], ticks, log=True, needed=(low, high))


def counting_axis(last: float, gaps: int, first: float = 0) -> Axis:
    """Return an axis from exactly `first` to exactly `last`, as for epochs."""
    step = round_up((last - first) / max(gaps, 1))
    step = max(step, 1) if last >= 2 else step
    counts = range(math.ceil(first / step), int(last / step + 1e-9) + 1)
    return Axis(first, last, [count * step for count in counts])


def round_up(value: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= value * (1 - 1e-9))
