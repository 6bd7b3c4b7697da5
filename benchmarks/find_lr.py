"""Whether the rate from `find-lr` trains to within a point of the best of a ten-rate grid."""

import argparse
import math
import sys
from itertools import product

from benchmarks.commands import mlplab, preset_file, scratch_home, verdict
from benchmarks.diagnosis import parsed, tables

GRID = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0)
POINT = 0.01
# Enough validation rows that a point is more than their noise.
ROWS = "data.samples=6000 data.validation=0.4"
PROBLEMS = {
    "spirals, Adam": f"data.source=spirals {ROWS} train.epochs=30",
    "peaks, SGD with momentum": f"data.source=peaks {ROWS} optimizer.name=sgd"
    " optimizer.momentum=0.9 model.activation=tanh train.epochs=20",
    "images, Adam with dropout": "data.source=fashion-mnist data.train_size=8000"
    " data.validation=0.1 model.hidden=128,64 model.dropout=0.2 train.epochs=8",
    "images, plain SGD on a cosine": "data.source=fashion-mnist data.train_size=8000"
    " data.validation=0.1 data.normalize=unit model.hidden=128 optimizer.name=sgd"
    " optimizer.schedule=cosine train.batch_size=128 train.epochs=8",
}
TABLE = "model.hidden=32,32,32,32 model.batch_norm=true optimizer.name=adamw data.validation=0.3"


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", default="", help="problems whose name contains this")
    args = parser.parse_args()
    met = []
    with scratch_home() as home:
        problems = {name: parsed(line) for name, line in PROBLEMS.items()}
        problems["a table, AdamW with batch norm"] = dict(tables(home))["prices"] | parsed(TABLE)
        chosen = [one for one in problems.items() if args.only in one[0]]
        if not chosen:
            parser.error(f"no such problem; the problems are: {'; '.join(problems)}")
        for seed, (name, values) in product(args.seeds, chosen):
            preset = preset_file(home, values | {"data.seed": seed, "train.seed": seed})
            found = mlplab("find-lr", preset, "--json").json
            rates = ",".join(map(str, sorted({*GRID, found["lr"]})))
            runs = mlplab("sweep", preset, "--over", f"optimizer.lr={rates}", "--json").json
            scores = {
                run["settings"]["optimizer"]["lr"]: run["val_score"] or -math.inf
                for run in runs["runs"]
            }
            ours, best = scores[found["lr"]], max(GRID, key=scores.__getitem__)
            figure = f"{found['lr']:g} scores {ours:.3f}, for the work of {found['cost']:.1f} runs"
            goal = f"within {POINT} of {best:g}'s {scores[best]:.3f}"
            met.append(verdict(f"{name}, seed {seed}", figure, goal, ours >= scores[best] - POINT))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
