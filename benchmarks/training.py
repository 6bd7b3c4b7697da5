"""Epoch time beside other ways to train the same network, in turns, and peak memory.

Needs the `bench` extra and a local copy of Fashion-MNIST. mlplab is timed through `mlplab run`,
probes included. A ratio is the peer's time over mlplab's: the median of the rounds. The first
epoch, in which JAX compiles, is left out. JAX is also set beside mlplab as a whole command:
imports, reading the data, compiling and every epoch. It always runs in fp32.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import peers
from benchmarks.commands import Measured, mlplab, preset_file, scratch_home, spread, verdict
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
    "wide": IMAGES | {"model.hidden": [1024, 512], "model.dropout": 0.1, "train.batch_size": 512},
}
ON_A_GPU = {"tuned": {"baseline": 8, "textbook": 8}, "compiled": {"baseline": 2, "textbook": 2}}
# The least ratio of epoch times, by device and precision, then peer, then workload.
GOALS = {
    ("cpu", "fp32"): {
        "tuned": {"toy": 6, "baseline": 2.5, "textbook": 1.3, "wide": 1},
        "jax": {"baseline": 0.85, "textbook": 1, "wide": 1},
    },
    ("cpu", "bf16"): {"tuned": {"textbook": 1.5}, "jax": {"textbook": 1.4, "wide": 1.8}},
    ("cuda", "fp32"): ON_A_GPU,
    ("cuda", "bf16"): ON_A_GPU,
}
Peer = Callable[[peers.Job], list[float]]
IN_PROCESS: dict[str, Peer] = {
    "tuned": peers.tuned,
    "compiled": partial(peers.tuned, compiled=True),
    "dataloader": peers.dataloader,
    "lightning": peers.lightning,
    "scikit-learn": peers.scikit_learn,
}
PEERS = ["jax", *IN_PROCESS, "floor"]
CPU_ONLY = ("jax", "scikit-learn")


def peer_seconds(peer: Peer, job: peers.Job) -> float:
    """Time a peer's epoch after the first. The tuned loop gets its best thread count."""
    times = []
    for threads in peers.THREAD_COUNTS if peer is peers.tuned else [peers.ALL_THREADS]:
        torch.set_num_threads(threads)
        times.append(statistics.median(peer(job)[1:]))
    return min(times)


def mlplab_seconds(home: Path, values: dict[str, Any]) -> float:
    """Time mlplab's epoch after the first."""
    return _epoch_seconds(_mlplab_run(home, values))


def _mlplab_run(home: Path, values: dict[str, Any]) -> Measured:
    command = mlplab("run", preset_file(home, values), "--json")
    run = command.json
    if run["status"] != "finished" or run["notices"]:  # such as no CUDA graph, or no bf16
        sys.exit(f"Not a fair timing: {run['status']} {run['notices']}")
    return command


def _jax_command(home: Path, job: peers.Job) -> list[str]:
    """Write the job's rows for JAX, with images as compressed bytes, as mlplab finds them."""
    arrays, settings, data = {}, job.settings, job.data
    for part, rows in (("train", job.dataset.train), ("validation", job.dataset.validation)):
        arrays[f"{part}_x"] = (
            rows.x if data.image_shape else job.dataset.preprocessing.inputs(rows.x)
        )
        arrays[f"{part}_y"] = rows.y.astype(np.int32)
    np.savez_compressed(home / "rows.npz", **arrays)
    recipe = {
        "widths": [data.inputs, *settings.model.hidden, data.outputs],
        "dropout": [layer.dropout for layer in settings.model.layers],
        "optimizer": settings.optimizer.name,
        "lr": settings.optimizer.lr,
        "batch_size": settings.train.batch_size,
        "epochs": settings.train.epochs,
    }
    return [sys.executable, "-m", "benchmarks.jax_peer", str(home / "rows.npz"), json.dumps(recipe)]


def _jax_run(command: list[str]) -> Measured:
    """Run JAX in a process of its own, so that its threads are gone before mlplab starts."""
    began = time.perf_counter()
    output = subprocess.check_output(command, text=True)
    return Measured(output, time.perf_counter() - began, 0)


def _epoch_seconds(run: Measured) -> float:
    return statistics.median(epoch["seconds"] for epoch in run.json["epochs"][1:])


def _print_whole_runs(work: str, pairs: list[tuple[Measured, Measured]]) -> None:
    """Print mlplab's and JAX's whole commands, with the accuracy that shows both to have learnt."""
    ratios = [theirs.seconds / ours.seconds for ours, theirs in pairs]
    print(f"      {work} against jax, as whole commands: {spread(ratios, '×')}")
    for name, runs in zip(("mlplab", "jax"), zip(*pairs, strict=True), strict=True):
        seconds, epochs = spread([run.seconds for run in runs], " s"), runs[0].json["epochs"]
        print(
            f"        {name}: {seconds} for {len(epochs)} epochs, to {epochs[-1]['val_score']:.1%}"
        )


def compare(
    home: Path, work: str, values: dict[str, Any], names: list[str], rounds: int
) -> dict[str, list[float]]:
    """Run each peer and mlplab in turns, print the times, and return each peer's epoch ratios."""
    job = peers.Job(change(Settings(), values))
    jax_command = _jax_command(home, job) if "jax" in names else []
    our_epochs, ratios, beside_jax = [], defaultdict(list), []
    for _, name in product(range(rounds), names):
        if name == "jax":
            jax_run = _jax_run(jax_command)
            theirs = _epoch_seconds(jax_run)
        else:
            theirs = peers.products(job) if name == "floor" else peer_seconds(IN_PROCESS[name], job)
        run = _mlplab_run(home, values)
        our_epochs.append(_epoch_seconds(run))
        ratios[name].append(theirs / our_epochs[-1])
        if name == "jax":
            beside_jax.append((run, jax_run))
    print(f"      {work}: mlplab takes {spread(our_epochs, ' s')} an epoch")
    if beside_jax:
        _print_whole_runs(work, beside_jax)
    return ratios


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="+", choices=PEERS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-memory", action="store_true", help="leave out the peak memory")
    args = parser.parse_args()
    on_cpu = args.device == "cpu"
    left_out = ("compiled",) if on_cpu else CPU_ONLY
    names = args.peers or [name for name in PEERS if name not in left_out]
    if not on_cpu and set(names) & set(CPU_ONLY):
        parser.error(f"{' and '.join(CPU_ONLY)} are peers only on the CPU")

    goals, met = GOALS[args.device, args.precision], []
    with scratch_home() as home:
        for work in args.work:
            values = WORKLOADS[work] | {
                "train.device": args.device,
                "train.precision": args.precision,
            }
            for name, ratios in compare(home, work, values, names, args.rounds).items():
                label, figure = f"{work} against {name}", spread(ratios, "×")
                if goal := goals.get(name, {}).get(work):
                    met.append(
                        verdict(label, figure, f"{goal}×", statistics.median(ratios) >= goal)
                    )
                else:
                    print(f"      {label}: {figure}", flush=True)
        if on_cpu and not args.no_memory:
            run = mlplab("run", "fashion", "--set", "train.device=cpu", memory=True)
            peak = run.peak_bytes / 1e9
            met.append(verdict("fashion, peak memory", f"{peak:.2f} GB", "1.2 GB", peak < 1.2))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
