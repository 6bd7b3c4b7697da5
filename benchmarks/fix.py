"""How often `fix` repairs a planted fault, how much it changes and costs, and whether random search
does as well for the same work.

The cases are those of benchmarks/diagnosis.py. Work is parameters × training rows × epochs, summed
over every trial, so it is the same on any machine. Its unit is a sound run of that size: the faulty
run's epochs, on its own network or on the fixed one if that is larger.
"""

import argparse
import math
import random
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from benchmarks.commands import scratch_home, spread, verdict
from benchmarks.diagnosis import PROBLEMS, RECIPES, SMALL, label_holds, parsed, problems, trained
from mlplab.diagnosis.diagnose import root_fault
from mlplab.runs.run import Run
from mlplab.runs.searches import FixRecord, fix_folder, kept_run, latest_fix
from mlplab.search.fixing import fix
from mlplab.search.trials import work
from mlplab.settings.edit import differences
from mlplab.settings.schema import Settings
from mlplab.views.searches import difference

MARGIN = {"accuracy": 0.03, "r2": 0.05}  # under the sound run's best score


class Repair(NamedTuple):
    """The outcome of one attempt to repair a faulty run."""

    repaired: bool
    changed: int
    test_score: float


def judge(run: Run, faulty: Run, sound: Run) -> Repair:
    """Compare a repaired run with the faulty run and with a sound one."""

    def best(one: Run) -> float:
        return max((epoch.val_score for epoch in one.epochs), default=-math.inf)

    repaired = not root_fault(run) and best(run) >= best(sound) - MARGIN[sound.metric]
    test = run.ended.test.score if run.ended and run.ended.test else 0
    return Repair(repaired, len(differences(faulty.settings, run.settings)), max(test, 0))


def run_fix(faulty: Run) -> tuple[Run, float]:
    """Run a fix search, and return the run that it keeps and its cost."""
    record = FixRecord(settings=faulty.settings, epochs=len(faulty.epochs))
    fix_folder(faulty.folder).begin(record)
    fix(str(faulty.folder.path))
    search = latest_fix(faulty.folder)
    assert search
    assert search.status == "finished", search.record.ended
    return kept_run(search) or faulty, search.record.cost


def random_search(faulty: Run, budget: float, rng: random.Random) -> Run:
    """Return the best run of a random search. The run that passes the budget is trained in full."""
    runs = []
    while budget > 0:
        runs.append(trained(faulty.settings, random_changes(faulty.settings, rng)))
        budget -= work(runs[-1], runs[-1].epochs_reached) or budget
    return max([faulty, *runs], key=lambda run: run.best.val_score if run.best else -math.inf)


def random_changes(settings: Settings, rng: random.Random) -> dict[str, Any]:
    """Draw settings at random from their usual ranges."""
    return {
        "data.normalize": "auto",
        "model.hidden": [rng.choice([16, 32, 64, 128])] * len(settings.model.hidden),
        "model.activation": rng.choice(["relu", "leaky_relu", "tanh", "sigmoid"]),
        "model.init": rng.choice(["torch", "kaiming", "xavier"]),
        "model.dropout": rng.choice([0.0, 0.0, 0.2, 0.5]),
        "optimizer.name": rng.choice(["sgd", "adam", "adamw"]),
        "optimizer.lr": 10 ** rng.uniform(-5, -1),
        "optimizer.momentum": rng.choice([0.0, 0.9]),
        "optimizer.weight_decay": rng.choice([0.0, 1e-5, 1e-4, 1e-3]),
        "train.batch_size": rng.choice([32, 64, 128, 256]),
    }


def cases(home: Path, seed: int, only: str, every: int) -> Iterator[tuple[str, Run, Run]]:
    """Yield each faulty run, with its label and its problem's sound run."""
    faults = [(recipe, expected) for recipe, expected in RECIPES.items() if expected]
    for index, (name, values) in enumerate(problems(home).items()):
        if only not in name:
            continue
        sound = trained(
            Settings(), parsed(SMALL) | values | {"data.seed": seed, "train.seed": seed}
        )
        for recipe, expected in faults[(index + seed) % every :: every]:
            if "normalize" in recipe and name in PROBLEMS:
                continue
            faulty = trained(sound.settings, parsed(recipe))
            if label_holds(faulty, sound, expected):
                yield f"{name}, seed {seed}, {recipe}", faulty, sound


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", default="", help="problems whose name contains this")
    parser.add_argument("--every", type=int, default=1, help="take one fault in so many")
    args = parser.parse_args()
    torch.set_flush_denormal(True)  # as a worker does
    ours, theirs, costs, times = [], [], [], []
    with scratch_home() as home:
        for seed in args.seeds:
            for label, faulty, sound in cases(home, seed, args.only, args.every):
                began = time.process_time()
                run, cost = run_fix(faulty)
                middle = time.process_time()
                whole = {"train.epochs": faulty.planned_epochs, "train.patience": 0}
                unit = trained(run.settings, whole)
                times.append((middle - began) / (time.process_time() - middle))
                size = max(work(one, faulty.planned_epochs) for one in (faulty, unit))
                searched = random_search(faulty, cost * size, random.Random(label))
                costs.append(cost)
                ours.append(judge(run, faulty, sound))
                theirs.append(judge(searched, faulty, sound))
                changes = difference(faulty.settings, run.settings).plain
                mark = "repaired" if ours[-1].repaired else "NOT REPAIRED"
                print(f"{mark}, at {cost:.1f} runs: {label}: {changes}", flush=True)
    return int(not all(verdicts(ours, theirs, costs, times)))


def verdicts(
    ours: list[Repair], theirs: list[Repair], costs: list[float], times: list[float]
) -> list[bool]:
    """Print each result beside its goal, and return whether each is met."""
    count, changed = len(ours), [one.changed for one in ours]
    repaired, by_chance = (sum(one.repaired for one in side) for side in (ours, theirs))
    test, chance_test = (statistics.fmean(o.test_score for o in side) for side in (ours, theirs))
    print(f"Processor time, in sound runs: {spread(times)}")
    return [
        verdict("repaired", f"{repaired}/{count}", "95%", repaired >= 0.95 * count),
        verdict("settings changed", spread(changed), "median 2", statistics.median(changed) <= 2),
        verdict("work, in sound runs", spread(costs), "median 3", statistics.median(costs) <= 3),
        verdict(
            "random search at that work",
            f"repairs {by_chance}/{count}, with a mean test score of {chance_test:.3f}",
            f"under fix's {repaired}/{count} and {test:.3f}",
            by_chance < repaired and chance_test < test,
        ),
    ]


if __name__ == "__main__":
    sys.exit(main())
