"""The loss and the score: side by side where the view is wide, otherwise over one epoch axis."""

from dataclasses import replace
from itertools import zip_longest

from rich.text import Text
from textual.binding import Binding

from mlplab.tui.common.explorable import Explorable
from mlplab.tui.session import Watched
from mlplab.views.chart import AXIS_LINES
from mlplab.views.curves import ChartOptions, Overlay, loss_chart, score_chart
from mlplab.views.findings import finding_marks
from mlplab.views.viewport import Viewport

_GAP = 3
_SIDE_BY_SIDE = 3.5  # columns for each line


class Curves(Explorable):
    BINDINGS = [Binding("escape", "screen.form", show=False)]

    def show(self, watched: Watched) -> None:
        before, after = self.watched.run, watched.run
        if not (before and after and before.id == after.id):
            self.viewport = Viewport(self.viewport.smoothing)  # another run has other epochs
        super().show(watched)

    def epochs(self) -> int:
        runs = (self.watched.run, *(other.run for other in self.look().overlays))
        return max((len(run.epochs) for run in runs if run), default=0)

    def look(self) -> ChartOptions:
        """Marks and overlays for the watched run are added here."""
        run, before = self.watched.run, self.watched.remedied
        marks = finding_marks(self.watched.findings, run.epochs_reached) if run else []
        return ChartOptions(self.log_scale, marks, [Overlay(before, "before")] if before else [])

    def draw(self, width: int, height: int) -> Text:
        run, look = self.watched.run, replace(self.look(), viewport=self.viewport)
        if width >= max(_SIDE_BY_SIDE * height, 70):
            half = (width - _GAP) // 2
            loss = loss_chart(run, half, height, look).split("\n")
            score = score_chart(run, half, height, look).split("\n")
            return Text("\n").join(
                Text.assemble(left, " " * (half + _GAP - left.cell_len), right)
                for left, right in zip_longest(loss, score, fillvalue=Text())
            )
        upper = (height - AXIS_LINES + 1) // 2
        loss = loss_chart(run, width, upper + AXIS_LINES, look).split("\n")
        return Text("\n").join([*loss[:upper], score_chart(run, width, height - upper, look)])
