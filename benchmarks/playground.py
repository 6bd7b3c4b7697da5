"""How soon the playground answers, and what it costs: the real program in a pseudo-terminal.

Needs the `test` extra and a local copy of Fashion-MNIST. Times include the terminal emulator's.
"""

import argparse
import re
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
EDIT_GOALS = {"edit to diagram": (50, " ms"), "edit to first curve, live": (0.3, " s")}
EDITS, FORM_WIDTH = 20, 38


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


def measure_edits() -> dict[str, float]:
    """Widen and narrow the opening network's first layer, without live mode and then with it."""
    with scratch_home(), Terminal(size=SIZE, COLORTERM="truecolor") as terminal:
        terminal.wait_for("F5 Train")
        wait_for_warm_worker(terminal)
        redraws = [edit_to_diagram(terminal, "+-"[count % 2]) for count in range(EDITS)]
        terminal.press("a")
        terminal.wait_for("Finished")
        curves = [edit_to_curve(terminal, "+-"[count % 2]) for count in range(EDITS // 4)]
    return {
        "edit to diagram": 1000 * statistics.median(redraws),
        "edit to first curve, live": statistics.median(curves),
    }


def edit_to_diagram(terminal: Terminal, key: str) -> float:
    """The time until the tabs' area has changed, less the emulator's share of it."""

    def diagram() -> list[str]:
        return [line[FORM_WIDTH:] for line in terminal.screen.display[SIZE[1] // 3 : -4]]

    watch(terminal, 0.3)
    before, waited = diagram(), 0.0
    terminal.press(key)
    while diagram() == before:
        began = time.perf_counter()
        fresh = terminal.take(10)
        waited += time.perf_counter() - began
        if not fresh:
            sys.exit("An edit was never drawn.")
        terminal.stream.feed(fresh)
    return waited


def edit_to_curve(terminal: Terminal, key: str) -> float:
    """The time until the next run's first epoch shows, in the curve and the line on its gain."""
    watch(terminal, 0.5)
    began = time.perf_counter()
    terminal.press(key)
    answer = re.compile(rf"→ \[{5 if key == '+' else 4},4\].*\n.*Validation accuracy")
    terminal.wait_until(lambda: "Finished" not in terminal.text)
    terminal.wait_until(lambda: answer.search(terminal.text))
    seconds = time.perf_counter() - began
    terminal.wait_for("Finished")
    return seconds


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
    edits = [measure_edits() for _ in range(rounds)]
    for name, (goal, unit) in EDIT_GOALS.items():
        each = [one[name] for one in edits]
        within = statistics.median(each) <= goal
        met.append(verdict(name, spread(each, unit), f"at most {goal}{unit}", within))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
