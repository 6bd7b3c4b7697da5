"""A tuning: how far it is, its best trials, and what came of it."""

import math
import time

from rich.console import Group, RenderableType
from rich.text import Text

from mlplab.formatting import counted, duration, number
from mlplab.runs.run import Run
from mlplab.runs.searches import TrialRecord, Tuning
from mlplab.views.progress import preparation, progress_bar
from mlplab.views.searches import difference, footnote, trial_table, unfinished
from mlplab.views.text import plain, simple_table

_STAGES = {
    "timing": "Timing the starting settings",
    "search": "Searching",
    "final": "Training the final run",
}


def leading_trials(tuning: Tuning, count: int) -> tuple[list[str], list[list[Text]]]:
    """Return a table of the final run, the best trials and the starting settings."""
    record = tuning.record
    ranked = sorted(record.trials, key=lambda trial: (trial.id != record.final, _loss(trial)))
    shown = ranked[:count]
    if baseline := next((trial for trial in ranked[count:] if trial.id == record.baseline), None):
        shown[-1] = baseline
    # What all the trials change, to save time, would only be noise in each row.
    shared = next((trial.changes for trial in ranked if trial.id == record.baseline), {})
    rows = []
    for trial in shown:
        own = {key: value for key, value in trial.changes.items() if shared.get(key) != value}
        rows.append(trial.model_copy(update={"changes": own, "fault": ""}))
    return trial_table(tuning, rows, record.winner or record.chosen)


def _loss(trial: TrialRecord) -> float:
    return math.inf if trial.val_loss is None else trial.val_loss


def tuning_status(tuning: Tuning) -> str:
    """Return one line on what a running tuning is doing."""
    record = tuning.record
    for run in tuning.live.values():
        if run.preparing and run.preparing.done:
            return preparation(run)[2]
    status = _STAGES[record.stage]
    if record.stage == "search":
        status += f", {counted(len(record.trials), 'trial')}"
    return f"{status}, {duration(max(1, round(record.deadline - time.time())))} left"


def tuning_bar(tuning: Tuning) -> RenderableType:
    """Return a bar of the time used, with what the tuning is doing."""
    seconds = 60 * tuning.record.minutes
    used = seconds - (tuning.record.deadline - time.time())
    return progress_bar(used, seconds, tuning_status(tuning))


def tuning_progress_view(tuning: Tuning, rows: int) -> RenderableType:
    """Return the live display of a tuning: its best trials and a progress bar."""
    if not tuning.record.trials:
        return tuning_bar(tuning)
    return Group(simple_table(*leading_trials(tuning, rows)), "", tuning_bar(tuning))


def tuning_verdict(tuning: Tuning, kept: Run | None) -> Text:
    """Show what an ended tuning kept, and how that was chosen."""
    record = tuning.record
    if kept is None:
        if record.result:
            return Text(f"The tuned run, {record.result}, has been deleted.", "yellow")
        return unfinished(tuning, "Tuning", "No run was kept.")
    opening = Text("Tuned: ", "bold green")
    if tuning.status != "finished":
        opening = Text("Stopped, keeping the best so far: ", "bold yellow")
    changes = difference(record.settings, kept.settings)
    lines = [opening + (changes or plain("the starting settings."))]
    if all(trial.id in (record.baseline, record.final) for trial in record.trials):
        if tuning.status == "finished":
            lines.append(plain("The time was too short to try other settings."))
    elif gain := _gain(tuning):
        lines.append(plain(gain))
    if kept.resumable:
        lines.append(plain(f"The run is unfinished. `mlplab resume {kept.id}` carries it on."))
    effort = f"{counted(len(record.trials), 'trial')} cost as much as {record.cost:.1f} runs."
    return Text("\n").join([*lines, footnote(tuning, effort)])


def _gain(tuning: Tuning) -> str:
    """Compare the search's leader with the starting settings, which had the same folds."""
    record, trials = tuning.record, {trial.id: trial for trial in tuning.record.trials}
    if record.chosen == record.baseline:
        return "No trial was clearly better than the starting settings."
    if record.baseline not in trials or record.chosen not in trials:
        return ""
    was, now = (number(trials[id].val_loss) for id in (record.baseline, record.chosen))
    return f"Validation loss in the search: {was} → {now}. Being the best of many flatters it."
