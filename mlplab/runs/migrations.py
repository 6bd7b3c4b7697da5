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


def migrate_preprocessing(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a `preprocessing.json` as today's format would hold it.

    A resume writes this file again, so its content tells its format, and not the run's header.
    """
    if "steps" in stored:
        return stored
    scaling, target = stored["input_scaling"], stored["target_scaling"]
    fill = [one["fill"] for one in stored["columns"] for _ in one["categories"] or [None]]
    steps: list[dict[str, Any]] = [{"kind": "fill_gaps", "fill": fill}]
    if stored.get("features"):
        steps.append({"kind": "extra_features", "features": stored["features"]})
    if scaling.get("root"):
        steps.append({"kind": "signed_root"})
    steps.append({"kind": "scale", "offset": scaling["offset"], "spread": scaling["spread"]})
    target_scaling = {"offset": target["offset"][0], "spread": target["spread"][0]}
    return stored | {"steps": steps, "target_scaling": target_scaling}
