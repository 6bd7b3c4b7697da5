"""What all views of a run have in common."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from mlplab.tui.session import Watched


class RunView(Widget):
    """The playground calls `show` on each of these, wherever it is, when the run has news."""

    watched = Watched()

    def show(self, watched: Watched) -> None:
        self.watched = watched
        self.redraw()

    def tab_title(self, usual: str) -> str | None:
        """None while the view has nothing to say about this run, which hides its tab."""
        return usual

    def redraw(self) -> None:
        raise NotImplementedError


class Drawing(RunView):
    """A view that is one piece of text. It is drawn only while it can be seen, and only the lines
    that changed are sent to the terminal."""

    _drawn: tuple[Strip, ...] = ()

    def draw(self, width: int, height: int) -> Text:
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if not (width and height):
            return
        self.paint(self.draw(width, height).split("\n")[:height])

    def paint(self, lines: Sequence[Text]) -> None:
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
        """Each change of style costs some 40 bytes, so a gap keeps the style before it."""
        segments: list[Segment] = []
        for segment in Text.assemble(line).render(self.app.console):
            before = segments[-1].style if segments else None
            is_gap = segment.text.isspace() and not any(map(_fills_cells, (segment.style, before)))
            segments.append(Segment(segment.text, before) if is_gap else segment)
        return Strip(segments).simplify()


def _fills_cells(style: Style | None) -> bool:
    return bool(style and (style.bgcolor or style.reverse or style.underline))
