"""The playground's processor time for each feature, on small and on very large inputs.

The app runs in this process, with a real worker whose time is not counted. Each figure is from the
keys until the screen is still. The large inputs come with a lesson of 50 steps. Needs the `test`
extra.
"""

import argparse
import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np

from benchmarks.commands import preset_file, scratch_home
from benchmarks.playground import SIZE
from mlplab.settings.edit import change, parse_assignments
from mlplab.settings.presets import Preset, find_preset
from tests.support.playground import Player, playground

CASES = {
    "small": "data.source=moons model.hidden=8,8",
    "200 layers": "data.source=spirals model.residual=true model.hidden=" + ",".join(["12"] * 200),
    "4,096 units": "data.source=xor data.samples=400 model.hidden=4096,300",
    "500 columns": "data.source={home}/columns.csv data.target=y model.hidden=32",
    "300 classes": "data.source={home}/classes.csv data.target=y model.hidden=32",
}
SEARCHES = ("diagnose", "fix", "find_lr", "tune")
SEARCH_SECONDS = 2
STILL_SECONDS = 0.15
STILL_SHARE = 0.04  # of a core, under which the screen counts as still


def write_tables(home: Path) -> None:
    rng = np.random.default_rng(0)
    for name, rows, columns, classes in (("columns", 600, 500, 2), ("classes", 6000, 6, 300)):
        x = rng.normal(size=(rows, columns)).round(3)
        y = x[:, 0].argsort().argsort() * classes // rows
        lines = [",".join([*(f"x{place}" for place in range(columns)), "y"])]
        lines += [f"{','.join(map(str, row))},c{label}" for row, label in zip(x, y, strict=True)]
        (home / f"{name}.csv").write_text("\n".join(lines))


class Stopwatch:
    """The milliseconds of processor time that each named step took."""

    def __init__(self, player: Player) -> None:
        self.player, self.figures = player, dict[str, float]()

    async def wait(self, condition: Callable[[], object] = lambda: True) -> None:
        """Wait for the condition, and for a still screen. It is seldom checked, to cost little."""
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            spent = time.process_time()
            await asyncio.sleep(STILL_SECONDS)
            if time.process_time() - spent < STILL_SHARE * STILL_SECONDS and condition():
                return
        raise SystemExit(f"Timed out on this screen:\n{self.player.text}")

    @asynccontextmanager
    async def step(
        self, name: str, until: Callable[[], object] = lambda: True
    ) -> AsyncIterator[None]:
        began = time.process_time()
        yield
        await self.wait(until)
        self.figures[name] = 1000 * (time.process_time() - began)

    async def keys(
        self, name: str, *keys: str, until: Callable[[], object] = lambda: True, back: str = ""
    ) -> None:
        async with self.step(name, until):
            await self.player.press(*keys)
        if back:
            await self.player.press(back)
            await self.wait()

    async def search(self, action: str) -> None:
        """Open a search's dialog, and time a second of following it while it runs."""
        app = self.player.app
        await app.playground.run_action(action)
        await self.player.press(*["enter"] * (action == "tune"))  # for the usual minutes
        await self.player.until(lambda: app.screen.search.record.trials or self._search_ended)
        began, spent = time.monotonic(), time.process_time()
        while time.monotonic() < began + SEARCH_SECONDS:
            await asyncio.sleep(STILL_SECONDS)
            if self._search_ended:
                break
        share = (time.process_time() - spent) / (time.monotonic() - began)
        self.figures[f"{action}, a second"] = 1000 * share
        while app.screen is not app.playground:
            await self.player.press("escape")
        await self.wait()

    @property
    def _search_ended(self) -> bool:
        return bool(self.player.app.screen.search.record.ended)


def lesson(home: Path, assignments: str, steps: int) -> Preset:
    """A preset with these settings, and a lesson whose goals every run meets."""
    values = parse_assignments([*assignments.format(home=home).split(), "train.epochs=3"])
    path = Path(preset_file(home, values))
    step = '[[step]]\ntext = "Train it."\ngoal = ["epochs >= {}", "parameters >= 1"]\n'
    path.write_text(path.read_text() + "".join(step.format(n % 3) for n in range(steps)))
    return find_preset(str(path))


async def measure(preset: Preset) -> dict[str, float]:
    began = time.process_time()
    async with playground(preset, SIZE) as player:
        watch, session, form = Stopwatch(player), player.session, player.form
        settings, main = form.settings, player.app.playground
        await watch.wait(lambda: "Drawing" not in player.text and "Reading" not in player.text)
        watch.figures["open"] = 1000 * (time.process_time() - began)
        if settings.data.is_table:
            await watch.keys("columns, ↓", "down")
            await watch.keys("columns, picker", "t", back="escape")
            await player.press("escape")
        await watch.keys("↓ in the form", "down", back="up")
        await watch.keys("edit a width", "plus")
        await watch.keys("undo", "u")
        await watch.keys("remove a layer", "N", back="u")
        await watch.keys("more settings", "m", back="m")
        await watch.keys("code", "c", back="c")
        await watch.keys("palette", "slash")
        await watch.keys("palette, a letter", "l", back="escape")
        await watch.keys("help", "f1", back="escape")
        await watch.keys("presets", "p", back="escape")
        await watch.keys("sweep planner", "w", back="escape")

        def has_ended() -> bool:
            return bool(player.run and player.run.ended and not session.experiments)

        await watch.keys("train to the end", "f5", until=has_ended)
        await watch.keys("lesson, next step", "l")
        await watch.keys("inspect", "i")
        await watch.keys("inspect, →", "right")
        await watch.keys("inspect, ↓", "down", back="escape")
        await watch.keys("backprop", "b")
        await watch.keys("backprop, →", "right", back="escape")
        for _ in range(6):
            await watch.keys("next tab", "v")
            slowest = max(watch.figures.pop("next tab"), watch.figures.get("slowest tab", 0))
            watch.figures["slowest tab"] = slowest
        await watch.keys("diagnosis", "d", back="d")
        await watch.keys("steering", "s", back="s")
        await watch.keys("history", "h", back="escape")
        for action in SEARCHES:
            await watch.search(action)
        async with watch.step("load one layer"):
            main.put(change(settings, {"model.hidden": [5]}))
        async with watch.step("load the network"):
            main.put(settings)
        return watch.figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of: {'; '.join(CASES)}")
    results = {}
    for name in parser.parse_args().cases or CASES:
        with scratch_home() as home:
            write_tables(home)
            preset = lesson(home, CASES[name], steps=2 if name == "small" else 50)
            results[name] = asyncio.run(measure(preset))
    steps = dict.fromkeys(step for figures in results.values() for step in figures)
    print(f"{'ms':20}", *(f"{name:>12}" for name in results))
    for step in steps:
        cells = (f"{one[step]:12,.0f}" if step in one else " " * 12 for one in results.values())
        print(f"{step:20}", *cells)


if __name__ == "__main__":
    main()
