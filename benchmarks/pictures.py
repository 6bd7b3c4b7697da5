"""What the pictures cost: a redraw after an edit, and live output in a 24-bit pseudo-terminal.

The rate is high and constant, so that every picture keeps changing. Needs the `test` extra.
"""

import asyncio
import os
import statistics
import sys
import time

from benchmarks.commands import scratch_home, spread, verdict
from benchmarks.playground import BOUNDARY_GOAL as GOAL
from benchmarks.playground import cpu_seconds, wait_for_warm_worker, watch
from mlplab.tui.results.view_area import ViewArea
from tests.support.playground import playground
from tests.support.runs import configured
from tests.support.terminal import Terminal

RESTLESS = (
    "model.hidden=5,5,4",
    "optimizer.lr=0.03",
    "optimizer.schedule=constant",
    "train.epochs=100000",
)
SECONDS = 6
CASES = (  # the size, and the keys that lead there
    ("network", (80, 24), ()),
    ("network", (120, 36), ()),
    ("network", (200, 50), ()),
    ("a selected unit", (200, 50), ("i", "\x1b[B")),
    ("boundary", (200, 50), ("f3",)),
    ("backpropagation", (200, 50), ("b", "\x1b[F")),
)
# Edits that change a network's shape, each to be drawn anew.
EDITS = {
    "2-4-4-2": ("data.source=circles", "model.hidden=4,4", "model.hidden=5,4"),
    "2-16-16-16-2": ("data.source=circles", "model.hidden=16,16,16", "model.hidden=15,16,16"),
    "784-256-128-10": ("data.source=mnist", "model.hidden=256,128", "model.hidden=512,128"),
    "50 layers": ("data.source=circles", *(f"model.hidden={','.join(n * 50)}" for n in "89")),
}
EDIT_GOAL = 50  # ms


async def redraw_times(shared: str, *edits: str) -> list[float]:
    """Milliseconds of processor time from the form's new settings to the diagram's lines."""
    times = []
    async with playground(shared, size=(200, 50)) as player:
        area = player.app.screen.query_one(ViewArea)
        for edit in edits * 5:
            settings = configured(f"{shared} {edit}")
            began = time.thread_time()
            area.sketch(settings)
            player.app.screen._compositor.render_strips()
            times.append(1000 * (time.thread_time() - began))
            await asyncio.sleep(0.3)
    return times


def measure(size: tuple[int, int], keys: tuple[str, ...]) -> tuple[float, float]:
    """Kilobytes a second, and the playground's share of a core."""
    settings = [word for setting in RESTLESS for word in ("--set", setting)]
    with scratch_home(), Terminal("spirals", *settings, size=size, COLORTERM="truecolor") as screen:
        screen.wait_for("F5 Train")
        wait_for_warm_worker(screen)
        screen.press("f5")
        screen.wait_for(" left")
        screen.press(*keys)
        watch(screen, 1)
        began, sent, spent = time.perf_counter(), len(screen.output), cpu_seconds(screen.process)
        watch(screen, SECONDS)
        seconds = time.perf_counter() - began
        figures = (len(screen.output) - sent) / 1000, cpu_seconds(screen.process) - spent
        screen.press("f6")
        screen.wait_for("Stopped")
    return figures[0] / seconds, figures[1] / seconds


def main() -> None:
    os.environ.update(COLORTERM="truecolor", TERM="xterm-256color")
    met = []
    for name, assignments in EDITS.items():
        with scratch_home():
            times = asyncio.run(redraw_times(*assignments))
        figure, goal = spread(times, " ms"), f"at most {EDIT_GOAL} ms"
        met.append(
            verdict(f"an edit of {name}", figure, goal, statistics.median(times) <= EDIT_GOAL)
        )
    for name, size, keys in CASES:
        rate, share = measure(size, keys)
        figure = f"{rate:.0f} KB/s, for {share:.0%} of a core"
        label = f"{name} at {size[0]}×{size[1]}"
        met.append(verdict(label, figure, f"at most {GOAL} KB/s", rate <= GOAL))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
