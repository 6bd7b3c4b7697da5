"""A dialog with a list that narrows as the user types."""

from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, OptionList

from mlplab.tui.screens.dialog import Dialog
from mlplab.tui.widgets.line import Line
from mlplab.views.text import plain


class Picker(Dialog):
    BINDINGS = [
        Binding("up", "list('cursor_up')"),
        Binding("down", "list('cursor_down')"),
        Binding("pageup", "list('page_up')"),
        Binding("pagedown", "list('page_down')"),
    ]
    KEYS = "↑↓ · enter choose · esc close"

    def __init__(
        self, heading: str, names: Sequence[str], current: str, take: Callable[[str], object]
    ) -> None:
        super().__init__(heading)
        self.names, self.take = list(names), take
        self.listed = self.names
        self.search = Line(placeholder="type to search")
        self.options = OptionList(*map(plain, names), compact=True)
        self.options.can_focus = False
        self.options.highlighted = self.names.index(current) if current in names else 0

    @property
    def highlighted(self) -> str | None:
        return None if self.options.highlighted is None else self.listed[self.options.highlighted]

    def contents(self) -> ComposeResult:
        yield self.search
        yield self.options

    def on_mount(self) -> None:
        self.call_after_refresh(self.options.scroll_to_highlight)

    def choose(self, name: str | None) -> None:
        """With no name left in the list, what was typed is taken: not every value is listed."""
        self.dismiss()
        self.take(name or self.search.value.strip())

    async def action_list(self, move: str) -> None:
        await self.options.run_action(move)

    def on_input_changed(self, event: Input.Changed) -> None:
        typed = event.value.strip().lower()
        matches = [name for name in self.names if typed in name.lower()]
        self.listed = sorted(matches, key=lambda name: not name.lower().startswith(typed))
        self.options.set_options(map(plain, self.listed))
        self.options.action_first()

    def on_input_submitted(self) -> None:
        self.choose(self.highlighted)

    def on_option_list_option_selected(self) -> None:
        self.choose(self.highlighted)
