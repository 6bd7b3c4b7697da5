"""The list of a table's columns, and how each is read."""

from rich.text import Text
from textual import events

from mlplab.runs.events import ColumnReading
from mlplab.tui.common.cursor_table import CursorTable
from mlplab.views.text import one_line, shortened

_LONGEST_NAME = 28
_ROLE_WIDTH = 8
_STYLES = {"target": "bold", "left out": "yellow"}


class ColumnTable(CursorTable):
    """A line for each column, with a cursor."""

    def __init__(self) -> None:
        super().__init__()
        self.columns: list[ColumnReading] = []

    @property
    def count(self) -> int:
        return len(self.columns)

    @property
    def current(self) -> ColumnReading | None:
        """The column under the cursor."""
        return self.columns[self.cursor] if self.columns else None

    def fill(self, columns: list[ColumnReading]) -> None:
        """Show these columns, with the cursor on the same one as before."""
        name, self.columns = self.current and self.current.name, columns
        self.styles.height = len(columns) + 1
        self.go_to(next((place for place, one in enumerate(columns) if one.name == name), 0))

    def draw(self, width: int, height: int) -> Text:
        longest = max((len(one.name) for one in self.columns), default=0)
        name_width = min(max(longest, len("Column")), _LONGEST_NAME)

        def line(name: str, role: str, detail: str) -> Text:
            text = Text(shortened(name, name_width))
            text.truncate(name_width, pad=True)
            text.append(f"  {role:<{_ROLE_WIDTH}}  ", _STYLES.get(role, ""))
            text.append(one_line(detail))
            text.truncate(width, overflow="ellipsis", pad=True)
            return text

        lines = [Text(line("Column", "Read as", "Values").plain, "dim")]
        for column in self.columns[self.visible_rows(height)]:
            text = line(column.name, column.role, column.detail)
            lines.append(Text(text.plain, "bold reverse") if column is self.current else text)
        return Text("\n").join(lines)

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y and event.chain == 2:
            await self.screen.run_action("role")
