"""A run's loss and score by epoch, training and validation together. With no run, bare axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from rich.text import Text

from mlplab.runs.run import Run
from mlplab.views import text
from mlplab.views.axes import Axis, counting_axis, linear_axis, log_axis, round_up
from mlplab.views.chart import (
    BLUE,
    GREY,
    ORANGE,
    Mark,
    Point,
    Series,
    gaps_across,
    gaps_down,
    line_chart,
)

Measure = Literal["loss", "score"]

_WORST_R2 = -1.0  # anything lower is as bad, and would flatten the rest of the curve


@dataclass(frozen=True)
class Overlay:
    """Another run, whose validation curve is drawn too."""

    run: Run
    label: str
    colour: int = GREY


@dataclass(frozen=True)
class Look:
    """How the charts are drawn, and what is drawn beside the run's own curves."""

    log: bool = False
    marks: Sequence[Mark] = ()  # at epochs
    overlays: Sequence[Overlay] = ()


PLAIN = Look()


def loss_chart(run: Run | None, width: int, height: int, look: Look = PLAIN) -> Text:
    series = _series(run, "loss", text.number, look)
    values = _finite_values(series)
    if look.log:
        values = [value for value in values if value > 0] or [0.1, 1]
        y = log_axis(min(values), max(values), gaps_down(height))
    else:
        y = linear_axis(0, max(values, default=1), gaps_down(height))
    title = "Loss (log)" if look.log else "Loss"
    x = epoch_axis(run, width, look)
    return line_chart(title, series, x, y, width, height, marks=look.marks)


def score_chart(run: Run | None, width: int, height: int, look: Look = PLAIN) -> Text:
    metric = run.metric if run else "accuracy"
    series = _series(run, "score", lambda value: text.score(value, metric), look)
    lowest = max(min(_finite_values(series), default=0), _WORST_R2)
    x, y = epoch_axis(run, width, look), linear_axis(min(lowest, 0.9), 1, gaps_down(height))
    if metric == "r2":
        return line_chart("R²", series, x, y, width, height, marks=look.marks)
    return line_chart("Accuracy", series, x, y, width, height, "{:.0%}".format, marks=look.marks)


def _series(
    run: Run | None, measure: Measure, show: Callable[[float], str], look: Look
) -> list[Series]:
    others = []
    for other in look.overlays:
        points = [(epoch.epoch, getattr(epoch, f"val_{measure}")) for epoch in other.run.epochs]
        others.append(
            Series(other.label, points, other.colour, show(points[-1][1]) if points else "")
        )
    return _own_series(run, measure, show) + others


def _own_series(run: Run | None, measure: Measure, show: Callable[[float], str]) -> list[Series]:
    if run is None:
        return [Series("train", [], BLUE), Series("validation", [], ORANGE)]
    training = _training_points(run, measure)
    validation = [(epoch.epoch, getattr(epoch, f"val_{measure}")) for epoch in run.epochs]
    # The legend gives whole epochs, as the tables do, once there is one.
    latest = [getattr(epoch, f"train_{measure}") for epoch in run.epochs[-1:]]
    latest = latest or [value for _, value in training[-1:]]
    watched = "test" if run.settings.data.validation == "test" else "validation"
    return [
        Series("train", training, BLUE, show(latest[0]) if latest else ""),
        Series(watched, validation, ORANGE, show(validation[-1][1]) if validation else ""),
    ]


def _training_points(run: Run, measure: Measure) -> list[Point]:
    """Points from within the epochs where epochs are slow, and each epoch's mean otherwise."""
    steps = run.started.steps_per_epoch if run.started else 1
    within = [(point.step / steps, getattr(point, measure)) for point in run.progress]
    points: list[Point] = [(0, probe.loss) for probe in run.probes[:1] if measure == "loss"]
    if len(within) <= 2 * len(run.epochs):
        points += [(epoch.epoch, getattr(epoch, f"train_{measure}")) for epoch in run.epochs]
        within = [point for point in within if point[0] > len(run.epochs)]
    if run.blowup and measure == "loss":
        first = run.blowup.step - len(run.blowup.losses) + 1
        within += [((first + age) / steps, loss) for age, loss in enumerate(run.blowup.losses)]
    return sorted(points + within, key=lambda point: point[0])


def epoch_axis(run: Run | None, width: int, look: Look = PLAIN) -> Axis:
    runs = [one for one in (run, *(other.run for other in look.overlays)) if one]
    return counting_axis(max(map(_last_epoch, runs), default=10), gaps_across(width))


def _last_epoch(run: Run) -> float:
    """All the planned epochs, so that the axis holds still, unless that would hide the curve."""
    if not run.ended:
        return min(run.planned_epochs, round_up(max(run.epochs_done, 500)))
    blown = run.blowup.step / run.started.steps_per_epoch if run.blowup and run.started else 0
    return max(run.epochs_done, blown) or 1


def _finite_values(series: list[Series]) -> list[float]:
    return [value for one in series for _, value in one.points if math.isfinite(value)]
