"""Chart axes that end on round numbers, so that they hold still while a curve grows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

# Values are clamped to this range, so that no sum or logarithm of them can overflow.
HUGE, TINY = 1e100, 1e-100


@dataclass(frozen=True)
class Axis:
    """The range and ticks of a chart's axis."""

    low: float
    high: float
    ticks: Sequence[float]
    log: bool = False

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, clamped to between 0 and 1."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def linear_axis(low: float, high: float, gaps: int) -> Axis:
    """Return an axis between round numbers around `low` and `high`, in about `gaps` steps."""
    low, high = (min(max(end, -HUGE), HUGE) for end in (low, high))
    if high - low <= max(abs(high) * 1e-3, TINY):
        high = low + (abs(low) / 10 if abs(low) > TINY else 1)
    step = round_up((high - low) / max(gaps, 1))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [count * step for count in range(first, last + 1)]
    return Axis(ticks[0], ticks[-1], ticks)


def log_axis(low: float, high: float, gaps: int) -> Axis:
    """Return a log axis between powers of ten, or 1, 2 and 5 where the range is narrow."""
    low, high = (min(max(end, TINY), HUGE) for end in (low, high))
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    digits = (1, 2, 5) if high / low < 20 else (1,)
    marks = [digit * 10.0**power for power in powers for digit in digits]
    low = max(mark for mark in marks if mark <= low)
    high = min(mark for mark in marks if mark >= high and mark > low)
    marks = [mark for mark in marks if low <= mark <= high]
    stride = math.ceil((len(marks) - 1) / max(gaps, 1))
    return Axis(low, high, marks[::-stride], log=True)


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
