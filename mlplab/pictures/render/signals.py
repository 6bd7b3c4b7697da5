"""The two views of the layers' signals: Health, and Activations."""

import math
from collections.abc import Callable, Sequence

from rich.text import Text

from mlplab.formatting import magnitude, tick_label
from mlplab.pictures.protocol import ActivationCurve, Histogram, PictureRequest, Signals, UnitRange
from mlplab.pictures.render.pixels import COLD, WARM, Palette, bars, beside
from mlplab.runs.events import Probe
from mlplab.views.axes import Axis, linear_axis
from mlplab.views.chart import BLUE, MARGIN, ORANGE, Series, gaps_across, gaps_down, line_chart
from mlplab.views.probes import GRADIENT_BAR, evenly_spaced

HealthColumn = Callable[[int], list[Text]]  # from a layer's index to its lines

_HISTOGRAM_HUE = 2
_NAME, _VALUE, _GAP = 3, 6, 2  # columns
_ONE_TABLE = 70  # from this width on; below it, two tables of two columns
_MOST_LINES = 9  # for one layer
_GRADIENT_RATIO = 100  # times the output layer's gradient, either way
_SOME_STUCK = 0.5

# For the Activations view.
_LEAST_LINES = 12  # for one layer
_SIDE_BY_SIDE = 64  # from this width on; below it, both curves share a chart
_CHART_GAP = 3


def health_request(layers: int, width: int, height: int) -> PictureRequest:
    """Return the request for the histograms of as many layers as fit this room."""
    ranges = [UnitRange(index + 1, 0, 0) for index in _shown_layers(layers, width, height)[0]]
    return PictureRequest(subject="signals", columns=_bar_count(width), ranges=tuple(ranges))


def health_view(
    probes: Sequence[Probe], signals: Signals | None, palette: Palette, width: int, height: int
) -> Text:
    """Render each layer's gradient and dead or saturated units over time, and its histograms."""
    layers, count = len(probes[0].layers), _bar_count(width)
    shown, lines = _shown_layers(layers, width, height)
    sampled = [probes[round(n * (len(probes) - 1) / max(count - 1, 1))] for n in range(count)]
    tall = lines - 1 if lines > 2 else lines
    now = dict(zip(shown, signals.layers if signals else (), strict=False))

    def plotted(heights: list[float], hues: list[int], value: str) -> list[Text]:
        clear = 1 if lines > tall else 7 / 8  # of the layer above
        drawn = bars([clear * one for one in heights], [palette.ink(hue) for hue in hues], tall)
        drawn[-1].append(f" {value}", "bold" if hues[-1] == WARM else "")
        return drawn

    def gradient(index: int) -> list[Text]:
        sizes = [(probe.layers[index].gradient, probe.layers[-1].gradient) for probe in sampled]
        heights = [0 if math.isnan(own) else GRADIENT_BAR.share(own) + 1e-9 for own, _ in sizes]
        balanced = (last / _GRADIENT_RATIO <= own <= last * _GRADIENT_RATIO for own, last in sizes)
        return plotted(
            heights, [COLD if sound else WARM for sound in balanced], magnitude(sizes[-1][0])
        )

    def stuck(index: int) -> list[Text]:
        fractions = [probe.layers[index].dead + probe.layers[index].saturated for probe in sampled]
        hues = [WARM if part >= _SOME_STUCK else COLD for part in fractions]
        return plotted([part + 1e-9 for part in fractions], hues, f"{fractions[-1]:.0%}")

    def histogram(of: str) -> HealthColumn:
        def draw(index: int) -> list[Text]:
            if index not in now:
                return [Text()] * tall
            counted: Histogram = getattr(now[index], of)
            return plotted(
                _bar_heights(counted), [_HISTOGRAM_HUE] * count, f"±{tick_label(counted.high)}"
            )

        return draw

    roomy = count + _VALUE >= 26
    columns: list[tuple[str, HealthColumn]] = [
        (f"gradient, epochs 0 to {probes[-1].epoch:,}" if roomy else "gradient so far", gradient),
        ("dead or saturated" if roomy else "dead, saturated", stuck),
        ("outputs now", histogram("outputs")),
        ("weights now", histogram("weights")),
    ]
    widths = [_NAME, *[count + _VALUE] * len(columns)]
    page: list[Text] = []
    for table in [columns] if width >= _ONE_TABLE else [columns[:2], columns[2:]]:
        if 0 < 2 * len(page) < height:
            page.append(Text())
        page += beside([[Text()], *([Text(name, "dim")] for name, _ in table)], widths, _GAP)
        for index in shown:
            name = Text("out" if index == layers - 1 else str(index + 1), "bold")
            blocks = [[*[Text()] * (tall - 1), name], *(draw(index) for _, draw in table)]
            page += [Text()] * (lines - tall) + beside(blocks, widths, _GAP)
    if height - len(page) >= 2:
        page += [Text(), Text("Gradient bars: log scale, 1e-8 to 1", "dim")]
    return Text("\n").join(page)


def _bar_heights(histogram: Histogram) -> list[float]:
    """Return square roots from 0 to 1, or ReLU's spike at zero would flatten all the rest."""
    return [math.sqrt(part / max(histogram.fractions)) for part in histogram.fractions]


def _bar_count(width: int) -> int:
    """Return an odd number of bars, so that zero has one of its own."""
    columns = 4 if width >= _ONE_TABLE else 2
    return max((width - _NAME) // columns - _GAP - _VALUE - 1, 0) | 1


def _shown_layers(layers: int, width: int, height: int) -> tuple[list[int], int]:
    """Return the indices of the layers that fit, and the lines for each."""
    room = max((height if width >= _ONE_TABLE else height // 2) - 1, 1)
    shown = evenly_spaced(layers, room)
    return shown, min(room // len(shown), _MOST_LINES)


def activations_request(layers: int, width: int, height: int, page: int) -> PictureRequest:
    """Return the request for the hidden layers on this page of the Activations view."""
    down = min(max(height // _LEAST_LINES, 1), layers)
    first = min(page % math.ceil(layers / down) * down, layers - down)
    ranges = tuple(UnitRange(first + n + 1, 0, 0) for n in range(down))
    return PictureRequest(
        subject="signals", columns=max(_chart_width(width) - MARGIN, 1), ranges=ranges
    )


def activations_view(
    signals: Signals,
    request: PictureRequest,
    names: Sequence[str],
    palette: Palette,
    width: int,
    height: int,
) -> Text:
    """Render each layer's activation and derivative, over a histogram of its inputs."""
    lines = []
    for unit_range, layer in zip(request.ranges, signals.layers, strict=True):
        assert layer.activation
        title = f"{unit_range.layer}/{len(names)} {names[unit_range.layer - 1]}"
        lines += _activation_charts(
            layer.activation, title, palette, width, height // len(request.ranges)
        )
    return Text("\n").join(lines)


def _activation_charts(
    activation: ActivationCurve, title: str, palette: Palette, width: int, height: int
) -> list[Text]:
    low, high, each = activation.inputs.low, activation.inputs.high, _chart_width(width)
    ticks = linear_axis(low, high, gaps_across(each)).ticks
    x = Axis(low, high, [tick for tick in ticks if low <= tick <= high])
    across = [
        low + (high - low) * n / (len(activation.values) - 1) for n in range(len(activation.values))
    ]
    value = Series("f", list(zip(across, activation.values, strict=True)), BLUE)
    slopes = list(zip(across, activation.slopes, strict=True))
    slope = Series("f′", slopes, ORANGE, f"mean {activation.mean_slope:.2f}")

    heights = _bar_heights(activation.inputs)
    histogram = bars(heights, [palette.ink(_HISTOGRAM_HUE)] * len(heights), max(height // 6, 1))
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
    return beside(
        [chart(f"Layer {title}", value), chart("Derivative", slope)], [each] * 2, _CHART_GAP
    )


def _chart_width(width: int) -> int:
    return (width - _CHART_GAP) // 2 if width >= _SIDE_BY_SIDE else width
