"""Giving a run a name and a note."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Label as Caption

from mlplab.runs.index import Summary
from mlplab.runs.labels import Label
from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.line_input import LineInput


class LabelDialog(Dialog[Label]):
    """A dialog that returns a name and a note for a run."""

    BINDINGS = [Binding("up,down", "app.focus_next", show=False)]
    KEYS = "enter save · esc close"

    def __init__(self, run: Summary) -> None:
        super().__init__(f"Run {run.id}")
        self.name_line = LineInput(run.name, "the name that it began with")
        self.note_line = LineInput(run.note, "anything worth remembering")

    def contents(self) -> ComposeResult:
        yield from (Caption("Name"), self.name_line, Caption("Note"), self.note_line)

    def on_input_submitted(self) -> None:
        self.dismiss(Label(self.name_line.value.strip(), self.note_line.value.strip()))
