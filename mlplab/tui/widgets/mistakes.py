"""The confusion matrix, or predicted against actual."""

from rich.text import Text

from mlplab.tui.widgets.run_view import Drawing
from mlplab.views.mistakes import mistakes_view


class Mistakes(Drawing):
    def draw(self, width: int, height: int) -> Text:
        console = self.app.console
        view = mistakes_view(self.watched.run, width, height)
        lines = console.render_lines(view, console.options.update_width(width))
        return Text("\n").join(
            Text.assemble(*((part.text, part.style or "") for part in line)) for line in lines
        )
