"""Starting worker processes, and telling whether one is still alive.

A worker's name is TOKEN-MACHINE-PID. It counts as alive while any of these holds:

- Its log is locked. The lock is taken before the process begins and is shared with its children,
  and the system frees it however they end.
- It is on this machine, and its process id has its token on the command line. The log may have
  been removed, or be on a file system without locks. No process is ever signalled.
- It is on another machine, and its heartbeat is recent. NFS may keep locks to one machine.

This module loads nothing heavy, so that a command can start its worker first and read its
arguments while torch loads.
"""

import fcntl
import json
import os
import secrets
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from mlplab.runs.host import machine_id
from mlplab.runs.locks import flock, fresh_stat
from mlplab.storage import home, private_folder

HEARTBEAT_SECONDS = 5
_SILENCE_SECONDS = 60  # without a heartbeat, after which a worker on another machine is dead
_LOADING_SECONDS = 240  # more for the first beat, since torch can be very slow to load over NFS


class Worker:
    """A process that loads torch at once, then does the jobs it is given, in order.

    When this end closes or dies, the worker finishes the jobs it has and exits.
    """

    def __init__(self) -> None:
        token = secrets.token_hex(8)
        private_folder("workers")
        private_folder("heartbeats")
        _beat(token, time.time() + _LOADING_SECONDS)
        with log_file(token).open("xb") as log:
            flock(log, fcntl.LOCK_EX)
            self.process = subprocess.Popen(
                # -P keeps a torch.py in the user's current folder from being imported.
                [sys.executable, "-P", "-m", "mlplab.worker", token],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,  # out of reach of the terminal's hang-up and Ctrl-C
                env=_environment(),
            )
        self.name = f"{token}-{machine_id()}-{self.process.pid}"
        for _ in range(1000):  # a new process's command line takes a moment to appear
            if is_alive(self.name) or not self.alive:
                break
            time.sleep(0.001)

    @property
    def alive(self) -> bool:
        """Whether the process is still running."""
        return self.process.poll() is None

    def submit(self, job: str, **arguments: Any) -> None:
        """Queue one of `mlplab.worker.JOBS`. A dead worker's runs show as interrupted."""
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps([job, arguments]).encode() + b"\n")
            self.process.stdin.flush()

    def close(self) -> None:
        """Send no more jobs. The worker exits once it has done those that it has."""
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def log_file(name: str) -> Path:
    """Return where a worker's standard error goes, given its name or its token."""
    return home() / "workers" / f"{name.partition('-')[0]}.log"


def is_alive(name: str) -> bool:
    """Say whether the worker of this name, on any machine that shares the home, is still there."""
    if _is_locked(log_file(name)):
        return True
    match name.split("-"):
        case [token, machine, pid] if machine == machine_id() and pid.isdecimal():
            return token in _command_line(int(pid))
        case [token, _, _]:
            with suppress(FileNotFoundError):
                return time.time() - fresh_stat(_heartbeat_file(token)).st_mtime < _SILENCE_SECONDS
    return False


def start_heartbeat(token: str) -> None:
    """Show other machines that this worker process is alive, for as long as it is."""

    def beat_for_ever() -> None:
        while True:
            with suppress(OSError):  # the next beat may get through
                _beat(token, time.time())
            time.sleep(HEARTBEAT_SECONDS)

    threading.Thread(target=beat_for_ever, daemon=True).start()
    for file in _heartbeat_file(token).parent.glob("*"):
        with suppress(OSError):
            if time.time() - fresh_stat(file).st_mtime > _SILENCE_SECONDS:
                file.unlink()  # its worker has ended


def _heartbeat_file(token: str) -> Path:
    return home() / "heartbeats" / token


def _beat(token: str, timestamp: float) -> None:
    """Set the date of the heartbeat file. It stays empty, so a full disk does not stop it."""
    file = _heartbeat_file(token)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    file.touch()
    os.utime(file, (timestamp, timestamp))


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _command_line(pid: int) -> list[str]:
    import psutil  # slow to load, and most commands never ask

    try:
        return psutil.Process(pid).cmdline()
    except (psutil.Error, OverflowError):
        return []


def _environment() -> dict[str, str]:
    # An idle OpenMP thread spins for milliseconds by default, which starves the other threads
    # whenever the playground or another user's run wants a core. This is some tens of microseconds:
    # any less, and a thread would fall asleep between the operations of one step.
    return {"GOMP_SPINCOUNT": "1500", **os.environ, "MLPLAB_HOME": str(home())}
