"""How often the diagnosis names a planted fault first, stays quiet on a sound run, and removes
the fault with its first remedy.

Each case is a problem with a recipe applied to it, and the recipes are model-labelled. A label is
checked against the outcome, without the rules: a fault must do harm, and a sound recipe must match
the problem's own settings. Cases that fail that check are left out, and counted.
"""

import argparse
import csv
import statistics
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import scratch_home, verdict
from mlplab.data.images import local_copy
from mlplab.diagnosis.diagnose import root_fault
from mlplab.diagnosis.findings import Finding
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.settings.edit import change, parse_assignments
from mlplab.settings.schema import IMAGE_SOURCES, Settings
from mlplab.training.train import train

SMALL = "model.hidden=32,32 optimizer.lr=0.003 train.epochs=40 train.batch_size=32 train.device=cpu"
PROBLEMS = {
    "xor": "data.source=xor",
    "circles": "data.source=circles",
    "moons": "data.source=moons data.noise=0.35",
    "blobs": "data.source=blobs data.noise=0.2",
    "spirals": "data.source=spirals data.noise=0.025 model.hidden=64,64 train.epochs=80",
    "sine": "data.source=sine data.noise=0.1 optimizer.lr=0.005 train.epochs=60",
    "peaks": "data.source=peaks",
}
IMAGES = (
    "data.train_size=4000 data.validation=0.03 model.hidden=64,64 optimizer.lr=0.001"
    " train.epochs=8 train.batch_size=64"
)
TABLE = "model.hidden=16,16 optimizer.lr=0.002 train.epochs=25"

SGD = "optimizer.name=sgd optimizer.lr=0.02"
SMALL_BATCHES = "train.batch_size=8 train.epochs=20"
DIVERGING = ("non_finite", "diverging", "exploding_gradients")
VANISHING, UNDERFIT, DEAD = ("vanishing_gradients",), ("underfitting",), ("dead_units",)
OSCILLATING, SATURATED = ("oscillation", "diverging"), ("saturated_units",)
OVERFIT = ("overfitting",)
# Each recipe, with the codes that would be right for it.
RECIPES: dict[str, tuple[str, ...]] = {
    "model.init=auto": (),
    "model.init=torch": (),
    "model.init=normal": (),
    "model.activation=tanh": (),
    "model.batch_norm=true": (),
    f"{SGD} optimizer.momentum=0.9": (),
    "model.activation=sigmoid optimizer.lr=0.02": (),
    "model.hidden=96,96 model.dropout=0.2": (),
    "model.hidden=128,128 train.patience=5": (),
    "model.hidden=32,32,32,32,32,32 model.init=torch": (),
    "model.hidden=32,32,32,32,32,32,32,32 model.residual=true optimizer.schedule=cosine": (),
    "model.activation=gelu optimizer.name=adamw train.label_smoothing=0.1": (),
    f"{SGD} optimizer.lr=20": DIVERGING + DEAD,
    "optimizer.lr=1": DIVERGING + DEAD,
    f"{SGD} model.hidden=64,64,64,64,64,64 model.init=normal model.init_std=1": DIVERGING,
    "model.hidden=64,64,64,64,64,64 model.init=normal model.init_std=1": DIVERGING,
    f"{SGD} data.normalize=none": DIVERGING + DEAD,
    f"{SGD} model.hidden=32,32,32,32,32 model.init=normal": VANISHING,
    f"{SGD} model.hidden=32,32,32,32,32,32 model.activation=sigmoid": VANISHING,
    f"{SGD} model.hidden={','.join(['32'] * 12)} model.init=torch": VANISHING,
    "model.init=zeros": VANISHING + DEAD,
    f"{SGD} model.activation=tanh model.init=normal model.init_std=10": SATURATED,
    "model.activation=tanh data.normalize=none": SATURATED,
    f"{SMALL_BATCHES} model.activation=leaky_relu optimizer.lr=0.15": OSCILLATING,
    f"{SMALL_BATCHES} model.activation=tanh model.hidden=16 optimizer.lr=0.3": OSCILLATING
    + SATURATED,
    "data.train_size=100 model.hidden=128,128,128 train.epochs=150 optimizer.lr=0.002": OVERFIT,
    "optimizer.lr=1e-6": UNDERFIT,
    f"{SGD} optimizer.lr=0.0001 model.init=torch": UNDERFIT,
    "model.hidden=1 model.activation=tanh": UNDERFIT,
    "model.activation=linear": UNDERFIT,
    "optimizer.weight_decay=0.7": UNDERFIT,
    "model.dropout=0.95": UNDERFIT,
}


def tables(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Write two tables of unscaled columns, a regression and an imbalanced classification."""
    random = np.random.default_rng(0)
    z = random.normal(size=(3000, 6))
    columns = (z + 4) * [1, 10, 100, 1000, 0.1, 30]
    signal = z[:, 0] + z[:, 1] * z[:, 2] / 2 + np.abs(z[:, 3]) + random.normal(0, 0.5, len(z))
    answers = {
        "prices": 200_000 + 40_000 * signal,
        "claims": np.where(signal + random.normal(size=len(z)) > 2, "yes", "no"),
    }
    for name, answer in answers.items():
        path = folder / f"{name}.csv"
        with path.open("w", newline="") as file:
            rows = ([*row, value] for row, value in zip(columns, answer, strict=True))
            csv.writer(file).writerows([[*"abcdef", "answer"], *rows])
        yield name, {"data.source": str(path), "data.target": "answer", **parsed(TABLE)}


def problems(folder: Path) -> dict[str, dict[str, Any]]:
    """Return each problem's settings by name: generated data, local images and tables."""
    images = {name: f"data.source={name} {IMAGES}" for name in IMAGE_SOURCES if local_copy(name)}
    built_in = {name: parsed(line) for name, line in (PROBLEMS | images).items()}
    return built_in | dict(tables(folder))


def parsed(line: str) -> dict[str, Any]:
    """Parse a line of KEY=VALUE words into changes of settings."""
    return parse_assignments(line.split())


def trained(settings: Settings, changes: Mapping[str, Any]) -> Run:
    """Train the settings with these changes, in this process."""
    folder = RunFolder.create(change(settings, changes), "benchmark")
    train([folder])
    return Run(folder)


def label_holds(run: Run, sound: Run, expected: tuple[str, ...]) -> bool:
    """Return whether the outcome fits the label: a fault does harm, and a sound recipe none."""
    if run.blowup or run.best is None:
        return bool(expected)
    last, lowest = run.epochs[-1].val_loss, run.best.val_loss
    if expected == OVERFIT:
        return last > 1.3 * lowest + 0.05
    reached = statistics.median(epoch.val_score for epoch in run.epochs[-3:])
    shortfall = max(epoch.val_score for epoch in sound.epochs) - reached
    return shortfall > 0.1 if expected else shortfall < 0.04 and last < 1.15 * lowest + 0.03


def first_remedy_works(run: Run, finding: Finding) -> bool:
    """Whether the first remedy ends that finding. Another fault may have been hiding behind it."""
    after = root_fault(trained(run.settings, finding.remedies[0].changes))
    return after is None or after.title != finding.title


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", default="", help="problems whose name contains this")
    args = parser.parse_args()
    results: dict[str, list[bool]] = {"named": [], "quiet": [], "remedied": []}
    left_out, costs = 0, []
    with scratch_home() as home:
        chosen = [(name, values) for name, values in problems(home).items() if args.only in name]
        for seed, (name, values) in ((seed, each) for seed in args.seeds for each in chosen):
            seeds = {"data.seed": seed, "train.seed": seed}
            sound = trained(Settings(), parsed(SMALL) | values | seeds)
            for recipe, expected in RECIPES.items():
                if "normalize" in recipe and name in PROBLEMS:
                    continue  # generated sets are already well scaled
                run = trained(sound.settings, parsed(recipe))
                if not label_holds(run, sound, expected):
                    left_out += 1
                    continue
                began = time.process_time()
                found = root_fault(run)
                costs.append(1000 * (time.process_time() - began))
                marks = {"quiet": found is None}
                if expected:
                    marks = {"named": found is not None and found.code in expected}
                if expected and found:
                    marks["remedied"] = first_remedy_works(run, found)
                for mark, right in marks.items():
                    results[mark].append(right)
                    if not right:
                        print(f"not {mark}: {name}, seed {seed}, {recipe}: {found and found.title}")
    print(f"{left_out} cases left out; one diagnosis takes {statistics.median(costs):.2f} ms")
    met = [
        verdict(mark, f"{sum(marks)}/{len(marks)}", "95%", sum(marks) >= 0.95 * len(marks))
        for mark, marks in results.items()
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
