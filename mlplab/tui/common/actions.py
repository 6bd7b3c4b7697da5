"""Everything the playground can do. The keys, the key bar, the palette and the help derive from it.

Editors' terminals keep function keys and many control keys for themselves, so each main action has
a plain letter. Its other key is for when the focus is in a field that takes letters as text.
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

    keys: str  # Textual's names, with commas between; the first is the one shown
    action: str  # an `action_` method of the playground screen, or with `app.` of the app
    title: str
    help: str
    short: str = ""  # its name in the key bar

    @property
    def key_label(self) -> str:
        """The first key as it is shown."""
        return key_label(self.keys.split(",")[0])

    @property
    def key_labels(self) -> str:
        """Every key as it is shown."""
        return ", ".join(map(key_label, self.keys.split(",")))


def key_label(key: str) -> str:
    """Return a key as it is shown, such as `?`, `ctrl+s` or `F5`."""
    *held, name = key.split("+")
    name = name if name == "enter" else name.upper() if name[1:].isdigit() else format_key(name)
    return "+".join([*held, name])


HELP = Action("question_mark,f1", "app.help", "Help", "Explain the panels, list the keys", "Help")
EVERYWHERE = (
    HELP,
    Action("slash,ctrl+p", "app.command_palette", "Search", "Find any action or setting", "Search"),
    Action("q,ctrl+q", "app.quit", "Quit", "Leave; the form is kept, a run can continue", "Quit"),
    Action("", "app.change_theme", "Theme", "Choose light, dark or the terminal's own colours"),
)

ACTIONS = (
    # The run
    Action("t,f5", "train", "Train", "Train the form; again to pause or go on", "Train"),
    Action("x,f6", "stop", "Stop", "Stop, keeping the best weights so far", "Stop"),
    Action("a", "live", "Live mode", "Train automatically after each edit", "Live"),
    Action("s,f9", "steer_panel", "Steer", "Step the run, or change it as it trains", "Steer"),
    Action("g,ctrl+g", "steer('speed')", "Full speed", "Switch pacing off, or on again", "Fast"),
    Action("", "steer('pause')", "Pause", "Pause the run, or continue it"),
    Action("", "steer('batch')", "Step a batch", "Pause, then train on one batch at a time"),
    Action("", "steer('epoch')", "Step an epoch", "Pause, then train to the end of the epoch"),
    Action("", "steer('more')", "More epochs", "Train the run for as many epochs again"),
    # Looking at it
    Action("v,f3", "next_view", "Next view", "Step through the tabs above the charts", "View"),
    Action("i", "view('inspect')", "Inspect", "Select a layer, unit or weight", "Inspect"),
    Action(
        "b", "view('backprop')", "Backpropagation", "Walk one example forward and back", "Backprop"
    ),
    Action("c", "code", "PyTorch code", "Show the form as code, or go back", "Code"),
    Action("L,f4", "log_scale", "Log scale", "Switch the loss between linear and log", "Log scale"),
    Action("d,f7", "diagnosis", "Diagnosis", "Read the findings in full, or go back", "Diagnosis"),
    Action("z,f8", "hide_form", "Hide the form", "Give the charts the room, or go back", "Enlarge"),
    Action("C,ctrl+f", "charts", "Explore the curves", "Read values, zoom and smooth", "Curves"),
    Action("P,ctrl+l", "view('next_page')", "Next page", "Page through a picture that has more"),
    Action("", "view('best')", "Best or last weights", "Choose which an ended run's pictures show"),
    # Doing better
    Action("r,ctrl+e", "remedy", "Apply the remedy", "Make the first change, and train", "Remedy"),
    Action("y", "diagnose", "Diagnose", "Find the cause by experiment", "Why"),
    Action("f,ctrl+x", "fix", "Fix", "Apply the changes that experiments confirm", "Fix"),
    Action("k,ctrl+k", "find_lr", "Find the learning rate", "Run the range test", "Find rate"),
    Action("", "tune", "Tune", "Search for the best model within a time"),
    Action("w,f10", "sweep", "Sweep", "Try many values and seeds at once", "Sweep"),
    Action("h,f12", "history", "History", "Find, compare and reload past runs", "History"),
    # Using it
    Action("", "predict", "Predict", "Write the run's predictions for a table of new rows"),
    Action("", "export", "Export", "Save the run as a PyTorch script, weights, ONNX or CSV"),
    Action("", "report", "Report", "Write the run up as an HTML page"),
    # The form
    Action("m", "more", "More settings", "Show every setting, or only the main ones", "More"),
    Action("p,f2", "presets", "Presets", "Browse the lessons, and load a preset", "Presets"),
    Action("l", "lesson", "Lesson", "Go to the next step, or answer its question"),
    Action("j", "lesson(True)", "Lesson menu", "Show a solution, change step, hand in, or leave"),
    Action("S,ctrl+s", "save", "Save as preset", "Keep the form under a name", "Save"),
    Action("o,ctrl+o", "table", "Open a table", "Train on a file of your own", "Open table"),
    Action("O,ctrl+t", "columns", "Columns", "Choose a table's target, roles and split"),
    Action("u,ctrl+z", "undo", "Undo", "Take back the last change to the form", "Undo"),
    Action("U,ctrl+y", "redo", "Redo", "Make that change again"),
    Action("n,ctrl+n", "layers('add')", "Add layer", "Add a copy of the current layer after it"),
    Action("N,ctrl+r", "layers('remove')", "Remove layer", "Remove the current layer"),
    Action("shift+up,ctrl+up", "layers('up')", "Move layer up", "Move it towards the input"),
    Action(
        "shift+down,ctrl+down", "layers('down')", "Move layer down", "Move it towards the output"
    ),
)

# The key bar shows as many as fit, from the first.
_BAR_AT_REST = "Train,Presets,View,Backprop,Inspect,Code,History,Sweep,Open table,Steer,Undo,Save"
_BAR_WITH_A_FAULT = (
    "Train,Remedy,View,Fix,Why,Diagnosis,Presets,History,Code,Sweep,Steer,Undo,Enlarge"
)
_BAR_IN_TRAINING = "Train,Stop,Steer,Fast,View,Inspect,Backprop,Log scale,Enlarge,Diagnosis"
# A text field would take these for editing, which is of little use in a short value.
_FIRST = ("ctrl+e", "ctrl+x", "ctrl+k", "ctrl+f", "ctrl+p", "ctrl+q", *HELP.keys.split(","))


def bindings(actions: Iterable[Action] = ACTIONS) -> list[BindingType]:
    """Return Textual's bindings for the actions that have keys."""
    return [
        Binding(key, one.action, one.title, tooltip=one.help, priority=key in _FIRST)
        for one in actions
        for key in filter(None, one.keys.split(","))
    ]


def playground_keys(training: bool, train: str, paced: bool, faulty: bool = False) -> list[Action]:
    """Return the key bar's actions, the most useful first. `train` is what its key does now."""
    bar = _BAR_IN_TRAINING if training else _BAR_WITH_A_FAULT if faulty else _BAR_AT_REST
    named = {one.short: one for one in ACTIONS}
    now = {"Train": train, "Fast": "Fast" if paced else "Slow"}
    return [replace(named[short], short=now.get(short, short)) for short in bar.split(",")]


def actions_of(screen: Screen[Any]) -> list[Action]:
    """Return what can be done on a screen now: its own named bindings, then the app's."""
    listed = ACTIONS if screen is screen.app.screen_stack[0] else ()
    accounted_for = (screen.app, screen) if listed else (screen.app,)
    own: dict[str, Action] = {}
    for node, binding, _, _ in screen.active_bindings.values():
        if node not in accounted_for and binding.show and binding.description:
            earlier = own.get(binding.action)
            keys = f"{earlier.keys},{binding.key}" if earlier else binding.key
            own[binding.action] = Action(keys, binding.action, binding.description, binding.tooltip)
    return [*own.values(), *listed, *EVERYWHERE]


def key_for(action: str) -> str:
    """Return the label of the key that runs an action of the main screen or the app."""
    return next(one.key_label for one in (*ACTIONS, *EVERYWHERE) if one.action == action)
