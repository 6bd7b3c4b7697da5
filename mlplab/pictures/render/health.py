"""Each layer through the run: its gradient and its stuck units; and its histograms, as of now."""

import math
from collections.abc import Callable, Sequence

from rich.text import Text

from mlplab.formatting import magnitude, tick_label
from mlplab.pictures.protocol import Histogram, PictureRequest, Signals, UnitRange
from mlplab.pictures.render.pixels import COLD, WARM, Palette, bars, beside
from mlplab.runs.events import Probe
from mlplab.views.probes import GRADIENT_BAR, evenly_spaced

HealthColumn = Callable[[int], list[Text]]  # from a layer's index to its lines

HISTOGRAM_HUE = 2
_NAME, _VALUE, _GAP = 3, 6, 2  # columns
_ONE_TABLE = 70  # from this width on; below it, two tables of two columns
_MOST_LINES = 9  # for one layer
_OUT_OF_STEP = 100  # times the output layer's gradient, either way
_SOME_STUCK = 0.5


def health_wish(layers: int, width: int, height: int) -> PictureRequest:
    shelves = [UnitRange(index + 1, 0, 0) for index in _shown(layers, width, height)[0]]
    return PictureRequest(subject="signals", columns=_bars(width), shelves=tuple(shelves))


def health_view(
    probes: Sequence[Probe], signals: Signals | None, palette: Palette, width: int, height: int
) -> Text:
    layers, count = len(probes[0].layers), _bars(width)
    shown, lines = _shown(layers, width, height)
    moments = [probes[round(n * (len(probes) - 1) / max(count - 1, 1))] for n in range(count)]
    tall = lines - 1 if lines > 2 else lines
    now = dict(zip(shown, signals.layers if signals else (), strict=False))

    def plotted(heights: list[float], hues: list[int], value: str) -> list[Text]:
        clear = 1 if lines > tall else 7 / 8  # of the layer above
        drawn = bars([clear * one for one in heights], [palette.ink(hue) for hue in hues], tall)
        drawn[-1].append(f" {value}", "bold" if hues[-1] == WARM else "")
        return drawn

    def gradient(index: int) -> list[Text]:
        sizes = [(probe.layers[index].gradient, probe.layers[-1].gradient) for probe in moments]
        heights = [0 if math.isnan(own) else GRADIENT_BAR.share(own) + 1e-9 for own, _ in sizes]
        in_step = (last / _OUT_OF_STEP <= own <= last * _OUT_OF_STEP for own, last in sizes)
        return plotted(
            heights, [COLD if sound else WARM for sound in in_step], magnitude(sizes[-1][0])
        )

    def stuck(index: int) -> list[Text]:
        shares = [probe.layers[index].dead + probe.layers[index].saturated for probe in moments]
        hues = [WARM if share >= _SOME_STUCK else COLD for share in shares]
        return plotted([share + 1e-9 for share in shares], hues, f"{shares[-1]:.0%}")

    def histogram(of: str) -> HealthColumn:
        def draw(index: int) -> list[Text]:
            if index not in now:
                return [Text()] * tall
            spread: Histogram = getattr(now[index], of)
            return plotted(
                heights_of(spread), [HISTOGRAM_HUE] * count, f"±{tick_label(spread.high)}"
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
        page += [Text()] if 0 < 2 * len(page) < height else []
        page += beside([[Text()], *([Text(name, "dim")] for name, _ in table)], widths, _GAP)
        for index in shown:
            name = Text("out" if index == layers - 1 else str(index + 1), "bold")
            blocks = [[*[Text()] * (tall - 1), name], *(draw(index) for _, draw in table)]
            page += [Text()] * (lines - tall) + beside(blocks, widths, _GAP)
    if height - len(page) >= 2:
        page += [Text(), Text("Gradient bars: log scale, 1e-8 to 1", "dim")]
    return Text("\n").join(page)


def heights_of(histogram: Histogram) -> list[float]:
    """Square roots, or ReLU's spike at zero would flatten all the rest."""
    return [math.sqrt(share / max(histogram.shares)) for share in histogram.shares]


def _bars(width: int) -> int:
    """An odd number, so that zero has a bar of its own."""
    columns = 4 if width >= _ONE_TABLE else 2
    return max((width - _NAME) // columns - _GAP - _VALUE - 1, 0) | 1


def _shown(layers: int, width: int, height: int) -> tuple[list[int], int]:
    """Which layers, and the lines for each."""
    room = max((height if width >= _ONE_TABLE else height // 2) - 1, 1)
    shown = evenly_spaced(layers, room)
    return shown, min(room // len(shown), _MOST_LINES)
