"""What the live pictures cost: the real program in a pseudo-terminal, with 24-bit colour.

The rate is high and constant, so that every picture keeps changing. Needs the `test` extra.
"""

import sys
import time

from benchmarks.commands import scratch_home, verdict
from benchmarks.playground import BOUNDARY_GOAL as GOAL
from benchmarks.playground import cpu_seconds, wait_for_warm_worker, watch
from tests.support.terminal import Terminal

RESTLESS = ("optimizer.lr=0.03", "optimizer.schedule=constant", "train.epochs=100000")
SECONDS = 6
CASES = (  # the size, and how often to press F3
    ("boundary", (80, 24), 0),
    ("boundary and curves", (120, 36), 0),
    ("boundary and curves", (200, 50), 0),
    ("boundary", (200, 50), 1),
    ("units", (200, 50), 2),
)


def measure(size: tuple[int, int], presses: int) -> tuple[float, float]:
    """Kilobytes a second, and the playground's share of a core."""
    settings = [word for setting in RESTLESS for word in ("--set", setting)]
    with scratch_home(), Terminal("spirals", *settings, size=size, COLORTERM="truecolor") as screen:
        screen.wait_for("F5 Train")
        wait_for_warm_worker(screen)
        screen.press("f5")
        screen.wait_for(" left")
        screen.press(*["f3"] * presses)
        watch(screen, 1)
        began, sent, spent = time.perf_counter(), len(screen.output), cpu_seconds(screen.process)
        watch(screen, SECONDS)
        seconds = time.perf_counter() - began
        figures = (len(screen.output) - sent) / 1000, cpu_seconds(screen.process) - spent
        screen.press("f6")
        screen.wait_for("Stopped")
    return figures[0] / seconds, figures[1] / seconds


def main() -> None:
    met = []
    for name, size, presses in CASES:
        rate, share = measure(size, presses)
        figure = f"{rate:.0f} KB/s, for {share:.0%} of a core"
        label = f"{name} at {size[0]}×{size[1]}"
        met.append(verdict(label, figure, f"at most {GOAL} KB/s", rate <= GOAL))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
