"""How often `diagnose` names a planted fault and `fix` repairs it, and how long `diagnose` takes.

The cases are the mild or the held-out ones of benchmarks/diagnosis.py, and are marked as there.
A run is repaired if it ends within a margin of the problem's own settings, and harmed if it ends
that far under the run that `fix` was given.
"""

import argparse
import statistics
import sys
from collections import defaultdict
from itertools import product

import torch

from benchmarks import diagnosis
from benchmarks.commands import mlplab, scratch_home, spread, verdict
from benchmarks.diagnosis import best_score, parsed, trained
from mlplab.diagnosis.tested import current_findings
from mlplab.runs.run import Run
from mlplab.runs.searches import FixRecord, fix_folder, kept_run, latest_fix
from mlplab.search.fixing import fix
from mlplab.settings.edit import differences
from mlplab.settings.schema import Settings

MARGIN = {"accuracy": 0.03, "r2": 0.05}
GOALS = {"named": 0.9, "repaired": 0.9, "unharmed": 1.0}
TOYS = (
    "xor circles sine peaks spirals xor-linear broken-nan broken-oscillation broken-overfit"
    " broken-underfit broken-vanishing broken-exploding"
)


def fixed(run: Run) -> Run:
    """Return the run that `fix` keeps. Its tested findings stay with the given run."""
    fix_folder(run.folder).begin(FixRecord(settings=run.settings, epochs=len(run.epochs)))
    fix(str(run.folder.path))
    search = latest_fix(run.folder)
    assert search
    assert search.status == "finished", search.record.ended
    return kept_run(search) or run


def marks(run: Run, kept: Run, sound: Run, keys: str) -> dict[str, bool]:
    """Mark the tested finding and the fixed run of one planted fault."""
    found = next((one for one in current_findings(run) if one.severity != "info"), None)
    margin = MARGIN[sound.metric]
    return {
        "named": diagnosis.is_named(run, found, sound, keys),
        "repaired": best_score(kept) >= best_score(sound) - margin,
        "unharmed": best_score(kept) >= best_score(run) - margin,
    }


def success_rates(cases: str, seeds: list[int], every: int) -> list[bool]:
    """Diagnose and fix one in every so many faults, and return whether each goal is met."""
    results: dict[str, list[bool]] = defaultdict(list)
    recipes = list((diagnosis.MILD if cases == "mild" else diagnosis.HELD_OUT).items())
    changed = []
    with scratch_home() as home:
        problems = enumerate(diagnosis.problems(home, cases).items())
        for seed, (index, (name, values)) in product(seeds, problems):
            own = parsed(diagnosis.SMALL) | values | {"data.seed": seed, "train.seed": seed}
            sound = trained(Settings(), own)
            for recipe, keys in recipes[(index + seed) % every :: every]:
                run = trained(sound.settings, parsed(recipe))
                if best_score(sound) - best_score(run) < diagnosis.HARM:
                    continue
                kept = fixed(run)
                changed.append(len(differences(run.settings, kept.settings)))
                for mark, right in marks(run, kept, sound, keys).items():
                    results[mark].append(right)
                    if not right:
                        title = current_findings(run)[0].title
                        print(f"not {mark}: {name}, seed {seed}, {recipe}: {title}", flush=True)
    met = [
        verdict(mark, f"{sum(rows)}/{len(rows)}", f"{goal:.0%}", sum(rows) >= goal * len(rows))
        for (mark, goal), rows in zip(GOALS.items(), results.values(), strict=True)
    ]
    few = statistics.median(changed) <= 2
    return [*met, verdict("settings changed", spread(changed), "median 2", few)]


def times() -> list[bool]:
    """Time `diagnose` as a whole command, and return whether each goal is met."""
    with scratch_home():
        shortest = ("run", "line", "--set", "train.epochs=1")
        start_up = statistics.median(mlplab(*shortest).seconds for _ in range(3))
        beyond = {}
        for name in TOYS.split():
            mlplab("run", name)
            beyond[name] = mlplab("diagnose", "last").seconds - start_up
        slowest = max(beyond, key=beyond.__getitem__)
        figure = f"{spread(list(beyond.values()), ' s')}, the slowest being {slowest}"
        own_time = mlplab("run", "fashion").seconds
        ratio = mlplab("diagnose", "last").seconds / own_time
    return [
        verdict("toy presets, beyond start-up", figure, "3 s", beyond[slowest] <= 3),
        verdict("fashion, over the run's own time", f"{ratio:.2f}×", "3×", ratio <= 3),
    ]


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("mild", "held-out", "times"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--every", type=int, default=1, help="take one fault in so many")
    args = parser.parse_args()
    torch.set_flush_denormal(True)  # as a worker does
    met = (
        times() if args.measure == "times" else success_rates(args.measure, args.seeds, args.every)
    )
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
