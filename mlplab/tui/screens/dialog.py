"""What all dialogs share: a titled box over the playground, which Escape closes."""

from textual.app import ComposeResult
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

    async def uncover(self) -> None:
        """Close what is over it, such as the help: Textual dismisses only the top screen."""
        while self.app.screen is not self:
            await self.app.pop_screen()
