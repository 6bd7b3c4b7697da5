"""What all views of a run have in common."""

from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from mlplab.tui.trainer import Watched


class RunView(Widget):
    """The playground calls `show` on each of these, wherever it is, when the run has news."""

    watched = Watched()

    def show(self, watched: Watched) -> None:
        self.watched = watched
        self.redraw()

    def redraw(self) -> None:
        raise NotImplementedError


class Drawing(RunView):
    """A view that is one piece of text. It is drawn only while it can be seen, and only the lines
    that changed are sent to the terminal."""

    ALLOW_SELECT = False
    _drawn: tuple[Strip, ...] = ()

    def draw(self, width: int, height: int) -> Text:
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if not (width and height):
            return
        lines = self.draw(width, height).split("\n")[:height]
        before, self._drawn = self._drawn, tuple(map(self._strip, lines))
        for y in range(height):
            if before[y : y + 1] != self._drawn[y : y + 1]:
                self.refresh(Region(0, y, width, 1))

    def render_line(self, y: int) -> Strip:
        line = self._drawn[y] if y < len(self._drawn) else Strip([])
        return line.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def _strip(self, line: Text) -> Strip:
        return Strip(Text.assemble(line).render(self.app.console)).simplify()
