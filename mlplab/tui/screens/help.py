"""F1: what the panels on a screen mean, the focused one first, and then the screen's keys.

A panel explains itself by having a `HELP` text.
"""

import re
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from mlplab.tui.actions import actions_of
from mlplab.tui.screens.dialog import Dialog
from mlplab.views.text import plain


class Help(Dialog):
    KEYS = "↑↓ scroll · ^ is ctrl · ^p searches every action · esc close"

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__("Help")
        self.topics, self.actions = _topics(screen), actions_of(screen)

    def contents(self) -> ComposeResult:
        keys = Table.grid(padding=(0, 2))
        for style in ("bold blue", "bold", ""):
            keys.add_column(style=style, no_wrap=bool(style))
        for one in self.actions:
            if one.keys:
                keys.add_row(one.key_label, one.title, one.help)
        topics = [
            Text.assemble(plain(title, "bold blue"), "\n", words, "\n")
            for title, words in self.topics.items()
        ]
        # The keys come second, so that they are in sight without scrolling.
        yield VerticalScroll(Static(Group(*topics[:1], keys, Text(), *topics[1:])))


def _topics(screen: Screen[Any]) -> dict[str, str]:
    focused = screen.focused.ancestors_with_self if screen.focused else []
    in_sight = [widget for widget in screen.walk_children(Widget) if widget.region.area]
    explained = (w for w in (*focused, *in_sight, screen) if isinstance(w, Widget) and w.HELP)
    topics: dict[str, str] = {}
    for widget in explained:
        topics.setdefault(_title(widget), str(widget.HELP))
    return topics


def _title(widget: Widget) -> str:
    """Its own title, without any count after it; or failing that, its class's name in words."""
    own = widget.heading if isinstance(widget, Dialog) else ""
    own = own or Content.from_markup(widget.border_title or "").plain.split("·")[0].strip()
    return own or re.sub(r"\B(?=[A-Z])", " ", type(widget).__name__).capitalize()
