"""Making runs so that they join the history whole, or not at all.

New runs are written in a hidden folder, `runs/.new-ID-MACHINE-PID`, and then moved into place. ID
is a sweep's, if they are its runs: once the sweep's file exists, any mlplab can finish the move.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlplab.runs.host import machine_id
from mlplab.storage import home, private_folder

_ABANDONED_SECONDS = 3600  # for a folder whose maker is on another machine


@contextmanager
def staged(id: str) -> Iterator[Path]:
    """Give a folder to make runs in. They join the history if the block ends without an error."""
    folder = private_folder("runs") / f".new-{id}-{machine_id()}-{os.getpid()}"
    try:
        folder.mkdir(mode=0o700)
        yield folder
        _publish(folder)
    except BaseException:
        with suppress(OSError):
            _publish_or_discard(folder, id)
        raise


def recover() -> None:
    """Finish or undo what a killed mlplab left half made."""
    for folder in home().glob("runs/.new-*"):
        with suppress(OSError, ValueError):
            _, id, machine, pid = folder.name.split("-")
            if sweep_path(id).exists() or _is_abandoned(folder, machine, int(pid)):
                _publish_or_discard(folder, id)


def sweep_path(id: str) -> Path:
    """Return the file that lists a sweep's runs."""
    return home() / "sweeps" / f"{id}.json"


def _publish_or_discard(folder: Path, id: str) -> None:
    if sweep_path(id).exists():
        _publish(folder)
    else:
        shutil.rmtree(folder)


def _publish(folder: Path) -> None:
    with suppress(FileNotFoundError):  # another mlplab has finished the move
        for run in folder.iterdir():
            with suppress(FileNotFoundError):
                run.rename(folder.parent / run.name)
        folder.rmdir()


def _is_abandoned(folder: Path, machine: str, pid: int) -> bool:
    import psutil  # slow to load, and there is seldom such a folder

    gone = machine == machine_id() and not psutil.pid_exists(pid)
    return gone or time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS
