"""Epoch time beside other ways to train the same network, in turns, and peak memory.

Needs the `bench` extra and a local copy of Fashion-MNIST. mlplab is timed through `mlplab run`,
probes included. A ratio is the peer's epoch time over mlplab's: the median of the rounds.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks import peers
from benchmarks.commands import mlplab, preset_file, scratch_home, spread, verdict
from mlplab.settings.edit import change
from mlplab.settings.schema import Settings

IMAGES = {
    "data.source": "fashion-mnist",
    "data.normalize": "unit",
    "data.validation": "test",
    "train.epochs": 3,
}
TOY = {
    "data.source": "spirals",
    "data.samples": 8000,
    "data.validation": 0.2,
    "data.test": 0,
    "model.hidden": [16, 16],
    "train.batch_size": 32,
    "train.epochs": 10,
}
SGD = {"optimizer.name": "sgd", "optimizer.lr": 0.1}
WORKLOADS = {
    "toy": TOY,
    "baseline": IMAGES | {"model.hidden": [256, 128], "model.dropout": 0.5, "train.batch_size": 64},
    "textbook": IMAGES | SGD | {"model.hidden": [256], "train.batch_size": 256},
}
GOALS = {
    "cpu": {("toy", "tuned"): 6, ("baseline", "tuned"): 2.5, ("textbook", "tuned"): 1.3},
    "cuda": {
        (work, peer): goal
        for work in ("baseline", "textbook")
        for peer, goal in (("tuned", 8), ("compiled", 2))
    },
}
BF16_GOALS = {("textbook", "tuned"): 1.5}
Peer = Callable[[peers.Job], list[float]]
PEERS: dict[str, Peer] = {
    "tuned": peers.tuned,
    "compiled": partial(peers.tuned, compiled=True),
    "dataloader": peers.dataloader,
    "lightning": peers.lightning,
    "scikit-learn": peers.scikit_learn,
    "floor": peers.products,
}
ALL_THREADS = torch.get_num_threads()


def peer_seconds(peer: Peer, job: peers.Job) -> float:
    """The first epoch warms up. The tuned loop and the floor get their best thread count."""
    times = []
    for threads in {1, ALL_THREADS} if peer in (peers.tuned, peers.products) else {ALL_THREADS}:
        torch.set_num_threads(threads)
        times.append(statistics.median(peer(job)[1:]))
    return min(times)


def mlplab_seconds(home: Path, values: dict[str, Any]) -> float:
    run = mlplab("run", preset_file(home, values), "--json").json
    if run["status"] != "finished" or run["notices"]:  # such as no CUDA graph, or no bf16
        sys.exit(f"Not a fair timing: {run['status']} {run['notices']}")
    return statistics.median(epoch["seconds"] for epoch in run["epochs"][1:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="+", choices=PEERS)
    parser.add_argument("--device", choices=GOALS, default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    on_cpu = args.device == "cpu"
    left_out = "compiled" if on_cpu else "scikit-learn"
    names = args.peers or [name for name in PEERS if name != left_out]

    goals = GOALS[args.device] | (BF16_GOALS if on_cpu and args.precision == "bf16" else {})
    met = []
    with scratch_home() as home:
        for work in args.work:
            values = WORKLOADS[work] | {
                "train.device": args.device,
                "train.precision": args.precision,
            }
            job = peers.Job(change(Settings(), values))
            ours, ratios = [], {name: [] for name in names}
            for _ in range(args.rounds):
                for name in names:
                    theirs = peer_seconds(PEERS[name], job)
                    ours.append(mlplab_seconds(home, values))
                    ratios[name].append(theirs / ours[-1])
            print(f"      {work}: mlplab takes {spread(ours, ' s')} an epoch")
            for name, rounds in ratios.items():
                label, figure = f"{work} against {name}", spread(rounds, "×")
                if goal := goals.get((work, name)):
                    met.append(
                        verdict(label, figure, f"{goal}×", statistics.median(rounds) >= goal)
                    )
                else:
                    print(f"      {label}: {figure}", flush=True)
        if on_cpu:
            run = mlplab("run", "fashion", "--set", "train.device=cpu", memory=True)
            peak = run.peak_bytes / 1e9
            met.append(verdict("fashion, peak memory", f"{peak:.2f} GB", "1.2 GB", peak < 1.2))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
