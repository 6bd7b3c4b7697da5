"""An append-only file of records: how a worker and its readers talk."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from mlplab.runs.events import Record

R = TypeVar("R")


def append(path: Path, records: Iterable[Record]) -> None:
    with path.open("ab") as file:
        file.write("".join(f"{record.model_dump_json()}\n" for record in records).encode())


class Tail(Generic[R]):
    """Reads what was appended since the last call."""

    def __init__(self, path: Path, parse: Callable[[bytes], R]) -> None:
        self.path = path
        self.parse = parse
        self.position = 0

    def read(self) -> list[R]:
        try:
            if self.path.stat().st_size <= self.position:
                return []
            with self.path.open("rb") as file:
                file.seek(self.position)
                fresh = file.read()
        except FileNotFoundError:
            return []
        # A last line with no newline is still being written, or was torn by a crash.
        whole = fresh[: fresh.rfind(b"\n") + 1]
        self.position += len(whole)
        records = []
        for line in whole.splitlines():
            with suppress(ValidationError):  # a damaged line hides no other
                records.append(self.parse(line))
        return records
