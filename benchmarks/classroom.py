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
LOOK_SECONDS, IDLE_LOOK_SECONDS = 0.04, 0.25
QUIET_SECONDS = 2.5  # without processor time, after which a student counts as idle
FASHION = ("fashion", "--set", "train.epochs=2")


class Student:
    """One playground with its worker. Times are by `time.perf_counter`."""

    def __init__(self, terminal: Terminal, home: Path) -> None:
        self.terminal, self.home = terminal, home
        self.output: list[tuple[float, bytes]] = []  # with the time at which each piece came
        self.run: Run | None = None
        self.ended_at = 0.0
        self.busy_at, self.spent = time.perf_counter(), 0.0  # the latter in processor seconds
        self._looked_at = 0.0
        self._processes = [terminal.process]

    @property
    def processes(self) -> list[psutil.Process]:
        if len(self._processes) == 1:  # finding a child is slow, so it is done once
            self._processes += self.terminal.process.children()
        return self._processes

    def is_idle(self) -> bool:
        now = time.perf_counter()
        if now > self._looked_at + IDLE_LOOK_SECONDS:
            self._looked_at, spent = now, sum(map(cpu_seconds, self.processes))
            if spent > self.spent + 0.025 or len(self.processes) == 1:
                self.busy_at, self.spent = now, spent
        return self._looked_at > self.busy_at + QUIET_SECONDS

    def has_begun(self) -> bool:
        """Catch up with the run, and say whether it has taken any steps, or has ended."""
        if self.run is None and (header := next(self.home.glob("runs/*/run.json"), None)):
            self.run = Run(RunFolder(header.parent), alive=True)
        if self.run and not self.ended_at:
            self.run.refresh(alive=True)
            self.ended_at = time.perf_counter() if self.run.ended else 0.0
        return bool(self.run and (self.run.progress or self.run.ended))

    def has_ended(self) -> bool:
        return self.has_begun() and bool(self.ended_at)

    def first_curve_at(self) -> float:
        """Emulate the screen afterwards. At the time, that would take the students' cores."""
        for arrived_at, piece in self.output:
            self.terminal.stream.feed(piece)
            if self.terminal.has_curve():
                return arrived_at
        sys.exit("A playground drew no curve.")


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
                student.output.append((time.perf_counter(), fresh))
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
        opening = [student.spent for student in students]
        print(f"  Opened at once, until ready to train: {spread(ready, ' s')}")
        print_memory("Before Train", students)

        began = time.perf_counter()
        for student in students:
            student.terminal.press("f5")
        wait_for_all(students, Student.has_begun)
        print_memory("While training", students)
        wait_for_all(students, Student.has_ended)
        if any(student.run and student.run.status != "finished" for student in students):
            sys.exit("A run did not finish.")
        wait_for_all(students, Student.is_idle)
        print_memory("Afterwards", students)

    training = [student.spent - before for student, before in zip(students, opening, strict=True)]
    curves = [student.first_curve_at() - began for student in students]
    print(f"  Train to the first curve: {spread(curves, ' s')}")
    print(f"  Train to the end: {spread([one.ended_at - began for one in students], ' s')}")
    print(f"  Processor time each: {spread(opening, ' s')} to open,", end=" ")
    print(f"{spread(training, ' s')} to train, draw and diagnose", flush=True)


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
