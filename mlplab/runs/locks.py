"""File locks, on homes that may not have them."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)
_ABANDONED_SECONDS = 30


def flock(file: IO[bytes], operation: int) -> None:
    """Call `fcntl.flock`, which does nothing on a file system without it, such as some Lustre."""
    try:
        fcntl.flock(file, operation)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Hold a lock for a moment by creating `path`. Raises FileExistsError if another has it.

    Unlike `flock` this holds between machines on any file system. It outlasts a killed holder, so
    it expires.
    """
    with suppress(FileNotFoundError):
        if time.time() - fresh_stat(path).st_mtime > _ABANDONED_SECONDS:
            path.unlink()
    path.touch(exist_ok=False)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def fresh_stat(path: str | Path) -> os.stat_result:
    """Return a file's status by opening it. NFS answers a plain `stat` from a minute's cache."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.fstat(descriptor)
    finally:
        os.close(descriptor)
