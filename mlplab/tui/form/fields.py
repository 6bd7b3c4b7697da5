"""The control for one setting, chosen from what the schema says of it."""

import math
import re
from typing import Any

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from mlplab.errors import InputError
from mlplab.settings.choices import MEANINGS
from mlplab.settings.edit import change, format_value, parse_value
from mlplab.settings.keys import Key
from mlplab.settings.nudge import nudged
from mlplab.settings.schema import Settings
from mlplab.storage import typed_path
from mlplab.tui.common.dialog import ask
from mlplab.tui.common.line_input import LineInput
from mlplab.tui.common.picker import Picker
from mlplab.views.text import plain

MIXED = "mixed"  # shown by a field for all layers, where they differ
OWN_TABLE = "your own table"

_SWITCH = {"off": False, "on": True}


class Edited(Message):
    """The user changed a field, or with no `field` the number or order of the layers."""

    def __init__(self, field: "Field | None" = None) -> None:
        super().__init__()
        self.field = field


class TextField(LineInput):
    """A field for a setting that is typed: a name or a list."""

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
        self.post_message(Edited(self))

    def on_input_submitted(self) -> None:
        self.select_all()

    def _choose(self, value: Any) -> None:
        self.put(value)
        self.post_message(Edited(self))


class RestrictedField(TextField):
    """A field for numbers or fixed words. It leaves other letters to the screen, as keys."""

    CHARACTERS = ""  # that are always text

    def check_consume_key(self, key: str, character: str | None) -> bool:
        if not (character and character.isprintable()):
            return False
        words = [*self.key.choices, *["none"] * ("null" in self.key.types)]
        begun = re.split("[^a-z]", self.value[: min(self.selection)].lower())[-1]
        if begun and begun not in words and any(word[0] == begun[0] for word in words):
            return True  # a slip in the middle of a word must not run an action
        spelt = begun + character
        return character in self.CHARACTERS or any(word.startswith(spelt) for word in words)

    def on_key(self, event: events.Key) -> None:
        if event.is_printable and not self.check_consume_key(event.key, event.character):
            event.prevent_default()


class ListField(RestrictedField):
    """A field for any number of fixed choices, which can be typed or picked from a list."""

    CHARACTERS = ', []"'
    BAR_KEYS = (("enter", "Choices"),)

    def on_input_submitted(self) -> None:
        value = self.get()
        chosen = [one for one in self.key.choices if one in _as_list(value)]
        meanings = {
            word: f"{'✓' if word in chosen else ' '} {meaning}"
            for word, meaning in MEANINGS.get(self.key.name, {}).items()
        }

        def toggle(word: str) -> None:
            self._choose([one for one in self.key.choices if (one in chosen) != (one == word)])

        heading = f"{self.key.label.capitalize()}: add or remove one"
        ask(self, Picker(heading, self.key.choices, meanings=meanings), toggle)


class NumberField(RestrictedField):
    """A field for a number, which keys and the wheel also nudge."""

    CHARACTERS = "0123456789.,_eE+- "
    BAR_KEYS = (("←→", "Adjust"),)

    class Nudged(Message):
        """The user nudged a field that holds no number."""

        def __init__(self, field: "NumberField", by: int) -> None:
            super().__init__()
            self.field, self.by = field, by

    def on_key(self, event: events.Key) -> None:
        typed = self.value[: self.cursor_position]
        in_exponent = not self.selected_text and typed.endswith(("e", "E"))
        by = {"plus": 1, "equals_sign": 1, "minus": -1}.get(event.key, 0) * (not in_exponent)
        if self.selected_text == self.value:  # otherwise the arrows move the cursor
            by = {"right": 1, "left": -1}.get(event.key, by)
        if by:
            event.stop().prevent_default()
            self.nudge(by)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._turn_wheel(event, 1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._turn_wheel(event, -1)

    def nudge(self, by: int) -> None:
        """Take the next round value above, or below."""
        value = self.get()
        if type(value) is int or (type(value) is float and math.isfinite(value)):
            self._choose(nudged(self.key.name, value, by))
        else:
            self.post_message(self.Nudged(self, by))

    def _turn_wheel(self, event: events.MouseEvent, by: int) -> None:
        """In a panel that scrolls, the wheel must not change whatever passes under the pointer."""
        around = (one for one in self.ancestors if isinstance(one, Widget))
        if self.has_focus or not any(one.show_vertical_scrollbar for one in around):
            event.stop().prevent_default()
            self.screen.set_focus(self)
            self.nudge(by)


class ChoiceField(Widget, can_focus=True):
    """A field with fixed choices. It is lighter than Textual's Select, and leaves ↑ ↓ alone."""

    BINDINGS = [
        Binding("left,minus", "step(-1)"),
        Binding("right,space,plus,equals_sign", "step(1)"),
        Binding("enter", "list"),
    ]

    def __init__(self, key: Key, value: Any) -> None:
        super().__init__()
        self.key = key
        self.context = ""
        self.choices = {word: word for word in key.choices} or _SWITCH
        self.BAR_KEYS = (("enter", "Choices" if key.choices else "Switch"),)
        self._value = value

    def get(self) -> Any:
        """Return the setting's value."""
        return self._value

    def put(self, value: Any) -> None:
        """Show a value, without posting `Edited`."""
        if value != self._value:
            self._value = value
            self.refresh()

    def render(self) -> Text:
        text = plain(self._word.rpartition("/")[2], "dim" if self._value is None else "")
        text.truncate(max(self.size.width - 1, 1), overflow="ellipsis", pad=True)
        return text.append("▾" if self.key.choices else " ", "" if self.has_focus else "dim")

    def action_step(self, by: int) -> None:
        """Take the next choice, or the previous one."""
        words = list(self.choices)
        place = words.index(self._word) + by if self._word in words else 0
        self._choose(words[place % len(words)])

    def action_list(self) -> None:
        """List the choices in a dialog, or flip a switch."""
        if not self.key.choices:
            self.action_step(1)
            return
        meanings = MEANINGS.get(self.key.name, {})
        names = self.key.choices
        if self.key.name == "data.source":
            names = (*names, OWN_TABLE)
            meanings = meanings | {OWN_TABLE: "A CSV, Excel or Parquet file"}
        heading = self.key.label.capitalize()
        ask(self, Picker(heading, names, self._word, meanings, self._check), self._choose)

    def on_click(self, event: events.Click) -> None:
        event.stop()
        self.action_list()

    @property
    def _word(self) -> str:
        words = (word for word, value in self.choices.items() if value == self._value)
        return next(words, MIXED if self._value is None else str(self._value))

    def _check(self, text: str) -> None:
        """Raise InputError unless text that is not in the list is valid, as `cuda:1` is."""
        settings = change(Settings(), {self.key.name: text})
        if settings.data.is_table and not typed_path(text).is_file():
            raise InputError(f"There is no file {text}.")

    def _choose(self, word: str) -> None:
        self.put(self.choices.get(word, word))
        self.post_message(Edited(self))


Field = TextField | ChoiceField


def field_for(key: Key, value: Any) -> Field:
    """Return the kind of field that suits a setting's type."""
    if key.types == {"boolean"} or (key.types == {"string"} and key.choices):
        return ChoiceField(key, value)
    if key.types & {"integer", "number"}:
        return NumberField(key, value)
    return ListField(key, value) if key.choices else TextField(key, value)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _shown(value: Any) -> str:
    return format_value(value).removesuffix(".0") if isinstance(value, float) else str(value)
