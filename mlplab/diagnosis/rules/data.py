"""Rules for misleading scores. These come from the data, so they stand beside any other fault."""

from mlplab.diagnosis.findings import Finding, Remedy
from mlplab.runs.events import Confusion
from mlplab.runs.run import Run

# The strongest honest columns in well-known tables, such as iris petal width, explain about 0.9.
_LEAK = 0.98
_LEAST_ROWS = 30  # with fewer, a column can match the target by chance
_MAJORITY = 0.6  # of the training rows; under that, one answer for all is a failure to train
_NEARLY_NONE = 0.05  # of the other classes' rows


def target_leak(run: Run) -> Finding | None:
    """Find columns of a table that each predict the target almost perfectly."""
    if not (run.table and run.started) or run.started.data.train_rows < _LEAST_ROWS:
        return None
    target, *others = run.table.columns
    used = [column for column in others if column.role != "left out"]
    leaking = [column.name for column in used if column.tells >= _LEAK]
    if not leaking or len(leaking) == len(used):  # with nothing else to use, it is the task
        return None
    names = ", ".join(f'"{name}"' for name in leaking)
    ignored = [*run.settings.data.ignore, *leaking]
    return Finding(
        code="target_leak",
        severity="warning",
        epoch=1,
        title="Target leakage: one column gives the target away",
        evidence=f'Alone, {names} explains {max(c.tells for c in used):.0%} of "{target.name}".',
        cause="Such a column is often made from the target, or known only afterwards. If new rows"
        " will not have it, the scores here mean nothing.",
        remedies=(Remedy(f"Leave out {names}", {"data.ignore": ignored}),),
    )


def majority_class(run: Run) -> Finding | None:
    """Find a classifier that predicts the majority class for nearly every example."""
    if not (isinstance(run.errors, Confusion) and run.started and run.best):
        return None
    data = run.started.data
    share, majority = max(data.class_shares), data.majority_class
    others = [entry for entry in run.errors.counts if entry[0] != majority]
    rows = sum(count for _, _, count in others)
    missed = sum(count for _, predicted, count in others if predicted == majority)
    settled = run.settings.train.threshold == "auto" or run.settings.train.class_weights
    if share < _MAJORITY or settled or rows - missed >= _NEARLY_NONE * rows:
        return None
    return Finding(
        code="majority_class",
        severity="warning",
        epoch=run.best.epoch,
        title="Class imbalance: the network only predicts the majority class",
        evidence=f'It predicts "{data.classes[majority]}" for {missed:,} of the {rows:,} validation'
        " examples of other classes.",
        cause=f"That class has {share:.0%} of the training examples, so always predicting it scores"
        " well. A lower decision threshold predicts the rarer classes more often, and unlike class"
        " weights it leaves the probabilities calibrated.",
        remedies=(
            Remedy(
                f"Change the decision threshold from {run.settings.train.threshold or 'none'}"
                " to auto, which gives the best F1",
                {"train.threshold": "auto"},
            ),
        ),
    )


def data_findings(run: Run) -> list[Finding]:
    """Return the findings of all the rules about the data."""
    return [finding for rule in (target_leak, majority_class) if (finding := rule(run))]
