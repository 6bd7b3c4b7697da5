"""A sweep's standings as a table, and what can be concluded from them."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from rich.text import Text

from mlplab.formatting import counted, figure, metric_name, number, score
from mlplab.model.tasks import LOWER_IS_BETTER
from mlplab.settings.edit import format_value
from mlplab.sweeps.ranking import (
    SIGNIFICANCE,
    Sample,
    Standing,
    losses_compare,
    rarest_class_size,
    score_p,
    welch_p,
)
from mlplab.sweeps.store import Sweep, label, short_key
from mlplab.views.text import STATUS_STYLES, plain

_MOST_COMPARED = 4  # by training loss; with more, some pair would differ by chance alone


def sweep_heading(sweep: Sweep) -> Text:
    """Show a sweep's name, id and status, and how many of its runs have ended."""
    ended = sum(run.ended is not None for run in sweep.runs)
    return Text.assemble(
        plain(sweep.name, "bold"),
        (f"  sweep {sweep.id}  ", "dim"),
        (sweep.status, STATUS_STYLES[sweep.status]),
        f": {ended:,} of {len(sweep.runs):,} runs ended",
    )


def leaderboard(
    sweep: Sweep, ranked: Sequence[Standing], first: int = 1
) -> tuple[list[str], list[list[Text]]]:
    """Return the column names, and a row for each standing, numbered from `first`."""
    metrics = _shown_metrics(ranked[0]) if ranked else ["accuracy"]
    headings = [f"Val {metric_name(metric)}" for metric in metrics]
    columns = ["#", *map(short_key, sweep.axes), *headings, "Val loss", "Train loss", "Seeds"]
    rows = [_row(place, standing, metrics) for place, standing in enumerate(ranked, first)]
    return columns, rows


def _shown_metrics(standing: Standing) -> list[str]:
    """Return the metric that ranks, and beside it average precision for AUC, or else the score."""
    beside = "average_precision" if standing.metric == "auc" else standing.best_run.metric
    is_plain = not standing.score.size or beside == standing.metric
    return [standing.metric] if is_plain else [standing.metric, beside]


def _row(place: int, standing: Standing, metrics: list[str]) -> list[Text]:
    seeds = Text(f"{standing.finished}/{len(standing.runs)}")
    for status in ("diverged", "failed"):
        if count := sum(run.status == status for run in standing.runs):
            seeds.append(f" {count} {status}", "red")
    first, *others = (_measured(standing, metric) for metric in (standing.metric, *metrics[1:]))
    score_style = "bold" if place == 1 else ""
    return [
        Text(str(place)),
        *(plain(format_value(value)) for value in standing.changes.values()),
        Text(first, score_style),
        *map(Text, others),
        Text(_mean_and_std(standing.loss, _format_loss)),
        Text(_mean_and_std(standing.train_loss, _format_loss)),
        seeds,
    ]


def verdict(ranked: Sequence[Standing]) -> str:
    """Say in plain words whether the leader is significantly ahead."""
    scored = [standing for standing in ranked if standing.ranked_by.size and not standing.broken]
    if not scored:
        running = any(not run.ended for standing in ranked for run in standing.runs)
        return "No scores yet." if running else "Every setting diverged, failed or has no score."
    leader, metric = scored[0], scored[0].metric
    so_far = "" if all(s.finished == len(s.runs) for s in scored) else "So far: "
    if len(scored) == 1:
        measured = _measured(leader, metric)
        only = (
            f" Only {label(leader.changes)} has a score, and no diverged or failed seed."
            if len(ranked) > 1
            else ""
        )
        seeds = counted(leader.ranked_by.size, "seed")
        if leader.splits > 1:
            seeds = f"{counted(leader.ranked_by.size, 'run')} on {leader.splits:,} splits"
        return f"{so_far}Validation {metric_name(metric)} is {measured} over {seeds}.{only}"
    second = scored[1]
    gap, p = abs(leader.ranked_by.mean - second.ranked_by.mean), score_p(leader, second)
    margin = (
        f"{figure(gap) if metric in LOWER_IS_BETTER else f'{gap:.4f}'} in {metric_name(metric)}"
    )
    if metric == "accuracy":
        margin = f"{100 * gap:.2f} points"
    lead = f"{so_far}{label(leader.changes)} leads {label(second.changes)} by {margin}"
    if p is None:
        return f"{lead}. One seed cannot tell that from noise: try 5."
    meaning = "beyond" if p < SIGNIFICANCE else "too close to call: within"
    noise = f"seed noise and the sampling error of {_evidence(leader, second)}"
    test = f"Welch's t-test, two-sided, at {SIGNIFICANCE:.0%}: {_format_p(p)}"
    return f"{lead}, which is {meaning} {noise} ({test}).{_learning_speed(scored)}"


def _evidence(*sides: Standing) -> str:
    """Describe the rows that a gap was measured on, and what they amount to."""
    least = min(sides, key=lambda side: side.validation_rows)
    words = counted(least.validation_rows, "validation row")
    if least.independent_rows < least.validation_rows:
        words += f" in {counted(least.independent_rows, 'group')}"
    if rarest := rarest_class_size(least):
        words += f", {rarest:,} of them in the rarest class"
    return words


def _learning_speed(scored: Sequence[Standing]) -> str:
    """Order a few settings by training loss, and say which gaps are significant."""
    if not losses_compare(run for standing in scored for run in standing.runs):
        return "\nTheir losses are defined differently, so they do not compare."
    if len(scored) > _MOST_COMPARED:
        return ""
    by_loss = sorted(scored, key=lambda standing: standing.train_loss.mean)
    words = f"\nLowest training loss first: {label(by_loss[0].changes)}"
    for lower, higher in pairwise(by_loss):
        p = welch_p(lower.train_loss, higher.train_loss)
        if p is None:
            return ""
        meaning = "clearly behind" if p < SIGNIFICANCE else "within noise"
        words += f"; then {label(higher.changes)}, {meaning} ({_format_p(p)})"
    return f"{words}."


def _measured(standing: Standing, metric: str) -> str:
    return _mean_and_std(standing.sample(metric), lambda value: score(value, metric))


def _format_p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def _format_loss(value: float) -> str:
    return number(value, decimals=3)


def _mean_and_std(sample: Sample, show: Callable[[float], str]) -> str:
    """Format the mean, ± the standard deviation over seeds."""
    if not sample.size:
        return "–"
    std = round(sample.std, 3) if abs(sample.mean) >= 0.01 else sample.std  # as fine as the mean
    return show(sample.mean) + (f" ± {show(std).rstrip('%')}" if sample.size > 1 else "")
