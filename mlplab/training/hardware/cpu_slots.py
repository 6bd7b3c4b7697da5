"""Runs that each want the same cores take turns at them.

A run's threads meet after every operation, so if another run holds up one of them, all wait: two
runs at once can take three times as long as one after the other. Using fewer threads would cure
that, but would change a run's rounding. Turns change nothing.
"""

import fcntl
import os
import socket
import stat
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from hashlib import blake2s
from pathlib import Path

from mlplab.data.memory import cpu_quota

_TURN_SECONDS = 0.2
_POLL_SECONDS = 0.004
_PATIENCE_SECONDS = 2.0  # then it goes ahead, so that a frozen process holds up no run for ever


class CpuSlots:
    """There are as many seats as this many threads fit into the cores. Each is a locked file."""

    def __init__(self, threads: int) -> None:
        self._seat = ExitStack()
        self._turn_ends = 0.0
        usable, quota = _usable_cores(), cpu_quota()
        # The folder may be shared between machines, or between jobs that have cores of their own.
        place = repr((socket.gethostname(), usable, quota, threads))
        self._name = blake2s(place.encode()).hexdigest()[:16]
        self._seats = max(1, int(min(len(usable), quota)) // threads) if threads > 1 else 0

    def wait_for_turn(self) -> None:
        if not self._seats or time.monotonic() < self._turn_ends:
            return
        self.give_up()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with suppress(OSError):  # turns only save time, so a run goes on without them
            door = _own_folder() / self._name
            seats = [door.with_suffix(f".{seat}") for seat in range(self._seats)]
            # Whoever waits holds the door, so the run that has just got up cannot sit down again.
            with _lock_any([door], deadline):
                self._seat = _lock_any(seats, deadline)
        self._turn_ends = time.monotonic() + _TURN_SECONDS

    def give_up(self) -> None:
        self._seat.close()
        self._turn_ends = 0.0


def _own_folder() -> Path:
    """Outside the home, since runs from all of a user's homes want the same cores."""
    folder = Path(tempfile.gettempdir(), f"mlplab-cores-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise PermissionError(f"Another user could hold the locks in {folder}.")
    return folder


def _lock_any(paths: Sequence[Path], deadline: float) -> ExitStack:
    """Closing the result frees the lock. Past the deadline, it holds none."""
    while time.monotonic() < deadline:
        for path in paths:
            with suppress(BlockingIOError), ExitStack() as held:
                fcntl.flock(held.enter_context(path.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                return held.pop_all()
        time.sleep(_POLL_SECONDS)
    return ExitStack()


def _usable_cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
