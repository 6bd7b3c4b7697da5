"""What all dialogs share: a titled box over the playground, which Escape closes."""

from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen

from mlplab.views.text import plain


class Dialog(ModalScreen[None]):
    BINDINGS = [Binding("escape", "dismiss", "Close")]
    KEYS = "enter choose · esc close"

    def __init__(self, heading: str, id: str | None = None) -> None:
        super().__init__(id=id)
        self.heading = heading

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title, box.border_subtitle = plain(self.heading), self.KEYS
            yield from self.contents()

    def contents(self) -> ComposeResult:
        raise NotImplementedError

    def dismiss(self, result: None = None) -> AwaitComplete:
        """Close this dialog if it is still open, with whatever is over it, such as the help.

        Textual's own closes the top screen, which by the end of a slow job may be another one.
        """
        if self not in self.app.screen_stack:
            return AwaitComplete()
        while self.app.screen is not self:
            self.app.pop_screen()
        return super().dismiss(result)
