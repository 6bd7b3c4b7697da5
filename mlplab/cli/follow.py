"""Watching a run from the command line while its worker trains it."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import click
from rich.console import RenderableType
from rich.live import Live

from mlplab import api
from mlplab.cli.consoles import stderr, stdout
from mlplab.errors import InputError
from mlplab.runs.host import logout_warning
from mlplab.runs.run import Run
from mlplab.sweeps.store import Sweep
from mlplab.views.columns import reading_view
from mlplab.views.progress import progress_view, sweep_progress_view
from mlplab.views.summary import epoch_lines, heading, pause_notice
from mlplab.views.text import plain

_POLL_SECONDS = 0.02
_REDRAW_SECONDS = 0.2
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)


def follow(
    run: Run, quiet: bool, until_started: bool = False, stop_on_interrupt: bool = False
) -> None:
    """Wait for a run, with live progress on a terminal, or a line an epoch in a pipe."""
    lines = _Lines(run, epochs=not quiet and not stdout.is_terminal)
    # A live display would draw over the lines that `| tee` sends to the same terminal.
    animated = stderr.is_terminal and not lines.epochs

    def is_over() -> bool:
        run.refresh()
        lines.catch_up(preparing=not animated)
        return bool(run.ended or (until_started and run.started))

    view = partial(progress_view, run) if animated else None
    watch(is_over, view, run.stop if stop_on_interrupt else None)


def follow_sweep(sweep: Sweep, stop_on_interrupt: bool = False) -> None:
    """Wait for a sweep to end, with a live leaderboard on a terminal."""

    def is_over() -> bool:
        sweep.refresh()
        return sweep.status != "running"

    view = partial(sweep_progress_view, sweep) if stderr.is_terminal else None
    watch(is_over, view, sweep.stop if stop_on_interrupt else None)


def watch(
    is_over: Callable[[], bool],
    view: Callable[[], RenderableType] | None,
    stop: Callable[[], None] | None,
) -> None:
    """Poll until it is over, drawing `view` meanwhile. With `stop`, Ctrl-C calls that."""
    live = Live(console=stderr, transient=True, auto_refresh=False, redirect_stdout=False)
    with _stopping_on_interrupt(stop) if stop else nullcontext(), live if view else nullcontext():
        stderr.show_cursor()  # Live hides it, and Ctrl-Z would leave the shell without one
        next_redraw = 0.0
        first = began = time.monotonic()
        while not is_over():
            if view and time.monotonic() >= next_redraw:
                live.update(view(), refresh=True)
                next_redraw = time.monotonic() + _REDRAW_SECONDS
            # The cores are for training, so look less often the longer it has run, and the more
            # there is to watch.
            now = time.monotonic()
            idle = min(max(_POLL_SECONDS, (now - first) / 50), _REDRAW_SECONDS)
            time.sleep(min(max(idle, 10 * (now - began)), 0.5))
            began = time.monotonic()


def _stopping_on_interrupt(stop: Callable[[], None]) -> AbstractContextManager[None]:
    """The first Ctrl-C or SIGTERM asks for a clean stop. A second does not wait for it."""

    def interrupted(*_: object) -> None:
        stop()
        for number in _INTERRUPTS:
            signal.signal(number, signal.default_int_handler)

    return on_interrupt(interrupted)


@contextmanager
def on_interrupt(handle: Callable[..., object]) -> Iterator[None]:
    """Handle Ctrl-C and SIGTERM with `handle` for the length of a `with` block."""
    before = {number: signal.signal(number, handle) for number in _INTERRUPTS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def raise_if_refused(started: Run | Sweep, origin: str) -> None:
    """Raise the worker's refusal, if there is one, as an error in `origin`."""
    try:
        api.raise_if_refused(started)
    except InputError as refusal:
        raise InputError(f"{origin}: {refusal}", refusal.key) from None


def warn_of_logout() -> None:
    """Say so if the work that is left in the background will not outlive this login or job."""
    if warning := logout_warning():
        stderr.print(plain(warning, "yellow"), soft_wrap=True)


class _Lines:
    """Prints each lasting line once."""

    def __init__(self, run: Run, epochs: bool) -> None:
        self.run, self.epochs = run, epochs
        self.printed: set[str] = set()
        self.epochs_printed = 0

    def catch_up(self, preparing: bool) -> None:
        run = self.run
        downloading = (
            [run.preparing.message] if preparing and run.preparing and run.preparing.done else []
        )
        if run.table and self._is_new("table"):
            stderr.print(reading_view(run.table), "")
        notices = [] if run.refusal else run.notices  # the error will say it
        for message in (*downloading, *notices, pause_notice(run)):
            if message and self._is_new(message):
                stderr.print(plain(message, "yellow"), soft_wrap=True)
        if self.epochs and run.started:
            if self._is_new(run.id):
                click.echo(heading(run).plain)
            click.echo(epoch_lines(run.epochs[self.epochs_printed :], run.metric), nl=False)
            self.epochs_printed = len(run.epochs)

    def _is_new(self, message: str) -> bool:
        new = message not in self.printed
        self.printed.add(message)
        return new
