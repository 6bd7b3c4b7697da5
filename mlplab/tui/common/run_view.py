"""What all views of a run have in common."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from mlplab.settings.schema import Settings
from mlplab.tui.session import Watched


class RunView(Widget):
    """A widget that shows the watched run. The main screen calls `show` on each one."""

    watched = Watched()
    planned: Settings | None = None  # the form's settings, for the views of the main screen

    def show(self, watched: Watched) -> None:
        """Take the latest state of the run, and redraw."""
        self.watched = watched
        self.redraw()

    def tab_title(self, usual: str) -> str | None:
        """Return the view's tab title, or None to hide the tab for this run."""
        return usual

    def redraw(self) -> None:
        """Bring what is on screen up to date."""
        raise NotImplementedError


class Drawing(RunView):
    """A view that is one piece of text. It is drawn only while it can be seen, and only the lines
    that changed are sent to the terminal."""

    _drawn: tuple[Strip, ...] = ()

    def draw(self, width: int, height: int) -> Text:
        """Return the view's text for this size, in cells."""
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if not (width and height):
            return
        self.paint(self.draw(width, height).split("\n")[:height])

    def as_text(self, renderable: RenderableType, width: int) -> Text:
        """Return any Rich view, such as a table, laid out as lines of text."""
        console = self.app.console
        lines = console.render_lines(renderable, console.options.update_width(width))
        return Text("\n").join(
            Text.assemble(*((part.text, part.style or "") for part in line)) for line in lines
        )

    def paint(self, lines: Sequence[Text]) -> None:
        """Show these lines, refreshing only those that changed."""
        before, self._drawn = self._drawn, tuple(map(self._strip, lines))
        for y in range(max(len(before), len(lines))):
            if before[y : y + 1] != self._drawn[y : y + 1]:
                self.refresh(Region(0, y, self.size.width, 1))

    def render_line(self, y: int) -> Strip:
        line = self._drawn[y] if y < len(self._drawn) else Strip([])
        return line.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def _strip(self, line: Text) -> Strip:
        """Render a line. A change of style costs 40 bytes, so a gap keeps the style before it."""
        segments: list[Segment] = []
        for segment in Text.assemble(line).render(self.app.console):
            before = segments[-1].style if segments else None
            is_gap = segment.text.isspace() and not any(map(_fills_cells, (segment.style, before)))
            segments.append(Segment(segment.text, before) if is_gap else segment)
        return Strip(segments).simplify()


def _fills_cells(style: Style | None) -> bool:
    return bool(style and (style.bgcolor or style.reverse or style.underline))
