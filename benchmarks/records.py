"""The test accuracy of the two record presets, and the time of the whole command, over seeds."""

import argparse
import statistics
import sys

from benchmarks.commands import mlplab, scratch_home, verdict

# The mean accuracy to beat, and the most seconds. 91.63% is Nøkland and Eidnes's, arXiv 1901.06656.
GOALS = {"fashion-fast": (0.9, 15), "fashion-best": (0.9163, 300)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=GOALS, default=list(GOALS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    met = []
    with scratch_home():
        for preset in args.presets:
            scores, times = [], []
            for seed in range(args.seeds):
                done = mlplab("run", preset, "--set", f"train.seed={seed}", "--json")
                scores.append(done.json["test"]["score"])
                times.append(done.seconds)
                print(f"      seed {seed}: {scores[-1]:.2%} in {times[-1]:.1f} s", flush=True)
            (accuracy, seconds), mean, slowest = GOALS[preset], statistics.mean(scores), max(times)
            met += [
                verdict(f"{preset}, mean", f"{mean:.2%}", f"over {accuracy:.2%}", mean > accuracy),
                verdict(
                    f"{preset}, slowest", f"{slowest:.1f} s", f"{seconds} s", slowest <= seconds
                ),
            ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
