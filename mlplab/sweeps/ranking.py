"""Which settings did best on validation data, and whether the gap is more than noise."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from mlplab.runs.events import Residuals
from mlplab.runs.run import Run
from mlplab.sweeps.store import Entry

SIGNIFICANCE = 0.05


class Sample(NamedTuple):
    """One measure over the seeds."""

    mean: float
    std: float  # 0 for a single seed
    size: int

    @classmethod
    def of(cls, values: Iterable[float]) -> "Sample":
        """Summarise the finite values. With none, the mean is NaN."""
        finite = [value for value in values if math.isfinite(value)]
        if not finite:
            return cls(math.nan, 0, 0)
        mean = statistics.fmean(finite)
        squares = math.fsum((value - mean) ** 2 for value in finite)
        return cls(mean, math.sqrt(squares / max(1, len(finite) - 1)), len(finite))


class Variance(NamedTuple):
    """One source's part in the variance of a gap, with its degrees of freedom."""

    value: float
    dof: int


@dataclass(frozen=True)
class Standing:
    """One row of the leaderboard: a choice of settings, measured over its seeds."""

    changes: dict[str, Any]
    runs: Sequence[Run]
    score: Sample  # on validation data, each run at its best epoch
    loss: Sample
    train_loss: Sample  # at each run's latest epoch: how fast it learnt
    finished: int
    broken: int  # diverged or failed

    @property
    def validation_rows(self) -> int:
        """The number of rows that each run was scored on."""
        started = self.best_run.started
        return started.data.validation_rows if started else 0

    @property
    def best_run(self) -> Run:
        """The run with the highest validation score, and then the lowest loss."""
        scored = [(-run.best.val_score, run.best.val_loss, run) for run in self.runs if run.best]
        return min(scored, key=itemgetter(0, 1))[2] if scored else self.runs[0]


def standings(entries: Iterable[Entry]) -> list[Standing]:
    """Rank the entries, best first, by mean score and then loss.

    Settings that diverged or failed on any seed come after the others.
    """

    def order(standing: Standing) -> tuple[bool, bool, float, float]:
        score, loss = standing.score, standing.loss
        # Rounded, so that equal accuracies tie whatever order they were added in.
        mean_score = round(score.mean, 6) if score.size else -math.inf
        return not loss.size, standing.broken > 0, -mean_score, loss.mean if loss.size else 0

    return sorted((_standing(entry) for entry in entries if entry.runs), key=order)


def score_p(first: Standing, second: Standing) -> float | None:
    """Return how often chance would give this large a gap in validation score.

    Chance lies in the seeds and in which rows were held out. Every seed is scored on the same rows,
    so more seeds do nothing about the second. None with under two seeds on a side.
    """
    rows = min(first.validation_rows, second.validation_rows)
    rows_apart: float = rows
    if first.best_run.metric == second.best_run.metric == "accuracy":
        rows_apart *= abs(first.score.mean - second.score.mean)
    variance = _paired_variance(first, second) or _score_variance(first) + _score_variance(second)
    p = welch_p(first.score, second.score, Variance(variance, max(rows - 1, 1)))
    # A sign test's p if every one of those rows favoured the leader: they can show no more.
    return None if p is None else max(p, min(1, 2 * 0.5**rows_apart))


def welch_p(first: Sample, second: Sample, *others: Variance) -> float | None:
    """Return the p-value of Welch's t-test: how often seeds and `others` would give this gap.

    None with under two seeds on a side. Two-sided, because the leader was picked after the fact.
    """
    if min(first.size, second.size) < 2:
        return None
    parts = [Variance(side.std**2 / side.size, side.size - 1) for side in (first, second)]
    parts += others
    variance, gap = sum(part.value for part in parts), first.mean - second.mean
    if variance == 0:
        return float(gap == 0)
    dof = 1 / sum((part.value / variance) ** 2 / part.dof for part in parts)
    from mpmath import betainc  # slow to load; the t distribution is an incomplete beta function

    return float(betainc(dof / 2, 0.5, 0, dof / (dof + gap**2 / variance), True))


def _score_variance(standing: Standing) -> float:
    """The variance of one score over draws of the validation rows."""
    rows, score = standing.validation_rows, standing.score.mean
    if standing.best_run.metric == "r2":
        return 2 * (1 - score) ** 2 / rows  # of a mean of squared normal errors
    # Binomial, with a right and a wrong row added (Agresti and Caffo), so that 100% is not certain.
    accuracy = (score * rows + 1) / (rows + 2)
    return accuracy * (1 - accuracy) / (rows + 2)


def _paired_variance(first: Standing, second: Standing) -> float | None:
    """The variance of a gap in R², if both sides have kept their predictions for the same rows.

    Noise in the target is the same for both, and pairing the rows cancels most of it.
    """
    kept = [
        [run.errors.points for run in side.runs if isinstance(run.errors, Residuals)]
        for side in (first, second)
    ]
    targets = {tuple(actual for actual, _ in points) for side in kept for points in side}
    if not all(kept) or len(targets) > 1 or not (std := Sample.of(targets.pop()).std):
        return None
    ours, theirs = (_squared_errors(side, std) for side in kept)
    measured = Sample.of(a - b for a, b in zip(ours, theirs, strict=True)).std ** 2
    # Only some rows are kept, so assume no less than if the worse side added noise to the better.
    worse, better = sorted((first.score.mean, second.score.mean))
    least = 4 * (1 - better) * (better - worse)
    return max(measured, least) / first.validation_rows


def _squared_errors(seeds: Sequence[Sequence[tuple[float, float]]], std: float) -> list[float]:
    """Each row's squared error in units of `std`, as a mean over the seeds."""
    return [
        statistics.fmean(((predicted - actual) / std) ** 2 for actual, predicted in row)
        for row in zip(*seeds, strict=True)
    ]


def _standing(entry: Entry) -> Standing:
    bests = [run.best for run in entry.runs if run.best]
    return Standing(
        changes=entry.changes,
        runs=entry.runs,
        score=Sample.of(epoch.val_score for epoch in bests),
        loss=Sample.of(epoch.val_loss for epoch in bests),
        train_loss=Sample.of(run.epochs[-1].train_loss for run in entry.runs if run.epochs),
        finished=sum(run.status == "finished" for run in entry.runs),
        broken=sum(run.status in ("diverged", "failed") for run in entry.runs),
    )
