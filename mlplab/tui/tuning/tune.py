"""Tuning the settings in the form: asking for the time, and following the search."""

from functools import partial

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Label, Static

from mlplab import api
from mlplab.errors import InputError
from mlplab.runs.run import Run
from mlplab.runs.searches import TuneRecord, Tuning, kept_run
from mlplab.settings.schema import Settings
from mlplab.tui.common.dialog import Dialog
from mlplab.tui.common.line_input import LineInput
from mlplab.tui.session import Session
from mlplab.tui.tuning.search import SearchDialog
from mlplab.views.text import plain
from mlplab.views.tuning import leading_trials, tuning_bar, tuning_verdict

_ROWS = 8


class MinutesDialog(Dialog[float]):
    """Asks how many minutes a tuning may take."""

    KEYS = "enter start · esc close"

    def __init__(self) -> None:
        super().__init__("Tune")
        self.line = LineInput(f"{api.TUNING_MINUTES:g}")
        self.problem = Static()

    def contents(self) -> ComposeResult:
        words = "Search around the form's settings, and keep the best model as a new run."
        yield from (Static(words, classes="words"), Label("Minutes"), self.line, self.problem)

    def on_input_submitted(self) -> None:
        try:
            minutes = float(self.line.value)
            api.require_tuning_minutes(minutes)
        except InputError as error:
            self.problem.update(plain(str(error), "red"))
        except ValueError:
            self.problem.update(plain("Give a number of minutes, such as 2 or 0.5.", "red"))
        else:
            self.dismiss(minutes)


class TuneDialog(SearchDialog[TuneRecord, Run]):
    """Starts a tuning and follows it. It returns the run that was kept."""

    HELP = (
        "Each line is a trial: the form's settings with those changes, on the same rows, with the"
        " lowest validation loss first. Trials that fall behind are dropped early. The leader,"
        " marked ✓, is then trained again, larger if that may help, and kept as a new run."
    )
    KEYS = "esc stop, and keep the best so far"
    TAKE = "show the tuned run"

    def __init__(self, session: Session, settings: Settings, name: str, minutes: float) -> None:
        start = partial(api.start_tuning, settings, name, minutes, ())
        super().__init__(f"Tune · {name}", session, start)
        self._stopping = False

    def verdict(self, search: Tuning) -> RenderableType:
        if search.record.ended:
            return tuning_verdict(search, kept_run(search))
        return Text("Stopping…", "yellow") if self._stopping else tuning_bar(search)

    def trials(self, search: Tuning) -> tuple[list[str], list[list[Text]]]:
        return leading_trials(search, _ROWS)

    def result(self, search: Tuning) -> Run | None:
        return kept_run(search)

    def action_leave(self) -> None:
        """Stop, and stay to show what was kept. A second press closes at once."""
        if self.search and not self.search.record.ended and not self._stopping:
            self._stopping = True
            self.search.stop()
        else:
            super().action_leave()
