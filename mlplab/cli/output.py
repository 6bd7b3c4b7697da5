"""Printing results: laid out for a terminal, as plain lines for a pipe, or as JSON."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click
from rich.table import Table
from rich.text import Text

from mlplab.cli.consoles import stderr, stdout
from mlplab.diagnosis.tested import current_findings
from mlplab.formatting import counted
from mlplab.runs.run import Run
from mlplab.runs.searches import finished_experiments
from mlplab.sweeps.ranking import standings
from mlplab.sweeps.store import Sweep
from mlplab.views import comparison
from mlplab.views.columns import reading_view
from mlplab.views.curves import DEFAULT_OPTIONS, ChartOptions, loss_chart, score_chart
from mlplab.views.findings import findings_text
from mlplab.views.importance import importance_view
from mlplab.views.leaderboard import leaderboard, sweep_heading, verdict
from mlplab.views.lessons import run_goals
from mlplab.views.metrics import metrics_line, rare_class_line, score_text, threshold_line
from mlplab.views.mistakes import errors_view, mistakes_view
from mlplab.views.record import evaluation_record, importance_record, run_record, sweep_record
from mlplab.views.summary import epoch_lines, epoch_table, heading, outcome, sampled_epochs
from mlplab.views.sweep_charts import band_chart, heat_map
from mlplab.views.text import one_line, plain, simple_table

if TYPE_CHECKING:
    from mlplab.export.evaluation import Evaluation
    from mlplab.export.importance import Importance

_CHART_HEIGHT = 14
_WIDEST = 120
_LEADERS, _CURVES, _MOST_COLUMNS = 20, 4, 40


def print_json(value: Any) -> None:
    """Print one line of strict JSON, with null for NaN and infinity."""
    click.echo(json.dumps(_finite(value), allow_nan=False))


def print_text(text: Text) -> None:
    """Print text wrapped for a terminal. In a pipe each line stays whole, for grep."""
    if stdout.is_terminal:
        stdout.print(text, width=min(stdout.width, _WIDEST))
    else:
        click.echo(text.plain)


def print_table(
    columns: Sequence[str], rows: Sequence[Sequence[Text]], headed: bool = True
) -> None:
    """Print a table. In a pipe, rows are tab-separated, under a header line if `headed`."""
    if stdout.is_terminal:
        stdout.print(simple_table(columns, rows))
        return
    lines = [[cell.plain for cell in row] for row in rows]
    for line in [columns, *lines] if headed else lines:
        click.echo("\t".join(map(one_line, line)))


def print_run(run: Run, as_json: bool, followed: bool = False) -> None:
    """Print a run's results. `followed` says that a pipe already has the heading and epochs."""
    if as_json:
        print_json(run_record(run))
        return
    if run.table and not followed:
        stdout.print(reading_view(run.table), "")
    if stdout.is_terminal:
        print_text(heading(run))
        if run.epochs:
            stdout.print("", epoch_table(run, sampled_epochs(run)), "")
            _print_charts(run)
    elif not (followed and run.started):
        print_text(heading(run))
        click.echo(epoch_lines(run.epochs, run.metric), nl=False)
    print_text(outcome(run))
    if run.metrics and run.started:
        print_text(metrics_line("Validation", run.metrics, run.started.data))
    if run.errors and (stdout.is_terminal or run.table):
        stdout.print("", mistakes_view(run, min(stdout.width, _WIDEST), _CHART_HEIGHT + 4))
    if run.started:
        findings = current_findings(run)
        print_text(Text("\n") + findings_text(findings, run))
        if run.ended and run.probes and not finished_experiments(run):
            print_text(Text(f"To test this by experiment: mlplab diagnose {run.id}", "dim"))
        if run.ended and any(one.remedies and one.severity != "info" for one in findings):
            print_text(Text(f"To apply the changes that win: mlplab fix {run.id}", "dim"))
    if goals := run_goals(run):
        print_text(Text("\n") + goals)


def print_evaluation(run: Run, evaluation: "Evaluation", as_json: bool) -> None:
    """Print a model's score, metrics and errors on a file."""
    if as_json:
        print_json(evaluation_record(run, evaluation))
        return
    assert run.started  # or it could not have been evaluated
    data, metrics = run.started.data, evaluation.metrics
    rows = "Evaluation"
    lines = [
        plain(f"{run.name}, on {counted(evaluation.rows, 'row')} of the file", "bold"),
        rare_class_line(rows, metrics, data),
        score_text(rows, run.metric, getattr(metrics, run.metric), metrics.interval) + ".",
        threshold_line(rows, metrics, data),
        metrics_line(rows, metrics, data),
    ]
    print_text(Text("\n").join(line for line in lines if line))
    width = min(stdout.width, _WIDEST)
    stdout.print("", errors_view(evaluation.errors, data.classes, width, _CHART_HEIGHT), sep="\n")


def print_importance(run: Run, importance: "Importance", as_json: bool) -> None:
    """Print each column's importance. In a pipe, it is a tab-separated line for each."""
    if as_json:
        print_json(importance_record(run, importance))
    elif stdout.is_terminal:
        width = min(stdout.width, _WIDEST)
        stdout.print(importance_view(importance, width, _MOST_COLUMNS), width=width)
    else:
        rows = [
            (one.name, f"{one.importance:z.6f}", f"{one.std:.6f}") for one in importance.columns
        ]
        columns = ["Column", f"Fall in {importance.metric}", "Standard deviation"]
        print_table(columns, [list(map(plain, row)) for row in rows])


def print_sweep(sweep: Sweep, as_json: bool) -> None:
    """Print a sweep's leaderboard, charts and verdict."""
    if as_json:
        print_json(sweep_record(sweep))
        return
    ranked = standings(sweep.entries)
    shown = ranked[:_LEADERS] if stdout.is_terminal else ranked
    print_text(sweep_heading(sweep) + "\n")
    print_table(*leaderboard(sweep, shown))
    if len(shown) < len(ranked):
        print_text(
            Text(f"… and {len(ranked) - len(shown):,} more, in a pipe or with --json", "dim")
        )
    if stdout.is_terminal and any(run.epochs for run in sweep.runs):
        width = min(stdout.width, _WIDEST)
        stdout.print(
            "", band_chart(list(enumerate(ranked[:_CURVES], 1)), width, _CHART_HEIGHT), sep="\n"
        )
        if len(sweep.axes) >= 2:
            stdout.print("", heat_map(sweep, ranked, width), sep="\n")
    print_text(plain(f"\n{verdict(ranked)}"))
    failures = Counter(
        run.ended.message for run in sweep.runs if run.ended and run.status == "failed"
    )
    for message, count in failures.most_common(3):
        print_text(plain(f"{count:,} failed: {message}", "red"))
    if ranked and ranked[0].best_run.best:
        which = "best run" if ranked[0].splits == 1 else "run on the first split"
        print_text(Text(f"The leader's {which}: mlplab show {ranked[0].best_run.id}", "dim"))
    if any(run.resumable for run in sweep.runs) and sweep.status != "running":
        print_text(Text(f"To finish the rest: mlplab resume {sweep.id}", "dim"))


def print_comparison(runs: Sequence[Run], as_json: bool) -> None:
    """Print several runs side by side, with the settings that differ."""
    differing = comparison.differing(runs)
    if as_json:
        print_json({"differences": differing, "runs": [run_record(run) for run in runs]})
        return
    if stdout.is_terminal:
        stdout.print(Text("Validation curves", "dim"))
        _print_charts(None, ChartOptions(overlays=comparison.overlays(runs)))
        stdout.print(comparison.comparison_table(runs, stdout.width))
    else:
        rows = {"Name": [run.name for run in runs]}
        rows |= {key: list(map(comparison.setting, values)) for key, values in differing.items()}
        rows |= comparison.results(runs) | {"Status": [run.status for run in runs]}
        lines = [list(map(plain, (name, *cells))) for name, cells in rows.items()]
        print_table(["Run", *(run.id for run in runs)], lines)
    if warning := comparison.caveat(runs):
        stderr.print(Text(warning, "yellow"), soft_wrap=True)


def _print_charts(run: Run | None, options: ChartOptions = DEFAULT_OPTIONS) -> None:
    width = min(stdout.width, _WIDEST) // 2 - 1
    charts = Table.grid(padding=(0, 2))
    charts.add_row(
        *(draw(run, width, _CHART_HEIGHT, options) for draw in (loss_chart, score_chart))
    )
    stdout.print(charts, "")


def _finite(value: Any) -> Any:
    """Replace NaN and infinity with None throughout, since strict JSON has neither."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
