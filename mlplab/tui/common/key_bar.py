"""The bottom line. Unlike Textual's Footer it is one widget, and is not rebuilt on every move."""

from collections.abc import Sequence

from textual.content import Content
from textual.keys import key_to_character
from textual.widget import Widget

from mlplab.tui.common.actions import EVERYWHERE, Action, key_label

_GAP = "  "


class KeyBar(Widget):
    """A line with as many keys as fit, from the first. Help and quit stay at the right.

    It shows only keys that work where the focus is. A focused widget can add its own after the
    first, as `BAR_KEYS`: pairs of a key and a word.
    """

    def __init__(self, actions: Sequence[Action] = ()) -> None:
        super().__init__()
        self.actions = actions
        self._shown: object = None

    def on_mount(self) -> None:
        self.watch(self.screen, "focused", self._refresh_if_changed, init=False)

    def set_actions(self, actions: Sequence[Action]) -> None:
        """Show these actions, the most useful first."""
        if actions != self.actions:
            self.actions = actions
            self.refresh()

    def render(self) -> Content:
        self._shown = own, taken = self._focus_keys()
        right = Content(_GAP).join(_buttons(EVERYWHERE, taken))
        buttons = _buttons(self.actions, taken)
        buttons[1:1] = [Content.assemble((key, "b $text-primary"), " ", word) for key, word in own]
        room, left = self.size.width - right.cell_length, Content()
        for button in buttons:
            if (longer := left + button + _GAP).cell_length > room:
                break
            left = longer
        return left + " " * (room - left.cell_length) + right

    def _refresh_if_changed(self) -> None:
        if self._shown != self._focus_keys():
            self.refresh()

    def _focus_keys(self) -> tuple[Sequence[tuple[str, str]], set[str]]:
        """Return the focused widget's own keys, and the characters that do something else now."""
        active = self.screen.active_bindings
        taken = {
            key
            for one in (*self.actions, *EVERYWHERE)
            for key in one.keys.split(",")
            if key_to_character(key) and not (key in active and active[key][1].action == one.action)
        }
        return getattr(self.screen.focused, "BAR_KEYS", ()), taken


def _buttons(actions: Sequence[Action], taken: set[str]) -> list[Content]:
    buttons = []
    for one in actions:
        keys = [key_label(key) for key in one.keys.split(",") if key not in taken]
        if one.short and keys:
            shown = "/".join(keys) if one.action == "train" else keys[0]
            action = one.action if one.action.startswith("app.") else f"screen.{one.action}"
            markup = f"[b $text-primary]{shown}[/] [@click={action}]{one.short}[/]"
            buttons.append(Content.from_markup(markup))
    return buttons
