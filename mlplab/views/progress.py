"""A run under way: how far it is, and its latest epochs."""

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table

from mlplab.runs.run import Run
from mlplab.views.summary import epoch_table, heading
from mlplab.views.text import duration, number, plain

_RECENT_EPOCHS = 8


def progress_view(run: Run) -> RenderableType:
    if not run.started:
        return Group(heading(run), progress_bar(*preparation(run)))
    total, done = run.planned_epochs, run.epochs_done
    words = f"epoch {min(int(done) + 1, total)} of {total}"
    if run.progress:
        words += f", loss {number(run.progress[-1].loss)}"
    if (left := seconds_left(run)) is not None:
        words += f", {duration(left)} left"
    recent = run.epochs[-_RECENT_EPOCHS:]
    return Group(heading(run), "", epoch_table(run, recent), "", progress_bar(done, total, words))


def progress_bar(done: float, total: float | None, words: str) -> Table:
    line = Table.grid(padding=(0, 1))
    line.add_row(ProgressBar(total, done, width=28), plain(words))
    return line


def seconds_per_epoch(run: Run) -> float | None:
    recent = run.epochs[-_RECENT_EPOCHS:]
    return sum(epoch.seconds for epoch in recent) / len(recent) if recent else None


def seconds_left(run: Run) -> float | None:
    pace = seconds_per_epoch(run)
    return None if pace is None else pace * (run.planned_epochs - run.epochs_done)


def preparation(run: Run) -> tuple[int, int | None, str]:
    """How much is done, of how much, and of what."""
    if run.preparing is None:
        return 0, None, "Loading torch"
    message, done, total = run.preparing.message, run.preparing.done, run.preparing.total
    return done, total, f"{message}: {done / 1e6:.1f} MB" if done else message
