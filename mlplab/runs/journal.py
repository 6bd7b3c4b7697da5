"""An append-only file of records: the events of a run, or the commands to its worker."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from mlplab.runs.events import Record

R = TypeVar("R")


def append(path: Path, records: Iterable[Record]) -> None:
    """Append records to a file, one JSON line each, in a single write."""
    with path.open("ab") as file:
        file.write("".join(f"{record.model_dump_json()}\n" for record in records).encode())


class Tail(Generic[R]):
    """Reads what was appended since the last call."""

    def __init__(self, path: Path, parse: Callable[[bytes], R]) -> None:
        self.path = path
        self.parse = parse
        self.position = 0

    def read(self) -> Iterator[R]:
        """Yield the new records one at a time, since a long log would take much memory."""
        # Opened even when nothing is new, since on NFS a file's size is otherwise a minute old.
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self.position)
            for line in file:
                if not line.endswith(b"\n"):  # still being written, or torn by a crash
                    return
                self.position += len(line)
                try:
                    record = self.parse(line)
                except ValidationError:  # a damaged line hides no other
                    continue
                yield record
