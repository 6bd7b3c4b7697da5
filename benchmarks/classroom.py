"""A class on one machine: each student's memory, and the wait when all press Train at once.

Real playgrounds in pseudo-terminals, each with a home and a temporary folder of its own, as users
have. Private memory (USS) is what one more student costs. Proportional memory (PSS) adds a share of
the libraries, so its sum is what the class takes. Needs Linux and the `test` extra; `fashion` needs
a local copy of Fashion-MNIST.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks.commands import spread
from benchmarks.playground import SIZE, cpu_seconds
from mlplab.cli.play import DEFAULT_PRESET
from mlplab.data.images import local_copy
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from tests.support.runs import wait_until
from tests.support.terminal import Terminal, is_gone

PATIENCE_SECONDS = 600
LOOK_SECONDS = 0.02
QUIET_SECONDS = 2.5  # without processor time, after which a student counts as idle
FASHION = ("fashion", "--set", "train.epochs=2")


class Student:
    """One playground, its worker, and the times and peak memory of its run."""

    def __init__(self, terminal: Terminal, home: Path) -> None:
        self.terminal, self.home = terminal, home
        self.run: Run | None = None
        self.first_curve = self.end = 0.0  # when, by `time.perf_counter`
        self.busy_at, self._spent = time.perf_counter(), 0.0

    @property
    def processes(self) -> list[psutil.Process]:
        return [self.terminal.process, *self.terminal.process.children()]

    def is_idle(self) -> bool:
        processes = self.processes
        spent = sum(map(cpu_seconds, processes))
        if spent > self._spent + 0.025 or len(processes) < 2:
            self.busy_at, self._spent = time.perf_counter(), spent
        return time.perf_counter() > self.busy_at + QUIET_SECONDS

    def has_ended(self) -> bool:
        """Follow the run. Its screen is emulated only from its first point to its first curve."""
        if self.run is None:
            if not (headers := list(self.home.glob("runs/*/run.json"))):
                return False
            self.run = Run(RunFolder(headers[0].parent), alive=True)
        if not self.end:
            self.run.refresh()
            self.end = time.perf_counter() if self.run.ended else 0.0
        if self.run.progress and not self.first_curve:
            self.terminal.stream.feed(self.terminal.output)
            self.terminal.output = b""
            self.first_curve = time.perf_counter() if self.terminal.has_curve() else 0.0
        return bool(self.end and self.first_curve)


@contextmanager
def classroom(size: int, arguments: Sequence[str]) -> Iterator[list[Student]]:
    """Open the playgrounds. Afterwards, they and their workers have gone."""
    with tempfile.TemporaryDirectory() as root:
        with ExitStack() as terminals:
            students = []
            for number in range(size):
                own = Path(root, str(number))
                own.mkdir()
                environment = {"MLPLAB_HOME": str(own / "home"), "TMPDIR": str(own)}
                terminal = Terminal(*arguments, size=SIZE, COLORTERM="truecolor", **environment)
                students.append(Student(terminals.enter_context(terminal), own / "home"))
            yield students
            processes = [process for student in students for process in student.processes]
        wait_until(lambda: all(map(is_gone, processes)))


def wait_for_all(students: list[Student], condition: Callable[[Student], bool]) -> None:
    """Keep reading every terminal, since a playground stops when its terminal does."""
    deadline = time.perf_counter() + PATIENCE_SECONDS
    while not all([condition(student) for student in students]):  # noqa: C419
        if time.perf_counter() > deadline or any(s.terminal.child.flag_eof for s in students):
            sys.exit("A playground ended, or never got there.")
        for student in students:
            while fresh := student.terminal.take(0):
                student.terminal.output += fresh
        time.sleep(LOOK_SECONDS)


def print_memory(when: str, students: list[Student]) -> None:
    memory = [[one.memory_full_info() for one in student.processes] for student in students]
    playground = statistics.median(each[0].uss for each in memory) / 1e6
    worker = statistics.median(sum(one.uss for one in each[1:]) for each in memory) / 1e6
    private = [sum(one.uss for one in each) / 1e6 for each in memory]
    shares = [sum(one.pss for one in each) / 1e6 for each in memory]
    print(
        f"  {when}: USS {spread(private, ' MB')} each, of which the playground {playground:.0f}"
        f" and the worker {worker:.0f}; PSS {spread(shares, ' MB')} each;"
        f" in all, USS {sum(private):,.0f} MB and PSS {sum(shares):,.0f} MB",
        flush=True,
    )


def measure(size: int, arguments: Sequence[str]) -> None:
    print(f"{size} students, each in `mlplab {' '.join(arguments)}`", flush=True)
    began = time.perf_counter()
    with classroom(size, arguments) as students:
        wait_for_all(students, Student.is_idle)
        ready = [student.busy_at - began for student in students]
        print(f"  ready to train, opened all at once: {spread(ready, ' s')}")
        print_memory("before Train", students)

        began = time.perf_counter()
        for student in students:
            student.terminal.press("f5")
        wait_for_all(students, lambda student: student.has_ended() or bool(student.first_curve))
        print_memory("while training", students)
        wait_for_all(students, Student.has_ended)
        if any(student.run and student.run.status != "finished" for student in students):
            sys.exit("A run did not finish.")
        wait_for_all(students, Student.is_idle)
        print_memory("afterwards", students)
        print(f"  Train to first curve: {spread([s.first_curve - began for s in students], ' s')}")
        print(f"  Train to the end: {spread([s.end - began for s in students], ' s')}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=10)
    parser.add_argument("--fashion", action="store_true", help="also two epochs of `fashion`")
    options = parser.parse_args()
    if options.fashion and not local_copy("fashion-mnist"):
        sys.exit("This needs Fashion-MNIST, such as Debian's dataset-fashion-mnist.")
    measure(options.students, [DEFAULT_PRESET])
    if options.fashion:
        measure(options.students, FASHION)


if __name__ == "__main__":
    main()
