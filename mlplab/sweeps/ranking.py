"""Which settings did best on validation data, and whether the gap is more than noise."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from mlplab.model.tasks import LOWER_IS_BETTER, TASKS
from mlplab.runs.events import ClassMetrics, Confusion, Residuals, threshold_of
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
    """One row of the leaderboard: a choice of settings, measured over its seeds and splits."""

    changes: dict[str, Any]
    runs: Sequence[Run]
    metric: str  # what the sweep is ranked by
    ranked_by: Sample  # that metric; all are on validation data, each run at its best epoch
    score: Sample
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
    def independent_rows(self) -> int:
        """The number of validation rows, with each group of dependent ones counted once."""
        metrics = self.best_run.metrics
        return metrics.groups if metrics else self.validation_rows

    @property
    def splits(self) -> int:
        """On how many splits of the data it was repeated."""
        return len({run.settings.data.seed for run in self.runs})

    @cached_property
    def best_run(self) -> Run:
        """The run that is best by the metric, and then by loss, of those on the first split."""
        scored = [(run, run.best.val_loss) for run in self.runs if run.best]
        if not scored:
            return self.runs[0]
        split = scored[0][0].settings.data.seed
        ranks = [
            (_sort_key(metric_value(run, self.metric), self.metric), loss, run)
            for run, loss in scored
            if run.settings.data.seed == split
        ]
        return min(ranks, key=itemgetter(0, 1))[2]

    def sample(self, metric: str) -> Sample:
        """Return any metric over its runs."""
        return Sample.of(metric_value(run, metric) for run in self.runs)


def metric_value(run: Run, metric: str) -> float:
    """Return a run's validation metric, or NaN. Until the run ends, it has only its score."""
    if metric == run.metric and run.best and threshold_of(run.metrics) is None:
        return run.best.val_score
    value = getattr(run.metrics, metric, None)
    return math.nan if value is None else float(value)


def losses_compare(runs: Iterable[Run]) -> bool:
    """Whether the runs' losses measure the same thing on the same scale."""
    definitions = {
        (train.loss, train.class_weights, data.target, data.target_scale)
        for train, data in ((run.settings.train, run.settings.data) for run in runs)
    }
    return len(definitions) <= 1


def standings(entries: Sequence[Entry]) -> list[Standing]:
    """Rank the entries, best first, by the mean of the sweep's metric.

    Average precision breaks a tie in AUC, and loss breaks any other if the losses compare.
    Settings that diverged or failed on any seed come after the others.
    """
    runs = [run for entry in entries for run in entry.runs]
    if not runs:
        return []
    metric, by_loss = _ranking_metric(runs, entries[0].rank_by), losses_compare(runs)

    def order(standing: Standing) -> tuple[float, ...]:
        metrics = [standing.metric, "average_precision"] if metric == "auc" else [standing.metric]
        # Rounded, so that equal accuracies tie whatever order they were added in.
        means = (_sort_key(float(f"{standing.sample(key).mean:.7g}"), key) for key in metrics)
        loss = standing.loss
        return not loss.size, standing.broken > 0, *means, loss.mean if loss.size and by_loss else 0

    return sorted((_standing(entry, metric) for entry in entries if entry.runs), key=order)


def _ranking_metric(runs: Sequence[Run], rank_by: str) -> str:
    """Return the metric asked for, or AUC for a rare class; or the score until a run has it."""
    started = [(run, run.started.data) for run in runs if run.started]
    wanted = rank_by or ("auc" if any(data.has_rare_class for _, data in started) else "")
    if wanted and any(math.isfinite(metric_value(run, wanted)) for run in runs):
        return wanted
    return started[0][0].metric if started else "accuracy"


def _sort_key(value: float, metric: str) -> float:
    """Return a key that sorts the best value first, and a missing one last."""
    if math.isnan(value):
        return math.inf
    return value if metric in LOWER_IS_BETTER else -value


def score_p(first: Standing, second: Standing) -> float | None:
    """Return how often chance would give this large a gap in the sweep's metric.

    Chance lies in the seeds and in which rows were held out. Every seed is scored on the same rows,
    so more seeds do nothing about the second. None with under two seeds on a side.
    """
    metric, rows = first.metric, min(_sample_size(first), _sample_size(second))
    rows_apart = rows
    if metric in ("accuracy", "recall") and first.best_run.metric == second.best_run.metric:
        rows_apart *= abs(first.ranked_by.mean - second.ranked_by.mean)
    variance = _paired_variance(first, second) if metric == "r2" else None
    variance = variance or _sampling_variance(first) + _sampling_variance(second)
    p = welch_p(first.ranked_by, second.ranked_by, Variance(variance, max(int(rows) - 1, 1)))
    # A sign test's p if every one of those rows favoured the leader: they can show no more.
    return None if p is None else max(p, min(1, 2 * 0.5**rows_apart))


def rarest_class_size(standing: Standing) -> int | None:
    """Return the independent examples of the rarest class, if the metric depends most on them."""
    counts = _class_sizes(standing)
    return min(counts) if counts else None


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


def _class_sizes(standing: Standing) -> list[int]:
    """Return the independent examples of each class, if the metric is a mean over classes."""
    run = standing.best_run
    if standing.metric in ("accuracy", "log_loss") or not isinstance(run.metrics, ClassMetrics):
        return []
    counts = [count for count in run.metrics.class_groups if count]
    of_rarer_class = len(counts) == 2 and standing.metric != "balanced_accuracy"
    return [min(counts)] if of_rarer_class else counts


def _sample_size(standing: Standing) -> float:
    """Return the metric's effective sample size, in independent examples."""
    if not (counts := _class_sizes(standing)):
        return standing.independent_rows
    errors = standing.best_run.errors
    if standing.metric == "precision" and isinstance(errors, Confusion):
        predicted = Counter[int]()  # it rests on the predictions of a class, which may be fewer
        for _, label, count in errors.counts:
            predicted[label] += count
        fewest = min(predicted.values()) if len(predicted) > 1 else 1
        counts = [min(count, fewest) for count in counts]
    return len(counts) ** 2 / sum(1 / count for count in counts)


def _sampling_variance(standing: Standing) -> float:
    """Return a metric's variance over draws of the validation rows (see docs/sweeps.md)."""
    rows, value = _sample_size(standing), standing.ranked_by.mean
    match standing.metric:
        case "r2":
            return 2 * (1 - value) ** 2 / rows  # of a mean of squared normal errors
        case "mae":
            return max(standing.sample("rmse").mean ** 2 - value**2, 0) / rows
        case "rmse" | "median_relative_error":
            return 2 * value**2 / rows  # as if the errors had longer tails than normal ones
        case "log_loss":
            return 3 * value / rows  # a calibrated model's losses vary by less
    # A right and a wrong row are added (Agresti and Caffo), so that 100% is not certain.
    share = (value * rows + 1) / (rows + 2)
    if standing.metric == "auc":  # Hanley and McNeil's, with the larger term for both classes
        share = max(share, 1 - share)
        others = max(standing.independent_rows - rows, rows)
        return (2 * share**2 / (1 + share) - share**2) * (1 / rows + 1 / others)
    return share * (1 - share) / (rows + 2)  # binomial


def _paired_variance(first: Standing, second: Standing) -> float | None:
    """Return the variance of a gap in R², if both sides kept predictions for the same rows.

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
    return max(measured, least) / first.independent_rows


def _squared_errors(seeds: Sequence[Sequence[tuple[float, float]]], std: float) -> list[float]:
    """Return each row's squared error in units of `std`, as a mean over the seeds."""
    return [
        statistics.fmean(((predicted - actual) / std) ** 2 for actual, predicted in row)
        for row in zip(*seeds, strict=True)
    ]


def _standing(entry: Entry, metric: str) -> Standing:
    tasks = (TASKS[run.started.data.task] for run in entry.runs if run.started)
    if (task := next(tasks, None)) and metric not in task.metrics:  # as in a sweep over targets
        metric = task.metric
    bests = [run.best for run in entry.runs if run.best]
    return Standing(
        changes=entry.changes,
        runs=entry.runs,
        metric=metric,
        ranked_by=Sample.of(metric_value(run, metric) for run in entry.runs),
        score=Sample.of(epoch.val_score for epoch in bests),
        loss=Sample.of(epoch.val_loss for epoch in bests),
        train_loss=Sample.of(run.epochs[-1].train_loss for run in entry.runs if run.epochs),
        finished=sum(run.status == "finished" for run in entry.runs),
        broken=sum(run.status in ("diverged", "failed") for run in entry.runs),
    )
