"""A run's loss and score by epoch, training and validation together. With no run, bare axes."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

from rich.text import Text

from mlplab.formatting import number, score, tick_label
from mlplab.runs.run import Run
from mlplab.settings.edit import planned_changes
from mlplab.sweeps.store import short_key
from mlplab.views.axes import Axis, counting_axis, linear_axis, log_axis, round_up
from mlplab.views.chart import BLUE, GREY, ORANGE, Mark, Series, gaps_across, gaps_down, line_chart
from mlplab.views.viewport import Curve, Viewport

Measure = Literal["loss", "score"]
SetName = Literal["train", "val"]

_SETTLED_EPOCHS = 5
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


DEFAULT_OPTIONS = ChartOptions()


def loss_chart(
    run: Run | None, width: int, height: int, options: ChartOptions = DEFAULT_OPTIONS
) -> Text:
    """Draw the training and validation loss by epoch."""
    series = _series(run, "loss", options)
    values = _values(series)
    if options.log:
        values = [value for value in values if value > 0] or [0.1, 1]
        y = log_axis(min(values), max(values), gaps_down(height))
    else:
        # Another run that blew up may leave the top of the chart, or it would flatten this one.
        own = _values(series[: len(series) - len(options.overlays)])
        values = [value for value in values if not own or value <= 3 * max(own)]
        low = min(values, default=0) if options.viewport.window else 0
        y = linear_axis(low, max(values, default=1), gaps_down(height))
    title = _title("Loss (log)" if options.log else "Loss", options)
    x = epoch_axis(run, width, options)
    return line_chart(title, series, x, y, width, height, marks=_marks(run, options))


def score_chart(
    run: Run | None, width: int, height: int, options: ChartOptions = DEFAULT_OPTIONS
) -> Text:
    """Draw the training and validation accuracy, or R², by epoch."""
    series = _series(run, "score", options)
    values = [max(value, _WORST_R2) for value in _values(series)] or [0, 1]
    high, least_range = (max(values), 0.005) if options.viewport.window else (1, 0.1)
    y = linear_axis(min(*values, high - least_range), high, gaps_down(height))
    x = epoch_axis(run, width, options)
    metrics = {one.metric for one in _runs(run, options)}
    if "r2" in metrics:
        name, label = "R²" if len(metrics) == 1 else "Accuracy or R²", tick_label
    else:
        name, label = "Accuracy", lambda value: f"{value * 100:.4g}%"
    return line_chart(
        _title(name, options), series, x, y, width, height, label, marks=_marks(run, options)
    )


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
    """The cursor is first, so that its label has the first choice of room."""
    cursor = options.viewport.cursor
    marks = [Mark(cursor, f"epoch {cursor:,}", "bold", "│")] if cursor else []
    if run and run.started:
        for step, assignment in planned_changes(run.settings):
            marks.append(Mark(step / run.started.steps_per_epoch, short_key(assignment), "cyan"))
    return [*marks, *options.marks]


def _series(run: Run | None, measure: Measure, options: ChartOptions) -> list[Series]:
    series = _own_series(run, measure, options.viewport) if run or not options.overlays else []
    return series + [
        _by_epoch(one.label, one.colour, one.run, one.rows, measure, options.viewport)
        for one in options.overlays
    ]


def _own_series(run: Run | None, measure: Measure, viewport: Viewport) -> list[Series]:
    if run is None:
        return [Series("train", [], BLUE), Series("validation", [], ORANGE)]
    _, values = training = _training_curve(run, measure)
    # The legend gives whole epochs, as the tables do, once there is one.
    latest = reading(run, "train", measure, viewport.cursor)
    if values and not latest:
        latest = _written(values[-1], measure, run)
    return [
        Series("train", viewport.shown(training), BLUE, latest),
        _by_epoch(validation_label(run), ORANGE, run, "val", measure, viewport),
    ]


def _by_epoch(
    label: str, colour: int, run: Run, rows: SetName, measure: Measure, viewport: Viewport
) -> Series:
    points = viewport.shown(epoch_curve(run, rows, measure))
    return Series(label, points, colour, reading(run, rows, measure, viewport.cursor))


def _training_curve(run: Run, measure: Measure) -> Curve:
    """Points from within the epochs where epochs are slow, and each epoch's mean otherwise."""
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


def epoch_axis(run: Run | None, width: int, options: ChartOptions = DEFAULT_OPTIONS) -> Axis:
    """Return the horizontal axis: the zoomed window, or else one that holds every run."""
    first, last = options.viewport.window or (
        0,
        max(map(_last_epoch, _runs(run, options)), default=10),
    )
    return counting_axis(last, gaps_across(width), first)


def _runs(run: Run | None, options: ChartOptions) -> list[Run]:
    return [one for one in (run, *(other.run for other in options.overlays)) if one]


def _last_epoch(run: Run) -> float:
    """All the planned epochs, so that the axis holds still, unless that would hide the curve."""
    if not run.ended:
        return min(run.planned_epochs, round_up(max(run.epochs_done, 500)))
    return run.epochs_reached or 1


def _values(series: list[Series]) -> list[float]:
    """What the vertical axis must hold. Once a run is some epochs old, its first batches may go
    off the chart, or they would flatten all the rest."""
    old = any(one.points[-1][0] >= _SETTLED_EPOCHS for one in series if one.points)
    return [value for one in series for epoch, value in one.points if epoch >= 0.5 or not old]
