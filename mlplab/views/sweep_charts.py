"""A sweep's validation curves with their spread over seeds, and a heat map of two axes."""

import math
from collections.abc import Sequence

from rich.text import Text

from mlplab.runs.sweep import Sweep, short_key
from mlplab.search.ranking import Sample, Standing
from mlplab.settings.edit import format_value
from mlplab.views.axes import counting_axis, log_axis
from mlplab.views.chart import PALETTE, Series, gaps_across, gaps_down, line_chart
from mlplab.views.text import metric_name, plain, printable, score

_MOST_POINTS = 200
# From worst to best, rising in lightness, so that it reads without telling hues apart.
_HEAT = (17, 18, 25, 31, 37, 72, 114, 149, 185, 227)


def band_chart(places: Sequence[tuple[int, Standing]], width: int, height: int) -> Text:
    """Mean validation loss by epoch, in a band of one standard deviation. Named by place."""
    series = [
        _banded(f"#{place}", standing, PALETTE[index % len(PALETTE)])
        for index, (place, standing) in enumerate(places)
    ]
    values = [value for one in series for _, value in one.points if 0 < value < math.inf]
    y = log_axis(min(values, default=0.1), max(values, default=1), gaps_down(height))
    last = max((run.planned_epochs for _, standing in places for run in standing.runs), default=1)
    x = counting_axis(last, gaps_across(width))
    return line_chart("Val loss (log), ± 1 sd", series, x, y, width, height)


def _banded(name: str, standing: Standing, colour: int) -> Series:
    """Up to the shortest curve: past it, the mean would jump as the seeds dropped out."""
    curves = [run.epochs for run in standing.runs if run.epochs]
    length = min(map(len, curves), default=0)
    kept = range(length - 1, -1, -max(1, length // _MOST_POINTS))[::-1]
    samples = [(index + 1, Sample.of(curve[index].val_loss for curve in curves)) for index in kept]
    band = [(epoch, s.mean - s.std, s.mean + s.std) for epoch, s in samples if s.size > 1]
    return Series(name, [(epoch, sample.mean) for epoch, sample in samples], colour, band=band)


def heat_map(
    sweep: Sweep, ranked: Sequence[Standing], width: int, axes: Sequence[str] = ()
) -> Text:
    """Mean validation score over two axes, the first two unless told; the best over any others."""
    down, across = axes or sweep.axes[:2]
    cells: dict[tuple[str, str], Standing] = {}
    rows, columns = (_values(sweep, key) for key in (down, across))
    for standing in ranked:
        place = (
            rows[format_value(standing.changes[down])],
            columns[format_value(standing.changes[across])],
        )
        cells.setdefault(place, standing)
    means = sorted({s.score.mean for s in cells.values() if s.score.size and not s.broken})
    metric = ranked[0].best_run.metric if ranked else "accuracy"
    names = list(dict.fromkeys(columns.values()))
    gutter = min(max(map(len, [short_key(down), *rows.values()])), width // 3)
    size = max(8, min(max(map(len, names)) + 2, (width - gutter - 1) // len(names)))

    def cell(standing: Standing | None) -> Text:
        if standing is None or not standing.score.size or standing.broken:
            return Text(("broke" if standing and standing.broken else "·").center(size), "dim")
        # By rank, so that one hopeless cell does not flatten all the others.
        level = means.index(standing.score.mean) / max(1, len(means) - 1)
        ink, paper = 16 if level > 0.4 else 231, _HEAT[round(level * (len(_HEAT) - 1))]
        words = score(standing.score.mean, metric) + "*" * (standing is ranked[0])
        return Text(words.center(size), f"color({ink}) on color({paper})")

    lines = [
        Text(f"Val {metric_name(metric)} by {short_key(down)} and {short_key(across)}", "bold"),
        plain(" " * (gutter + 1) + "".join(name[: size - 1].center(size) for name in names), "dim"),
    ]
    for row in dict.fromkeys(rows.values()):
        lines.append(plain(f"{row[:gutter]:>{gutter}} ", "dim"))
        lines[-1] += Text().join(cell(cells.get((row, name))) for name in names)
    return Text("\n", no_wrap=True, overflow="crop").join(lines)


def _values(sweep: Sweep, key: str, most: int = 8) -> dict[str, str]:
    """Each value's heading. The many values of a random draw are gathered into ranges."""
    values = list({format_value(e.changes[key]): e.changes[key] for e in sweep.entries}.values())
    if all(isinstance(value, int | float) for value in values) or key == "model.hidden":
        values.sort()
    texts = [format_value(value) for value in values]
    if len(texts) <= 2 * most:
        return {text: printable(text) for text in texts}
    size = math.ceil(len(texts) / most)
    return {text: printable(f"≥{texts[n - n % size]}") for n, text in enumerate(texts)}
