"""Check and time the whole CUDA path on a real GPU: its tests, single runs, and a stack of 64.

Needs the `bench` extra, pytest, and a local copy of Fashion-MNIST. The exit code is 1 if a test
fails or a goal is missed, and 2 if there is no GPU.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.commands import mlplab, preset_file, scratch_home, spread, verdict
from benchmarks.training import WORKLOADS
from mlplab.training.hardware import cuda

STACK, STACK_GOAL = 64, 4


def passes(*arguments: str) -> bool:
    """Run a Python module from the top of the repository, and say whether it succeeded."""
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[1], check=False).returncode == 0


def stack_seconds(home: Path, values: dict[str, Any], seeds: int) -> float:
    """Return the time of an epoch of so many networks, which must all train in one stack."""
    runs = mlplab("sweep", preset_file(home, values), "--seeds", str(seeds), "--json").json["runs"]
    for run in runs:
        if run["status"] != "finished" or run["notices"]:  # such as no CUDA graph, or no GPU
            sys.exit(f"Not a fair timing: {run['status']} {run['notices']}")
    # The members of a stack share each epoch's time. The first epoch captures the graphs.
    stacks = {tuple(epoch["seconds"] for epoch in run["epochs"][1:]) for run in runs}
    if len(stacks) > 1:
        sys.exit(f"Not a fair timing: the {seeds} networks were split into {len(stacks)} stacks.")
    seconds: float = statistics.median(stacks.pop())
    return seconds


def a_stack_against_one(values: dict[str, Any], rounds: int) -> bool:
    """Time a stack and one network in turns, and say whether the stack meets its goal."""
    with scratch_home() as home:
        ratios = [
            stack_seconds(home, values, STACK) / stack_seconds(home, values, 1)
            for _ in range(rounds)
        ]
    return verdict(
        f"an epoch of {STACK} networks over one",
        spread(ratios, "×"),
        f"at most {STACK_GOAL}×",
        statistics.median(ratios) <= STACK_GOAL,
    )


def main() -> int:
    """Run the tests and then the timings, and return the exit code."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if not cuda.cards():
        reason = cuda.startup_problem() or "torch lists none on this machine."
        print(f"There is no CUDA GPU, so nothing was checked or timed: {reason}", file=sys.stderr)
        return 2
    if not passes("pytest", "-q", "-m", "gpu"):
        print("The GPU tests failed, so nothing was timed.", file=sys.stderr)
        return 1
    options = f"--device cuda --work baseline textbook --peers tuned --rounds {args.rounds}"
    single = passes("benchmarks.training", *options.split())
    stacked = a_stack_against_one(WORKLOADS["baseline"] | {"train.device": "cuda:0"}, args.rounds)
    return int(not (single and stacked))


if __name__ == "__main__":
    sys.exit(main())
