"""Refusing a job that cannot fit, before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil

from mlplab.errors import InputError

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def free_memory() -> int:
    """psutil reports the machine's memory. A container or a batch job may be allowed less."""
    free = int(psutil.virtual_memory().available)
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    own = Path(*(line.removeprefix("0::/") for line in lines if line.startswith("0::/")))
    for group in (own, *own.parents):
        with suppress(OSError, ValueError):  # it has no limit, or its limit is "max"
            free = min(free, _room_in(_CGROUPS / group))
    return free


def _room_in(group: Path) -> int:
    """Of a version 2 control group. Cached files count as used, but give way when pressed."""
    limit, used = (int((group / f"memory.{name}").read_text()) for name in ("max", "current"))
    stat = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
    cached = sum(int(stat.get(name, 0)) for name in ("active_file", "inactive_file"))
    return max(0, limit - used + cached)


def require_memory(needed: int, free: int, what: str, key: str) -> None:
    if needed > free:
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is"
            f" free. Make {key} smaller.",
            key,
        )
