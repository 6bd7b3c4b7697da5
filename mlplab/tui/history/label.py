"""Giving a run a name and a note."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Label as Caption

from mlplab.runs.index import Summary
from mlplab.runs.labels import Label
from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.line import Line


class LabelRun(Dialog):
    BINDINGS = [Binding("up,down", "app.focus_next", show=False)]
    KEYS = "enter save · esc close"

    def __init__(self, run: Summary, save: Callable[[Label], None]) -> None:
        super().__init__(f"Run {run.id}")
        self.save = save
        self.name_line = Line(run.name, "the name that it began with")
        self.note_line = Line(run.note, "anything worth remembering")

    def contents(self) -> ComposeResult:
        yield from (Caption("Name"), self.name_line, Caption("Note"), self.note_line)

    def on_input_submitted(self) -> None:
        self.dismiss()
        self.save(Label(self.name_line.value.strip(), self.note_line.value.strip()))
