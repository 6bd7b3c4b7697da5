"""Many kinds of network beside the tuned loop. None may be slower than it.

A stack is the networks of a run with several folds, beside the loop run once for each.
"""

import argparse
import statistics
import sys
from typing import Any

from benchmarks import peers
from benchmarks.commands import scratch_home, spread, verdict
from benchmarks.training import mlplab_seconds, peer_seconds
from mlplab.settings.edit import change
from mlplab.settings.keys import keys
from mlplab.settings.schema import Settings

SMALL = {"data.source": "blobs", "data.samples": 6000, "train.epochs": 4}
IMAGES = {
    "data.source": "fashion-mnist",
    "data.train_size": 12288,
    "data.validation": 0.03,
    "model.hidden": [256, 256],
    "train.batch_size": 128,
    "train.epochs": 4,
}
FEW = {"data.train_size": 1000}
CASES: dict[str, dict[str, Any]] = {
    **{
        name: IMAGES | {"model.activation": name}
        for name in keys()["model.activation"].choices
        if name != "swish"
    },
    "sgd with momentum": IMAGES | {"optimizer.name": "sgd", "optimizer.momentum": 0.9},
    "adamw with decay": IMAGES | {"optimizer.name": "adamw", "optimizer.weight_decay": 0.01},
    "adam with decay": IMAGES | {"optimizer.weight_decay": 1e-4},
    "clipping": IMAGES | {"optimizer.clip_norm": 1},
    "batch norm": IMAGES | {"model.batch_norm": True},
    "residual": IMAGES | {"model.residual": True, "model.hidden": [256] * 4},
    "flips and shifts": IMAGES | {"data.augment": ["flip", "shift"]},
    "no hidden layer": IMAGES | {"model.hidden": []},
    "images, batch 1": IMAGES | FEW | {"train.batch_size": 1},
    "images, batch 8": IMAGES | FEW | {"train.batch_size": 8},
    "images, batch 1,024": IMAGES | {"train.batch_size": 1024},
    "images, batch 4,096": IMAGES | {"train.batch_size": 4096},
    "batch norm, batch 4,096": IMAGES | {"train.batch_size": 4096, "model.batch_norm": True},
    "images, width 2": IMAGES | {"model.hidden": [2]},
    "images, width 4,096": IMAGES | {"model.hidden": [4096], "data.train_size": 4096},
    "small, batch 1": SMALL | FEW | {"train.batch_size": 1},
    "small, batch 4,096": SMALL | {"train.batch_size": 4096, "data.samples": 100_000},
    "small, width 2": SMALL | {"model.hidden": [2, 2]},
    "small, width 4,096": SMALL | FEW | {"model.hidden": [4096, 4096], "train.batch_size": 256},
    "small, batch norm": SMALL | {"model.batch_norm": True},
    "small, gelu": SMALL | {"model.activation": "gelu"},
    "regression": SMALL | {"data.source": "peaks"},
    "depth 50": SMALL | {"model.hidden": [64] * 50, "model.residual": True},
    "depth 50, batch norm": SMALL | {"model.hidden": [32] * 50, "model.batch_norm": True},
    "stack of 5, images": IMAGES | {"data.folds": 5},
    "stack of 5, images, batch 1,024": IMAGES | {"data.folds": 5, "train.batch_size": 1024},
    "stack of 5, small, width 256": SMALL | {"data.folds": 5, "model.hidden": [256, 256]},
    "stack of 20, small": SMALL | {"data.folds": 20},
}


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose name has one of these")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    names = [name for name in CASES if any(part in name for part in args.only)]
    if not names:
        parser.error(f"no such case; the cases are: {'; '.join(CASES)}")
    met = []
    with scratch_home() as home:
        for name in names:
            values = CASES[name] | {"train.device": args.device}
            job = peers.Job(change(Settings(), values))
            ratios = [
                job.data.folds * peer_seconds(peers.tuned, job) / mlplab_seconds(home, values)
                for _ in range(args.rounds)
            ]
            met.append(verdict(name, spread(ratios, "×"), "1×", statistics.median(ratios) >= 1))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
