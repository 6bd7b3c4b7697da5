"""Migrations: the one place that knows how earlier releases stored a run.

Stored files are never rewritten. Each is brought up to date as it is read.
"""

from typing import Any

from mlplab.settings.schema import names_a_table

FORMAT = 2


def migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a `run.json` as today's format would hold it."""
    if header["format"] == 1:
        data = header["settings"]["data"]
        if names_a_table(data["source"]):
            data["rules"] = "release-0.1"
    return header
