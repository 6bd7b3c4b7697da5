"""The bottom line. Unlike Textual's Footer it is one widget, and is not rebuilt on every move."""

from textual.content import Content
from textual.widget import Widget

from mlplab.tui.actions import ACTIONS


class KeyBar(Widget):
    ALLOW_SELECT = False

    def render(self) -> Content:
        bar = Content()
        for one in ACTIONS:
            action = one.action if one.action.startswith("app.") else f"screen.{one.action}"
            markup = f"[b $text-primary]{one.key_label}[/] [@click={action}]{one.short}[/]"
            longer = bar + "  " * bool(bar) + Content.from_markup(markup)
            if one.short and longer.cell_length <= self.size.width:
                bar = longer
        return bar
