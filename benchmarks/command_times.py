"""How long each command takes from a cold start, and what two runs at once cost each other."""

import argparse
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.commands import judge, mlplab, scratch_home, spread, timed, verdict
from benchmarks.tables import write_table

ANSWERS = [
    "--help",
    "--version",
    "presets",
    "runs",
    "sweeps",
    "show last",
    "show last --json",
    "show sweep",
    "attach last",
    "compare {small} {images}",
    "label last --note timed",
    "export last --format csv -o {out}.csv",
]
# These load a large library, or train, so they have no goal.
JOBS = [
    "predict {table_run} {table}",
    "export {images} --format script -o {out}.py",
    "export {images} --format safetensors -o {out}.safetensors",
    "export {images} --format onnx -o {out}.onnx",
    "report {small} -o {out}.html",
    "report {small} {images} {table_run} -o {out}.html",
    "find-lr spirals",
]
PAIRS = {
    "small": ["spirals", "--set", "train.epochs=300"],
    "images": ["fashion", "--set", "train.epochs=8"],
    "wide": ["textbook-1024", "--set", "train.epochs=4"],
}


def commands(home: Path, rounds: int) -> list[bool]:
    def trained(*args: str) -> str:
        return mlplab("run", *args, "--json").json["id"]

    table = home / "table.csv"
    write_table(table, 1000)
    mlplab("sweep", "xor", "--seeds", "4")
    names = {
        "table": table,
        "table_run": trained(str(table), "--target", "label"),
        "images": trained("fashion", "--set", "train.epochs=2"),
        "small": trained("spirals"),
    }

    def seconds(line: str) -> float:
        out = home / f"out-{time.monotonic_ns()}"
        return mlplab(*(word.format(out=out, **names) for word in line.split())).seconds

    met = [judge(line, 0.3, rounds, lambda line=line: seconds(line)) for line in ANSWERS]
    for line in JOBS:
        print(f"      {line}: {spread([seconds(line) for _ in range(rounds)], ' s')}", flush=True)
    # A run's fix is remembered, so each round needs a new run.
    fixes = [mlplab("fix", trained("broken-vanishing")).seconds for _ in range(rounds)]
    print(f"      fix, of broken-vanishing: {spread(fixes, ' s')}")
    return met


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
    parts = {"commands": commands, "cold": cold_run, "pairs": two_at_once}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    with scratch_home() as home:
        met = [ok for name in args.only for ok in parts[name](home, args.rounds)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
