"""Up to eight runs on one pair of charts, over a table of what differs."""

from collections.abc import Sequence

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from mlplab.runs.run import Run
from mlplab.tui.common.actions import Action, bindings
from mlplab.tui.common.curves import Curves
from mlplab.tui.common.key_bar import KeyBar
from mlplab.views.comparison import caveat, comparison_table, differing, overlays
from mlplab.views.curves import ChartOptions, SetName

_REFRESH_SECONDS = 1.0
_FRAME = 6  # columns of border, padding and scroll bar
_ACTIONS = (
    Action("escape", "dismiss", "Back", "Go back to the history", "Back"),
    Action("t", "rows", "Train or validation", "Show training or validation curves", "Train/val"),
)
_OF_THE_CHARTS = (
    Action("←→", "charts('move(-0.01)')", "", "", "Read"),
    Action("+-", "charts('zoom(2)')", "", "", "Zoom"),
    Action("s", "charts('smooth')", "", "", "Smooth"),
    Action("l", "charts('log')", "", "", "Log"),
    Action("0", "charts('reset')", "", "", "Reset"),
)


class OverlaidCurves(Curves):
    """The curves of several runs on one pair of charts."""

    BINDINGS = [Binding("escape", "screen.dismiss", show=False)]
    rows: SetName = "val"

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__()
        self.runs = runs

    def chart_options(self) -> ChartOptions:
        return ChartOptions(log=self.log_scale, overlays=overlays(self.runs, self.rows))


class Compare(Screen[None]):
    """A screen that compares runs."""

    AUTO_FOCUS = "OverlaidCurves"
    BINDINGS = [
        *bindings(_ACTIONS),
        Binding("up", "scroll_table(-1)", show=False),
        Binding("down", "scroll_table(1)", show=False),
    ]

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__()
        self.runs, self.charts, self.table = runs, OverlaidCurves(runs), Static()

    def compose(self) -> ComposeResult:
        yield Container(self.charts, id="charts")
        with VerticalScroll(id="differences", can_focus=False) as box:
            same = "The settings are the same"
            box.border_title = "What differs" if differing(self.runs) else same
            yield self.table
        yield KeyBar((_ACTIONS[0], *_OF_THE_CHARTS[:3], _ACTIONS[1], *_OF_THE_CHARTS[3:]))

    def on_mount(self) -> None:
        self._describe()
        self._poll()

    def on_resize(self) -> None:
        self._describe()

    def on_curves_changed(self) -> None:
        self._describe()

    async def action_charts(self, action: str) -> None:
        """Pass an action on to the charts."""
        await self.charts.run_action(action)

    def action_rows(self) -> None:
        """Switch between the training and the validation curves."""
        self.charts.rows = "train" if self.charts.rows == "val" else "val"
        self.charts.redraw()
        self._describe()

    def action_scroll_table(self, lines: int) -> None:
        """Scroll the table of differences."""
        self.query_one("#differences").scroll_relative(y=lines, animate=False)

    def _describe(self) -> None:
        rows, warning = self.charts.rows, caveat(self.runs)
        self.query_one("#charts").border_title = "Validation" if rows == "val" else "Training"
        table = comparison_table(
            self.runs, self.size.width - _FRAME, self.charts.viewport.cursor, rows
        )
        self.table.update(Group(table, Text(warning, "yellow")) if warning else table)

    def _poll(self) -> None:
        news = [run.refresh() for run in self.runs]
        if any(news):
            self.charts.redraw()
            self._describe()
        if not all(run.ended for run in self.runs):
            self.set_timer(_REFRESH_SECONDS, self._poll)
