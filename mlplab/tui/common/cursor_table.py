"""A table with a cursor. Only the lines in sight are ever made, so its length costs nothing."""

from textual import events
from textual.binding import Binding
from textual.message import Message

from mlplab.tui.common.run_view import Drawing


class CursorTable(Drawing, can_focus=True):
    """A table with a highlighted row. Its first line holds the headings."""

    BINDINGS = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1_000_000)", show=False),
        Binding("end", "page(1_000_000)", show=False),
    ]

    class Moved(Message):
        """The cursor may be on another row."""

    cursor = 0
    _top = 0

    @property
    def count(self) -> int:
        """The number of rows."""
        raise NotImplementedError

    def visible_rows(self, height: int) -> slice:
        """Return the rows to draw, scrolled no further than the cursor needs."""
        room = max(height - 1, 1)
        self._top = max(min(self._top, self.cursor, self.count - room), self.cursor - room + 1, 0)
        return slice(self._top, self._top + room)

    def go_to(self, place: int) -> None:
        """Move the cursor to a row, or to the nearest that exists."""
        self.cursor = max(min(place, self.count - 1), 0)
        self.redraw()
        self.post_message(self.Moved())

    def action_move(self, lines: int) -> None:
        """Move the cursor by some lines."""
        self.go_to(self.cursor + lines)

    def action_page(self, pages: int) -> None:
        """Move the cursor by some pages."""
        self.action_move(pages * max(self.size.height - 2, 1))

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        offset = event.get_content_offset(self)
        if offset and 0 < offset.y <= self.count - self._top:
            self.go_to(self._top + offset.y - 1)
