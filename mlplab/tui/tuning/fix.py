"""Measuring the remedies for the run on show."""

from functools import partial

from rich.text import Text

from mlplab import api
from mlplab.diagnosis.diagnose import root_fault
from mlplab.runs.run import Run
from mlplab.runs.searches import Fix, FixRecord, fixed_run
from mlplab.tui.common.toasts import problems_shown
from mlplab.tui.playground.screen import Playground
from mlplab.tui.tuning.search import SearchDialog
from mlplab.views.searches import fix_verdict


def show(playground: Playground) -> None:
    run = playground.session.watched.run
    if run is None:
        playground.notify("Train first.")
        return
    with problems_shown(playground):
        api.require_fixable(run)
        if fault := root_fault(run):
            playground.app.push_screen(FixDialog(f"Fix · {fault.title}", playground, run))
        else:
            playground.notify("Nothing to fix: the diagnosis has found no fault.")


class FixDialog(SearchDialog[FixRecord]):
    HELP = (
        "Each line is a trial: the run with those changes, on the same rows. Trials that fall"
        " behind on validation loss are dropped early, and ✗ marks one that shows a fault. A"
        " larger change must win by more. The one marked ✓ is trained in full, as a new run."
    )
    TAKE = "show the fixed run"

    def __init__(self, heading: str, playground: Playground, faulty: Run) -> None:
        super().__init__(heading, playground, partial(api.start_fix, faulty))
        self.faulty = faulty

    def verdict(self, search: Fix) -> Text:
        return fix_verdict(search, self.faulty, fixed_run(search))

    def take(self, search: Fix) -> None:
        if fixed := fixed_run(search):
            self.playground.compare(self.faulty, fixed.settings)
            self.playground.follow(fixed)
