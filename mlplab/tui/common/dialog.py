"""What all dialogs share. A dialog takes values, and returns its result by `dismiss`."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import OptionList, Static

from mlplab.views.text import plain

T = TypeVar("T")


def ask(widget: Widget, screen: Screen[T], on_result: Callable[[T], object]) -> None:
    """Open a dialog or a screen, and pass its result on. Closing it with none calls nothing."""

    def on_dismiss(result: T | None) -> None:
        if result is not None:
            on_result(result)

    widget.app.push_screen(screen, on_dismiss)


class Dialog(ModalScreen[T]):
    """A titled box over the screen behind it. Escape closes it with no result."""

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
        """Yield the widgets inside the box."""
        raise NotImplementedError

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        """Close this dialog if it is still open, with whatever is over it, such as the help.

        Textual's own closes the top screen, which by the end of a slow job may be another one.
        """
        if self not in self.app.screen_stack:
            return AwaitComplete()
        while self.app.screen is not self:
            self.app.pop_screen()
        return super().dismiss(result)


class Question(Dialog[T]):
    """A question with a few answers. It returns the value that `answers` gives the chosen one."""

    def __init__(
        self,
        heading: str,
        words: str,
        answers: Mapping[str, T | None],
        id: str | None = None,
        current: T | None = None,
    ) -> None:
        """The cursor starts on the answer whose value is `current`, or else on the first."""
        super().__init__(heading, id)
        self.words, self.answers, self.current = words, answers, current

    def contents(self) -> ComposeResult:
        yield Static(plain(self.words), classes="words")
        options = OptionList(*map(plain, self.answers), compact=True)
        if self.current is not None:
            options.highlighted = list(self.answers.values()).index(self.current)
        yield options

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(self.answers.values())[event.option_index])
