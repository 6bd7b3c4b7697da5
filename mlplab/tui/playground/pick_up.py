"""Finding what an earlier playground left training, as after a dropped connection."""

from contextlib import suppress

from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import summaries
from mlplab.runs.run import Run
from mlplab.sweeps.store import Sweep, sweep_training
from mlplab.tui.common.dialog import Question


def pick_up_question(found: Run | Sweep) -> Question[Run | Sweep]:
    """Return a dialog that asks whether to follow a run or a sweep, and returns it if so."""
    heading = "A sweep is under way" if isinstance(found, Sweep) else "A run is under way"
    return Question(heading, _how_far(found), {"Pick it up": found, "Leave it": None})


def newest_running() -> Run | Sweep | None:
    """Return the newest run that is training. A member of a sweep stands for the whole sweep."""
    for summary in summaries():
        with suppress(InputError, OSError):
            if summary.status == "running" and not (run := Run(RunFolder.of(summary.id))).ended:
                sweep_id = sweep_training(run)
                return Sweep(sweep_id) if sweep_id else run
    return None


def _how_far(found: Run | Sweep) -> str:
    if isinstance(found, Sweep):
        return (
            f"{found.name} (sweep {found.id}) is still training:"
            f" its {len(found.runs):,} runs are {found.fraction_done:.0%} done."
        )
    state = "still training" if found.paused_at is None else "paused"
    return (
        f"{found.name} (run {found.id}) is {state}:"
        f" {len(found.epochs):,} of {found.planned_epochs:,} epochs are done."
    )
