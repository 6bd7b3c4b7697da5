"""One line of typed text."""

from textual.geometry import Size
from textual.reactive import Reactive
from textual.widgets import Input

from mlplab.views.text import printable

_LONGEST = 4096  # the longest path that Linux takes


class LineInput(Input):
    """A one-line text input with no border, which holds only printable text."""

    # In place of `compact`, which would apply every style sheet once more to each new field.
    DEFAULT_CSS = "LineInput { border: none !important; height: 1; padding: 0; }"
    # Textual's own lays the whole screen out again whenever the text changes.
    virtual_size = Reactive(Size(0, 0))

    def __init__(self, text: str = "", placeholder: str = "") -> None:
        # Validating sets a class, and so applies every style sheet, even with no validators.
        super().__init__(placeholder=placeholder, max_length=_LONGEST, validate_on=())
        self.cursor_blink = False  # blinking would keep an idle terminal busy
        with self.prevent(Input.Changed):
            self.value = text

    def on_mouse_up(self) -> None:
        """Select the text on a click, so that typing replaces it, as after arriving by key."""
        if self.selection.is_empty:  # a drag keeps what it selected
            self.select_all()

    def validate_value(self, text: str) -> str:
        """Remove control characters. Textual calls this on typed, pasted and loaded values."""
        return printable(text).replace("\n", " ")
