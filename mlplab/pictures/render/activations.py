"""Each layer's activation beside its derivative, over a histogram of what really reaches it."""

import math
from collections.abc import Sequence

from rich.text import Text

from mlplab.pictures.protocol import ActivationCurve, PictureRequest, Signals, UnitRange
from mlplab.pictures.render.health import HISTOGRAM_HUE, heights_of
from mlplab.pictures.render.pixels import Palette, bars, beside
from mlplab.views.axes import Axis, linear_axis
from mlplab.views.chart import BLUE, MARGIN, ORANGE, Series, gaps_across, gaps_down, line_chart

_LEAST_LINES = 12  # for one layer
_SIDE_BY_SIDE = 64  # from this width on; below it, both curves share a chart
_GAP = 3


def activations_wish(layers: int, width: int, height: int, page: int) -> PictureRequest:
    down = min(max(height // _LEAST_LINES, 1), layers)
    first = min(page % math.ceil(layers / down) * down, layers - down)
    shelves = tuple(UnitRange(first + n + 1, 0, 0) for n in range(down))
    return PictureRequest(
        subject="signals", columns=max(_chart_width(width) - MARGIN, 1), shelves=shelves
    )


def activations_view(
    signals: Signals,
    wish: PictureRequest,
    names: Sequence[str],
    palette: Palette,
    width: int,
    height: int,
) -> Text:
    lines = []
    for shelf, layer in zip(wish.shelves, signals.layers, strict=True):
        assert layer.bend
        title = f"{shelf.layer}/{len(names)} {names[shelf.layer - 1]}"
        lines += _layer(layer.bend, title, palette, width, height // len(wish.shelves))
    return Text("\n").join(lines)


def _layer(
    bend: ActivationCurve, title: str, palette: Palette, width: int, height: int
) -> list[Text]:
    low, high, each = bend.inputs.low, bend.inputs.high, _chart_width(width)
    ticks = linear_axis(low, high, gaps_across(each)).ticks
    x = Axis(low, high, [tick for tick in ticks if low <= tick <= high])
    across = [low + (high - low) * n / (len(bend.values) - 1) for n in range(len(bend.values))]
    value = Series("f", list(zip(across, bend.values, strict=True)), BLUE)
    slopes = list(zip(across, bend.slopes, strict=True))
    slope = Series("f′", slopes, ORANGE, f"mean {bend.mean_slope:.2f}")

    heights = heights_of(bend.inputs)
    histogram = bars(heights, [palette.ink(HISTOGRAM_HUE)] * len(heights), max(height // 6, 1))
    labels = [*[Text()] * (len(histogram) - 1), Text("inputs", "dim")]
    histogram = beside([labels, histogram], [MARGIN, len(heights)], 0)
    room = height - len(histogram)

    def chart(name: str, *series: Series) -> list[Text]:
        ups = [up for one in series for _, up in one.points]
        y = linear_axis(min(0, *ups), max(ups), gaps_down(room))
        # The histogram stands on the axis of the chart, between the curves and its labels.
        *curves, rule, numbers = line_chart(name, series, x, y, each, room, x_name="z").split("\n")
        return [*curves, *histogram, rule, numbers]

    if room < 4 or each < MARGIN + 2:
        return [Text(title, "bold")]
    if each == width:
        return chart(title, value, slope)
    return beside([chart(f"Layer {title}", value), chart("Derivative", slope)], [each] * 2, _GAP)


def _chart_width(width: int) -> int:
    return (width - _GAP) // 2 if width >= _SIDE_BY_SIDE else width
