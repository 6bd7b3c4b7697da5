"""Runs that each want the same cores share them in time slices.

A run's threads meet after every operation, so if another run holds up one of them, all wait: two
runs at once can take three times as long as one after the other. Using fewer threads would avoid
that, but would change a run's rounding. Time slices change nothing.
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

_TIME_SLICE_SECONDS = 0.2
_POLL_SECONDS = 0.004
_TIMEOUT_SECONDS = 2.0  # then it goes ahead, so that a frozen process holds up no run for ever


class CpuSlots:
    """A semaphore between processes, with a slot for each run of `threads` that fits the cores.

    Each slot is a locked file.
    """

    def __init__(self, threads: int) -> None:
        self._slot = ExitStack()
        self._slice_ends = 0.0
        usable, quota = _usable_cores(), cpu_quota()
        # The folder may be shared between machines, or between jobs that have cores of their own.
        identity = repr((socket.gethostname(), usable, quota, threads))
        self._name = blake2s(identity.encode()).hexdigest()[:16]
        self._slots = max(1, int(min(len(usable), quota)) // threads) if threads > 1 else 0

    def acquire(self) -> None:
        """Keep the slot until its time slice ends, and then queue for one again."""
        if not self._slots or time.monotonic() < self._slice_ends:
            return
        self.release()
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        with suppress(OSError):  # slots only save time, so a run goes on without them
            queue_lock = _own_folder() / self._name
            slots = [queue_lock.with_suffix(f".{slot}") for slot in range(self._slots)]
            # A waiting run holds the queue lock, so one that has just released cannot jump ahead.
            with _lock_any([queue_lock], deadline):
                self._slot = _lock_any(slots, deadline)
        self._slice_ends = time.monotonic() + _TIME_SLICE_SECONDS

    def release(self) -> None:
        """Free the slot, if one is held."""
        self._slot.close()
        self._slice_ends = 0.0


def _own_folder() -> Path:
    """Return the user's folder of locks, which all of their mlplab homes share."""
    folder = Path(tempfile.gettempdir(), f"mlplab-cores-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise PermissionError(f"Another user could hold the locks in {folder}.")
    return folder


def _lock_any(paths: Sequence[Path], deadline: float) -> ExitStack:
    """Lock one of the files until the result is closed. Past the deadline, lock none."""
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
