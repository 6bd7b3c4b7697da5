"""The table of runs."""

from collections.abc import Sequence

from rich.text import Text
from textual import events
from textual.message import Message

from mlplab.runs.index import Summary
from mlplab.tui.common.cursor_table import CursorTable
from mlplab.views.run_list import Layout, SortOrder, column_at, head_line, layout, run_line


class RunTable(CursorTable):
    """The list of runs, with a cursor, a sort order and the runs selected for comparing."""

    HELP = (
        "Every run, with its validation figures at its best epoch. In the filter, each word must"
        " appear in a run's line or note, and KEY=VALUE, such as lr=0.01, must be one of its"
        " settings. Click a heading to sort by it."
    )

    class HeadingClicked(Message):
        """The user clicked a column's heading."""

        def __init__(self, title: str) -> None:
            super().__init__()
            self.title = title

    def __init__(self) -> None:
        super().__init__()
        self.runs: Sequence[Summary] = ()
        self.order = SortOrder()
        self.selected: list[str] = []  # ids
        self.when_empty = ""
        self.notes = False  # whether any run has one

    @property
    def count(self) -> int:
        return len(self.runs)

    @property
    def columns(self) -> Layout:
        """The columns that fit the table's width."""
        return layout(self.size.width, self.notes)

    @property
    def current(self) -> Summary | None:
        """The run under the cursor."""
        return self.runs[self.cursor] if self.runs else None

    def fill(self, runs: Sequence[Summary], stay: bool) -> None:
        """Show these runs. With `stay`, the cursor keeps to its run, or else to its line."""
        id, self.runs = self.current and self.current.id, runs
        places = (place for place, run in enumerate(runs) if run.id == id)
        self.go_to(next(places, self.cursor) if stay else 0)

    def draw(self, width: int, height: int) -> Text:
        columns = self.columns
        lines = [head_line(columns, self.order)]
        for run in self.runs[self.visible_rows(height)]:
            place = self.selected.index(run.id) if run.id in self.selected else None
            lines.append(run_line(columns, run, place, current=run is self.current))
        return Text("\n").join(lines if self.runs else [*lines, Text(f"  {self.when_empty}")])

    async def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        if offset.y == 0:
            self.post_message(self.HeadingClicked(column_at(self.columns, offset.x)))
        elif event.chain == 2 and offset.y <= self.count:
            await self.screen.run_action("load")
