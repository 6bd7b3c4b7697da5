"""A run's loss and score by epoch, training and validation together. With no run, bare axes."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import Literal

from rich.text import Text

from mlplab.formatting import number, score, tick_label
from mlplab.runs.run import Run
from mlplab.settings.edit import planned_changes
from mlplab.settings.schema import Settings
from mlplab.settings.steering import steering_changes
from mlplab.sweeps.store import short_key
from mlplab.views.axes import Axis, counting_axis, linear_axis, log_axis, round_up
from mlplab.views.chart import (
    GREY,
    TRAIN,
    VALIDATION,
    Mark,
    Point,
    Series,
    gaps_across,
    gaps_down,
    line_chart,
)
from mlplab.views.viewport import Curve, Viewport

Measure = Literal["loss", "score"]
SetName = Literal["train", "val"]

_SETTLED_EPOCHS = 5
# How far another run may stretch the axes beyond the run's own curves, as a share of their range.
_OVERLAY_REACH = 0.5
PLANNED = 178  # the colour of the rate that the form would train at
_RATE_POINTS = 240
_WORST_R2 = -1.0  # anything lower is as bad, and would flatten the rest of the curve


@dataclass(frozen=True)
class Overlay:
    """Another run, with one curve on each chart."""

    run: Run
    label: str
    colour: int = GREY
    rows: SetName = "val"


@dataclass(frozen=True)
class ChartOptions:
    """How the charts are drawn, and what is drawn beside the run's own curves."""

    log: bool = False
    marks: Sequence[Mark] = ()  # at epochs
    overlays: Sequence[Overlay] = ()
    viewport: Viewport = Viewport()  # noqa: RUF009 (it is frozen)
    planned: Settings | None = None  # of a run that has yet to start


DEFAULT_OPTIONS = ChartOptions()


def loss_chart(
    run: Run | None, width: int, height: int, options: ChartOptions = DEFAULT_OPTIONS
) -> Text:
    """Draw the training and validation loss by epoch."""
    series = _series(run, "loss", options)
    values, own = _values(series), _own_values(series, options)
    if options.log:
        values, own = ([value for value in each if value > 0] for each in (values, own))
        if own:
            reach = max(max(own) / min(own), 2) ** (_OVERLAY_REACH / 2)
            values = [min(max(value, min(own) / reach), max(own) * reach) for value in values]
        y = log_axis(min(values, default=0.1), max(values, default=1), gaps_down(height))
    else:
        values = _near(values, own if options.viewport.window or not own else [0, *own])
        low = min(values, default=0) if options.viewport.window else 0
        y = linear_axis(low, max(values, default=1), gaps_down(height))
    title = _title("Loss (log)" if options.log else "Loss", options)
    x = _epoch_axis(run, width, options)
    return line_chart(title, series, x, y, width, height, marks=_marks(run, options))


def score_chart(
    run: Run | None, width: int, height: int, options: ChartOptions = DEFAULT_OPTIONS
) -> Text:
    """Draw the training and validation accuracy, or R², by epoch."""
    series = _series(run, "score", options)
    own = _own_values(series, options)
    values = _near(_values(series), own if options.viewport.window or not own else [*own, 0.9, 1])
    values = [max(value, _WORST_R2) for value in values] or [0, 1]
    high, least_range = (max(values), 0.005) if options.viewport.window else (1, 0.1)
    y = linear_axis(min(*values, high - least_range), high, gaps_down(height))
    x = _epoch_axis(run, width, options)
    metrics = {one.metric for one in _runs(run, options)}
    if "r2" in metrics:
        name, label = "R²" if len(metrics) == 1 else "Accuracy or R²", tick_label
    else:
        name, label = "Accuracy", lambda value: f"{value * 100:.4g}%"
    return line_chart(
        _title(name, options), series, x, y, width, height, label, marks=_marks(run, options)
    )


def has_schedule(run: Run | None, options: ChartOptions) -> bool:
    """Whether the learning rate of the run, or of the planned one, ever changes."""
    stages = (
        [run.settings, *(one.settings for one in steering_changes(run.settings))] if run else []
    )
    optimizers = [one.optimizer for one in (*stages, options.planned) if one]
    is_steered = len({one.optimizer.lr for one in stages}) > 1
    return is_steered or any(one.schedule != "constant" or one.warmup for one in optimizers)


def rate_chart(
    run: Run | None, width: int, height: int, options: ChartOptions = DEFAULT_OPTIONS
) -> Text:
    """Draw the run's learning rate by epoch, and the planned run's if that would differ."""
    series, planned = [], options.planned
    per_epoch = run.steps_per_epoch if run and run.started else _RATE_POINTS
    if run:
        points = _planned_rates(run.settings, per_epoch)
        if run.settings.optimizer.schedule == "plateau" and run.epochs:  # which no plan can know
            points = list(zip(*map(run.epochs.column, ("epoch", "lr")), strict=True))
        epoch = min(options.viewport.cursor or len(run.epochs), len(run.epochs))
        rate = tick_label(float(f"{run.epochs[epoch - 1].lr:.3g}")) if epoch else ""
        series.append(Series(run.settings.optimizer.schedule, points, TRAIN, rate))
    if planned and not (run and run.settings.optimizer == planned.optimizer):
        label = "next run" if run else planned.optimizer.schedule
        series.append(Series(label, _planned_rates(planned, per_epoch), PLANNED if run else TRAIN))
    highest = max((rate for one in series for _, rate in one.points), default=1)
    x, y = _epoch_axis(run, width, options), linear_axis(0, highest, gaps_down(height))
    return line_chart("Learning rate", series, x, y, width, height)


def _planned_rates(settings: Settings, per_epoch: int) -> list[Point]:
    """Return the epoch and the rate at steps all through a run, with any steering."""
    import numpy as np  # the first frame does not wait for it

    from mlplab.nn.schedules import learning_rates

    changes = steering_changes(settings)
    stages = [(0, settings), *((one.step, one.settings) for one in changes)]
    end = stages[-1][1].train.epochs * per_epoch
    points: list[Point] = []
    for (start, stage), (stop, _) in pairwise([*stages, (end, settings)]):
        if start < (stop := min(stop, end)):
            count = min(stop - start, _RATE_POINTS * (stop - start) // end + 2)
            steps = np.linspace(start, stop - 1, count).astype(int)
            rates = learning_rates(stage.optimizer, stage.train.epochs, per_epoch, steps)
            points += zip((steps / per_epoch).tolist(), rates.tolist(), strict=True)
    return points


def reading(run: Run, rows: SetName, measure: Measure, epoch: int | None) -> str:
    """Format the unsmoothed value at an epoch, or else at the latest."""
    epoch = epoch or len(run.epochs)
    if not 0 < epoch <= len(run.epochs):
        return "–" if epoch else ""
    return _written(getattr(run.epochs[epoch - 1], f"{rows}_{measure}"), measure, run)


def epoch_curve(run: Run, rows: SetName, measure: Measure) -> Curve:
    """Return the epoch numbers, and the loss or score at each."""
    return run.epochs.column("epoch"), run.epochs.column(f"{rows}_{measure}")


def validation_label(run: Run) -> str:
    """Return what to call the validation curve: "test" if the test set is used for it."""
    return "test" if run.settings.data.validation == "test" else "validation"


def _written(value: float, measure: Measure, run: Run) -> str:
    return number(value) if measure == "loss" else score(value, run.metric)


def _title(name: str, options: ChartOptions) -> str:
    return f"{name} {'~' * options.viewport.smoothing}".strip()


def _marks(run: Run | None, options: ChartOptions) -> list[Mark]:
    """Return a chart's marks. The cursor is first, so that its label is placed first."""
    cursor = options.viewport.cursor
    marks = [Mark(cursor, f"epoch {cursor:,}", "bold", "│")] if cursor else []
    if run and run.started:
        for step, assignment in planned_changes(run.settings):
            marks.append(Mark(step / run.started.steps_per_epoch, short_key(assignment), ""))
    if run and run.best and (run.ended or run.best.epoch < len(run.epochs)):
        return [*marks, *options.marks, Mark(run.best.epoch, "best", f"color({VALIDATION})")]
    return [*marks, *options.marks]


def _series(run: Run | None, measure: Measure, options: ChartOptions) -> list[Series]:
    series = _own_series(run, measure, options.viewport) if run or not options.overlays else []
    return series + [
        _by_epoch(one.label, one.colour, one.run, one.rows, measure, options.viewport)
        for one in options.overlays
    ]


def _own_series(run: Run | None, measure: Measure, viewport: Viewport) -> list[Series]:
    if run is None:
        return [Series("train", [], TRAIN), Series("validation", [], VALIDATION)]
    _, values = training = _training_curve(run, measure)
    # The legend gives whole epochs, as the tables do, once there is one.
    latest = reading(run, "train", measure, viewport.cursor)
    if values and not latest:
        latest = _written(values[-1], measure, run)
    return [
        Series("train", viewport.shown(training), TRAIN, latest),
        _by_epoch(validation_label(run), VALIDATION, run, "val", measure, viewport),
    ]


def _by_epoch(
    label: str, colour: int, run: Run, rows: SetName, measure: Measure, viewport: Viewport
) -> Series:
    points = viewport.shown(epoch_curve(run, rows, measure))
    return Series(label, points, colour, reading(run, rows, measure, viewport.cursor))


def _training_curve(run: Run, measure: Measure) -> Curve:
    """Return points from within the epochs if those are slow, and otherwise each epoch's mean."""
    steps = run.steps_per_epoch
    up = array("d", [probe.loss for probe in run.probes[:1] if measure == "loss"])
    across, progress = array("d", [0] * len(up)), run.progress.column
    later = slice(None)
    if len(run.progress) <= 2 * len(run.epochs):
        across += run.epochs.column("epoch")
        up += run.epochs.column(f"train_{measure}")
        later = slice(bisect_right(progress("step"), len(run.epochs) * steps), None)
    within = list(zip(progress("step")[later], progress(measure)[later], strict=True))
    if run.blowup and measure == "loss":
        within += enumerate(run.blowup.losses, run.blowup.step - len(run.blowup.losses) + 1)
    within.sort(key=itemgetter(0))
    across.extend(step / steps for step, _ in within)
    up.extend(value for _, value in within)
    return across, up


def _epoch_axis(run: Run | None, width: int, options: ChartOptions) -> Axis:
    """Return the horizontal axis: the zoomed window, or else one that holds the run.

    A longer run that is overlaid may stretch it a little. With only overlays, it holds them all.
    """
    planned = options.planned.train.epochs if options.planned else 10
    last = max(map(_last_epoch, _runs(run, options)), default=planned)
    if run:
        own = _last_epoch(run)
        last = last if last <= own * (1 + _OVERLAY_REACH) else own
    first, last = options.viewport.window or (0, last)
    return counting_axis(last, gaps_across(width), first)


def _runs(run: Run | None, options: ChartOptions) -> list[Run]:
    return [one for one in (run, *(other.run for other in options.overlays)) if one]


def _last_epoch(run: Run) -> float:
    """Return the axis's end: the planned epochs, so it holds still, unless those are too many."""
    if not run.ended:
        return min(run.planned_epochs, round_up(max(run.epochs_done, 500)))
    return run.epochs_reached or 1


def _own_values(series: list[Series], options: ChartOptions) -> list[float]:
    return _values(series[: len(series) - len(options.overlays)])


def _near(values: list[float], own: list[float]) -> list[float]:
    """Limit values to a little beyond the run's own, or another run could flatten its curves."""
    if not own:
        return values
    reach = (max(own) - min(own)) * _OVERLAY_REACH
    low, high = min(own) - reach, max(own) + reach
    return [min(max(value, low), high) for value in values]


def _values(series: list[Series]) -> list[float]:
    """Return the values that the vertical axis must hold.

    Once a run is some epochs old its first batches are left out, or they would flatten the rest.
    """
    old = any(one.points[-1][0] >= _SETTLED_EPOCHS for one in series if one.points)
    return [value for one in series for epoch, value in one.points if epoch >= 0.5 or not old]
