"""The form as PyTorch code."""

from rich.syntax import Syntax
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import ScrollableContainer
from textual.widgets import Static

from mlplab.data.sources import SourceShape
from mlplab.errors import InputError
from mlplab.settings.schema import Settings
from mlplab.views.text import plain


class CodeView(ScrollableContainer):
    """A panel with the network and the training loop that the form describes."""

    BORDER_TITLE = "PyTorch"
    BORDER_SUBTITLE = "tab edit the form · esc close"
    BINDINGS = [Binding("escape", "screen.code"), Binding("tab", "screen.form")]
    BAR_KEYS = (("↑↓←→", "Scroll"),)
    HELP = (
        "The arrows scroll. Tab goes to the form, and the code follows each edit.\n\n"
        "This is the network and the training loop in plain PyTorch. Once the network is trained,"
        " Export writes them as a whole script, which also loads and scales the data."
    )

    def __init__(self) -> None:
        super().__init__()
        self._text = Static()
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, settings: Settings, shape: SourceShape | None) -> None:
        """Show the code for these settings, if the number of inputs and outputs is known."""
        if self._shown == (wanted := (settings, shape)):
            return
        self._shown = wanted
        from mlplab.export.script import training_source  # NumPy and Jinja are slow to load

        try:
            if shape is None:
                raise InputError("Train once, so that the\nnumber of inputs is known.")
            self._text.update(_highlighted(training_source(settings, shape)))
        except InputError as error:
            self._text.update(plain(str(error)))


def _highlighted(source: str) -> Text:
    """In the terminal's named colours, which every theme defines."""
    text = Syntax("", "python", theme="ansi_light").highlight(source)
    text.no_wrap = True
    return text
