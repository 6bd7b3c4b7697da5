"""Where release 0.1 read columns differently. Its runs still do, or their rows would change.

These rules are frozen, faults and all: tests/runs/format-1-tables holds them to that release.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from mlplab.data.preprocessing import Column
from mlplab.data.rows import Array
from mlplab.data.tables import dates, numbers
from mlplab.data.tables.cells import Cells, Table, is_gap, quoted, tidy, trimmed
from mlplab.data.tables.columns import Numbers
from mlplab.data.tables.reader import ColumnReader
from mlplab.data.tables.words import SHORT_WORDS, Levels
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings

_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|index|key|number|no|nr)[\W_]*$)|[a-z]I[dD]$")


def column_reader(table: Table, data: DataSettings, trained: Sequence[Column] = ()) -> ColumnReader:
    """The reader for the rules that `data.rules` names."""
    if data.rules == "current":
        return ColumnReader(table, data, trained)
    return _LegacyReader(table, data)


class _LegacyLevels(Levels):
    """NA was always a gap, 1,000 was the label 1, and case counted only in short codes."""

    @staticmethod
    def keys_of(words: Sequence[str]) -> list[str]:
        keys = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", "" if is_gap(w) else trimmed(w)) for w in words]
        return [k.casefold() if len(k) > 2 or k.lower() in SHORT_WORDS else k for k in keys]

    def places_in(self, categories: list[str]) -> Array:
        places = {key: place for place, key in enumerate(self.keys_of(categories))}
        return np.array([places.get(key, -1) for key in self.keys_of(self.names)])[self.codes]


def _parse_numbers(cells: Cells, decimal: str) -> tuple[Array, str]:
    """45% was 45. A bound, or any unit but the commonest, was a gap."""
    if (values := numbers.plain_numbers(cells, decimal)) is not None:
        return values, ""
    encoded = pc.dictionary_encode(tidy(cells).fill_null(""))
    values, units, _ = numbers.split_units(encoded.dictionary, decimal)
    [(unit, _)] = Counter(units.drop_null()[:1000].to_pylist() or [""]).most_common(1)
    usual = np.isin(units.fill_null("").to_numpy(zero_copy_only=False), ["", unit])
    return np.where(usual, values, np.nan)[encoded.indices.to_numpy()], unit


class _LegacyReader(ColumnReader):
    """Besides the above: a name made an id, and two-digit years were 1969 to 2068."""

    def cells(self, name: str) -> Cells:
        return self.table.columns[name]

    def without_gap_codes(self, read: Numbers) -> Numbers:
        return read

    def holds_numbers(self, cells: Cells) -> bool:
        return numbers.holds_numbers(cells, _parse_numbers)

    def are_labels(self, read: Numbers) -> bool:
        return False

    def is_id(self, name: str, values: Array) -> bool:
        whole = len(values) >= 3 and (values == np.rint(values)).all()
        return bool(whole and _NAMED_AS_ID.search(name) and len(set(values)) > len(values) / 3)

    def numbers(self, name: str, cells: Cells, trained: Column | None = None) -> Numbers:
        mark = self.marks.of(name, trained.format if trained else "")
        values, unit = _parse_numbers(cells, mark)
        if trained and trained.unit and unit not in ("", trained.unit):
            raise InputError(
                f"{quoted([name])} is in {unit}, but was in {trained.unit} for training."
            )
        return Numbers.of(Column(name=name, format=mark, unit=unit), cells, values)

    def dates(self, name: str, cells: Cells, form: str) -> Numbers:
        column = Column(name=name, kind="date", format=form)
        return Numbers.of(column, cells, dates.parse_dates(cells, [form], column.first_year))

    def dates_as_trained(self, name: str, cells: Cells, trained: Column) -> Numbers:
        form = dates.date_format(name, cells, self.data.dates, trained.format)
        return self.dates(name, cells, form or trained.format)

    def levels(self, cells: Cells, categories: list[str] | None = None) -> Levels:
        return _LegacyLevels.of(cells)

    def require_scalable(self, name: str, values: Array, centre: float, spread: float) -> None:
        pass
