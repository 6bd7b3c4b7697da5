"""The report's figures, drawn by matplotlib as SVG.

Text is kept as text, so that the browser finds glyphs for any script, and `$` is never read as
mathematics. For the same reason no tick is written in mathematics either.
"""

import base64
import io
import math
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import ParamSpec

import matplotlib.style
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
)
from rich.color import Color

from mlplab.formatting import tick_label
from mlplab.pictures.protocol import Fit
from mlplab.runs.events import Residuals
from mlplab.runs.run import Run
from mlplab.settings.steering import steering_changes
from mlplab.views.axes import HUGE
from mlplab.views.chart import PALETTE, VALIDATION
from mlplab.views.comparison import metric_names
from mlplab.views.curves import Measure, epoch_curve, validation_label
from mlplab.views.text import shortened
from mlplab.views.viewport import Curve, Viewport

P = ParamSpec("P")

COLOURS = [Color.from_ansi(number).get_truecolor().hex for number in PALETTE]
# As in the playground, since the first colours are the classes' on the same page.
_TRAIN, _VALIDATION = "#222222", Color.from_ansi(VALIDATION).get_truecolor().hex
_DASHES = ("-", "--", "-.", ":")  # so that a page printed in grey can still be read
_WIDE, _SQUARE = (9.6, 3.6), (5.2, 4.2)
_LONGEST_LABEL = 32
_MOST_IN_A_LEGEND = 12
_FORBIDDEN_IN_XML = dict.fromkeys((0xFFFE, 0xFFFF), "\ufffd")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mlplab",
    "text.parse_math": False,
    "axes.titley": 1.0,  # or it is worked out at length, each time that the axes are measured
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "grid.alpha": 0.25,
}


def _as_image(draw: Callable[P, Figure]) -> Callable[P, str]:
    """Decorate a function to return its figure as a data URL, ignoring the user's matplotlibrc."""

    @wraps(draw)
    def image(*args: P.args, **kwargs: P.kwargs) -> str:
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure, svg = draw(*args, **kwargs), io.BytesIO()
            FigureCanvasSVG(figure).print_svg(svg, metadata={"Date": None})  # savefig draws twice
        return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"

    return image


@_as_image
def curves(run: Run) -> Figure:
    """Draw a run's training and validation curves, for loss and score."""
    figure, charts = _chart_pair([run])
    steps = run.steps_per_epoch
    changes = [change.step / steps for change in steering_changes(run.settings)]
    for measure, axes in charts.items():
        _plot(axes, epoch_curve(run, "train", measure), "train", 0, _TRAIN)
        _plot(axes, epoch_curve(run, "val", measure), validation_label(run), 1, _VALIDATION)
        if best := run.best:
            point = (best.epoch, _drawable(getattr(best, f"val_{measure}")))
            axes.plot(*point, "o", color="black", fillstyle="none", label="best epoch")
        for at, epoch in enumerate(epoch for epoch in changes if epoch <= len(run.epochs)):
            axes.axvline(epoch, color="grey", linestyle=":", label="" if at else "steered")
    return _finished(figure, charts)


@_as_image
def overlay(runs: Sequence[Run]) -> Figure:
    """Draw several runs' validation curves together."""
    figure, charts = _chart_pair(runs, "Validation ")
    for measure, axes in charts.items():
        for at, run in enumerate(runs):
            _plot(
                axes,
                epoch_curve(run, "val", measure),
                _label(f"{at + 1} {run.name}"),
                at,
                COLOURS[at],
            )
    return _finished(figure, charts)


@_as_image
def fit(picture: Fit) -> Figure:
    """Draw the decision boundary, or the fitted curve or surface, with the data."""
    figure = Figure(_SQUARE, layout="constrained")
    across, up = picture.across, picture.up
    axes = figure.add_subplot(xlabel=_label(across.name), ylabel=_label(up.name))
    {"boundary": _boundary, "surface": _surface, "curve": _curve}[picture.shape](axes, picture)
    axes.set(xlim=(across.low, across.high), ylim=(up.low, up.high))
    return figure


@_as_image
def residuals(errors: Residuals) -> Figure:
    """Draw a regression's predicted values against the actual ones."""
    figure = Figure(_SQUARE, layout="constrained")
    axes = figure.add_subplot(xlabel="Actual", ylabel="Predicted")
    actual, predicted = np.reshape(errors.points, (-1, 2)).T
    axes.scatter(actual, [_drawable(value) for value in predicted], s=10, color=COLOURS[0])
    axes.axline((actual[0], actual[0]), slope=1, color=COLOURS[1], linewidth=1)
    return figure


def _chart_pair(runs: Sequence[Run], prefix: str = "") -> tuple[Figure, dict[Measure, Axes]]:
    figure = Figure(_WIDE, layout="constrained")
    loss, score = figure.subplots(1, 2)
    for axes, name in ((loss, "loss"), (score, metric_names(runs))):
        title = prefix + name
        axes.set_title(title[0].upper() + title[1:], loc="left")
        axes.set_xlabel("Epoch")
        axes.xaxis.set_major_locator(
            MaxNLocator(7, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
        axes.grid()
    if all(run.metric == "accuracy" for run in runs):
        score.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{share * 100:.4g}%"))
    return figure, {"loss": loss, "score": score}


def _plot(axes: Axes, curve: Curve, label: str, at: int, colour: str) -> None:
    shown = Viewport().shown(curve)
    axes.plot(
        [across for across, _ in shown],
        [_drawable(up) for _, up in shown],
        _DASHES[at % len(_DASHES)],
        color=colour,
        marker="." if len(shown) <= 15 else "",
        label=label,
    )


def _finished(figure: Figure, charts: dict[Measure, Axes]) -> Figure:
    loss, score = charts["loss"], charts["score"]
    if (ratio := float(loss.dataLim.ymax) / float(loss.dataLim.minposy)) > 30:
        loss.set_yscale("log")
        loss.set_title(f"{loss.get_title('left')} (log scale)", loc="left")
        if ratio < 1000:
            loss.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        loss.yaxis.set_major_formatter(FuncFormatter(lambda value, _: tick_label(value)))
        loss.yaxis.set_minor_formatter(NullFormatter())
    if score.dataLim.ymin < -1 < score.dataLim.ymax:
        score.set_ylim(-1, 1.05)  # or one dreadful R² would flatten the rest
    figure.legend(*loss.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _boundary(axes: Axes, picture: Fit) -> None:
    count = len(picture.classes)
    many = colormaps["turbo"](np.linspace(0, 1, count))[:, :3]
    colours = np.array([to_rgb(colour) for colour in COLOURS]) if count <= len(COLOURS) else many
    # White where the network is only guessing.
    sureness = np.clip((np.array(picture.values) - 1 / count) / (1 - 1 / count), 0, 1)
    shade = 0.45 * np.nan_to_num(sureness)[..., None]
    _backdrop(axes, picture, 1 - shade + shade * colours[np.array(picture.predicted)])
    for rows, edge in ((picture.train, "white"), (picture.validation, "black")):
        across, up, actual = np.reshape(rows, (-1, 3)).T
        axes.scatter(across, up, 16, colours[actual.astype(int)], edgecolors=edge, linewidths=0.6)
    if count <= _MOST_IN_A_LEGEND:
        dots = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours]
        names = [_label(name) for name in picture.classes]
        axes.figure.legend(dots[:count], names, loc="outside lower center", ncols=3)


def _surface(axes: Axes, picture: Fit) -> None:
    image = _backdrop(axes, picture, np.array(picture.values))
    image.set_clim(picture.target.low, picture.target.high)
    for rows, edge in ((picture.train, "white"), (picture.validation, "black")):
        across, up, actual = np.reshape(rows, (-1, 3)).T
        axes.scatter(across, up, 16, image.to_rgba(actual), edgecolors=edge, linewidths=0.6)
    axes.figure.colorbar(image, ax=axes, label=_label(picture.target.name))


def _curve(axes: Axes, picture: Fit) -> None:
    for name, colour in (("train", _TRAIN), ("validation", _VALIDATION)):
        across, up, _ = np.reshape(getattr(picture, name), (-1, 3)).T
        axes.scatter(across, up, 10, colour, label=name)
    [values] = picture.values
    edges = np.linspace(picture.across.low, picture.across.high, len(values) + 1)
    axes.plot((edges[:-1] + edges[1:]) / 2, values, color=COLOURS[1], label="network")
    axes.figure.legend(loc="outside lower center", ncols=3)


def _backdrop(axes: Axes, picture: Fit, cells: np.ndarray) -> AxesImage:
    extent = (picture.across.low, picture.across.high, picture.up.low, picture.up.high)
    # A generated set's inputs have one scale, so that its circles are round.
    is_square = math.isclose(extent[1] - extent[0], extent[3] - extent[2])
    return axes.imshow(
        cells, extent=extent, aspect="equal" if is_square else "auto", interpolation="none"
    )


def _drawable(value: float) -> float:
    return min(max(value, -HUGE), HUGE) if math.isfinite(value) else math.nan


def _label(text: str) -> str:
    return shortened(text, _LONGEST_LABEL).translate(_FORBIDDEN_IN_XML)
