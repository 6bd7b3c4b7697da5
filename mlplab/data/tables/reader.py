"""The rules that turn a column's cells into values, for training and for `predict` alike."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlplab.data.preprocessing import Column
from mlplab.data.rows import Array
from mlplab.data.tables import dates, numbers
from mlplab.data.tables.cells import GAPS, Cells, Table, is_text, quoted, tidy
from mlplab.data.tables.columns import (
    FEW,
    MAX_CATEGORIES,
    Categories,
    Numbers,
    Unused,
    reject_row_index,
    reject_text,
)
from mlplab.data.tables.gap_codes import find_gap_codes
from mlplab.data.tables.words import Levels
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings

_NAMED_ID = re.compile(r"(?i:(^|[\W_])(id|uuid)[\W_]*$)|[a-z]I[dD]$")
_NAMED_NUMBERING = re.compile(r"(^|[\W_])(index|key|number|no|nr)[\W_]*$", re.IGNORECASE)
_LARGEST = 1e150  # any larger, and its square overflows
_MOST_RANGES_AWAY = 1e15  # scaled, its square must fit the network's 32 bits


class ColumnReader:
    """Reads the columns of one table. `trained` are a model's columns, if it is for that model."""

    def __init__(self, table: Table, data: DataSettings, trained: Sequence[Column] = ()) -> None:
        self.table, self.data = table, data
        self.listed_codes = [float(word) for word in data.missing if numbers.is_plain(word)]
        marks = {table.find(c.name) or "": c.format for c in trained if c.kind == "number"}
        self.marks = numbers.DecimalMarks(table, data.decimal, self.holds_numbers, marks)

    def read_input(self, name: str, kept: bool, as_categories: bool) -> Numbers | Categories:
        """Raises Unused for what a network could only memorise, unless the user has `kept` it."""
        cells = self.cells(name)
        if not as_categories and self.holds_numbers(cells):
            read = self.numbers(name, cells)
            if not self.are_labels(read):
                if not kept:
                    reject_row_index(name, read.values)
                if not kept and self.is_id(name, read.values[~np.isnan(read.values)]):
                    raise Unused("an id")
                return self.without_gap_codes(read)
            kept = True
        elif not as_categories and (form := dates.date_format(name, cells, self.data.dates)):
            return self.dates(name, cells, form)
        kept = kept or as_categories
        levels = self.limited_levels(cells)
        if levels is None and kept:
            key = "data.categories" if as_categories else "data.keep"
            raise InputError(
                f"{key}: {quoted([name])} has over {MAX_CATEGORIES:,} categories, which is the"
                " limit. Group the rare ones in the file.",
                key,
            )
        if levels is None:
            raise Unused(f"ids or free text, with over {MAX_CATEGORIES:,} different values")
        if not kept:
            reject_text(levels)
        return Categories(name, levels)

    def cells(self, name: str) -> Cells:
        """A column, with null in place of the cells that `data.missing` names."""
        cells = self.table.columns[name]
        if self.listed_codes:
            mark = self.marks.of(name) if self.holds_numbers(cells) else "point"
            values, _ = numbers.parse_numbers(cells, mark)
            cells = pc.if_else(np.isin(values, self.listed_codes), None, cells)
        if not is_text(cells):
            return pc.if_else(pc.is_nan(cells), None, cells)
        if numbers.cast_numbers(cells) is not None:  # it has no words
            return cells
        return _without(cells, self.data.missing)

    def without_gap_codes(self, read: Numbers) -> Numbers:
        """The numbers, with codes such as -999 made gaps, and recorded in their column."""
        found = find_gap_codes(read.column.name, read.values) if self.data.gap_codes else []
        listed = [code for code in self.listed_codes if np.isfinite(code)]
        return read.with_gap_codes(found, listed) if found or listed else read

    def holds_numbers(self, cells: Cells) -> bool:
        """Whether nearly all the cells are numbers."""
        return numbers.holds_numbers(cells)

    def are_labels(self, read: Numbers) -> bool:
        """Whether a word is one of a few values, as "fraud" is beside 0, and so is no gap."""
        words = [text for text in read.unread if re.search(r"\w", text)]
        values = read.values[~np.isnan(read.values)]
        return bool(words) and len(words) + len(np.unique(values)) <= FEW

    def is_id(self, name: str, values: Array) -> bool:
        """An id has a whole number for each row. Measurements may too, so the name must agree."""
        if not (_NAMED_ID.search(name) or _NAMED_NUMBERING.search(name)):
            return False
        distinct = np.unique(values)
        if len(distinct) < max(3, len(values) / 2) or (distinct != np.rint(distinct)).any():
            return False
        consecutive = bool(np.ptp(distinct) < len(distinct))
        return consecutive or bool(_NAMED_ID.search(name) and len(distinct) > 0.95 * len(values))

    def numbers(self, name: str, cells: Cells, trained: Column | None = None) -> Numbers:
        """The column as numbers, in the unit and with the decimal mark of training, if any."""
        mark = self.marks.of(name, trained.format if trained else "")
        known_unit = trained.unit if trained and trained.format else None
        values, unit = numbers.parse_numbers(cells, mark, known_unit)
        return Numbers.of(Column(name=name, format=mark, unit=unit), cells, values)

    def dates(self, name: str, cells: Cells, form: str) -> Numbers:
        """The column as dates, most of which have this format."""
        first_year = dates.first_year(cells, form)
        return self._dates(
            Column(name=name, kind="date", format=form, first_year=first_year), cells
        )

    def dates_as_trained(self, name: str, cells: Cells, trained: Column) -> Numbers:
        """The column as dates, with the order and the century of training."""
        form = trained.format
        if dates.order_of(form):
            dates.require_order(name, cells, form)
        else:  # training showed no order, so this file has to
            form = dates.date_format(name, cells, self.data.dates) or form
        return self._dates(trained.model_copy(update={"format": form}), cells)

    def _dates(self, column: Column, cells: Cells) -> Numbers:
        forms = dates.forms_like(column.format, self.data.dates)
        return Numbers.of(column, cells, dates.parse_dates(cells, forms, column.first_year))

    def levels(self, cells: Cells, categories: list[str] | None = None) -> Levels:
        """The column's different values. NA is a gap where training's are numbers."""
        known = cells if categories is None else pa.array(categories)
        if is_text(cells) and "NA" not in (categories or []) and self.holds_numbers(known):
            cells = _without(cells, GAPS)
        return Levels.of(cells)

    def limited_levels(self, cells: Cells) -> Levels | None:
        """None past the limit, which is found out before each value is looked at."""
        if len(pc.unique(cells[: 100 * MAX_CATEGORIES])) > 5 * MAX_CATEGORIES:
            return None
        levels = self.levels(cells)
        return levels if len(levels.names) - ("" in levels.names) <= MAX_CATEGORIES else None

    def require_scalable(self, name: str, values: Array, centre: float, spread: float) -> None:
        """Refuse a number that would overflow, once scaled by about this centre and spread."""
        with np.errstate(over="ignore"):
            too_far = (np.abs(values) > _LARGEST) | (
                np.abs(values - centre) > _MOST_RANGES_AWAY * spread
            )
        if too_far.any():
            row = int(too_far.argmax())
            cell = str(self.table.columns[name][row].as_py())
            raise InputError(
                f"In the column {quoted([name])}, {quoted([cell])} in row {row + 1:,} of the data"
                " is too large to compute with. Correct it, or if it stands for a gap, add it to"
                " data.missing.",
                "data.missing",
            )


def _without(cells: Cells, gaps: Sequence[str]) -> Cells:
    """Case counts only in short words, as it does in categories: Na is sodium."""
    texts = tidy(cells)
    words = pc.if_else(pc.greater(pc.utf8_length(texts), 2), pc.utf8_lower(texts), texts)
    keys = [gap.lower() if len(gap) > 2 else gap for gap in gaps]
    return pc.if_else(pc.is_in(words, pa.array(keys, pa.string())), None, cells)
