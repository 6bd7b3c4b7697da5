"""A sweep's standings as a table, and what can be concluded from them."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from rich.text import Text

from mlplab.formatting import counted, metric_name, number, score
from mlplab.settings.edit import format_value
from mlplab.sweeps.ranking import SIGNIFICANCE, Sample, Standing, score_p, welch_p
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
    metric = metric_name(next((run.metric for run in sweep.runs if run.started), "accuracy"))
    columns = ["#", *map(short_key, sweep.axes), f"Val {metric}", "Val loss", "Train loss", "Seeds"]
    return columns, [_row(place, standing) for place, standing in enumerate(ranked, first)]


def _row(place: int, standing: Standing) -> list[Text]:
    seeds = Text(f"{standing.finished}/{len(standing.runs)}")
    for status in ("diverged", "failed"):
        if count := sum(run.status == status for run in standing.runs):
            seeds.append(f" {count} {status}", "red")
    metric = standing.best_run.metric
    score_style = "bold" if place == 1 else ""
    return [
        Text(str(place)),
        *(plain(format_value(value)) for value in standing.changes.values()),
        Text(_mean_and_std(standing.score, lambda value: score(value, metric)), score_style),
        Text(_mean_and_std(standing.loss, _format_loss)),
        Text(_mean_and_std(standing.train_loss, _format_loss)),
        seeds,
    ]


def verdict(ranked: Sequence[Standing]) -> str:
    """Say in plain words whether the leader is significantly ahead."""
    scored = [standing for standing in ranked if standing.score.size and not standing.broken]
    if not scored:
        running = any(not run.ended for standing in ranked for run in standing.runs)
        return "No scores yet." if running else "Every setting diverged, failed or has no score."
    leader, metric = scored[0], scored[0].best_run.metric
    so_far = "" if all(s.finished == len(s.runs) for s in scored) else "So far: "
    if len(scored) == 1:
        measured = _mean_and_std(leader.score, lambda value: score(value, metric))
        only = (
            f" Only {label(leader.changes)} has a score, and no diverged or failed seed."
            if len(ranked) > 1
            else ""
        )
        seeds = counted(leader.score.size, "seed")
        return f"{so_far}Validation {metric_name(metric)} is {measured} over {seeds}.{only}"
    second = scored[1]
    gap, p = leader.score.mean - second.score.mean, score_p(leader, second)
    margin = f"{100 * gap:.2f} points" if metric == "accuracy" else f"{gap:.4f} in R²"
    lead = f"{so_far}{label(leader.changes)} leads {label(second.changes)} by {margin}"
    if p is None:
        return f"{lead}. One seed cannot tell that from noise: try 5."
    meaning = "beyond" if p < SIGNIFICANCE else "too close to call: within"
    rows = counted(min(leader.validation_rows, second.validation_rows), "validation row")
    noise = f"seed noise and the sampling error of {rows}"
    test = f"Welch's t-test, two-sided, at {SIGNIFICANCE:.0%}: {_format_p(p)}"
    return f"{lead}, which is {meaning} {noise} ({test}).{_learning_speed(scored)}"


def _learning_speed(scored: Sequence[Standing]) -> str:
    """Order a few settings by training loss, and say which gaps are significant."""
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


def _format_p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def _format_loss(value: float) -> str:
    return number(value, decimals=3)


def _mean_and_std(sample: Sample, show: Callable[[float], str]) -> str:
    """The mean, ± the standard deviation over seeds."""
    if not sample.size:
        return "–"
    std = round(sample.std, 3) if abs(sample.mean) >= 0.01 else sample.std  # as fine as the mean
    return show(sample.mean) + (f" ± {show(std).rstrip('%')}" if sample.size > 1 else "")
