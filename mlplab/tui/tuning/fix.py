"""Experiments on the run on show: diagnosing it, and fixing it."""

from functools import partial

from rich.text import Text

from mlplab import api
from mlplab.diagnosis.tested import current_findings
from mlplab.runs.run import Run
from mlplab.runs.searches import Diagnosing, ExperimentRecord, Fix, FixRecord, kept_run
from mlplab.tui.session import Session
from mlplab.tui.tuning.search import SearchDialog
from mlplab.views.searches import diagnosis_verdict, fix_verdict
from mlplab.views.text import plain

_TRIALS = (
    "A reference network shows what score is within reach. Each other line is a trial: the run with"
    " those changes, on the same examples. ✗ marks one that shows a fault."
)


class DiagnoseDialog(SearchDialog[ExperimentRecord, None]):
    """A dialog that follows a diagnosis by experiment. Its findings stay with the run."""

    HELP = f"{_TRIALS} The one marked ✓ is the smallest change that wins most of the gap."
    TAKE = "show the findings"

    def __init__(self, session: Session, run: Run) -> None:
        super().__init__("Diagnose by experiment", session, partial(api.start_diagnosis, run))
        self.diagnosed = run

    def verdict(self, search: Diagnosing) -> Text:
        findings = current_findings(self.diagnosed) if search.status == "finished" else []
        lines = [plain(one.title, "bold") + plain(f"\n{one.evidence}") for one in findings[:1]]
        return Text("\n").join([*lines, diagnosis_verdict(search)])

    def result(self, search: Diagnosing) -> None:
        """Return nothing, since the main screen reads the findings from the run."""


class FixDialog(SearchDialog[FixRecord, Run]):
    """A dialog that follows a fix search, and returns the fixed run."""

    HELP = f"{_TRIALS} Changes that win are added one by one, and ✓ is kept as a new run."
    TAKE = "show the fixed run"

    def __init__(self, session: Session, faulty: Run) -> None:
        super().__init__("Fix", session, partial(api.start_fix, faulty))
        self.faulty = faulty

    def verdict(self, search: Fix) -> Text:
        return fix_verdict(search, self.faulty, kept_run(search))

    def result(self, search: Fix) -> Run | None:
        return kept_run(search)
