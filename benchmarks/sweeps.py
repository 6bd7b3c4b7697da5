"""Sweeps, as whole commands with their start-up, beside the tuned loop run once for each member."""

import argparse
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.commands import mlplab, preset_file, scratch_home, spread, verdict
from benchmarks.training import TOY, peer_seconds
from mlplab.settings.edit import change
from mlplab.settings.schema import Settings
from mlplab.sweeps.ranking import standings
from mlplab.sweeps.store import find_sweep
from mlplab.views.leaderboard import leaderboard

SEEDS = 32
TABLE = {"model.hidden": [64, 64], "train.batch_size": 128, "train.epochs": 60}


def against_the_loop(
    home: Path, name: str, values: dict[str, Any], goal: float, rounds: int
) -> bool:
    """Time a sweep of seeds beside the tuned loop, and say whether it meets its goal."""
    values = values | {"train.device": "cpu"}
    job, ratios = peers.Job(change(Settings(), values | {"train.epochs": 8})), []
    for _ in range(rounds):
        theirs = peer_seconds(peers.tuned, job) * values["train.epochs"] * SEEDS
        ours = mlplab("sweep", preset_file(home, values), "--seeds", str(SEEDS), "--json")
        ratios.append(theirs / ours.seconds)
    return verdict(
        f"{name}, {SEEDS} seeds", spread(ratios, "×"), f"{goal}×", statistics.median(ratios) >= goal
    )


def a_thousand_runs() -> bool:
    """Measure the peak memory of a sweep of 1,000 runs, and say whether it meets its goal."""
    rates = ",".join(f"{1e-4 * 1.3**n:.3g}" for n in range(25))
    axes = ("--over", f"optimizer.lr={rates}", "--over", "model.hidden=[8],[32],[8,8],[32,32]")
    result = mlplab("sweep", "xor", *axes, "--seeds", "10", "--json", memory=True)
    sweep, began = find_sweep("sweep"), time.perf_counter()
    sweep.refresh()
    leaderboard(sweep, standings(sweep.entries))
    redraw, peak = time.perf_counter() - began, result.peak_bytes / 1e9
    figure = f"{peak:.2f} GB, in {result.seconds:.0f} s; ranking takes {redraw * 1000:.0f} ms"
    return verdict(f"{len(sweep.runs):,} runs", figure, "2 GB", peak < 2)


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", nargs=2, metavar=("FILE", "TARGET"), help="also sweep a table")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with scratch_home() as home:
        met = [against_the_loop(home, "toy", TOY | {"train.epochs": 200}, 30, args.rounds)]
        if args.table:
            path, target = Path(args.table[0]).absolute(), args.table[1]
            values = TABLE | {"data.source": str(path), "data.target": target}
            met.append(against_the_loop(home, path.name, values, 7, args.rounds))
        met.append(a_thousand_runs())
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
