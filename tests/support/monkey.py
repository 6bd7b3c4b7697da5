"""A monkey test: seeded random keys, clicks and resizes, in bursts with no pause inside them.

`run_monkey` raises if the playground crashes or stops answering, if a worker is left with nothing
to do, or if a run is lost. The caller gives it a scratch home and a scratch current folder.
"""

import asyncio
import random
import re
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

from textual import events
from textual.geometry import Size

from mlplab import api
from mlplab.errors import InputError
from mlplab.runs import workers
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import run_ids, summaries
from mlplab.runs.run import Run
from mlplab.settings.presets import Preset, find_preset
from mlplab.settings.sweep_plan import Plan
from mlplab.storage import home
from mlplab.tui.app import PlaygroundApp
from mlplab.tui.common.actions import ACTIONS, EVERYWHERE
from mlplab.tui.history.screen import History
from mlplab.tui.history.write_file import WriteFile
from mlplab.tui.playground.live import LiveRuns
from mlplab.tui.tables.file_picker import FilePicker
from mlplab.tui.tables.recipe import RecipePreset
from tests.support.playground import Player, clicks, key_event, mouse_event
from tests.support.runs import configured, trained, wait_until

STATES = ("idle", "training", "live", "lesson", "sweeping", "fixing", "table")

_ACTION_KEYS = [key for one in (*ACTIONS, *EVERYWHERE) if one.keys for key in one.keys.split(",")]
_MOVING_KEYS = [
    *["up", "down", "enter", "escape"] * 3,
    *["left", "right", "tab", "shift+tab", "pageup", "pagedown", "home", "end", "space"],
    *["backspace", "delete", "ctrl+u", "ctrl+c"],
]
_CHARACTERS = "0123bcdeflmnorstuw+-.,/[é"
_SEARCHES = ("export", "predict", "report", "moment", "dataset", "dropout", "target", "augm")
_PASTES = ("", "\n", "0.01", "3, 4", "[/x]", "a\nb", "\x1b[31m", "漢字", "table.csv", "x" * 5000)
_SIZES = ((1, 1), (2, 40), (200, 1), (20, 5), (40, 12), (120, 36), (180, 50), *[(80, 24)] * 5)
_QUITTING = ("q", "ctrl+q")  # these are pressed seldom
_EVENTS_PER_VISIT = 40  # after which the playground is led back into the state under test
_MOST_WORKERS = 3  # at once; each holds a copy of torch


async def run_monkey(seed, state, count):
    """Send `count` random events to playgrounds in one of `STATES`. Returns counts, to report."""
    monkey = Monkey(seed, state)
    with monkey.confined():
        while monkey.counts["events"] < count:  # the monkey may quit, and then begins again
            await monkey.play(count)
        await asyncio.to_thread(monkey.check_what_is_left)
    return monkey.counts


class Monkey:
    """The random events of one seed, and a record of the workers and runs that they make."""

    def __init__(self, seed, state):
        self.random, self.state = random.Random(f"{seed} {state}"), state
        self.counts = Counter()
        self.workers, self.killed = [], set()
        self.runs, self.deleted = set(), set()
        rows = (f"{n % 7},{n % 5},{'ab'[n % 7 > 3]}\n" for n in range(60))
        Path("table.csv").write_text("u,v,y\n" + "".join(rows))
        trained("data.source=sine data.samples=200 train.epochs=2")
        self.faulty = trained("train.epochs=2", find_preset("broken-exploding").settings)
        self.visits = 0

    def confined(self):
        """Record every worker and every deletion, and keep to the current folder's files."""
        open_path, prune = FilePicker._open, LiveRuns.delete_all_but
        start, delete, write = workers.Worker.__init__, History._delete, WriteFile._write

        def start_and_record(worker):
            alive = [other for other in self.workers if other.alive]
            for oldest in alive[: max(len(alive) - _MOST_WORKERS + 1, 0)]:
                self.killed.add(oldest.name)
                oldest.process.kill()
            start(worker)
            self.workers.append(worker)

        def delete_and_record(history, id):
            self.deleted.add(id)
            delete(history, id)

        def prune_and_record(live_runs, shown):
            self.deleted |= {run.id for run in live_runs._settings} - {r.id for r in shown if r}
            prune(live_runs, shown)

        def write_here(dialog, path):
            return write(dialog, Path.cwd() / path.name.replace("..", "up"))

        def open_here(picker, path):
            inside = path.resolve().is_relative_to(Path.cwd())
            open_path(picker, path if inside else Path.cwd())

        stack = ExitStack()
        stack.enter_context(mock.patch.object(FilePicker, "_open", open_here))
        stack.enter_context(mock.patch.object(workers.Worker, "__init__", start_and_record))
        stack.enter_context(mock.patch.object(History, "_delete", delete_and_record))
        stack.enter_context(mock.patch.object(WriteFile, "_write", write_here))
        stack.enter_context(mock.patch.object(LiveRuns, "delete_all_but", prune_and_record))
        stack.callback(self.kill_workers)
        return stack

    async def play(self, count):
        """Open a playground, and send bursts until there have been `count` events or it quits."""
        epochs = 3 if self.state in ("idle", "live") else 100_000
        settings = configured(f"data.samples=200 train.epochs={epochs}")
        self.preset = Preset("monkey", "", settings, sweep=Plan(seeds=2))
        if self.state == "lesson":
            self.preset = find_preset("xor")
        app, next_visit = PlaygroundApp(self.preset), 0
        async with app.run_test(notifications=True) as pilot:
            player = Player(pilot)
            while self.counts["events"] < count and app.return_code is None:
                if self.counts["events"] >= next_visit:
                    next_visit = self.counts["events"] + _EVENTS_PER_VISIT
                    await self.enter_state(player)
                size = min(self.random.randint(1, 12), count - self.counts["events"])
                await player.send(*(event for _ in range(size) for event in self.choose(app)))
                self.counts.update(events=size, bursts=1)
                self.counts[f"bursts ending on {type(app.screen).__name__}"] += 1
                self.note_runs()
        assert not app.return_code

    async def enter_state(self, player):
        app, playground = player.app, player.app.playground
        await player.send()
        while app.screen is not playground:
            await app.pop_screen()
        await asyncio.to_thread(self.stop_everything)
        playground.load(self.preset)
        if self.state == "training":
            await player.until(lambda: not player.session.running)
            await player.press("f5")
            await player.until(lambda: not player.run or player.run.started or player.run.ended)
        elif self.state == "live":
            playground.live = False
            playground.action_live()
            await player.until(lambda: player.run)
        elif self.state == "lesson":  # the tabs that take keys of their own take turns
            self.visits += 1
            await player.press("f5")
            await player.until(lambda: not player.run or player.run.epochs or player.run.ended)
            await playground.action_view(("inspect", "backprop")[self.visits % 2])
        elif self.state == "sweeping":
            await player.press("f10", "f5")
        elif self.state == "fixing":
            if not self.faulty.folder.path.exists():
                self.faulty = trained(base=self.faulty.settings)
            playground.follow(Run(self.faulty.folder))
            await player.press("ctrl+x")
        elif self.state == "table":  # the columns dialog and the Importance tab take turns
            self.visits += 1
            table = f"data.source={Path('table.csv').absolute()} data.target=y train.epochs=2"
            if self.visits % 2:
                playground.load(RecipePreset("table", "", configured(table)))
                await player.press("ctrl+t")
                await player.until(lambda: app.screen.table.columns)
            else:
                playground.follow(trained(table))
                playground.query_one("ViewArea").action_select("Importance")

    def choose(self, app):
        """One random act of a user, as the events that a terminal sends for it."""
        pick = self.random.choice
        x, y = self.random.randrange(app.size.width), self.random.randrange(app.size.height)
        y = pick([y, y, y, app.size.height - 1])  # the key bar is one line, but does a lot
        kinds = {"action": 22, "move": 34, "type": 16, "click": 14}
        kinds |= {"wheel": 4, "drag": 2, "paste": 3, "resize": 3, "blur": 1, "search": 2}
        [kind] = self.random.choices(list(kinds), list(kinds.values()))
        self.counts[kind] += 1
        match kind:
            case "action":
                key = pick(_ACTION_KEYS)
                return [key_event(pick(_ACTION_KEYS) if key in _QUITTING else key)]
            case "search":  # for what has no key
                return [*map(key_event, ["ctrl+p", *pick(_SEARCHES), "enter"])]
            case "move":
                return [key_event(pick(_MOVING_KEYS))]
            case "type":
                return [key_event(pick(_CHARACTERS))]
            case "click":
                return clicks(x, y, times=pick([1, 1, 2, 3]))
            case "wheel":
                wheel = pick([events.MouseScrollUp, events.MouseScrollDown])
                return [mouse_event(wheel, x, y, button=0) for _ in range(3)]
            case "drag":
                end = x // 2, y // 2
                moved = [mouse_event(kind, *end) for kind in (events.MouseMove, events.MouseUp)]
                return [mouse_event(events.MouseDown, x, y), *moved]
            case "paste":
                return [events.Paste(pick(_PASTES))]
            case "resize":
                app._driver._size = size = Size(*pick(_SIZES))
                return [events.Resize(size, size)]
        return [pick([events.AppBlur, events.AppFocus])()]

    def note_runs(self):
        """A run that has trained must stay, until the user or live mode deletes it."""
        for id in set(run_ids()) - self.runs:
            with suppress(InputError):  # being made, or refused and removed
                if Run(RunFolder.of(id)).started:
                    self.runs.add(id)

    def stop_everything(self):
        for id in run_ids():
            with suppress(InputError, FileNotFoundError):
                api.stop(Run(RunFolder.of(id)))

    def check_what_is_left(self):
        """Once its runs are stopped, every worker must exit by itself, leaving whole runs."""

        def all_exited():
            self.stop_everything()  # again each time, since a fix ends by starting a run
            return not any(worker.alive for worker in self.workers)

        wait_until(all_exited, seconds=180)
        for log in home().glob("workers/*.log"):
            assert not re.search("^Traceback", log.read_text(), re.MULTILINE), log.read_text()
        listed = {summary.id: summary for summary in summaries()}
        assert self.runs - self.deleted <= listed.keys(), "a run is lost"
        assert set(run_ids()) == listed.keys(), "a folder is not in the history"
        for run in listed.values():
            assert not run.damaged
            was_killed = RunFolder.of(run.id).worker_name() in self.killed
            assert run.status != "interrupted" or was_killed, f"no worker took {run}"
        self.counts.update(runs=len(listed), workers=len(self.workers), killed=len(self.killed))

    def kill_workers(self):
        for worker in self.workers:
            worker.process.kill()
            worker.process.wait()
