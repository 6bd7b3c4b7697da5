"""Everything the playground can do. The keys, the key bar, the palette and the help derive from it.

A focused text field swallows letters and most control keys, and tmux loses several chords, so
actions sit on function keys and on the few control keys that always arrive.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from textual.binding import Binding, BindingType
from textual.keys import format_key
from textual.screen import Screen


@dataclass(frozen=True)
class Action:
    """One thing that the user can do, with its keys and its words for the help."""

    keys: str  # Textual's names; the first is the one shown
    action: str  # an `action_` method of the playground screen, or with `app.` of the app
    title: str
    help: str
    short: str = ""  # its name in the key bar

    @property
    def key_label(self) -> str:
        """The first key as it is shown, such as `^s` or `F5`."""
        key = self.keys.split(",")[0].replace("ctrl+", "^").replace("shift+", "shift ")
        *held, name = key.split(" ")
        name = name if name == "enter" else format_key(name)
        return key.upper() if key[1:].isdigit() else " ".join([*held, name])


EVERYWHERE = (
    Action("f1", "app.help", "Help", "Explain what is in focus, and list the keys", "Help"),
    Action("ctrl+p", "app.command_palette", "Commands", "Search every action", "All"),
    Action("ctrl+q", "app.quit", "Quit", "Leave; a run under way can carry on", "Quit"),
    Action("", "app.change_theme", "Theme", "Choose light, dark or the terminal's own colours"),
)

ACTIONS = (
    # The run
    Action("f5", "train", "Train", "Train the form; again to pause or go on", "Train"),
    Action("f6", "stop", "Stop", "Stop, keeping the best weights so far", "Stop"),
    Action("f9", "steer_panel", "Steer", "Step the run, or change it as it trains", "Steer"),
    Action("ctrl+g", "steer('speed')", "Full speed", "Switch pacing off, or on again", "Fast"),
    Action("", "steer('pause')", "Pause", "Pause the run, or carry on"),
    Action("", "steer('batch')", "Step a batch", "Pause, then train on one batch at a time"),
    Action("", "steer('epoch')", "Step an epoch", "Pause, then train to the end of the epoch"),
    Action("", "steer('more')", "More epochs", "Train the run for as many epochs again"),
    # Looking at it
    Action("f3", "next_view", "Next view", "Step through the tabs above the charts", "View"),
    Action("f4", "log_scale", "Log scale", "Switch the loss between linear and log", "Log"),
    Action("f7", "diagnosis", "Diagnosis", "Read the findings in full, or go back", "Diagnosis"),
    Action("f8", "hide_form", "Hide the form", "Give the charts the room, or go back", "Wide"),
    Action("ctrl+f", "charts", "Explore the curves", "Read values, zoom and smooth", "Explore"),
    Action("ctrl+l", "view('next_page')", "Other units", "Page through a picture that has more"),
    Action("", "view('best')", "Best or last weights", "Choose which an ended run's pictures show"),
    # Doing better
    Action("ctrl+e", "remedy", "Apply the remedy", "Make the first change, and train", "Remedy"),
    Action("ctrl+x", "fix", "Fix", "Measure the remedies, and keep the best", "Fix"),
    Action("ctrl+k", "find_lr", "Find the learning rate", "Run the range test", "Rate"),
    Action("", "tune", "Tune", "Search for the best model within a time"),
    Action("f10", "sweep", "Sweep", "Try many values and seeds at once", "Sweep"),
    Action("f12", "history", "History", "Find, compare and reload past runs", "Runs"),
    Action("", "report", "Report", "Write the run up as an HTML page"),
    # The form
    Action("f2", "presets", "Presets", "Browse the course, and load a preset", "Presets"),
    Action("ctrl+s", "save", "Save as preset", "Keep the form under a name", "Save"),
    Action("ctrl+o", "table", "Open a table", "Train on a file of your own", "Table"),
    Action("ctrl+t", "columns", "Columns", "Choose a table's target, roles and split"),
    Action("ctrl+z", "undo", "Undo", "Take back the last change to the form", "Undo"),
    Action("ctrl+y", "redo", "Redo", "Make that change again"),
    Action("ctrl+n", "layers('add')", "Add layer", "Add a copy of the current layer after it"),
    Action("ctrl+r", "layers('remove')", "Remove layer", "Remove the current layer"),
    Action("shift+up,ctrl+up", "layers('up')", "Move layer up", "Move it towards the input"),
    Action(
        "shift+down,ctrl+down", "layers('down')", "Move layer down", "Move it towards the output"
    ),
)

# The key bar shows as many as fit, from the first.
_BAR_AT_REST = "Train Presets View Runs Sweep Steer Table Rate Explore Log Wide Save Undo"
_BAR_WITH_A_FAULT = "Train Remedy Fix View Presets Diagnosis Runs Sweep Steer Rate Explore Log Wide"
_BAR_IN_TRAINING = "Train Stop Steer Fast View Log Explore Wide Diagnosis Presets Runs Sweep"
# A text field would take these for editing, which is of little use in a short value.
_FIRST = ("ctrl+e", "ctrl+x", "ctrl+k", "ctrl+f")


def bindings(actions: Iterable[Action] = ACTIONS, priority: bool = False) -> list[BindingType]:
    """Return Textual's bindings for the actions that have keys."""
    return [
        Binding(
            one.keys,
            one.action,
            one.title,
            tooltip=one.help,
            priority=priority or one.keys in _FIRST,
        )
        for one in actions
        if one.keys
    ]


def playground_keys(training: bool, f5: str, paced: bool, faulty: bool = False) -> list[Action]:
    """Return the key bar's actions, the most useful first. `f5` is what that key would do now."""
    bar = _BAR_IN_TRAINING if training else _BAR_WITH_A_FAULT if faulty else _BAR_AT_REST
    named, now = (
        {one.short: one for one in ACTIONS},
        {"Train": f5, "Fast": "Fast" if paced else "Slow"},
    )
    return [replace(named[short], short=now.get(short, short)) for short in bar.split()]


def actions_of(screen: Screen[Any]) -> list[Action]:
    """Return what can be done on a screen now: its own named bindings, then the app's."""
    listed = ACTIONS if screen is screen.app.screen_stack[0] else ()
    accounted_for = (screen.app, screen) if listed else (screen.app,)
    own = {
        binding.action: Action(binding.key, binding.action, binding.description, binding.tooltip)
        for node, binding, _, _ in reversed(screen.active_bindings.values())
        if node not in accounted_for and binding.show and binding.description
    }
    return [*reversed(own.values()), *listed, *EVERYWHERE]


def key_for(action: str) -> str:
    """Return the label of the key that runs an action of the main screen or the app."""
    return next(one.key_label for one in (*ACTIONS, *EVERYWHERE) if one.action == action)
