"""A dialog with a list that narrows as the user types."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.line_input import LineInput
from mlplab.views.text import plain


class Picker(Dialog[str]):
    """A list that narrows as the user types. It returns the chosen name."""

    BINDINGS = [
        Binding("up", "list('cursor_up')"),
        Binding("down", "list('cursor_down')"),
        Binding("pageup", "list('page_up')"),
        Binding("pagedown", "list('page_down')"),
    ]
    KEYS = "↑↓ · enter choose · esc close"

    def __init__(self, heading: str, names: Sequence[str], current: str = "") -> None:
        super().__init__(heading)
        self.names = list(dict.fromkeys(names))
        self.search = LineInput(placeholder="type to search")
        self.options = OptionList(*self.entries(self.names), compact=True)
        self.options.can_focus = False
        self.options.action_first()
        if current in names:
            self.options.highlighted = self.options.get_option_index(current)

    @property
    def highlighted(self) -> str | None:
        """The name under the cursor, or None if the list is empty."""
        option = self.options.highlighted_option
        return option.id if option else None

    def entries(self, names: list[str]) -> list[Option]:
        """Return the list's options for these names."""
        return [Option(plain(name), name) for name in names]

    def contents(self) -> ComposeResult:
        yield self.search
        yield self.options

    def on_mount(self) -> None:
        self.call_after_refresh(self.options.scroll_to_highlight)

    def choose(self, name: str | None) -> None:
        """Return a name; or with none, what was typed, since not every value is listed."""
        self.dismiss(name or self.search.value.strip())

    async def action_list(self, move: str) -> None:
        """Pass a cursor action on to the list, while the focus stays in the search line."""
        await self.options.run_action(move)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.narrow(event.value.strip().lower())

    def narrow(self, typed: str) -> None:
        """List the names that contain `typed`, led by those that begin with it."""
        matches = [name for name in self.names if typed in name.lower()]
        matches.sort(key=lambda name: not name.lower().startswith(typed))
        self.options.set_options(self.entries(matches))
        self.options.action_first()

    def on_input_submitted(self) -> None:
        self.choose(self.highlighted)

    def on_option_list_option_selected(self) -> None:
        self.choose(self.highlighted)
