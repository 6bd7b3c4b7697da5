"""The machine that this process runs on: which one it is, and whether workers outlive a logout."""

import getpass
import hashlib
import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

# In the order in which systemd looks for a file of a given name.
LOGIND_FOLDERS = [Path(root, "systemd") for root in ("/etc", "/run", "/usr/local/lib", "/usr/lib")]
CGROUP_FILE = Path("/proc/self/cgroup")


@cache
def machine_id() -> str:
    """Return an id that two processes share only if process ids mean the same to both."""
    parts = [platform.node()]
    with suppress(OSError):  # only Linux has these; they tell boots and containers apart
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def logout_warning() -> str:
    """Return what will end a worker that is left to itself here, or "" if nothing is known to."""
    if "SLURM_JOB_ID" in os.environ:
        return (
            "Slurm ends the training when this job or job step ends, so keep it open until then."
            " `mlplab resume` carries on from the last checkpoint."
        )
    if re.search(r"/session-\w+\.scope", _text_of(CGROUP_FILE)) and _logind_kills_at_logout():
        return (
            "This machine ends the training when you log out or the connection drops"
            " (KillUserProcesses in logind.conf). To avoid that, run `loginctl enable-linger` once,"
            " and start with `systemd-run --user --scope mlplab ...`."
        )
    return ""


def _logind_kills_at_logout() -> bool:
    """Return whether logind ends this user's processes, by the rules of logind.conf(5)."""
    options, user = _logind_options(), getpass.getuser()
    if user in options.get("KillExcludeUsers", "root").split():
        return False
    if only := options.get("KillOnlyUsers", "").split():
        return user in only
    return options.get("KillUserProcesses", "").lower() in ("1", "yes", "y", "true", "t", "on")


def _logind_options() -> dict[str, str]:
    mains = [folder / "logind.conf" for folder in LOGIND_FOLDERS]
    main = next((_text_of(path) for path in mains if path.exists()), "")
    drop_ins = {
        path.name: path
        for folder in reversed(LOGIND_FOLDERS)
        for path in folder.glob("logind.conf.d/*.conf")
    }
    # Distributions differ in the default, which the main file shows as a comment.
    options = dict(re.findall(r"^#(KillUserProcesses)=(\w+)", main, re.MULTILINE))
    for text in [main, *(_text_of(drop_ins[name]) for name in sorted(drop_ins))]:
        for key, value in re.findall(r"^[ \t]*(Kill\w+)[ \t]*=(.*)", text, re.MULTILINE):
            if key.endswith("Users") and value.strip():  # lists add up, until an empty one
                value = f"{options.get(key, '')} {value}"
            options[key] = value.strip()
    return options


def _text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
