"""What the probes found in each layer."""

import math
from collections.abc import Callable

from rich.text import Text

from mlplab.formatting import magnitude
from mlplab.runs.events import LayerProbe
from mlplab.runs.run import Run
from mlplab.views.axes import Axis, log_axis
from mlplab.views.chart import BLUE, ORANGE, Series, gaps_down, line_chart
from mlplab.views.curves import epoch_axis
from mlplab.views.text import bar

# Fixed, so that a bar's length means the same in every run.
GRADIENT_BAR = Axis(1e-8, 1, (), log=True)
_NAME, _LEAST_BAR, _CELL = 5, 8, 6  # columns


# A heading, a shorter one, and the cell.
_COLUMNS: tuple[tuple[str, str, Callable[[LayerProbe], str]], ...] = (
    ("gradient", "grad", lambda layer: magnitude(layer.gradient)),
    ("stddev", "std", lambda layer: magnitude(layer.spread)),
    ("dead", "dead", lambda layer: f"{layer.dead:.0%}"),
    ("saturated", "sat", lambda layer: f"{layer.saturated:.0%}"),
    ("update", "upd", lambda layer: magnitude(layer.update_ratio)),
)


def evenly_spaced(layers: int, most: int) -> list[int]:
    """Return the indices of up to `most` layers, evenly spaced from the first to the last."""
    rows = min(layers, most)
    return [round(row * (layers - 1) / max(rows - 1, 1)) for row in range(rows)]


def probe_table(run: Run | None, width: int, height: int) -> Text:
    """Return a table of each layer's statistics at the latest probe."""
    headings = [f"  {long}" for long, _, _ in _COLUMNS]
    if width < _NAME + _LEAST_BAR + len("".join(headings)):
        headings = [f"{short:>{_CELL}}" for _, short, _ in _COLUMNS]
    bar_width = max(width - _NAME - len("".join(headings)), 0)
    lines = [Text(f"{'layer':<{_NAME + bar_width}}{''.join(headings)}", "dim")]
    if run is None or not run.probes:
        lines.append(Text("Each layer is probed as it trains.", "dim"))
        return Text("\n").join(lines)
    layers = run.probes[-1].layers
    last = len(layers) - 1
    for index in evenly_spaced(len(layers), height - 1):
        layer = layers[index]
        share = 0 if math.isnan(layer.gradient) else GRADIENT_BAR.share(layer.gradient)
        cells = "".join(
            show(layer).rjust(len(heading))
            for heading, (_, _, show) in zip(headings, _COLUMNS, strict=True)
        )
        name = f"{'out' if index == last else index + 1:<{_NAME}}"
        lines.append(Text.assemble(name, bar(share, bar_width), cells))
    return Text("\n").join(lines)


def gradient_chart(run: Run | None, width: int, height: int) -> Text:
    """Draw the first and last layers' gradients. Far apart, they vanish or explode."""
    probes = run.probes if run else []
    series = [
        Series(label, [(probe.epoch, probe.layers[index].gradient) for probe in probes], colour)
        for label, index, colour in (("first", 0, BLUE), ("output", -1, ORANGE))
    ]
    sizes = [value for one in series for _, value in one.points if 0 < value < math.inf]
    y = log_axis(min(sizes, default=0.001), max(sizes, default=1), gaps_down(height))
    return line_chart("Gradient", series, epoch_axis(run, width), y, width, height)
