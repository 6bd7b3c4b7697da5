"""The keys."""

from rich.table import Table
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from mlplab.tui.actions import ACTIONS
from mlplab.tui.screens.dialog import Dialog
from mlplab.tui.screens.playground import Playground

_IN_THE_FORM = (
    ("↑ ↓ tab", "Move", "Go from field to field, and type to change one"),
    ("pgup pgdn", "Next panel", "Go from panel to panel"),
    ("← → enter", "Choose", "Step through a field's choices, or list them"),
)


def show(playground: Playground) -> None:
    playground.app.push_screen(Help("Keys"))


class Help(Dialog):
    BINDINGS = [Binding("f1", "dismiss")]
    KEYS = "^ is ctrl · esc close"

    def contents(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        for style in ("bold blue", "bold", ""):
            table.add_column(style=style, no_wrap=bool(style))
        actions = [(one.key_label, one.title, one.help) for one in ACTIONS if one.keys]
        for row in (*_IN_THE_FORM, ("", "", ""), *actions):
            table.add_row(*row)
        yield VerticalScroll(Static(table))
