"""Refusing a job that cannot fit, before it starts."""

from pathlib import Path

import psutil

from mlplab.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_memory() -> int:
    """In a container psutil reports the host's memory, so the container's limit counts too."""
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    free = int(psutil.virtual_memory().available)
    return min(free, int(limit)) if limit.isdigit() else free


def require_memory(needed: int, free: int, what: str, key: str) -> None:
    if needed > free:
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is"
            f" free. Make {key} smaller.",
            key,
        )
