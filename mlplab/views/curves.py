"""A run's loss and score by epoch, training and validation together. With no run, bare axes."""

import math
from collections.abc import Callable
from typing import Literal

from rich.text import Text

from mlplab.runs.run import Run
from mlplab.views import text
from mlplab.views.axes import Axis, counting_axis, linear_axis, log_axis, round_up
from mlplab.views.chart import BLUE, ORANGE, Point, Series, gaps_across, gaps_down, line_chart

Measure = Literal["loss", "score"]

_WORST_R2 = -1.0  # anything lower is as bad, and would flatten the rest of the curve


def loss_chart(run: Run | None, width: int, height: int, log: bool = False) -> Text:
    series = _series(run, "loss", text.number)
    values = _finite_values(series)
    if log:
        values = [value for value in values if value > 0] or [0.1, 1]
        y = log_axis(min(values), max(values), gaps_down(height))
    else:
        y = linear_axis(0, max(values, default=1), gaps_down(height))
    title = "Loss (log)" if log else "Loss"
    return line_chart(title, series, epoch_axis(run, width), y, width, height)


def score_chart(run: Run | None, width: int, height: int) -> Text:
    metric = run.metric if run else "accuracy"
    series = _series(run, "score", lambda value: text.score(value, metric))
    lowest = max(min(_finite_values(series), default=0), _WORST_R2)
    x, y = epoch_axis(run, width), linear_axis(min(lowest, 0.9), 1, gaps_down(height))
    if metric == "r2":
        return line_chart("R²", series, x, y, width, height)
    return line_chart("Accuracy", series, x, y, width, height, lambda share: f"{share:.0%}")


def _series(run: Run | None, measure: Measure, show: Callable[[float], str]) -> list[Series]:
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


def epoch_axis(run: Run | None, width: int) -> Axis:
    """All the planned epochs, so that the axis holds still, unless that would hide the curve."""
    last = 10.0
    if run and run.ended:
        blown = run.blowup.step / run.started.steps_per_epoch if run.blowup and run.started else 0
        last = max(run.epochs_done, blown) or 1
    elif run:
        last = min(run.planned_epochs, round_up(max(run.epochs_done, 500)))
    return counting_axis(last, gaps_across(width))


def _finite_values(series: list[Series]) -> list[float]:
    return [value for one in series for _, value in one.points if math.isfinite(value)]
