"""The exit codes of the `mlplab` command."""

FAILED, BAD_INPUT, DIVERGED, INTERRUPTED = 1, 2, 3, 130


def exit_code(status: str) -> int:
    """Return the exit code for a run, sweep or search that ended with this status."""
    codes = {"finished": 0, "diverged": DIVERGED, "failed": FAILED}
    return codes.get(status, INTERRUPTED)
