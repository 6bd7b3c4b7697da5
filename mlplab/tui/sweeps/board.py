"""A sweep as it trains: the leaderboard, the verdict, the curves and the heat map."""

import asyncio
import time
from typing import Literal

from textual import work
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Static

from mlplab import api
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.sweeps.ranking import standings
from mlplab.sweeps.store import Sweep
from mlplab.tui.common import WIDTH_CLASSES
from mlplab.tui.common.actions import Action, bindings
from mlplab.tui.common.input_queue import READING, WRITING
from mlplab.tui.common.key_bar import KeyBar
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.session import Session
from mlplab.tui.sweeps.standings import (
    BandChart,
    HeatMap,
    Leaderboard,
    Ranking,
    SweepHeading,
    SweepView,
)
from mlplab.views.leaderboard import verdict
from mlplab.views.text import plain

_FRAME_SECONDS = 0.3
_READING_SHARE = 0.1  # of the time, at most: the cores are for training
_ACTIONS = (
    Action("enter", "open_run", "Open in the playground", "Load the highlighted row", "Open"),
    Action("x,f6", "stop", "Stop", "Stop every run, keeping the best weights so far", "Stop"),
    Action("t,f5", "resume", "Resume", "Train the runs that did not finish", "Resume"),
    Action("v,f3", "next_view", "Next view", "Switch between the curves and the heat map", "View"),
    Action("w,f10", "plan", "Plan", "Plan another sweep, or open an earlier one", "Plan"),
    Action("escape", "dismiss", "Back", "Go back to the playground; the sweep continues", "Back"),
)


class SweepBoard(Screen[Run | Literal["plan"]]):
    """A screen that follows a sweep. It returns a run to open, or "plan" for the planner."""

    BINDINGS = bindings(_ACTIONS)
    HORIZONTAL_BREAKPOINTS = WIDTH_CLASSES

    def __init__(self, session: Session, sweep: Sweep) -> None:
        super().__init__()
        self.session, self.sweep = session, sweep
        self.leaderboard, self.verdict, self.keys = Leaderboard(), Static(id="verdict"), KeyBar()
        self._resumed = False
        self.set_class(len(sweep.axes) > 1, "-two-axes")

    def compose(self) -> ComposeResult:
        yield SweepHeading()
        yield self.leaderboard
        yield self.verdict
        with Container(id="charts"):
            yield BandChart()
            yield HeatMap()
        yield self.keys

    def on_mount(self) -> None:
        self._update_key_bar()
        self._load()

    def on_resize(self) -> None:
        self.call_after_refresh(self._update_key_bar)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        status = self.sweep.status
        return {
            "stop": status == "running",
            "resume": status in ("stopped", "interrupted", "failed"),
            "next_view": self.has_class("-two-axes") and self.size.width < 110,
        }.get(action, True)

    def action_open_run(self) -> None:
        """Return the best run of the highlighted row."""
        if standing := self.leaderboard.highlighted:
            with errors_shown(self):
                run = Run(standing.best_run.folder)  # the sweep's own is read in another thread
                self.dismiss(run)

    def action_stop(self) -> None:
        """Stop every run."""
        self._stop()

    def action_resume(self) -> None:
        """Train the runs that did not finish."""
        self._resume()

    def action_next_view(self) -> None:
        """Switch between the curves and the heat map."""
        self.toggle_class("-heat")

    def action_plan(self) -> None:
        """Go to the planner."""
        self.dismiss("plan")

    def on_cursor_table_moved(self) -> None:
        self.query_one(BandChart).compare(self.leaderboard.cursor)

    @work(group=READING)
    async def _load(self) -> None:
        await asyncio.to_thread(self.sweep.refresh)
        await self._rank()
        self._follow()

    @work(group=WRITING)
    async def _stop(self) -> None:
        with errors_shown(self):
            await asyncio.to_thread(api.stop, self.sweep)

    @work(group=WRITING)
    async def _resume(self) -> None:
        def resume(worker: Worker) -> Sweep:
            with worker:
                return api.resume_sweep(self.sweep, worker)

        self.workers.cancel_group(self, "follow")
        with errors_shown(self):
            self.sweep = await asyncio.to_thread(resume, self.session.take_worker())
            self._resumed = True
        self._load()

    @work(group="follow", exclusive=True)
    async def _follow(self) -> None:
        spent = 0.0
        while self.sweep.status == "running":
            await asyncio.sleep(min(max(_FRAME_SECONDS, spent / _READING_SHARE), 3))
            began = time.monotonic()
            if await asyncio.to_thread(self.sweep.refresh):
                await self._rank()
            spent = time.monotonic() - began
        if self._resumed:  # a refused resume leaves the runs as they were, so no status shows it
            self._resumed = False
            with errors_shown(self):
                api.raise_if_refused(self.sweep)

    async def _rank(self) -> None:
        """Rank the runs in a thread, since a thousand take too long for the one that draws."""
        ranking, words = await asyncio.to_thread(_ranked, self.sweep)
        for view in self.walk_children(SweepView):
            view.rank(ranking)
            await asyncio.sleep(0.005)  # a key can get in between the views
        if plain(words) != self.verdict.content:
            self.verdict.update(plain(words))
        self._update_key_bar()

    def _update_key_bar(self) -> None:
        possible = [one for one in _ACTIONS if self.check_action(one.action, ())]
        self.keys.set_actions(possible)


def _ranked(sweep: Sweep) -> tuple[Ranking, str]:
    ranked = standings(sweep.entries)
    failures = (run.ended.message for run in sweep.runs if run.ended and run.status == "failed")
    return Ranking(sweep, ranked), f"{verdict(ranked)} {next(failures, '')}"
