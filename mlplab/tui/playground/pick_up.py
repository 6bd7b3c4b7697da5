"""Offering to pick up what an earlier playground left training, as after a dropped connection."""

import asyncio
from contextlib import suppress
from functools import partial

from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import summaries
from mlplab.runs.run import Run
from mlplab.sweeps.store import Sweep
from mlplab.tui.common.input_queue import READING
from mlplab.tui.common.question import Question
from mlplab.tui.playground.screen import Playground
from mlplab.tui.session import sweep_id_of


def show(playground: Playground) -> None:
    playground.run_worker(_offer(playground), group=READING)


async def _offer(playground: Playground) -> None:
    found, app = await asyncio.to_thread(_newest_running), playground.app
    if found is None or playground.session.watched.run:
        return
    if isinstance(found, Sweep):
        heading, pick_up = "A sweep is under way", partial(_open_board, playground, found)
    else:
        heading, pick_up = "A run is under way", partial(playground.follow, found)
    app.push_screen(Question(heading, _how_far(found), {"Pick it up": pick_up, "Leave it": None}))


def _open_board(playground: Playground, sweep: Sweep) -> None:
    from mlplab.tui.sweeps.board import SweepBoard  # seldom needed at start-up

    playground.app.push_screen(SweepBoard(playground, sweep))


def _newest_running() -> Run | Sweep | None:
    """A member of a sweep stands for the whole sweep."""
    for summary in summaries():
        with suppress(InputError, OSError):
            if summary.status == "running" and not (run := Run(RunFolder.of(summary.id))).ended:
                sweep_id = sweep_id_of(run)
                return Sweep(sweep_id) if sweep_id else run
    return None


def _how_far(found: Run | Sweep) -> str:
    if isinstance(found, Sweep):
        return (
            f"{found.name} (sweep {found.id}) is still training:"
            f" its {len(found.runs):,} runs are {found.fraction_done:.0%} done."
        )
    state = "still training" if found.paused_at is None else "paused"
    return (
        f"{found.name} (run {found.id}) is {state}:"
        f" {len(found.epochs):,} of {found.planned_epochs:,} epochs are done."
    )
