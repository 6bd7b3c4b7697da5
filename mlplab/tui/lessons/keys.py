"""The keys that a lesson's text names, as in {key:train}."""

from rich.text import Text

from mlplab.tui.common.actions import key_for
from mlplab.views.lessons import with_keys

# The actions whose names in a lesson file are not their names in `actions.py`.
_ACTIONS = {
    "steer": "steer_panel",
    "next_tab": "next_view",
    "inspect": "view('inspect')",
    "backprop": "view('backprop')",
    "add_layer": "layers('add')",
    "remove_layer": "layers('remove')",
    "commands": "app.command_palette",
    "help": "app.help",
    "lesson_menu": "lesson(True)",
}


def key_label(name: str) -> str:
    """Return the key for one of `lesson_steps.KEY_NAMES`."""
    return key_for(_ACTIONS.get(name, name))


def lesson_words(words: str) -> Text:
    """Return a step's text or explanation with its keys filled in."""
    return with_keys(words, key_label)
