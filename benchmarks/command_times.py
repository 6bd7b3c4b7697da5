"""How long each command and Python call takes, and what two runs at once cost each other."""

import argparse
import compileall
import shutil
import statistics
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.commands import judge, mlplab, scratch_home, spread, timed, verdict
from benchmarks.tables import write_table
from mlplab import load

# Each command, with its goal in seconds. Those that train, or read much data, have none.
GOALS: dict[str, float | None] = {
    "--help": 0.3,
    "--version": 0.3,
    "presets": 0.3,
    "runs": 0.3,
    "sweeps": 0.3,
    "show {small}": 0.3,
    "show {small} --json": 0.3,
    "show sweep": 0.3,
    "attach {small}": 0.3,
    "compare {small} {images}": 0.3,
    "label {small} --note timed": 0.3,
    "export {small} --format csv -o {out}.csv": 0.3,
    "export {small} --format preset -o {out}.toml": 0.3,
    "predict {table_run} {table}": 0.5,
    "report {small} -o {out}.html": 1,
    "report {table_run} -o {out}.html": 1,
    "report {images} -o {out}.html": 1,
    "report {small} {images} {table_run} -o {out}.html": 1,
    "predict {table_run} {large_table} --keep day": None,
    "evaluate {table_run} {table}": None,
    "importance {table_run}": None,
    "importance {images}": None,
    "export {table_run} --format script -o {out}.py": None,
    "export {images} --format script -o {out}.py": None,
    "export {images} --format safetensors -o {out}.safetensors": None,
    "export {images} --format onnx -o {out}.onnx": None,
    "hand-in {small} -o {out}.json": None,
    "collect {class}": None,
    "find-lr spirals": None,
}
ROWS, LARGE_ROWS, STUDENTS = 1000, 100_000, 30
PAIRS = {
    "small": ["spirals", "--set", "train.epochs=300"],
    "images": ["fashion", "--set", "train.epochs=8"],
    "wide": ["textbook-1024", "--set", "train.epochs=4"],
}


def trained(*args: str) -> str:
    return mlplab("run", *args, "--json").json["id"]


def trained_on_table(home: Path) -> tuple[Path, str]:
    """A table of numbers, categories and dates, and its run with the default recipe."""
    table = home / "table.csv"
    write_table(table, ROWS)
    return table, trained(str(table), "--target", "label")


def commands(home: Path, rounds: int) -> list[bool]:
    table, table_run = trained_on_table(home)
    write_table(home / "large.csv", LARGE_ROWS)
    mlplab("sweep", "xor", "--seeds", "4")
    names = {
        "table": table,
        "large_table": home / "large.csv",
        "table_run": table_run,
        "images": trained("fashion", "--set", "train.epochs=2"),
        "small": trained("spirals"),
        "class": home / "class",
    }
    (home / "class").mkdir()
    mlplab("hand-in", "-o", str(home / "handed-in.json"))
    for student in range(STUDENTS):
        shutil.copy(home / "handed-in.json", home / "class" / f"{student}.json")

    def seconds(line: str) -> float:
        out = home / f"out-{time.monotonic_ns()}"
        return mlplab(*(word.format(out=out, **names) for word in line.split())).seconds

    met = []
    for line, goal in GOALS.items():
        if goal:
            met.append(judge(line, goal, rounds, partial(seconds, line)))
        else:
            show(line, [seconds(line) for _ in range(rounds)])
    # A run's experiments are remembered, so each round needs a new run.
    fixes = [mlplab("fix", trained("broken-vanishing")).seconds for _ in range(rounds)]
    show("fix, of broken-vanishing", fixes)
    return met


def python_calls(home: Path, rounds: int) -> list[bool]:
    """Calls in a process that has already made one, as in a notebook. They have no goals."""
    table, id = trained_on_table(home)
    run, frame = load(id), pd.read_csv(table)
    calls = {
        "predict, 1 row": partial(run.predict, frame[:1]),
        f"predict, {ROWS:,} rows": partial(run.predict, frame),
        f"evaluate, {ROWS:,} rows": partial(run.evaluate, frame),
        "importance": run.importance,
    }
    with warnings.catch_warnings(action="ignore"):  # of the gaps that were filled
        for name, call in calls.items():
            call()
            show(f"Python, {name}", [timed(call) for _ in range(rounds)])
    return []


def show(name: str, seconds: list[float]) -> None:
    print(f"      {name}: {spread(seconds, ' s')}", flush=True)


def cold_run(home: Path, rounds: int) -> list[bool]:
    def import_torch() -> None:
        subprocess.run([sys.executable, "-c", "import os, torch; os._exit(0)"], check=True)

    extra = [mlplab("run", "xor").seconds - timed(import_torch) for _ in range(rounds)]
    figure = spread(extra, " s")
    return [verdict("run xor, beyond import torch", figure, "1 s", statistics.median(extra) <= 1)]


def two_at_once(home: Path, rounds: int) -> list[bool]:
    def ratio(args: list[str]) -> float:
        def train_on(at_once: int) -> None:
            with ThreadPoolExecutor(at_once) as pool:
                list(pool.map(lambda own: mlplab("run", *args, home=home / own), ("a", "b")))

        return timed(lambda: train_on(2)) / timed(lambda: train_on(1))

    met = []
    for name, args in PAIRS.items():
        ratios = [ratio(args) for _ in range(rounds)]
        label = f"two {name} runs at once, against one after the other"
        met.append(verdict(label, spread(ratios, "×"), "1.1×", statistics.median(ratios) <= 1.1))
    return met


def main() -> int:
    parts = {"commands": commands, "python": python_calls, "cold": cold_run, "pairs": two_at_once}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    # An installed package has its bytecode, but a clone may not.
    compileall.compile_dir(Path(__file__).parents[1] / "mlplab", quiet=1)
    with scratch_home() as home:
        met = [ok for name in args.only for ok in parts[name](home, args.rounds)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
