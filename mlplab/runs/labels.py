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
    name: str = ""  # in place of the name that the run began with
    note: str = ""


def read_label(folder: str | Path) -> Label:
    try:
        with open(f"{folder}/{FILE_NAME}", "rb") as file:  # noqa: PTH123 (Path is slow in bulk)
            fields = json.load(file)
        return Label(str(fields["name"]), str(fields["note"]))
    except (OSError, ValueError, LookupError, TypeError):
        return Label()


def write_label(folder: Path, label: Label) -> None:
    write_atomically(folder / FILE_NAME, json.dumps(label._asdict()).encode())
