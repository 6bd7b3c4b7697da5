"""Measuring the remedies for the run on show."""

from functools import partial

from rich.text import Text

from mlplab import api
from mlplab.runs.run import Run
from mlplab.runs.searches import Fix, FixRecord, kept_run
from mlplab.tui.session import Session
from mlplab.tui.tuning.search import SearchDialog
from mlplab.views.searches import fix_verdict


class FixDialog(SearchDialog[FixRecord, Run]):
    """A dialog that follows a fix search, and returns the fixed run."""

    HELP = (
        "Each line is a trial: the run with those changes, on the same data. Trials that fall"
        " behind on validation loss are dropped early, and ✗ marks one that shows a fault. A"
        " larger change must win by more. The one marked ✓ is trained in full, as a new run."
    )
    TAKE = "show the fixed run"

    def __init__(self, heading: str, session: Session, faulty: Run) -> None:
        super().__init__(heading, session, partial(api.start_fix, faulty))
        self.faulty = faulty

    def verdict(self, search: Fix) -> Text:
        return fix_verdict(search, self.faulty, kept_run(search))

    def result(self, search: Fix) -> Run | None:
        return kept_run(search)
