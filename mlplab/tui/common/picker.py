"""A dialog with a list that narrows as the user types."""

from collections.abc import Callable, Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from mlplab.errors import InputError
from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.line_input import LineInput
from mlplab.tui.common.toasts import error_message
from mlplab.views.text import plain


class SearchLine(LineInput):
    """A line to search with. No name begins with a question mark, so that asks for help."""

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return super().check_consume_key(key, character) and bool(self.value or character != "?")


class Picker(Dialog[str]):
    """A list that narrows as the user types. It returns the chosen name."""

    BINDINGS = [
        Binding("up", "list('cursor_up')"),
        Binding("down", "list('cursor_down')"),
        Binding("pageup", "list('page_up')"),
        Binding("pagedown", "list('page_down')"),
    ]
    KEYS = "↑↓ · enter choose · esc close"

    def __init__(
        self,
        heading: str,
        names: Sequence[str],
        current: str = "",
        meanings: Mapping[str, str] = {},
        check: Callable[[str], object] | None = None,
    ) -> None:
        """`meanings` go beside the names. Unlisted text is returned only if `check` accepts it,
        which it does by raising no InputError."""
        super().__init__(heading)
        self.names, self.meanings, self.check = list(dict.fromkeys(names)), meanings, check
        self.set_class(bool(meanings), "-described")
        self.search = SearchLine(placeholder="type to search")
        self.problem = Static(classes="problem")
        self.problem.display = False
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
        width = max(map(cell_len, self.names), default=0) + 2
        options = []
        for name in names:
            line = plain(name)
            if meaning := self.meanings.get(name):
                gap = " " * (width - line.cell_len)
                line = Text.assemble(plain(name, "bold"), gap, plain(meaning))
            options.append(Option(line, name))
        return options

    def contents(self) -> ComposeResult:
        yield from (self.search, self.problem, self.options)

    def on_mount(self) -> None:
        self.call_after_refresh(self.options.scroll_to_highlight)

    def choose(self, name: str | None) -> None:
        """Return a name; or with none, what was typed, if that is valid."""
        typed = self.search.value.strip()
        try:
            if name is None and self.check is None:
                raise InputError(f"Nothing in the list matches {typed}.")
            if name is None and self.check:
                self.check(typed)
        except (InputError, OSError) as error:
            self.problem.update(plain(error_message(error)))
            self.problem.display = True
            self.search.select_all()
        else:
            self.dismiss(name or typed)

    async def action_list(self, move: str) -> None:
        """Pass a cursor action on to the list, while the focus stays in the search line."""
        await self.options.run_action(move)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.problem.display = False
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
