"""The table of runs. Only the lines in sight are ever made, so its length costs nothing."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message

from mlplab.runs.index import Summary
from mlplab.tui.widgets.run_view import Drawing
from mlplab.views.run_list import Order, column_at, head_line, layout, run_line


class RunTable(Drawing, can_focus=True):
    HELP = (
        "Every run, with its validation figures at its best epoch. In the filter, each word must"
        " appear in a run's line or note, and KEY=VALUE, such as lr=0.01, must be one of its"
        " settings. Click a heading to sort by it."
    )
    BINDINGS = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1_000_000)", show=False),
        Binding("end", "page(1_000_000)", show=False),
    ]

    class Moved(Message):
        pass

    class HeadingClicked(Message):
        def __init__(self, title: str) -> None:
            super().__init__()
            self.title = title

    def __init__(self) -> None:
        super().__init__()
        self.runs: Sequence[Summary] = ()
        self.order = Order()
        self.picked: list[str] = []  # ids
        self.when_empty = ""
        self._cursor = self._top = 0

    @property
    def current(self) -> Summary | None:
        return self.runs[self._cursor] if self.runs else None

    def fill(self, runs: Sequence[Summary], stay: bool) -> None:
        """With `stay`, the cursor keeps to its run, or to its line if that run has gone."""
        id, self.runs = self.current and self.current.id, runs
        places = (place for place, run in enumerate(runs) if run.id == id)
        self._go(next(places, self._cursor) if stay else 0)

    def draw(self, width: int, height: int) -> Text:
        columns, room = layout(width), height - 1
        self._top = min(self._top, self._cursor, max(len(self.runs) - room, 0))
        self._top = max(self._top, self._cursor - room + 1)
        lines = [head_line(columns, self.order)]
        for run in self.runs[self._top : self._top + room]:
            pick = self.picked.index(run.id) if run.id in self.picked else None
            lines.append(run_line(columns, run, pick, current=run is self.current))
        return Text("\n").join(lines if self.runs else [*lines, Text(f"  {self.when_empty}")])

    def action_move(self, lines: int) -> None:
        self._go(self._cursor + lines)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 2, 1))

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    async def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        if offset.y == 0:
            self.post_message(self.HeadingClicked(column_at(layout(self.size.width), offset.x)))
        elif (place := self._top + offset.y - 1) < len(self.runs):
            self._go(place)
            if event.chain == 2:
                await self.screen.run_action("load")

    def _go(self, place: int) -> None:
        self._cursor = max(min(place, len(self.runs) - 1), 0)
        self.redraw()
        self.post_message(self.Moved())
