"""Starting worker processes, and telling whether one is still alive.

A worker's standard error is a log file that was locked before the process began. The system frees
the lock when the process ends, however it ends, so no process id is ever trusted or signalled.

This module loads nothing heavy, so that a command can start its worker first and read its
arguments while torch loads.
"""

import fcntl
import json
import os
import secrets
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from mlplab.home import home, private_folder


class Worker:
    """A process that loads torch at once, then does the jobs it is given, in order.

    When this end closes or dies, the worker finishes the jobs it has and exits.
    """

    def __init__(self) -> None:
        self.name = secrets.token_hex(8)
        private_folder("workers")
        with log_file(self.name).open("xb") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            self.process = subprocess.Popen(
                # -P keeps a torch.py in the user's current folder from being imported.
                [sys.executable, "-P", "-m", "mlplab.worker", self.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,  # out of reach of the terminal's hang-up and Ctrl-C
                env=_environment(),
            )

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def submit(self, job: str, **arguments: Any) -> None:
        """Queue one of `mlplab.worker.JOBS`. A dead worker's runs show as interrupted."""
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps([job, arguments]).encode() + b"\n")
            self.process.stdin.flush()

    def close(self) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def log_file(name: str) -> Path:
    return home() / "workers" / f"{name}.log"


def is_alive(name: str) -> bool:
    try:
        with log_file(name).open("rb") as log:
            fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _environment() -> dict[str, str]:
    # An idle OpenMP thread spins for milliseconds by default, which starves its own team
    # whenever the playground or another run wants a core.
    return {"GOMP_SPINCOUNT": "5000", **os.environ, "MLPLAB_HOME": str(home())}
