"""The form as PyTorch code."""

from collections.abc import Iterator

from rich.syntax import Syntax
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from mlplab.data.sources import SourceShape
from mlplab.errors import InputError
from mlplab.settings.schema import Settings
from mlplab.views.text import plain


class CodeView(VerticalScroll):
    """A panel with the network and the training loop that the form describes."""

    BORDER_TITLE = "PyTorch"
    BORDER_SUBTITLE = "tab edit the form · esc close"
    BINDINGS = [Binding("escape", "screen.code"), Binding("tab", "screen.form")]
    BAR_KEYS = (("↑↓", "Scroll"),)
    HELP = (
        "↑ ↓ scroll. Tab goes to the form, and the code follows each edit.\n\n"
        "This is the network and the training loop in plain PyTorch. Once the network is trained,"
        " Export writes them as a whole script, which also loads and scales the data."
    )

    def __init__(self) -> None:
        super().__init__()
        self._body, self._code = Static(), Text()
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self._body

    def show(self, settings: Settings, shape: SourceShape | None) -> None:
        """Show the code for these settings, if the number of inputs and outputs is known."""
        if self._shown == (wanted := (settings, shape)):
            return
        from mlplab.export.script import training_source  # NumPy and Jinja are slow to load

        try:
            if shape is None:
                raise InputError("Train once, so that the number of inputs is known.")
            source = training_source(settings, shape)
        except InputError as error:
            self._code = plain(str(error))
        else:  # in the terminal's named colours, which every theme defines
            self._code = Syntax("", "python", theme="ansi_light").highlight(source)
            if self._shown is None:
                imports = source[: source.index("\n\n\n")].count("\n") + 3
                self.call_after_refresh(self.scroll_to, y=imports, animate=False)
        self._shown = wanted
        self.on_resize()

    def on_resize(self) -> None:
        width = self.scrollable_content_region.width
        lines = (part for line in self._code.split("\n") for part in _wrapped(line, width))
        self._body.update(Text("\n").join(lines))


def _wrapped(line: Text, width: int) -> Iterator[Text]:
    """Yield a line of code in parts that fit, broken after a space or a bracket and indented."""
    indent = len(line) - len(line.plain.lstrip()) + 2
    while len(line) > width:
        end = max(line.plain.rfind(mark, indent, width) for mark in " (") + 1
        if not end:
            break
        yield line[:end]
        line = Text(" " * indent) + line[end:]
    yield line
