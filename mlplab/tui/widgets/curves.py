"""The loss and the score: side by side where the view is wide, otherwise over one epoch axis."""

from itertools import zip_longest

from rich.text import Text

from mlplab.tui.widgets.run_view import Drawing
from mlplab.views.chart import AXIS_LINES
from mlplab.views.curves import Look, loss_chart, score_chart

_GAP = 3
_SIDE_BY_SIDE = 3.5  # columns for each line


class Curves(Drawing):
    log_scale = False

    def toggle_log(self) -> None:
        self.log_scale = not self.log_scale
        self.redraw()

    def look(self) -> Look:
        """Marks and overlays for the watched run are added here."""
        return Look(log=self.log_scale)

    def draw(self, width: int, height: int) -> Text:
        run, look = self.watched.run, self.look()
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
