"""The bottom line. Unlike Textual's Footer it is one widget, and is not rebuilt on every move."""

from collections.abc import Sequence
from operator import attrgetter

from textual.content import Content
from textual.widget import Widget

from mlplab.tui.common.actions import EVERYWHERE, Action

_GAP = "  "


class KeyBar(Widget):
    """A line with as many keys as fit, from the first. Help and quit stay at the right."""

    def __init__(self, actions: Sequence[Action] = ()) -> None:
        super().__init__()
        self.actions = actions

    def set_actions(self, actions: Sequence[Action]) -> None:
        """Show these actions, the most useful first."""
        if actions != self.actions:
            self.actions = actions
            self.refresh()

    def render(self) -> Content:
        right = Content(_GAP).join(_button(one) for one in EVERYWHERE if one.short)
        room, left = self.size.width - right.cell_length, Content()
        for one in filter(attrgetter("short"), self.actions):
            if (longer := left + _button(one) + _GAP).cell_length > room:
                break
            left = longer
        return left + " " * (room - left.cell_length) + right


def _button(one: Action) -> Content:
    action = one.action if one.action.startswith("app.") else f"screen.{one.action}"
    return Content.from_markup(
        f"[b $text-primary]{one.key_label}[/] [@click={action}]{one.short}[/]"
    )
