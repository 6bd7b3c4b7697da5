"""Migrations: how earlier releases stored a run.

Stored files are never rewritten. Each is brought up to date as it is read. The random numbers of
format 1 need torch, so they are in `mlplab.training.format_1`.
"""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from mlplab.settings.schema import names_a_table

FORMAT = 2


def migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a `run.json` as today's format would hold it."""
    if header["format"] == 1:
        data = header["settings"]["data"]
        if names_a_table(data["source"]):
            data |= {"rules": "release-0.1", "split": "random"}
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


def epochs_behind_weights(weights_file: Path, checkpoint_file: Path) -> int | None:
    """Return how many epochs were done when format 1 saved its weights, or None for the whole log.

    Format 1 named no epoch in the weights file, but wrote it just before each checkpoint. If the
    checkpoint has other weights, the run was killed between the two writes.
    """
    from safetensors.numpy import load_file  # NumPy is slow to load

    weights = load_file(weights_file)
    try:
        checkpoint = load_file(checkpoint_file)
        same = all(checkpoint[f"best/{n}"].tobytes() == w.tobytes() for n, w in weights.items())
        return int(checkpoint["epoch"][0]) if same else None
    except (OSError, KeyError, SafetensorError):
        return None
