"""How often the rules name a planted fault first, stay quiet on a sound run, and remove the fault
with their first remedy.

Each case is a problem with a recipe applied to it, and the recipes are model-labelled. A label is
checked against the outcome, without the rules: a fault must do harm, and a sound recipe must match
the problem's own settings. Cases that fail that check are left out, and counted.

clear     Plain faults, which must raise the right code, and sound recipes.
mild      Milder faults, and two at once. The first remedy must change a planted setting, change at
          most three, and win back half of the score that was lost.
held-out  The same, with problems and recipes that the rules were not fitted to.
"""

import argparse
import csv
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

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

# Each recipe, with the settings that a right remedy would change.
RATE, PACE = "optimizer.lr", "optimizer.lr optimizer.name optimizer.momentum train.epochs"
MILD: dict[str, str] = {
    "model.dropout=0.5": "model.dropout",
    "optimizer.weight_decay=0.03": "optimizer.weight_decay",
    "optimizer.l1=0.005": "optimizer.l1",
    "optimizer.lr=0.0001": PACE,
    "optimizer.lr=0.15": RATE,
    "optimizer.name=sgd optimizer.lr=0.002": PACE,
    "train.epochs=2": PACE,
    "train.batch_size=2000": f"train.batch_size {PACE}",
    "model.hidden=3": "model.hidden",
    "model.hidden=32,2,32": "model.hidden",
    "model.batch_norm=true train.batch_size=2 train.epochs=4": "model.batch_norm train.batch_size",
    "model.activation=sigmoid model.init=zeros": "model.init",
    "model.init=normal model.init_std=3": "model.init",
    "model.output_activation=sigmoid": "model.output_activation",
    f"{SGD} model.activation=sigmoid": f"model.activation {PACE}",
    f"{SGD} data.normalize=unit": f"data.normalize {PACE}",
    "model.dropout=0.4 optimizer.lr=0.0002": f"model.dropout {PACE}",
    "model.hidden=4,4 optimizer.weight_decay=0.02": "model.hidden optimizer.weight_decay",
}
HELD_OUT: dict[str, str] = {
    "model.hidden=12,12 model.dropout=0.35": "model.dropout model.hidden",
    "optimizer.name=adamw optimizer.weight_decay=8": "optimizer.weight_decay",
    "optimizer.name=rmsprop optimizer.lr=0.08": RATE,
    "optimizer.name=sgd optimizer.lr=0.3 optimizer.momentum=0.95": f"{RATE} optimizer.momentum",
    "optimizer.name=sgd optimizer.lr=0.0003 optimizer.momentum=0.5": PACE,
    "optimizer.schedule=step optimizer.step_size=1": "optimizer.schedule optimizer.step_size",
    "model.hidden=2,64 model.activation=tanh": "model.hidden",
    "model.batch_norm=true train.batch_size=3 train.epochs=5": "model.batch_norm train.batch_size",
    "model.activation=tanh model.init=uniform model.init_std=4": "model.init",
    f"{SGD} model.hidden=24,24,24 model.init=normal model.init_std=0.02": "model.init",
    "model.output_activation=relu": "model.output_activation",
    "train.loss=mae model.output_activation=sigmoid": "train.loss model.output_activation",
    f"{SGD} optimizer.clip_norm=0.02": "optimizer.clip_norm",
    "model.activation=linear optimizer.lr=0.03": "model.activation",
    f"{SGD} model.activation=sigmoid model.hidden=20,20,20 train.batch_size=99": "model.activation",
    "data.normalize=none model.dropout=0.3": "data.normalize model.dropout",
}
HELD_OUT_PROBLEMS = {
    "dense spirals": "data.source=spirals data.samples=3000 data.noise=0.04 optimizer.lr=0.006",
    "noisy peaks": "data.source=peaks data.samples=900 data.noise=0.15",
    "few circles": "data.source=circles data.samples=600 data.noise=0.1",
}
HARM = 0.03  # the least score that a mild fault must cost, for its case to count
GOALS = {"clear": 0.95, "mild": 0.8, "held-out": 0.8}


class Case(NamedTuple):
    """A trained recipe, and how the rules did on it. It has no marks if its label did not hold."""

    recipe: str
    run: Run
    marks: dict[str, bool]


def held_out_tables(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Write a smooth regression with useless columns, and five classes in skewed columns."""
    random = np.random.default_rng(1)
    u = random.uniform(size=(1500, 8))
    smooth = 10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + 10 * u[:, 3]
    yield "smooth", written(folder / "smooth.csv", 50 * u, smooth + random.normal(size=len(u)))
    z = random.normal(size=(2000, 10))
    logits = np.abs(z @ random.normal(size=(10, 5))) + random.gumbel(size=(len(z), 5)) / 4
    grades = np.array(list("ABCDE"))[logits.argmax(1)]
    yield "grades", written(folder / "grades.csv", 20 * np.exp(z / 2), grades)


def written(path: Path, columns: Any, answer: Any) -> dict[str, Any]:
    """Write a table, and return the settings that train on it."""
    with path.open("w", newline="") as file:
        names = [f"x{place}" for place in range(columns.shape[1])]
        rows = ([*row, value] for row, value in zip(columns, answer, strict=True))
        csv.writer(file).writerows([[*names, "answer"], *rows])
    return {"data.source": str(path), "data.target": "answer"}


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
        yield name, written(folder / f"{name}.csv", columns, answer) | parsed(TABLE)


def problems(folder: Path, cases: str) -> dict[str, dict[str, Any]]:
    """Return each problem's settings by name: generated data, local images and tables."""
    if cases == "held-out":
        generated = {name: parsed(line) for name, line in HELD_OUT_PROBLEMS.items()}
        return generated | dict(held_out_tables(folder))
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


def best_score(run: Run) -> float:
    """Return the best validation score of any epoch, and at least −1."""
    return max([-1.0, *run.epochs.column("val_score")])


def clear_cases(sound: Run) -> Iterator[Case]:
    """Train and mark each plain fault and each sound recipe."""
    for recipe, expected in RECIPES.items():
        if "normalize" in recipe and sound.settings.data.source in PROBLEMS:
            continue  # generated sets are already well scaled
        run = trained(sound.settings, parsed(recipe))
        found, marks = root_fault(run), {}
        if label_holds(run, sound, expected):
            marks = {"quiet": found is None}
            if expected:
                marks = {"named": found is not None and found.code in expected}
            if expected and found:
                marks["remedied"] = first_remedy_works(run, found)
        yield Case(recipe, run, marks)


def is_named(run: Run, found: Finding | None, sound: Run, keys: str) -> bool:
    """Whether the first remedy is small, changes one of `keys`, and wins back half the score."""
    changes = found.remedies[0].changes if found and found.remedies else {}
    if len(changes) > 3 or changes.keys().isdisjoint(keys.split()):
        return False
    return best_score(trained(run.settings, changes)) >= (best_score(run) + best_score(sound)) / 2


def mild_cases(sound: Run, recipes: Mapping[str, str]) -> Iterator[Case]:
    """Train and mark each mild fault."""
    yield Case("as it is", sound, {"quiet": root_fault(sound) is None})
    for recipe, keys in recipes.items():
        run = trained(sound.settings, parsed(recipe))
        found, lost, marks = root_fault(run), best_score(sound) - best_score(run), {}
        if lost >= HARM:
            marks = {"noticed": found is not None, "named": is_named(run, found, sound, keys)}
        yield Case(recipe, run, marks)


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cases", choices=GOALS, default="clear")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", default="", help="problems whose name contains this")
    args = parser.parse_args()
    results: dict[str, list[bool]] = defaultdict(list)
    left_out, costs = 0, []
    with scratch_home() as home:
        available = problems(home, args.cases)
        chosen = [one for one in available.items() if args.only in one[0]]
        if not chosen:
            parser.error(f"no such problem; the problems are {', '.join(available)}")
        for seed, (name, values) in product(args.seeds, chosen):
            seeds = {"data.seed": seed, "train.seed": seed}
            sound = trained(Settings(), parsed(SMALL) | values | seeds)
            recipes = MILD if args.cases == "mild" else HELD_OUT
            for case in clear_cases(sound) if args.cases == "clear" else mild_cases(sound, recipes):
                began = time.process_time()
                found = root_fault(case.run)
                costs.append(1000 * (time.process_time() - began))
                left_out += not case.marks
                for mark, right in case.marks.items():
                    results[mark].append(right)
                    if not right:
                        title = found and found.title
                        print(f"not {mark}: {name}, seed {seed}, {case.recipe}: {title}")
    print(f"{left_out} cases left out; one diagnosis takes {statistics.median(costs):.2f} ms")
    goal = GOALS[args.cases]
    met = [
        verdict(mark, f"{sum(marks)}/{len(marks)}", f"{goal:.0%}", sum(marks) >= goal * len(marks))
        for mark, marks in results.items()
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
