"""The memory and processors that this process may use, and refusing a job that cannot fit."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from mlplab.errors import InputError

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def free_memory() -> int:
    """Return the bytes available. A container or a batch job may have less than the machine."""
    free = int(psutil.virtual_memory().available)
    for version, group in _control_groups("memory"):
        with suppress(OSError, ValueError):  # it has no limit, or its limit is "max"
            free = min(free, _room_in(group, version))
    return free


def cpu_quota() -> float:
    """How many whole processors' time this process may use: at least 1, and infinite if no limit.

    A container with a quota still sees every core of the machine.
    """
    processors = math.inf
    for version, group in _control_groups("cpu"):
        names = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # it has no limit, or its limit is "max"
            quota, period = (int(n) for name in names for n in (group / name).read_text().split())
            if quota > 0:  # version 1 writes -1 for no limit
                processors = min(processors, max(1, quota // period))
    return processors


def _control_groups(controller: str) -> Iterator[tuple[int, Path]]:
    """The cgroup version and folder of this process's group, and of each group above it.

    A limit on any of them applies. In a container, the top folder is often the only one visible.
    """
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers:
            version, mounts = 2, {""}
        elif controller in controllers.split(","):
            version, mounts = 1, {controller, controllers}  # such as cpu, or cpu,cpuacct
        else:
            continue
        own = Path(path.lstrip("/"))
        for mount in mounts:
            for group in (own, *own.parents):
                yield version, _CGROUPS / mount / group


def _room_in(group: Path, version: int) -> int:
    """Cached files count as used, but give way when pressed."""
    names = ("max", "current") if version == 2 else ("limit_in_bytes", "usage_in_bytes")
    limit, used = (int((group / f"memory.{name}").read_text()) for name in names)
    stat: dict[str, str] = {}
    with suppress(OSError):  # some sandboxes show the limit without these figures
        stat = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
    # Version 1 shows here the limits of groups that are out of sight.
    limit = min(limit, int(stat.get("hierarchical_memory_limit", limit)))
    prefix = "" if version == 2 else "total_"  # including the groups below
    cached = sum(int(stat.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return max(0, limit - used + cached)


def require_memory(needed: int, free: int, what: str, key: str) -> None:
    """Raise if `what` needs more bytes than are free, and blame the setting `key`."""
    if needed > free:
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is"
            f" free. Make {key} smaller.",
            key,
        )
