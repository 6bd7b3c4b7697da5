"""A closer look at curves by epoch: smoothing, zoom, and a cursor."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlplab.views.chart import Point

Curve = tuple[Sequence[float], Sequence[float]]  # across, from left to right, and up

# How far the moving mean reaches to each side: this share of the points, but at least this many.
_REACHES = ((0, 0), (0.01, 1), (0.03, 2), (0.08, 4))
_STRETCHES = 400  # more than a chart has dots across
_NARROWEST = 2  # epochs


@dataclass(frozen=True)
class Viewport:
    """The smoothing, zoom and cursor with which curves are shown."""

    smoothing: int = 0
    window: tuple[int, int] | None = None  # the first and last epochs on show, when zoomed in
    cursor: int | None = None  # an epoch

    def smoother(self) -> "Viewport":
        """Return the next level of smoothing. After the strongest comes none."""
        return replace(self, smoothing=(self.smoothing + 1) % len(_REACHES))

    def moved(self, share: float, epochs: int) -> "Viewport":
        """Move the cursor by a share of what is on show. The window follows it."""
        low, high = self.window or (0, epochs)
        step = int(math.copysign(max(1, round(abs(share) * (high - low))), share))
        # It appears at the newest point, unless it was sent further than a step.
        start = self.cursor or min(high, epochs) + (abs(share) < 1) * -step
        cursor = min(max(start + step, 1), epochs)
        shift = max(cursor - high, 0) + min(cursor - 1 - low, 0)
        return replace(self, cursor=cursor, window=self.window and (low + shift, high + shift))

    def zoomed(self, factor: float, epochs: int) -> "Viewport":
        """Zoom by a factor around the cursor, or else around the newest epochs."""
        low, high = self.window or (0, epochs)
        span = max(math.ceil((high - low) / factor), _NARROWEST)
        low = min(max((self.cursor or high) - span // 2, 0), epochs - span)
        return replace(self, window=(low, low + span) if span < epochs else None)

    def shown(self, curve: Curve) -> list[Point]:
        """Return the finite points in the window: smoothed, or thinned with their peaks kept.

        A curve may have 100,000 points, so only built-in functions go through them all.
        """
        across, up = curve
        while up and not math.isfinite(up[-1]):  # as a diverged run's curve does
            up = up[:-1]
        low, high = self.window or (-math.inf, math.inf)
        first, end = bisect_left(across, low), bisect_right(across, high, hi=len(up))
        stride = max((end - first) // _STRETCHES, 1)
        starts = range(first, end, stride)
        kept = {end - 1} if starts else set()
        if self.smoothing:
            share, least = _REACHES[self.smoothing]
            reach = max(round(share * (end - first)), least)
            points = [(across[at], _mean(up, at, reach)) for at in sorted({*starts, *kept})]
        else:
            for at in starts:
                stretch = up[at : min(at + stride, end)]
                kept |= {at + stretch.index(pick(stretch)) for pick in (min, max)}
            points = [(across[at], up[at]) for at in sorted(kept)]
        return [point for point in points if math.isfinite(point[1])]


def _mean(values: Sequence[float], middle: int, reach: int) -> float:
    """Return a moving mean that narrows at the ends, so that a falling curve does not lag."""
    reach = min(reach, middle, len(values) - 1 - middle)
    near = values[middle - reach : middle + reach + 1 : 1 + reach // _STRETCHES]
    return sum(near) / len(near)
