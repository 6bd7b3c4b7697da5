"""The test accuracy of the two record presets, and the time of the whole command, over seeds.

With --against, instead, how much sooner `fashion-fast` passes 90% than with another `mlplab`, in
turns. Each side uses its own preset. The goal is for the whole command, which must end above 90% on
the test set, and for the `mlplab` of release 0.1.0.
"""

import argparse
import math
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from itertools import accumulate
from pathlib import Path

from benchmarks.commands import MLPLAB, Measured, mlplab, scratch_home, spread, verdict

# The mean accuracy to beat, and the most seconds.
GOALS = {"fashion-fast": (0.9, 15), "fashion-best": (0.923, 300)}
PASS, SHARE_OF_THE_TIME = 0.9, 0.75


def record(preset: str, seeds: int) -> list[bool]:
    """Run a preset with each seed, and return whether each goal is met."""
    scores, times = [], []
    with scratch_home():
        for seed in range(seeds):
            done = mlplab("run", preset, "--set", f"train.seed={seed}", "--json")
            scores.append(done.json["test"]["score"])
            times.append(done.seconds)
            print(f"      seed {seed}: {scores[-1]:.2%} in {times[-1]:.1f} s", flush=True)
    (accuracy, seconds), mean, slowest = GOALS[preset], statistics.mean(scores), max(times)
    return [
        verdict(f"{preset}, mean", f"{mean:.2%}", f"over {accuracy:.2%}", mean > accuracy),
        verdict(f"{preset}, slowest", f"{slowest:.1f} s", f"{seconds} s", slowest <= seconds),
    ]


def _run(program: list[str], *args: str) -> Measured:
    """Run in a home of its own, since one version need not read another's."""
    with scratch_home():
        began = time.perf_counter()
        output = subprocess.check_output(
            [*program, "run", *args, "--json"], stderr=subprocess.DEVNULL, text=True
        )
        return Measured(output, time.perf_counter() - began, 0)


def _training_until_passed(run: Measured) -> float:
    """Sum the epochs' seconds until validation accuracy passes 90%. Infinite if it never does."""
    epochs = run.json["epochs"]
    ends = zip(epochs, accumulate(epoch["seconds"] for epoch in epochs), strict=True)
    return next((seconds for epoch, seconds in ends if epoch["val_score"] > PASS), math.inf)


def side_by_side(other: Path, seeds: int) -> list[bool]:
    """Run `fashion-fast` here and with the other program, and return whether each goal is met."""
    sides = [("this one", MLPLAB), ("the other", [str(other.absolute())])]
    for _, program in sides:
        _run(program, "xor")  # so that neither side pays for compiling its modules
    runs = defaultdict(list)
    for seed in range(seeds):
        for name, program in reversed(sides) if seed % 2 else sides:
            run = _run(program, "fashion-fast", "--set", f"train.seed={seed}")
            runs[name].append(run)
            whole = f"{run.json['test']['score']:.2%} in {run.seconds:.2f} s"
            passed = f"{PASS:.0%} on validation after {_training_until_passed(run):.2f} s of epochs"
            print(f"      seed {seed}, {name}: {whole}; {passed}", flush=True)
    pairs = list(zip(runs["this one"], runs["the other"], strict=True))
    training = [
        _training_until_passed(ours) / _training_until_passed(theirs) for ours, theirs in pairs
    ]
    print(f"      epochs until {PASS:.0%} on validation, over the other's: {spread(training)}")
    shares = [ours.seconds / theirs.seconds for ours, theirs in pairs]
    lowest = min(run.json["test"]["score"] for run in runs["this one"])
    soon = statistics.median(shares) <= SHARE_OF_THE_TIME
    return [
        verdict("lowest test accuracy", f"{lowest:.2%}", f"over {PASS:.0%}", lowest > PASS),
        verdict(
            "whole command, over the other's", spread(shares), f"at most {SHARE_OF_THE_TIME}", soon
        ),
    ]


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--presets", nargs="+", choices=GOALS, default=list(GOALS))
    choice.add_argument("--against", type=Path, metavar="MLPLAB", help="another mlplab program")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if args.against:
        return int(not all(side_by_side(args.against, args.seeds)))
    met = [ok for preset in args.presets for ok in record(preset, args.seeds)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
