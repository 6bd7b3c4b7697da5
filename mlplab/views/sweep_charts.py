"""A sweep's validation curves with their spread over seeds, and a heat map of two axes."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from itertools import product

from rich.text import Text

from mlplab.formatting import metric_name, score
from mlplab.model.tasks import LOWER_IS_BETTER
from mlplab.settings.edit import format_value
from mlplab.sweeps.ranking import Sample, Standing, metric_value
from mlplab.sweeps.store import Sweep, short_key
from mlplab.views.axes import counting_axis, log_axis
from mlplab.views.chart import ORANGE, PALETTE, Series, gaps_across, gaps_down, line_chart
from mlplab.views.text import plain, printable

_MOST_POINTS, _MOST_SEEDS = 200, 32
_MOST_ROWS, _RANGES, _CELL_WIDTH = 16, 8, 9
# From worst to best, rising in lightness, so that it reads without telling hues apart.
_HEAT = (17, 18, 25, 31, 37, 72, 114, 149, 185, 227)
_BLACK, _WHITE = 16, 231
_SHADES = "░▒▓█"


def band_chart(places: Sequence[tuple[int, Standing]], width: int, height: int) -> Text:
    """Plot mean validation loss by epoch, ± one standard deviation, for each numbered standing."""
    series = [
        _banded(f"#{place}", standing, PALETTE[index % len(PALETTE)])
        for index, (place, standing) in enumerate(places)
    ]
    if len(places) == 1:  # with nothing to compare, there is room to show the runs themselves
        runs = places[0][1].runs[:_MOST_SEEDS]
        kept = [run.epochs[:: max(1, len(run.epochs) // _MOST_POINTS)] for run in runs]
        dots = [(epoch.epoch, epoch.val_loss) for epochs in kept for epoch in epochs]
        if len(runs) > 1:
            series.append(Series("each seed", dots, ORANGE, joined=False))
    values = [value for one in series for _, value in one.points if 0 < value < math.inf]
    y = log_axis(min(values, default=0.1), max(values, default=1), gaps_down(height))
    last = max((run.planned_epochs for _, standing in places for run in standing.runs), default=1)
    x = counting_axis(last, gaps_across(width))
    return line_chart("Val loss (log), ± 1 sd", series, x, y, width, height)


def _banded(name: str, standing: Standing, colour: int) -> Series:
    """Return the mean curve, up to the shortest run: past it, the mean would jump."""
    curves = [run.epochs.column("val_loss") for run in standing.runs if run.epochs]
    length = min(map(len, curves), default=0)
    kept = range(length - 1, -1, -max(1, length // _MOST_POINTS))[::-1]
    samples = [(index + 1, Sample.of(curve[index] for curve in curves)) for index in kept]
    band = [(epoch, s.mean - s.std, s.mean + s.std) for epoch, s in samples if s.size > 1]
    return Series(name, [(epoch, sample.mean) for epoch, sample in samples], colour, band=band)


def seed_strips(ranked: Sequence[Standing], width: int) -> list[Text]:
    """Return a heading, then a line for each standing with a dot for each seed's score."""
    scores = [[metric_value(run, one.metric) for run in one.runs] for one in ranked]
    finite = [value for values in scores for value in values if math.isfinite(value)]
    if not finite:
        return [Text() for _ in range(len(ranked) + 1)]
    low, high, metric = max(min(finite), -1), max(finite), ranked[0].metric
    left, right = score(low, metric), score(high, metric)
    lines = [Text(left + "each seed".center(width - len(left + right)) + right, "dim")]
    for values in scores:
        positions = ((value - low) / (high - low or 1) for value in values if math.isfinite(value))
        counts = Counter(round(min(max(position, 0), 1) * (width - 1)) for position in positions)
        lines.append(Text("".join("·•●"[min(counts[n], 2)] for n in range(width))))
        lines[-1].highlight_regex("·+", "dim")
    return lines


def heat_map(sweep: Sweep, ranked: Sequence[Standing], width: int, height: int = 0) -> Text:
    """Show the mean of the sweep's metric over the first two axes, and the best over any others.

    With a height, the cells grow to fill the room.
    """
    down, across = sweep.axes[:2]
    rows = _headings(sweep, down, max(height - 2, 1) if height else _MOST_ROWS)
    gutter = min(max(map(len, [short_key(down), *rows.values()])), width // 3)
    columns = _headings(sweep, across, max((width - gutter - 1) // _CELL_WIDTH, 1))
    cells: dict[tuple[str, str], Standing] = {}
    for standing in ranked:
        row, column = (format_value(standing.changes[key]) for key in (down, across))
        cells.setdefault((rows[row], columns[column]), standing)
    means = sorted({s.ranked_by.mean for s in cells.values() if s.ranked_by.size and not s.broken})
    metric = ranked[0].metric if ranked else "accuracy"
    row_names, names = (list(dict.fromkeys(headings.values())) for headings in (rows, columns))
    widest = width if height else max(map(len, names)) + 2
    size = max(_CELL_WIDTH, min(widest, (width - gutter - 1) // len(names)))
    tall = max((height - 2) // len(row_names), 1)

    def cell(standing: Standing | None, labelled: bool) -> Text:
        if standing is None or not standing.ranked_by.size or standing.broken:
            statuses = {run.status for run in standing.runs} if standing else set()
            words = next((one for one in ("diverged", "failed") if one in statuses), "·")
            return Text((words if labelled else "").center(size), "dim")
        # Half by rank, so that one hopeless cell does not flatten all the others.
        rank = means.index(standing.ranked_by.mean) / max(1, len(means) - 1)
        low, high, mean = (
            max(value, 0) for value in (means[0], means[-1], standing.ranked_by.mean)
        )
        level = (rank + (mean - low) / (high - low or 1)) / 2
        if metric in LOWER_IS_BETTER:
            level = 1 - level
        foreground = _BLACK if level > 0.5 else _WHITE
        background = _HEAT[round(level * (len(_HEAT) - 1))]
        words = score(standing.ranked_by.mean, metric)
        if standing is ranked[0]:
            words += "*"
        if os.environ.get("NO_COLOR"):
            label = f" {words} " if labelled else ""
            return Text(label.center(size, _SHADES[round(level * 3)]))
        style = f"color({foreground}) on color({background})"
        return Text((words if labelled else "").center(size), style)

    lines = [
        Text(f"Val {metric_name(metric)} by {short_key(down)} and {short_key(across)}", "bold"),
        plain(" " * (gutter + 1) + "".join(name[: size - 1].center(size) for name in names), "dim"),
    ]
    for row, line in product(row_names, range(tall)):
        middle = line == (tall - 1) // 2
        row_name = row[:gutter] if middle else ""
        heading = plain(f"{row_name:>{gutter}} ", "dim")
        lines.append(Text.assemble(heading, *(cell(cells.get((row, n)), middle) for n in names)))
    return Text("\n", no_wrap=True, overflow="crop").join(lines)


def _headings(sweep: Sweep, key: str, most: int) -> dict[str, str]:
    """Return each value's heading. More than `most`, as from random draws, become ranges."""
    values = list({format_value(e.changes[key]): e.changes[key] for e in sweep.entries}.values())
    if all(isinstance(value, int | float) for value in values) or key == "model.hidden":
        values.sort()
    texts = [format_value(value) for value in values]
    if len(texts) <= most:
        return {text: printable(text) for text in texts}
    size = math.ceil(len(texts) / min(most, _RANGES))
    return {text: printable(f"≥{texts[n - n % size]}") for n, text in enumerate(texts)}
