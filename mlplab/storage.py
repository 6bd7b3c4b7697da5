"""Where mlplab keeps its files, and how it writes them."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import platformdirs


def home() -> Path:
    """Return the folder of all mlplab's files: $MLPLAB_HOME, or the user's data folder."""
    chosen = os.environ.get("MLPLAB_HOME")
    return typed_path(chosen).absolute() if chosen else platformdirs.user_data_path("mlplab")


def typed_path(text: str) -> Path:
    """Return a path with ~ expanded. `Path.expanduser` would raise on ~draft.csv."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def private_folder(name: str) -> Path:
    """Return a folder in the home that other users cannot enter, made if need be."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = home() / name
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_mode & 0o077:  # as after a copy from another machine
        folder.chmod(0o700)
    return folder


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    """Write a file so that readers see the old content or the new, and keep its mode.

    `durable` makes that hold across a power cut too, at the cost of waiting for the disk.
    """
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            _copy_permissions(path, file.fileno())  # before there is anything in it to read
            file.write(content)
        if durable:
            flush_to_disk(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_permissions(source: Path, descriptor: int) -> None:
    try:
        old = source.stat()
    except FileNotFoundError:
        return
    # Only root can give a file away, and some file systems have no owners or modes.
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def clear_partial_writes(folder: Path) -> None:
    """Delete what killed writers left. Call it only when no writer is at work there."""
    for partial in folder.glob(".*.partial"):
        partial.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    """Wait until a file's content is on the disk."""
    with path.open("ab") as file:
        os.fsync(file)
