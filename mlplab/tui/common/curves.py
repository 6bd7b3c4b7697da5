"""The loss, the score and the rate: side by side in a wide view, or else over one epoch axis."""

from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest

from rich.text import Text
from textual.binding import Binding
from textual.message import Message

from mlplab.runs.run import Run
from mlplab.tui.common.run_view import Drawing
from mlplab.tui.session import Watched
from mlplab.views.chart import AXIS_LINES
from mlplab.views.curves import (
    ChartOptions,
    Overlay,
    has_schedule,
    loss_chart,
    rate_chart,
    score_chart,
)
from mlplab.views.findings import finding_marks
from mlplab.views.viewport import Viewport

Chart = Callable[[Run | None, int, int, ChartOptions], Text]

_GAP = 3
_LEAST_LINES = 4  # for a chart, without its epoch axis
_SIDE_BY_SIDE = 3.5  # columns for each line


class Curves(Drawing, can_focus=True):
    """The loss and score curves, with a cursor, zoom and smoothing."""

    HELP = (
        "← → read the values at an epoch (shift for longer steps) · + − zoom · s smooth (~)"
        " · l log scale · 0 reset · esc back\n\n"
        "The loss is what training lowers. Both curves should fall together. If validation turns"
        " up while training falls, the network is overfitting; if both stay high, it is"
        " underfitting. The line marked best is the epoch with the lowest validation loss, whose"
        " weights are kept. If you see boxes in place of curves, start with MLPLAB_NO_BRAILLE=1."
    )
    BINDINGS = [
        Binding("left", "move(-0.01)", "Earlier", tooltip="Move the cursor that reads values"),
        Binding("right", "move(0.01)", "Later", tooltip="Move the cursor that reads values"),
        Binding("shift+left,pageup", "move(-0.1)", show=False),
        Binding("shift+right,pagedown", "move(0.1)", show=False),
        Binding("home", "move(-1e9)", show=False),
        Binding("end", "move(1e9)", show=False),
        Binding("+,=", "zoom(2)", "Zoom in", tooltip="Around the cursor, or the newest epochs"),
        Binding("-", "zoom(0.5)", "Zoom out", tooltip="Show more epochs"),
        Binding("s", "smooth", "Smooth", tooltip="A moving average: light, medium, strong, off"),
        Binding("l", "log", "Log scale", tooltip="Switch the loss between linear and log"),
        Binding("0", "reset", "Reset", tooltip="No cursor, zoom or smoothing"),
        Binding("escape", "screen.form", show=False),
    ]

    class Changed(Message):
        """The cursor, the zoom or the smoothing has changed."""

    viewport = Viewport()
    log_scale = False
    is_alone = True  # or else it stands beside a picture, and may show only the loss

    def show(self, watched: Watched) -> None:
        before, after = self.watched.run, watched.run
        if not (before and after and before.id == after.id):
            self.viewport = Viewport(self.viewport.smoothing)  # another run has other epochs
        super().show(watched)

    def epochs(self) -> int:
        """Return the number of epochs of the longest run that is drawn."""
        runs = (self.watched.run, *(other.run for other in self.chart_options().overlays))
        return max((len(run.epochs) for run in runs if run), default=0)

    def chart_options(self) -> ChartOptions:
        """Return the scale, the findings' marks, and the other runs to overlay."""
        run, before = self.watched.run, self.watched.previous
        marks = finding_marks(self.watched.findings, run.epochs_reached) if run else []
        overlays = [Overlay(before, "before")] if before else []
        return ChartOptions(self.log_scale, marks, overlays, planned=self.planned)

    def draw(self, width: int, height: int) -> Text:
        run, look = self.watched.run, replace(self.chart_options(), viewport=self.viewport)
        charts: list[Chart] = [loss_chart, score_chart]
        if self.is_alone and has_schedule(run, look):
            charts.append(rate_chart)

        def stacked(charts: list[Chart], width: int) -> list[Text]:
            """Draw charts over one epoch axis, which is left out if it would leave them no room."""
            axis = AXIS_LINES if height >= _LEAST_LINES + AXIS_LINES else 0
            lines: list[Text] = []
            for place, chart in enumerate(charts):
                left = len(charts) - place
                tall = -((len(lines) + axis - height) // left)
                drawn = chart(run, width, tall + AXIS_LINES, look).split("\n")
                lines += drawn[: tall + axis * (left == 1)]
            return lines

        if width >= max(_SIDE_BY_SIDE * height, 70):
            half = (width - _GAP) // 2
            pairs = zip_longest(
                stacked(charts[:1], half), stacked(charts[1:], half), fillvalue=Text()
            )
            return Text("\n").join(
                Text.assemble(left, " " * (half + _GAP - left.cell_len), right)
                for left, right in pairs
            )
        has_room = self.is_alone or height >= 2 * _LEAST_LINES + AXIS_LINES + 4
        return Text("\n").join(stacked(charts if has_room else charts[:1], width))

    def action_move(self, share: float) -> None:
        """Move the cursor by a share of the epochs."""
        if self.epochs():
            self._use(self.viewport.moved(share, self.epochs()))

    def action_zoom(self, factor: float) -> None:
        """Zoom in by a factor, or out by one under 1."""
        self._use(self.viewport.zoomed(factor, self.epochs()))

    def action_smooth(self) -> None:
        """Go to the next strength of smoothing."""
        self._use(self.viewport.smoother())

    def action_log(self) -> None:
        """Switch the loss between a linear and a log scale."""
        self.log_scale = not self.log_scale
        self.redraw()

    def action_reset(self) -> None:
        """Remove the cursor, the zoom and the smoothing."""
        self._use(Viewport())

    def _use(self, viewport: Viewport) -> None:
        self.viewport = viewport
        self.redraw()
        self.post_message(self.Changed())
