"""Records of a kind that a long run has very many of."""

from array import array
from collections.abc import Sequence
from typing import TypeVar, overload

from mlplab.runs.events import Epoch, Progress

R = TypeVar("R", Epoch, Progress)


class RecordArray(Sequence[R]):
    """A list of records, kept as a column of numbers for each field.

    An epoch takes 72 bytes here, and over 1 kB as an object. Records are made as they are asked
    for, so work on the whole of a run should use `column`.
    """

    def __init__(self, kind: type[R]) -> None:
        self._kind: type[R] = kind
        self._columns = {name: array("d") for name in kind.model_fields if name != "kind"}

    def column(self, name: str) -> "array[float]":
        """Return one field of every record, without copying."""
        return self._columns[name]

    def append(self, record: R) -> None:
        """Add a record at the end."""
        for name, column in self._columns.items():
            column.append(getattr(record, name))

    def truncate(self, length: int) -> None:
        """Drop all but the first `length` records."""
        for column in self._columns.values():
            del column[length:]

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    @overload
    def __getitem__(self, index: int) -> R: ...

    @overload
    def __getitem__(self, index: slice) -> list[R]: ...

    def __getitem__(self, index: int | slice) -> R | list[R]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        return self._kind.model_validate({name: one[index] for name, one in self._columns.items()})
