"""A run under way: how far it is, and its latest epochs."""

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table

from mlplab.formatting import duration, number
from mlplab.runs.run import Run
from mlplab.sweeps.ranking import standings
from mlplab.sweeps.store import Sweep
from mlplab.views.leaderboard import leaderboard, sweep_heading
from mlplab.views.summary import epoch_table, heading
from mlplab.views.text import plain, simple_table

_ROWS = 8


def progress_view(run: Run) -> RenderableType:
    """Return the live display of a run: its latest epochs and a progress bar."""
    if not run.started:
        return Group(heading(run), progress_bar(*preparation(run)))
    bar = progress_bar(run.epochs_done, run.planned_epochs, progress_words(run))
    return Group(heading(run), "", epoch_table(run, run.epochs[-_ROWS:]), "", bar)


def progress_words(run: Run) -> str:
    """Return one line on how far a run is."""
    if not run.started:
        return preparation(run)[2]
    words = f"epoch {min(int(run.epochs_done) + 1, run.planned_epochs)} of {run.planned_epochs}"
    if run.progress:
        words += f", loss {number(run.progress[-1].loss)}"
    if run.paused_at is not None:
        words += ", paused"
    elif (left := seconds_left(run)) is not None:
        words += f", {duration(left)} left"
    return words


def sweep_progress_view(sweep: Sweep) -> RenderableType:
    """Return the live display of a sweep: its leaders and a progress bar."""
    loading = next((run for run in sweep.runs if run.preparing), sweep.runs[0])
    if not any(run.started for run in sweep.runs):
        return Group(sweep_heading(sweep), progress_bar(*preparation(loading)))
    leaders = simple_table(*leaderboard(sweep, standings(sweep.entries)[:_ROWS]))
    bar = progress_bar(sweep.fraction_done, 1, f"{sweep.fraction_done:.0%}")
    return Group(sweep_heading(sweep), "", leaders, "", bar)


def progress_bar(done: float, total: float | None, words: str) -> Table:
    """Return a bar with a caption. With no `total`, it pulses."""
    line = Table.grid(padding=(0, 1))
    line.add_row(ProgressBar(total, done, width=28), plain(words))
    return line


def seconds_per_epoch(run: Run) -> float | None:
    """Return the mean time of the recent epochs, or None before the first."""
    recent = run.epochs[-_ROWS:]
    return sum(epoch.seconds for epoch in recent) / len(recent) if recent else None


def seconds_left(run: Run) -> float | None:
    """Estimate the time to the last planned epoch, or return None before the first."""
    pace = seconds_per_epoch(run)
    return None if pace is None else pace * (run.planned_epochs - run.epochs_done)


def preparation(run: Run) -> tuple[int, int | None, str]:
    """Return the bytes done, the total and a caption, for the work before training."""
    if run.preparing is None:
        return 0, None, "Loading torch"
    message, done, total = run.preparing.message, run.preparing.done, run.preparing.total
    return done, total, f"{message}: {done / 1e6:.1f} MB" if done else message
