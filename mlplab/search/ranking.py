"""Which settings did best on validation data, and whether the gap is more than seed noise."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from mlplab.runs.run import Run
from mlplab.runs.sweep import Entry

SIGNIFICANCE = 0.05


class Sample(NamedTuple):
    """One measure over the seeds."""

    mean: float
    std: float  # 0 for a single seed
    size: int

    @classmethod
    def of(cls, values: Iterable[float]) -> "Sample":
        finite = [value for value in values if math.isfinite(value)]
        if not finite:
            return cls(math.nan, 0, 0)
        mean = statistics.fmean(finite)
        squares = math.fsum((value - mean) ** 2 for value in finite)
        return cls(mean, math.sqrt(squares / max(1, len(finite) - 1)), len(finite))


@dataclass(frozen=True)
class Standing:
    changes: dict[str, Any]
    runs: Sequence[Run]
    score: Sample  # on validation data, each run at its best epoch
    loss: Sample
    train_loss: Sample  # at each run's latest epoch: how fast it learnt
    finished: int
    broken: int  # diverged or failed

    @property
    def best_run(self) -> Run:
        """By the measures that the standings are ranked on."""
        scored = [(-run.best.val_score, run.best.val_loss, run) for run in self.runs if run.best]
        return min(scored, key=itemgetter(0, 1))[2] if scored else self.runs[0]


def standings(entries: Iterable[Entry]) -> list[Standing]:
    """Best first, by mean score and then loss. Settings that broke on any seed come after."""

    def order(standing: Standing) -> tuple[bool, bool, float, float]:
        score, loss = standing.score, standing.loss
        # Rounded, so that equal accuracies tie whatever order they were added in.
        merit = round(score.mean, 6) if score.size else -math.inf
        return not loss.size, standing.broken > 0, -merit, loss.mean if loss.size else 0

    return sorted((_standing(entry) for entry in entries if entry.runs), key=order)


def welch_p(first: Sample, second: Sample) -> float | None:
    """Welch's t-test, two-sided: how often seed noise alone would give a gap this large.

    None with under two seeds on a side. Two-sided, because the leader was picked after the fact.
    """
    if min(first.size, second.size) < 2:
        return None
    shares = [(sample.std**2 / sample.size, sample.size - 1) for sample in (first, second)]
    variance, gap = sum(share for share, _ in shares), first.mean - second.mean
    if variance == 0:
        return float(gap == 0)
    freedom = 1 / sum((share / variance) ** 2 / count for share, count in shares)
    from mpmath import betainc  # slow to load; the t distribution is an incomplete beta function

    return float(betainc(freedom / 2, 0.5, 0, freedom / (freedom + gap**2 / variance), True))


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
