"""Calling mlplab as a user does, and reporting a figure beside its goal."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

MLPLAB = [sys.executable, "-m", "mlplab"]


class Measured(NamedTuple):
    output: str
    seconds: float
    peak_bytes: int  # of the command and its workers together, if asked for

    @property
    def json(self) -> Any:
        return json.loads(self.output)


@contextmanager
def scratch_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["MLPLAB_HOME"] = home
        yield Path(home)


def preset_file(home: Path, values: Mapping[str, Any]) -> str:
    path = home / "benchmark.toml"
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items()))
    return str(path)


def mlplab(*args: str, memory: bool = False, home: Path | None = None) -> Measured:
    """Watching memory takes a little processor time, so time and memory are best asked apart."""
    environment = {**os.environ, "MLPLAB_HOME": str(home)} if home else None
    with tempfile.TemporaryFile("w+") as output:
        began, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            [*MLPLAB, *args], stdout=output, stderr=subprocess.DEVNULL, env=environment
        )
        while memory and process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                command = psutil.Process(process.pid)
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.02)
        if process.wait() not in (0, 3):
            sys.exit(f"mlplab {' '.join(args)} failed")
        seconds = time.perf_counter() - began
        output.seek(0)
        return Measured(output.read(), seconds, peak)


def spread(values: Sequence[float], unit: str = "") -> str:
    return f"{statistics.median(values):.3g}{unit} ({min(values):.3g}–{max(values):.3g})"


def verdict(name: str, figure: str, goal: str, met: bool) -> bool:
    print(f"{'ok   ' if met else 'SHORT'} {name}: {figure}; goal {goal}", flush=True)
    return met


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def judge(name: str, goal: float, rounds: int, measure: Callable[[], float]) -> bool:
    times = [measure() for _ in range(rounds)]
    return verdict(name, spread(times, " s"), f"at most {goal} s", statistics.median(times) <= goal)
