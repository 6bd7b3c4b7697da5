"""Everything the playground can do. The keys, the key bar, the palette and the help derive from it.

A focused text field swallows letters and most control keys, and tmux loses several chords, so
actions sit on function keys and on the few control keys that always arrive.
"""

from dataclasses import dataclass

from textual.binding import Binding, BindingType


@dataclass(frozen=True)
class Action:
    keys: str  # Textual's names; the first is the one shown
    action: str  # an `action_` method of the playground screen, or with `app.` of the app
    title: str
    help: str
    short: str = ""  # its name in the key bar, which shows as many as fit, from the top

    @property
    def key_label(self) -> str:
        key = self.keys.split(",")[0].replace("ctrl+", "^").replace("shift+", "shift ")
        return key.upper() if key.startswith("f") else key.replace("up", "↑").replace("down", "↓")


# `open('x')` calls `show(playground)` in screens/x.py, which is loaded only then.
ACTIONS = (
    Action("f5", "train", "Train", "Train the settings in the form", "Train"),
    Action("f6", "stop", "Stop", "Stop training, and keep the best weights so far", "Stop"),
    Action("f2", "open('presets')", "Presets", "Browse the presets and load one", "Presets"),
    Action("f3", "next_view", "Next view", "Step through the tabs above the charts", "View"),
    Action("f4", "log_scale", "Log scale", "Switch the loss between linear and log", "Log"),
    Action("f1", "open('help')", "Help", "List the keys", "Help"),
    Action("ctrl+p", "app.command_palette", "Commands", "Search every action", "Commands"),
    Action("ctrl+q", "app.quit", "Quit", "Leave; a run under way can carry on", "Quit"),
    Action("f7", "diagnosis", "Diagnosis", "Read the findings in full, or go back", "Diagnosis"),
    Action("ctrl+s", "open('save')", "Save as preset", "Keep the form under a name", "Save"),
    Action("f8", "hide_form", "Hide the form", "Give the charts the room, or go back", "Wide"),
    Action("ctrl+o", "open('table')", "Open a table", "Train on a file of your own", "Table"),
    Action("ctrl+t", "open('columns')", "Columns", "See how the table's columns are read"),
    Action("ctrl+f", "charts", "Explore the curves", "Read values, zoom and smooth", "Explore"),
    Action("ctrl+n", "layers('add')", "Add layer", "Add a copy of the current layer after it"),
    Action("ctrl+r", "layers('remove')", "Remove layer", "Remove the current layer"),
    Action("shift+up,ctrl+up", "layers('up')", "Move layer up", "Move it towards the input"),
    Action(
        "shift+down,ctrl+down", "layers('down')", "Move layer down", "Move it towards the output"
    ),
    Action("", "app.change_theme", "Theme", "Choose light, dark or the terminal's own colours"),
)


def bindings() -> list[BindingType]:
    return [Binding(one.keys, one.action, one.title) for one in ACTIONS if one.keys]


def key_for(action: str) -> str:
    return next(one.key_label for one in ACTIONS if one.action == action)
