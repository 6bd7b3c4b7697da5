"""How soon mlplab answers with 2,000 runs in its home, and with a run of a million steps.

The runs are copies of a real one. The long run is real: a batch of 32 makes it 47 steps an epoch.
Needs the `test` extra. Times in the playground include the terminal emulator's.
"""

import argparse
import math
import shutil
import sys
import time
from pathlib import Path

from benchmarks.commands import judge, mlplab, preset_file, scratch_home, timed
from benchmarks.playground import SIZE, wait_for_warm_worker
from mlplab.runs.index import summaries
from tests.support.terminal import Terminal

RUNS, STEPS, BATCH = 2000, 1_000_000, 32


def in_the_playground(keys: dict[str, str]) -> float:
    """From the last key to the words that it should bring up."""
    with Terminal(size=SIZE) as terminal:
        terminal.wait_for("F5 Train")
        wait_for_warm_worker(terminal)
        for key, words in keys.items():
            began = time.perf_counter()
            terminal.press(key)
            terminal.wait_for(words)
        return time.perf_counter() - began


def many_runs(home: Path, rounds: int) -> list[bool]:
    original = (
        home / "runs" / mlplab("sweep", "xor", "--seeds", "4", "--json").json["runs"][0]["id"]
    )
    for number in range(RUNS - 4):
        skipped = shutil.ignore_patterns("*.safetensors")
        shutil.copytree(original, original.with_name(f"{number:08x}"), ignore=skipped)
    print(f"      the first list of {RUNS:,} runs copied in: {mlplab('runs').seconds:.3g} s")
    checks = {
        "history opens": lambda: in_the_playground({"f12": f"{RUNS:,} runs"}),
        "the playground's start-up check": lambda: timed(summaries),
        "mlplab runs": lambda: mlplab("runs").seconds,
        "mlplab sweeps": lambda: mlplab("sweeps").seconds,
        "mlplab show last": lambda: mlplab("show", "last").seconds,
        "mlplab --help": lambda: mlplab("--help").seconds,
    }
    return [judge(f"{RUNS:,} runs, {name}", 0.3, rounds, check) for name, check in checks.items()]


def long_run(home: Path, rounds: int) -> list[bool]:
    epochs = math.ceil(STEPS / math.ceil(1500 / BATCH))
    values = {"model.hidden": [4], "train.epochs": epochs, "train.batch_size": BATCH}
    run = mlplab("run", preset_file(home, values), "--json").json
    steps = len(run["epochs"]) * math.ceil(run["data"]["train_rows"] / BATCH)
    checks = {
        "mlplab attach": lambda: mlplab("attach", "last").seconds,
        "loaded in the playground": lambda: in_the_playground(
            {"f12": "1 run", "enter": "Finished"}
        ),
    }
    return [judge(f"{steps:,} steps, {name}", 1, rounds, check) for name, check in checks.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=("many", "long"))
    arguments = parser.parse_args()
    met = []
    for name, part in (("many", many_runs), ("long", long_run)):
        if arguments.only in (None, name):
            with scratch_home() as home:
                met += part(home, arguments.rounds)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
