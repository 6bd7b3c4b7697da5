"""Migrations: the one place that knows how earlier releases stored a run.

Stored files are never rewritten. Each is brought up to date as it is read.
"""

from typing import Any

FORMAT = 1


def migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a `run.json` as today's format would hold it."""
    return header
