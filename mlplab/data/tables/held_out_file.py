"""A labelled file of the user's own as the test set: `data.test_file`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlplab.data.preprocessing import Column, Preprocessing
from mlplab.data.rows import Array, Rows
from mlplab.data.tables.copies import find_originals, row_hashes
from mlplab.data.tables.matching import raw_rows, read_labels, read_new_table
from mlplab.errors import InputError
from mlplab.formatting import counted
from mlplab.settings.schema import DataSettings


class HeldOutFile:
    """The test file. Its targets are read before the split, and its inputs once columns are fitted.

    `layout` describes the training file, and `first` is the number of rows in it.
    """

    def __init__(self, layout: Preprocessing, first: int, data: DataSettings) -> None:
        # As with `predict`, its separator, encoding and header may differ from training's.
        given = DataSettings(decimal=data.decimal, dates=data.dates)
        with _naming_the_setting():
            self._table, self._data = read_new_table(
                Path(data.test_file), layout, data, given, labelled=True
            )
            self._labelled, y = read_labels(self._table, layout, self._data)
        numbers = first + self._labelled
        self.numbered = Rows(numbers, y, numbers, numbers)  # with no inputs yet

    def read(self, columns: list[Column], training: list[Array]) -> tuple[Rows, list[str]]:
        """Return its raw rows, and notes. `training` has each column's values in the other file."""
        with _naming_the_setting():
            x = raw_rows(self._table, columns, self._data)[self._labelled]
        notes = self._table.notes
        if shared := _count_shared(training, list(x.T)):
            notes.append(
                f"It shares {counted(shared, 'row')} with the training file, which flatters the"
                " test score."
            )
        originals = find_originals(list(x.T), np.arange(len(x)))
        rows = replace(self.numbered, x=x, groups=self.numbered.numbers[originals])
        return rows, [f"Test file: {note}" for note in notes]


def _count_shared(training: list[Array], test: list[Array]) -> int:
    """How many test rows are copies of training rows."""
    if not np.isin(row_hashes(test), row_hashes(training)).any():
        return 0
    first = len(training[0])
    both = [np.concatenate(pair) for pair in zip(training, test, strict=True)]
    return int((find_originals(both, np.arange(len(both[0])))[first:] < first).sum())


@contextmanager
def _naming_the_setting() -> Iterator[None]:
    """Say that an error is about the test file, and not the training file."""
    try:
        yield
    except InputError as error:
        key = error.key if error.key not in (None, "data.source") else "data.test_file"
        raise InputError(f"data.test_file: {error}", key) from None
