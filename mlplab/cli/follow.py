"""Watching a run from the command line while its worker trains it."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import click
from rich.live import Live

from mlplab.cli.main import DIVERGED, FAILED, INTERRUPTED
from mlplab.cli.output import stderr, stdout
from mlplab.errors import InputError
from mlplab.runs.run import Run
from mlplab.views.progress import progress_view
from mlplab.views.summary import epoch_line, heading
from mlplab.views.text import plain

POLL_SECONDS = 0.02
_REDRAW_SECONDS = 0.2


def follow(
    run: Run, quiet: bool, until_started: bool = False, stop_on_interrupt: bool = False
) -> None:
    """Live progress on a terminal, and a line for each epoch in a pipe unless `quiet`."""
    lines = _Lines(run, epochs=not quiet and not stdout.is_terminal)
    interrupts = stopping_on_interrupt(run.stop) if stop_on_interrupt else nullcontext()
    # A live display would draw over the lines that `| tee` sends to the same terminal.
    animated = stderr.is_terminal and not lines.epochs
    live = Live(console=stderr, transient=True, auto_refresh=False, redirect_stdout=False)
    with interrupts, live if animated else nullcontext():
        next_redraw = 0.0
        while True:
            run.refresh()
            lines.catch_up(preparing=not animated)
            if run.ended or (until_started and run.started):
                return
            if animated and time.monotonic() >= next_redraw:
                live.update(progress_view(run), refresh=True)
                next_redraw = time.monotonic() + _REDRAW_SECONDS
            time.sleep(POLL_SECONDS)


@contextmanager
def stopping_on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM asks for a clean stop. A second does not wait for it."""

    def interrupted(*_: object) -> None:
        stop()
        for number in before:
            signal.signal(number, signal.default_int_handler)

    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in before:
        signal.signal(number, interrupted)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def raise_if_refused(run: Run, origin: str) -> None:
    """Some bad input shows only once the worker looks. That is an error, and not a run to keep."""
    if run.ended and run.ended.refused:
        run.folder.delete()
        raise InputError(f"{origin}: {run.ended.message}", run.ended.key)


def exit_code(run: Run) -> int:
    codes = {"finished": 0, "diverged": DIVERGED, "failed": FAILED}
    return codes.get(run.status, INTERRUPTED)


class _Lines:
    """Prints each lasting line once."""

    def __init__(self, run: Run, epochs: bool) -> None:
        self.run, self.epochs = run, epochs
        self.said: set[str] = set()
        self.epochs_printed = 0

    def catch_up(self, preparing: bool) -> None:
        run = self.run
        downloading = (
            [run.preparing.message] if preparing and run.preparing and run.preparing.done else []
        )
        for message in (*downloading, *run.notices):
            if self._is_new(message):
                stderr.print(plain(message, "yellow"), soft_wrap=True)
        if self.epochs and run.started:
            if self._is_new(run.id):
                click.echo(heading(run).plain)
            for epoch in run.epochs[self.epochs_printed :]:
                click.echo(epoch_line(epoch, run.metric))
            self.epochs_printed = len(run.epochs)

    def _is_new(self, message: str) -> bool:
        new = message not in self.said
        self.said.add(message)
        return new
