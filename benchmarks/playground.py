"""How soon the playground answers, and what it costs: the real program in a pseudo-terminal.

Needs the `test` extra and a local copy of Fashion-MNIST. Times include the terminal emulator's.
"""

import argparse
import statistics
import sys
import time
from collections import defaultdict

import psutil

from benchmarks.commands import scratch_home, spread, verdict
from mlplab.cli.play import DEFAULT_PRESET
from mlplab.data.images import local_copy
from tests.support.terminal import Terminal

SIZE = (120, 36)
WATCH_SECONDS = 3
BOUNDARY_GOAL = 60  # KB/s, where the decision boundary is on show
GOALS = {  # at most
    "first frame": (1, " s"),
    "idle processor time": (1, "% of a core"),
    "F5 to first curve": (0.5, " s"),
    "output while training": (15, " KB/s"),
}


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def watch(terminal: Terminal, seconds: float) -> None:
    end = time.perf_counter() + seconds
    terminal.wait_until(lambda: time.perf_counter() >= end)


def wait_for_warm_worker(terminal: Terminal) -> None:
    terminal.wait_until(terminal.process.children)
    worker, spent = terminal.process.children()[0], -1.0
    while spent != (spent := cpu_seconds(worker)):
        watch(terminal, 0.5)


def measure(preset: str) -> dict[str, float]:
    figures, began = {}, time.perf_counter()
    with scratch_home(), Terminal(preset, size=SIZE, COLORTERM="truecolor") as terminal:
        terminal.wait_for("F5 Train")
        figures["first frame"] = time.perf_counter() - began

        wait_for_warm_worker(terminal)
        spent = cpu_seconds(terminal.process)
        watch(terminal, WATCH_SECONDS)
        idle = cpu_seconds(terminal.process) - spent
        figures["idle processor time"] = 100 * idle / WATCH_SECONDS

        began = time.perf_counter()
        terminal.press("f5")
        terminal.wait_until(terminal.has_curve)
        figures["F5 to first curve"] = time.perf_counter() - began

        began, sent = time.perf_counter(), len(terminal.output)
        terminal.wait_until(
            lambda: "Finished" in terminal.text or time.perf_counter() > began + 2 * WATCH_SECONDS
        )
        kilobytes = (len(terminal.output) - sent) / 1000
        figures["output while training"] = kilobytes / (time.perf_counter() - began)

        terminal.press("f6")
        terminal.wait_until(lambda: "Finished" in terminal.text or "Stopped" in terminal.text)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    if not local_copy("fashion-mnist"):
        sys.exit(
            "This needs a local copy of Fashion-MNIST, such as Debian's dataset-fashion-mnist."
        )
    met = []
    for preset in (DEFAULT_PRESET, "fashion"):
        figures = defaultdict(list)
        for _ in range(rounds):
            for name, figure in measure(preset).items():
                figures[name].append(figure)
        for name, (goal, unit) in GOALS.items():
            if name == "output while training" and preset == DEFAULT_PRESET:
                goal = BOUNDARY_GOAL
            within = statistics.median(figures[name]) <= goal
            figure = spread(figures[name], unit)
            met.append(verdict(f"{preset}, {name}", figure, f"at most {goal}{unit}", within))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
