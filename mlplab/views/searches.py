"""Diagnoses, fixes and rate tests: what was tried, what each measured, and what came of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rich.text import Text

from mlplab.diagnosis.comparison import compact, compare_f1, describe_changes
from mlplab.formatting import counted, metric_name, number, score
from mlplab.runs.run import Run
from mlplab.runs.searches import Diagnosing, ExperimentRecord, Fix, RateTest, Search, TrialRecord
from mlplab.settings.schema import Settings
from mlplab.sweeps.store import short_key
from mlplab.views.axes import linear_axis, log_axis
from mlplab.views.chart import BLUE, Mark, Series, gaps_across, gaps_down, line_chart
from mlplab.views.curves import validation_label
from mlplab.views.text import STATUS_STYLES, plain

_CLIMBED = 1.15  # times the lowest loss
_HELD_OUT = (
    "These settings validate on the test set, so the trials were judged on a tenth of the"
    " training examples."
)


def trial_table(
    search: Search[Any], trials: Sequence[TrialRecord] = (), chosen: str | None = None
) -> tuple[list[str], list[list[Text]]]:
    """Return the column names and a row for each trial: by default, all of the search's."""
    record = search.record
    chosen = chosen or record.chosen
    columns = ["", "Epochs", "Val loss", f"Val {metric_name(record.metric)}", "Trial"]
    return columns, [
        _trial_row(search, trial, trial.id == chosen) for trial in trials or record.trials
    ]


def _trial_row(search: Search[Any], trial: TrialRecord, chosen: bool) -> list[Text]:
    live = search.live.get(trial.id)
    epochs, loss, val_score = trial.epochs, trial.val_loss, trial.val_score
    if live and live.best:
        epochs, loss, val_score = len(live.epochs), live.best.val_loss, live.best.val_score
    mark = Text("✓", "green") if chosen else Text("…" if live else "✗" if trial.fault else "")
    style = "bold" if chosen else ""
    changes = (f"{short_key(key)}={compact(value)}" for key, value in trial.changes.items())
    is_reference = (
        isinstance(search.record, ExperimentRecord) and trial.id in search.record.references
    )
    message = plain(trial.title if is_reference else " ".join(changes) or trial.title, style)
    return [
        mark,
        Text(f"{epochs} of {trial.planned_epochs}", style),
        Text(number(loss), style),
        Text(score(val_score, search.record.metric), style),
        message + plain(f" · {trial.fault}" if trial.fault else "", "dim"),
    ]


def difference(before: Settings, after: Settings) -> Text:
    """Show the settings that differ, each as `key old → new`."""
    return plain(describe_changes(before, after))


def diagnosis_verdict(search: Diagnosing) -> Text:
    """Show how a diagnosis by experiment is going, or what it took."""
    if search.status != "finished":
        return unfinished(search, _doing(search), "The findings are those of the rules.")
    return _effort(search)


def fix_verdict(fix: Fix, faulty: Run, fixed: Run | None) -> Text:
    """Show how a fix search is going, or what it changed and gained, and why."""
    record = fix.record
    if fix.status != "finished":
        return unfinished(fix, _doing(fix), "Nothing was changed.")
    if record.outcome == "healthy":
        lines = [Text("Nothing to fix: no fault was found, and nothing more is won.", "green")]
    elif fixed is None:
        lines = [Text("No change of settings helped, so nothing was changed.", "bold red")]
    else:
        opening = Text("Fixed: ", "bold green")
        if record.outcome == "improved":
            opening = Text("Better, but not cured: ", "bold yellow")
        lines = [opening + difference(faulty.settings, fixed.settings), gain(faulty, fixed)]
        lines += [plain(f"{step}. {reason}") for step, reason in enumerate(record.reasons, 1)]
    if fixed is None:  # the findings say why
        lines += [plain(f"{one['title']}. {one['evidence']}") for one in record.findings[:1]]
    return Text("\n").join([*lines, _effort(fix)])


def _doing(search: Search[Any]) -> str:
    return (
        "Changing one thing at a time"
        if search.record.references
        else "Training a reference network"
    )


def _effort(search: Search[Any]) -> Text:
    trials = counted(len(search.record.trials), "trial")
    return footnote(search, f"This took {trials}, on the run's own examples.")


def gain(before: Run, after: Run) -> Text:
    """Show the score before and after a change, and the last loss too if it had climbed."""
    was, now = (
        score(run.headline.val_score, run.metric) if run.headline else "no score"
        for run in (before, after)
    )
    if before.resumable:  # or the change would get the credit for the missing epochs
        was += f" (stopped after {counted(len(before.epochs), 'epoch')})"
    label = validation_label(after).capitalize()
    text = Text.assemble(f"{label} {metric_name(after.metric)}: {was} → ", (now, "bold"), ".")
    if f1 := compare_f1(before, after):
        was, now = score(f1.before, "f1"), score(f1.after, "f1")
        text += Text.assemble(f" F1 at the decision threshold: {was} → ", (now, "bold"), ".")
    # Scores are those of the best epochs, which say nothing of a loss that climbed afterwards.
    if (
        before.best
        and after.epochs
        and before.epochs[-1].val_loss > _CLIMBED * before.best.val_loss
    ):
        was, now = (number(run.epochs[-1].val_loss) for run in (before, after))
        text += Text.assemble(f" Last loss: {was} → ", (now, "bold"), ".")
    return text


def rate_verdict(test: RateTest) -> Text:
    """Show how a learning-rate search is going, or the rate that it suggests."""
    record = test.record
    if test.status != "finished":
        doing = "Comparing learning rates" if record.trials else "Running the range test"
        return unfinished(test, doing, "")
    if record.rate is None:
        message = "Every rate diverged, so the rate is not what is wrong. Train, and read why."
        return Text(message, "bold red")
    now = f", in place of {record.settings.optimizer.lr:g}."
    now = ", as it is now." if record.rate == record.settings.optimizer.lr else now
    lines = [Text.assemble("Suggested learning rate: ", (f"{record.rate:g}", "bold green"), now)]
    if fault := next(trial.fault for trial in record.trials if trial.id == record.chosen):
        lines.append(plain(f"Even at this rate there is a fault. {fault}.", "yellow"))
    how = "Of the rates tried from the curve's falling part, this had the lowest validation loss."
    return Text("\n").join([*lines, footnote(test, how)])


def footnote(search: Search[Any], message: str) -> Text:
    """Add how a finished search judged its trials, and any notices about its devices."""
    record = search.record
    if record.held_out:
        message += f" {_HELD_OUT}"
    if record.ended and record.ended.message:
        message += f"\n{record.ended.message}"
    return plain(message, "dim")


def unfinished(search: Search[Any], doing: str, consequence: str) -> Text:
    """Show what a search is doing, or why it ended early and with what consequence."""
    if not (ended := search.record.ended):
        return Text(f"{doing}…", "cyan")
    message = " ".join(filter(None, (f"{ended.status.capitalize()}.", ended.message, consequence)))
    return plain(message, STATUS_STYLES[ended.status])


def rate_chart(test: RateTest, width: int, height: int) -> Text:
    """Plot the range test: the training loss against the learning rate, with the suggestion."""
    curve, rate = test.record.curve, test.record.rate
    rates = [across for across, _ in curve] + [1e-6, 1]
    # The interest is in the fall. The final climb may leave the top of the chart.
    top = 1.5 * curve[0][1] if curve else 1
    x = log_axis(min(rates), max(rates), gaps_across(width))
    x = replace(x, ticks=sorted(x.ticks))
    y = linear_axis(0, min(top, max((loss for _, loss in curve), default=1)), gaps_down(height))
    marks = [Mark(rate, f"{rate:g}", "green")] if rate else []
    series = [Series("train", curve, BLUE)]
    return line_chart(
        "Range test: loss by rate", series, x, y, width, height, x_name="rate", marks=marks
    )
