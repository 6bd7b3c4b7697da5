"""The name and the note that a person gives a run afterwards.

They have a file of their own, because the header is never rewritten and a cluster sends its copy
of that back.
"""

import json
from pathlib import Path
from typing import NamedTuple

from mlplab.storage import write_atomically

FILE_NAME = "label.json"


class Label(NamedTuple):
    """A run's editable name and note."""

    name: str = ""  # in place of the name that the run began with
    note: str = ""


def read_label(folder: str | Path) -> Label:
    """Return a run's label, or an empty one if the file is missing or damaged."""
    try:
        with open(f"{folder}/{FILE_NAME}", "rb") as file:  # noqa: PTH123 (Path is slow in bulk)
            fields = json.load(file)
        return Label(str(fields["name"]), str(fields["note"]))
    except (OSError, ValueError, LookupError, TypeError):
        return Label()


def write_label(folder: Path, label: Label) -> None:
    """Replace a run's label."""
    write_atomically(folder / FILE_NAME, json.dumps(label._asdict()).encode())
