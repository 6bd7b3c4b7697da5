"""Handing a lesson in from the playground."""

from textual.app import ComposeResult
from textual.widgets import Label, Static

from mlplab.errors import InputError
from mlplab.lessons.hand_in import hand_in, lesson_of
from mlplab.runs.run import Run
from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.line_input import LineInput
from mlplab.tui.common.toasts import error_message, toast
from mlplab.views.lessons import handed_in
from mlplab.views.text import one_line, plain


class HandIn(Dialog[None]):
    """A dialog that asks for the author's name, and writes the file for a teacher."""

    HELP = (
        "This writes one file in the current folder, for you to send to your teacher. It holds the"
        " runs that met the lesson's goals, and your answers."
    )
    KEYS = "enter write · esc close"

    def __init__(self, run: Run) -> None:
        super().__init__("Hand in")
        self.run = run
        self.author = LineInput(one_line(lesson_of(run).author))
        self.problem = Static(classes="problem")

    def contents(self) -> ComposeResult:
        yield from (Label("Your name"), self.author, self.problem)

    def on_input_submitted(self) -> None:
        try:
            path, progress = hand_in(self.run, self.author.value)
        except (InputError, OSError) as error:
            self.problem.update(plain(error_message(error)))
        else:
            toast(self, handed_in(path.absolute(), progress))
            self.dismiss()
