"""Comparing two runs that were validated on the same examples: is one better, beyond noise?"""

import math
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from mlplab.runs.events import ClassMetrics
from mlplab.runs.run import Run
from mlplab.settings.edit import differences, format_value
from mlplab.settings.schema import Settings

_MAJORITY = 0.75  # with a rare class and one class this common, accuracy says little
_STANDARD_ERRORS = 1.65  # chance gives a lead this large one time in twenty
_LEAST_GAIN = 0.01  # however many examples there are, another seed moves a score about this much
# A gain matters if it is large, or if it is visible and removes much of the error.
_LARGE_GAIN, _VISIBLE_GAIN, _MUCH_OF_THE_ERROR = 0.08, 0.025, 0.3
# How far a late validation loss may lie above the lowest yet: a fraction of it, and the jitter of a
# sound run besides, as a fraction of the loss of guessing, which raw targets must not inflate.
_UNSETTLED, _JITTER = 0.1, 0.01
_LOWER_LOSS = 0.05  # a fraction
_LAST_EPOCHS = 3  # one good epoch after a jump is luck


def compact(value: Any) -> str:
    """Format a setting's value with no quotes or spaces."""
    return format_value(value).replace('"', "").replace(", ", ",")


def describe_changes(before: Settings, after: Settings) -> str:
    """Return the settings that differ, each as `key old → new`."""
    changed = differences(before, after).items()
    return ", ".join(f"{key} {compact(old)} → {compact(new)}" for key, (old, new) in changed)


def leading_metric(run: Run) -> str:
    """Return the metric that runs on this data are compared by: the score, or AUC."""
    data = run.started.data if run.started else None
    is_imbalanced = data and data.has_rare_class and max(data.class_shares) > _MAJORITY
    return "auc" if is_imbalanced else run.metric


def measured(run: Run) -> float | None:
    """Return the leading metric of the run's kept weights, or None if it has none."""
    if leading_metric(run) == "auc":
        return run.metrics.auc if isinstance(run.metrics, ClassMetrics) else None
    return run.best.val_score if run.best else None


def guessing(run: Run) -> float:
    """Return about what the leading metric is for a model that ignores its inputs."""
    if leading_metric(run) == "auc":
        return 0.5
    if run.baselines:
        return run.baselines.trivial.score
    return max(run.started.data.class_shares, default=0) if run.started else 0


@dataclass(frozen=True)
class Comparison:
    """Two values of a metric, and the number of examples that they were measured on."""

    before: float
    after: float
    metric: str
    examples: float

    @property
    def gain(self) -> float:
        """How much better the second is."""
        return self.after - self.before

    @property
    def standard_error(self) -> float:
        """An estimate of the gain's standard error.

        Both models face the same examples, so only those on which they differ count: as many as
        the gain implies, and some more, since even equally good networks disagree.
        """
        error = max(1 - max(self.before, self.after), 0)
        if self.metric == "r2":  # the variance of a difference of squared normal errors
            differing = abs(self.gain) + 0.1 * error
            variance = 2 * differing**2 + 4 * differing * error
        else:
            variance = abs(self.gain) + 0.3 * error
        return math.sqrt(variance / self.examples)

    @property
    def is_clear(self) -> bool:
        """Whether the second is better by more than chance would explain."""
        return self.gain > max(_STANDARD_ERRORS * self.standard_error, _LEAST_GAIN)

    @property
    def is_likely(self) -> bool:
        """Whether the second is probably better. That is enough where other evidence agrees."""
        return self.gain > max(self.standard_error, _LEAST_GAIN)

    @property
    def matters(self) -> bool:
        """Whether the gain is clear, and large enough to warn of."""
        enough = max(_VISIBLE_GAIN, min(_LARGE_GAIN, _MUCH_OF_THE_ERROR * (1 - self.before)))
        return self.is_clear and self.gain >= enough


def compare(before: Run | None, after: Run) -> Comparison:
    """Compare two runs, or a run with guessing. Nothing counts as worse than guessing."""
    floor, metric = guessing(after), leading_metric(after)
    values = [measured(run) if run else None for run in (before, after)]
    was, now = (value if value is not None and value > floor else floor for value in values)
    return Comparison(was, now, metric, _examples(after, metric))


def compare_f1(before: Run, after: Run) -> Comparison | None:
    """Compare two runs by F1 if either has a decision threshold, which their scores ignore."""
    was, now = before.metrics, after.metrics
    if not (isinstance(was, ClassMetrics) and isinstance(now, ClassMetrics)):
        return None
    if was.threshold is None and now.threshold is None:
        return None
    return Comparison(was.f1, now.f1, "f1", _examples(after, "f1"))


def _examples(run: Run, metric: str) -> float:
    """Return how many independent validation examples a metric rests on."""
    examples: float = run.metrics.groups if run.metrics else 1
    if metric in ("auc", "f1") and run.started:  # mostly those of the rarer classes
        examples *= min(2 * (1 - max(run.started.data.class_shares)), 1)
    return max(examples, 1)


def leading_baseline(reference: Run) -> tuple[str, float] | None:
    """Return the name and score of a simple model that is well ahead of the reference, or None."""
    if not reference.baselines or leading_metric(reference) != reference.metric:
        return None
    name, best = max(reference.baselines.models.items(), key=lambda one: one[1].score)
    lead = replace(compare(reference, reference), after=best.score)
    return (name, best.score) if lead.matters else None


def gap_of(run: Run, reference: Run) -> Comparison:
    """Compare a run with what is within reach: the reference's score, or a leading baseline's."""
    gap, baseline = compare(run, reference), leading_baseline(reference)
    return replace(gap, after=baseline[1]) if baseline else gap


def is_below_guessing(run: Run) -> bool:
    """Return whether ignoring the inputs would do much better than the run's model."""
    value, floor = measured(run), compare(None, run)
    return value is None or replace(floor, before=value, after=floor.before).matters


def is_worse(before: Run, after: Run) -> bool:
    """Return whether the second run's model is worse. A lower loss excuses a dip within noise."""
    if (f1_lost := compare_f1(after, before)) and f1_lost.is_likely:
        return True
    was, now = measured(before), measured(after)
    if was is None or now is None:
        return now is None and was is not None
    if now >= was:
        return False
    if not (isinstance(before.metrics, ClassMetrics) and isinstance(after.metrics, ClassMetrics)):
        return True
    return compare(after, before).is_likely or after.metrics.log_loss > before.metrics.log_loss


def is_better(before: Run, after: Run) -> bool:
    """Return whether the second run gains measurably: in score, in F1, or in its last loss."""
    if before.status == "diverged" or compare(before, after).is_likely:
        return True
    was, now = before.metrics, after.metrics
    if (
        isinstance(was, ClassMetrics)
        and isinstance(now, ClassMetrics)
        and now.f1 > was.f1 + _VISIBLE_GAIN
    ):
        return True
    return _last_loss(after) < (1 - _LOWER_LOSS) * _last_loss(before)


def _last_loss(run: Run) -> float:
    """Return the worst of the last validation losses, over that of guessing, so scaling cancels."""
    losses = run.epochs.column("val_loss")[-_LAST_EPOCHS:]
    return max(losses) / (run.baselines.trivial.loss or 1) if losses and run.baselines else math.inf


def is_unsettled(run: Run) -> bool:
    """Return whether any of the last validation losses is well above the lowest before it."""
    losses = run.epochs.column("val_loss")
    jitter = _JITTER * min(run.baselines.trivial.loss, 2) if run.baselines else 0
    pairs = list(zip(losses, accumulate(losses, min), strict=True))[-_LAST_EPOCHS:]
    return any(loss - lowest > _UNSETTLED * lowest + jitter for loss, lowest in pairs)
