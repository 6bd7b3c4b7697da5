"""Whether a long run holds steady: the real playground, with a live picture, following a worker.

The run is the worst case, a small network with as many epochs as are allowed. It is paced to
span the time asked for. Needs the `test` extra.
"""

import argparse
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from benchmarks.commands import scratch_home, verdict
from benchmarks.playground import SIZE, cpu_seconds, watch
from mlplab.runs.commands import Pace
from mlplab.runs.folder import RunFolder
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from tests.support.terminal import Terminal

SETTINGS = ("data.samples=100", "train.batch_size=128", "train.device=cpu")
WARM_UP = 0.1  # of the run
SAMPLES = 20
MEMORY_GOALS = {"playground": 15, "worker": 5}  # MB of growth after the warm-up
PROCESSOR_GOAL = 25  # the playground's, in % of a core
# The bound in docs/runs.md, in bytes.
AT_FIRST, A_LAYER, A_PARAMETER, AN_EPOCH, AN_HOUR = 2e5, 2e4, 20, 330, 1e6


class Sample(NamedTuple):
    seconds: float
    epochs: int
    playground: float  # resident MB, as is the worker's
    worker: float
    folder: float  # MB
    playground_cpu: float  # seconds so far


def folder_bytes(folder: RunFolder) -> int:
    total = 0
    for file in folder.path.rglob("*"):
        with suppress(FileNotFoundError):  # a picture on its way
            total += file.stat().st_size
    return total


def follow(terminal: Terminal, seconds: float) -> tuple[Run, list[Sample]]:
    terminal.wait_for("F5 Train")
    terminal.press("f5")
    terminal.wait_until(terminal.has_curve)
    run, began = Run(find_run("last")), time.monotonic()
    run.folder.send(Pace(seconds=seconds))
    [worker] = terminal.process.children()
    samples: list[Sample] = []
    print(*(f"{name:>14}" for name in Sample._fields))
    while not run.ended:
        due = time.monotonic() + seconds / SAMPLES
        while not run.ended and time.monotonic() < due:
            watch(terminal, 1)
            terminal.output = b""
            run.refresh()
        samples.append(
            Sample(
                time.monotonic() - began,
                len(run.epochs),
                *(process.memory_info().rss / 1e6 for process in (terminal.process, worker)),
                folder_bytes(run.folder) / 1e6,
                cpu_seconds(terminal.process),
            )
        )
        print(*(f"{round(value, 1):>14,}" for value in samples[-1]), flush=True)
    terminal.wait_for("Finished")
    return run, samples


def judge(run: Run, samples: list[Sample]) -> list[bool]:
    assert run.started
    *training, last = samples  # by the last, the worker has moved on to drawing the ended run
    warm = [sample for sample in training if sample.epochs >= WARM_UP * last.epochs]
    met = []
    for name, goal in MEMORY_GOALS.items():
        start, peak = getattr(warm[0], name), max(getattr(sample, name) for sample in warm)
        figure = f"{peak - start:.1f} MB, from {start:.0f} MB"
        met.append(verdict(f"{name}'s growth", figure, f"at most {goal} MB", peak - start <= goal))

    late = warm[len(warm) * 2 // 3 - 1]
    share = 100 * (last.playground_cpu - late.playground_cpu) / (last.seconds - late.seconds)
    name, goal = "playground's processor time, late in the run", PROCESSOR_GOAL
    met.append(verdict(name, f"{share:.0f}% of a core", f"at most {goal}%", share <= goal))

    network = A_LAYER * len(run.settings.model.hidden) + A_PARAMETER * run.started.parameters
    bound = (AT_FIRST + network + AN_EPOCH * last.epochs + AN_HOUR * last.seconds / 3600) / 1e6
    figure = f"{last.folder:.1f} MB after {last.epochs:,} epochs in {last.seconds / 60:.0f} min"
    return [*met, verdict("folder", figure, f"at most {bound:.1f} MB", last.folder <= bound)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--epochs", type=int, default=100_000)
    options = parser.parse_args()
    settings = [f"--set={setting}" for setting in (*SETTINGS, f"train.epochs={options.epochs}")]
    with scratch_home(), Terminal("xor", *settings, size=SIZE, COLORTERM="truecolor") as terminal:
        try:
            run, samples = follow(terminal, 60 * options.minutes)
        finally:
            with suppress(psutil.NoSuchProcess):
                for worker in terminal.process.children():
                    worker.kill()
    sys.exit(not all(judge(run, samples)))


if __name__ == "__main__":
    main()
