"""The help: what the panels on a screen mean, the focused one first, and then the screen's keys.

A panel explains itself by having a `HELP` text.
"""

import re
from collections import deque
from typing import Any

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from mlplab.tui.common.actions import actions_of
from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.run_view import RunView
from mlplab.tui.form.hint import Hint
from mlplab.views.text import plain


class Help(Dialog[None]):
    """A dialog that explains a screen's panels and lists its keys."""

    BINDINGS = [
        Binding("left", "step(-1)", priority=True),
        Binding("right,tab", "step(1)", priority=True),
    ]
    KEYS = "←→ other panels · ↑↓ scroll · esc close"

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__("Help")
        self.topics, self.actions = deque(_topics(screen).items()), actions_of(screen)
        self.topic = Static(classes="words")

    def contents(self) -> ComposeResult:
        keys = Table.grid(padding=(0, 2))
        for style in ("bold", "bold", ""):
            keys.add_column(style=style, no_wrap=bool(style))
        for one in self.actions:
            if one.keys:
                keys.add_row(one.key_labels, one.title, one.help)
        self.topic.display = bool(self.topics)
        self.action_step(0)
        yield VerticalScroll(self.topic, Static(keys))

    def action_step(self, by: int) -> None:
        """Explain the next or the previous panel."""
        if self.topics:
            self.topics.rotate(-by)
            (title, words), *others = self.topics
            following = "".join(f"  {other}" for other, _ in others)
            tabs = Text.assemble(plain(f" {title} ", "bold reverse"), plain(following, "dim"))
            self.topic.update(Text.assemble(tabs, "\n", words))


def _topics(screen: Screen[Any]) -> dict[str, str]:
    focused = screen.focused.ancestors_with_self if screen.focused else []
    visible = [widget for widget in screen.walk_children(Widget) if widget.region.area]
    visible.sort(key=lambda widget: not isinstance(widget, RunView))  # results before the form
    explained = (w for w in (*focused, *visible, screen) if isinstance(w, Widget) and w.HELP)
    topics: dict[str, str] = {}
    for widget in explained:
        topics.setdefault(_title(widget), str(widget.HELP))
    for hint in screen.query(Hint):
        if hint.uncut and topics:
            first = next(iter(topics))
            topics[first] = f"{hint.uncut}\n\n{topics[first]}"
    return topics


def _title(widget: Widget) -> str:
    """Its own title, without any count after it; or failing that, its class's name in words."""
    own = widget.heading if isinstance(widget, Dialog) else getattr(widget, "help_title", "")
    own = own or Content.from_markup(widget.border_title or "").plain.split("·")[0].strip()
    return own or re.sub(r"\B(?=[A-Z])", " ", type(widget).__name__).capitalize()
