"""The playground while it trains: key to paint, and the cost to training.

`playground` and `pictures` measure its terminal output.

The real program in a pseudo-terminal. Needs the `test` extra and a local copy of Fashion-MNIST.
"""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.commands import mlplab, preset_file, scratch_home, spread, verdict
from benchmarks.playground import SIZE, WATCH_SECONDS, cpu_seconds, wait_for_warm_worker, watch
from mlplab.data.images import local_copy
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from tests.support.runs import wait_until
from tests.support.terminal import Terminal, is_gone

KEYS = 60
GOALS = {
    "key to paint, 95th percentile": ("at most", 50, " ms"),
    "the same, in a sweep of 1,000 runs": ("at most", 50, " ms"),
    "processor time while paused": ("at most", 1, "% of a core"),
    "speed of spirals, unpaced": ("at least", 90, "% of headless"),
    "speed of fashion": ("at least", 90, "% of headless"),
}


@contextmanager
def playground(*arguments: str, stopping: str = "last") -> Iterator[Terminal]:
    """Afterwards, the run or the sweep is stopped, and every worker has gone."""
    with Terminal(*arguments, size=SIZE, COLORTERM="truecolor") as terminal:
        terminal.wait_for("F5 Train")
        wait_for_warm_worker(terminal)
        try:
            yield terminal
        finally:
            workers = terminal.process.children(recursive=True)
            mlplab("stop", stopping)
    wait_until(lambda: all(map(is_gone, workers)))


@contextmanager
def training(*arguments: str, paced: bool = True) -> Iterator[Terminal]:
    with scratch_home(), playground(*arguments) as terminal:
        terminal.press(*(["f5"] if paced else ["ctrl+g", "f5"]))
        terminal.wait_until(terminal.has_curve)
        yield terminal


def drain(terminal: Terminal, seconds: float) -> None:
    """Discard the output meanwhile: emulating it would take a core."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        terminal.take()


def key_to_paint(terminal: Terminal, after_up: bytes, after_down: bytes) -> float:
    """↓ and ↑ in turn, each until the words that it changes have arrived."""
    waits = []
    for count in range(KEYS):
        drain(terminal, 0.05 + count % 7 * 0.011)  # out of step with the redrawing
        key, words = ("up", after_up) if count % 2 else ("down", after_down)
        received, began = b"", time.perf_counter()
        terminal.press(key)
        while words not in received:
            received += terminal.take()
            if time.perf_counter() > began + 10:
                sys.exit("A key was never painted.")
        waits.append(1000 * (time.perf_counter() - began))
    return statistics.quantiles(waits, n=20)[-1]


def key_to_paint_in_a_sweep() -> float:
    plan = {"sweep.optimizer.lr": "1e-4..0.1", "sweep.model.dropout": "0..0.5", "sweep.draws": 250}
    with scratch_home() as home:
        preset = preset_file(home, plan | {"sweep.seeds": 4, "model.hidden": [16, 16]})
        with playground(preset, stopping="sweep") as terminal:
            terminal.press("f10")
            terminal.wait_for("1,000 runs")
            terminal.press("f5")
            terminal.wait_for("So far")
            return key_to_paint(terminal, b"1 of 2", b"2 of 2")  # of 250 rows, less any repeats


def relative_speed(preset: str, epochs: int) -> float:
    arguments = (preset, "--set", f"train.epochs={epochs}")
    with scratch_home():
        headless = sum(e["seconds"] for e in mlplab("run", *arguments, "--json").json["epochs"])
    with training(*arguments, paced=False) as terminal:
        run = Run(find_run("last"))
        while not run.ended:
            drain(terminal, 0.5)
            run.refresh()
    return 100 * headless / run.seconds


def measure() -> Iterator[float]:
    """In the order of the goals."""
    with training("spirals", "--set", "train.epochs=100000") as terminal:
        yield key_to_paint(terminal, b"Layer 1:", b"Layer 2:")
    yield key_to_paint_in_a_sweep()
    with training("spirals") as terminal:
        terminal.press("f5")
        terminal.wait_for("Paused")
        watch(terminal, 1)
        spent = cpu_seconds(terminal.process)
        drain(terminal, WATCH_SECONDS)
        yield 100 * (cpu_seconds(terminal.process) - spent) / WATCH_SECONDS
    yield relative_speed("spirals", 400)
    yield relative_speed("fashion", 8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    if not local_copy("fashion-mnist"):
        sys.exit("This needs Fashion-MNIST, such as Debian's dataset-fashion-mnist.")
    figures, met = defaultdict(list), []
    for _ in range(parser.parse_args().rounds):
        for name, figure in zip(GOALS, measure(), strict=True):
            figures[name].append(figure)
    for name, (side, goal, unit) in GOALS.items():
        middle = statistics.median(figures[name])
        within = middle <= goal if side == "at most" else middle >= goal
        met.append(verdict(name, spread(figures[name], unit), f"{side} {goal}{unit}", within))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
