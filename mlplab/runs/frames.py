"""Copies of the DataFrames that runs were trained on, to resume, fix, draw and export them from."""

import hashlib
from pathlib import Path

from mlplab.runs.index import summaries
from mlplab.storage import home, private_folder, write_atomically


def store_frame(parquet: bytes) -> Path:
    """Keep a table under a name made from its content, so that runs on one table share a copy."""
    path = private_folder("tables") / f"{hashlib.blake2s(parquet).hexdigest()[:16]}.parquet"
    write_atomically(path, parquet)
    return path


def discard_unused_frame(path: Path) -> None:
    """Delete a stored copy unless a run or a saved preset names it. Other files are left alone."""
    if path.parent != home() / "tables" or any(run.source == path.name for run in summaries()):
        return
    if not any(
        path.name.encode() in preset.read_bytes() for preset in home().glob("presets/*.toml")
    ):
        path.unlink(missing_ok=True)
