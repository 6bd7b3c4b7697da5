"""The control for one setting, chosen from what the schema says of it."""

from typing import Any

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from mlplab.settings.edit import format_value, parse_value
from mlplab.settings.keys import Key
from mlplab.tui.common.dialog import ask
from mlplab.tui.common.line_input import LineInput
from mlplab.tui.common.picker import Picker
from mlplab.views.text import plain

_SWITCH = {"off": False, "on": True}


class Edited(Message):
    """The user changed a field."""


class TextField(LineInput):
    """A field for a setting that is typed: a number, a name or a list."""

    def __init__(self, key: Key, value: Any) -> None:
        super().__init__(placeholder="none" if key.default in (None, "", []) else "")
        self.key = key
        self.context = ""  # said before the setting's help
        self.put(value)

    def get(self) -> Any:
        """Return the setting's value, not yet validated."""
        # An untouched value is not parsed, so whatever was loaded comes back exactly.
        text, value = self._loaded
        return value if self.value == text else parse_value(self.key.name, self.value)

    def put(self, value: Any) -> None:
        """Show a value, without posting `Edited`."""
        words = value if isinstance(value, list) else [] if value is None else [value]
        needs_quotes = isinstance(value, list) and any("," in str(word) for word in words)
        with self.prevent(Input.Changed):
            self.value = format_value(value) if needs_quotes else ", ".join(map(_shown, words))
            if self.has_focus:
                self.select_all()  # so that typing replaces it, as on arriving
        self._loaded = self.value, value

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self.post_message(Edited())


class ChoiceField(Widget, can_focus=True):
    """A field with fixed choices. It is lighter than Textual's Select, and leaves ↑ ↓ alone."""

    BINDINGS = [
        Binding("left", "step(-1)"),
        Binding("right,space", "step(1)"),
        Binding("enter", "list"),
    ]

    def __init__(self, key: Key, value: Any) -> None:
        super().__init__()
        self.key = key
        self.context = ""
        self.choices = {word: word for word in key.choices} or _SWITCH
        self._value = value

    def get(self) -> Any:
        """Return the setting's value."""
        return self._value

    def put(self, value: Any) -> None:
        """Show a value, without posting `Edited`."""
        self._value = value
        self.refresh()

    def render(self) -> Text:
        text = plain(self._word)
        text.truncate(max(self.size.width - 1, 1), overflow="ellipsis", pad=True)
        return text.append("▾" if self.key.choices else " ", "" if self.has_focus else "dim")

    def action_step(self, by: int) -> None:
        """Take the next choice, or the previous one."""
        words = list(self.choices)
        place = words.index(self._word) + by if self._word in words else 0
        self._choose(words[place % len(words)])

    def action_list(self) -> None:
        """List the choices in a dialog, or flip a switch."""
        if self.key.choices:
            ask(self, Picker(self.key.name, self.key.choices, self._word), self._choose)
        else:
            self.action_step(1)

    def on_click(self, event: events.Click) -> None:
        event.stop()
        self.action_list()

    @property
    def _word(self) -> str:
        words = (word for word, value in self.choices.items() if value == self._value)
        return next(words, str(self._value))

    def _choose(self, word: str) -> None:
        self.put(self.choices.get(word, word))
        self.post_message(Edited())


Field = TextField | ChoiceField


def field_for(key: Key, value: Any) -> Field:
    """Return the kind of field that suits a setting's type."""
    is_choice = key.types == {"boolean"} or (key.types == {"string"} and key.choices)
    return ChoiceField(key, value) if is_choice else TextField(key, value)


def _shown(value: Any) -> str:
    return format_value(value).removesuffix(".0") if isinstance(value, float) else str(value)
