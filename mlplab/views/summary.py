"""A run in words and tables: what it is, its epochs, and how it came out."""

import math
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from mlplab.formatting import counted, duration, metric_name, number, score
from mlplab.runs.events import Epoch
from mlplab.runs.run import Run
from mlplab.views.metrics import rare_class_line, score_text, threshold_line
from mlplab.views.text import STATUS_STYLES, plain, ruled_table

_TABLE_ROWS = 20


def heading(run: Run) -> Text:
    """Return a run's name and id, and once it has started, its network and data."""
    text = Text.assemble(plain(run.name, "bold"), (f"  run {run.id}", "dim"))
    if run.note:
        text += plain(f"\n{run.note}", "italic")
    if started := run.started:
        data = started.data
        widths = " → ".join(map(str, (data.inputs, *run.settings.model.hidden, data.outputs)))
        size = f"{started.parameters:,} parameters"
        rows = f"{data.train_rows:,} training examples, {data.validation_rows:,} validation"
        if data.folds > 1:
            size = f"the average of {data.folds} networks of {size}"
            rows = f"{rows} in {data.folds} folds"
        text += plain(
            f"\n{widths}, {size}, on {started.device_name}"
            f"\n{run.settings.data.source}: {rows}, {data.test_rows:,} test"
        )
    return text


def epoch_lines(epochs: Sequence[Epoch], metric: str) -> str:
    """Return a plain line for each epoch, for a pipe."""
    names = ("epoch", "train_loss", f"train_{metric}", "val_loss", f"val_{metric}", "time")
    line = "  ".join(f"{name} {{}}" for name in names) + "\n"
    return "".join(line.format(*_cells(epoch, metric)) for epoch in epochs)


def epoch_table(run: Run, epochs: Sequence[Epoch]) -> Table:
    """Return a table of these epochs, with the best one marked."""
    metric, best = metric_name(run.metric), run.best
    table = ruled_table(collapse_padding=False)
    for column in ("Epoch", "Train loss", f"Train {metric}", "Val loss", f"Val {metric}", "Time"):
        table.add_column(column, justify="right")
    table.add_column()
    for epoch in epochs:
        mark, style = ("best", "bold") if epoch == best else ("", "")
        table.add_row(*_cells(epoch, run.metric), mark, style=style)
    return table


def sampled_epochs(run: Run) -> list[Epoch]:
    """Return a screenful of evenly spaced epochs, with the first, the best and the last."""
    last = len(run.epochs)
    every = math.ceil(last / _TABLE_ROWS)
    chosen = {1, *range(every, last, every), run.best.epoch if run.best else 1, last}
    return [run.epochs[epoch - 1] for epoch in sorted(chosen)]


def pause_place(run: Run) -> str:
    """Return where a paused run stands, or "" if it is not paused."""
    if run.paused_at is None or run.started is None:
        return ""
    steps = run.started.steps_per_epoch
    epochs, batches = divmod(run.paused_at, steps)
    if batches:
        return f"in epoch {epochs + 1:,}, after batch {batches:,} of {steps:,}"
    return f"after epoch {epochs:,}" if epochs else "before the first batch"


def pause_notice(run: Run) -> str:
    """Return where a run is paused and how to resume it, or "" if it is not paused."""
    place = pause_place(run)
    return f"Paused {place}. `mlplab resume {run.id}` carries it on." if place else ""


def outcome(run: Run) -> Text:
    """Return a run's status and scores."""
    if paused := pause_notice(run):
        return Text("\n").join([Text(paused, "bold yellow"), *scores(run)])
    text = Text.assemble((run.status.capitalize(), f"bold {STATUS_STYLES[run.status]}"))
    text += f": {effort(run)}." if run.epochs else "."
    if run.ended and run.ended.message:
        text += plain(f" {run.ended.message}")
    return Text("\n").join([text, *scores(run)])


def effort(run: Run) -> str:
    """Return the epochs and the time taken, as in "30 epochs in 1.2 s"."""
    return f"{counted(len(run.epochs), 'epoch')} in {duration(run.seconds)}"


def scores(run: Run) -> list[Text]:
    """Return lines for the validation and training scores, baselines, test score and threshold.

    With a rare class, accuracy says little, so AUC and average precision come first.
    """
    if not (run.best and run.started):
        unsaved = "No weights were saved for these epochs, so the run has no score."
        return [Text(unsaved)] if run.epochs and not run.best else []
    best, data, metric = run.best, run.started.data, run.metric
    test = run.ended.test if run.ended else None
    measured = {"Validation": run.metrics, "Test": test.metrics if test else None}
    lines = [rare_class_line(name, one, data) for name, one in measured.items()]

    lines += _validation_lines(run, best)
    if baselines := run.baselines:
        guess = "the commonest class" if metric == "accuracy" else "the mean"
        lines.append(
            Text(
                f"To compare: {score(baselines.linear.score, metric)} for a linear model,"
                f" {score(baselines.trivial.score, metric)} for always guessing {guess}."
            )
        )
    if test:
        loss = f", loss {number(test.loss)}."
        lines.append(score_text("Test", metric, test.score, test.interval) + loss)
    lines += [threshold_line(name, one, data) for name, one in measured.items()]
    return [line for line in lines if line]


def _validation_lines(run: Run, best: Epoch) -> list[Text]:
    """Return the kept epoch's scores; or the last one's, where the best was only luck."""
    shown, interval = best, run.metrics.interval if run.metrics else None
    which = "best epoch" if best.epoch == run.best_within(None).epoch else "best epoch saved"
    if not run.beats_guessing:
        shown, interval, which = run.epochs[-1], None, "last epoch"
    line = score_text("Validation", run.metric, shown.val_score, interval) + (
        f", loss {number(shown.val_loss)}, at the {which} ({shown.epoch});"
        f" training {metric_name(run.metric)} {score(shown.train_score, run.metric)}."
    )
    if run.beats_guessing:
        return [line]
    kept = f"No epoch was clearly better than guessing. The weights kept are epoch {best.epoch}'s."
    return [line, Text(kept, "yellow")]


def _cells(epoch: Epoch, metric: str) -> list[str]:
    return [
        str(epoch.epoch),
        number(epoch.train_loss),
        score(epoch.train_score, metric),
        number(epoch.val_loss),
        score(epoch.val_score, metric),
        duration(epoch.seconds),
    ]
