"""What an input column holds, whether it is worth using, and what training shows of it."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from mlplab.data.preprocessing import Column
from mlplab.data.rows import Array
from mlplab.data.tables.cells import Cells, Levels, is_text, quoted, sample, word_key
from mlplab.data.tables.dates import date_format, parse_dates
from mlplab.data.tables.numbers import DecimalMarks, holds_numbers, parse_numbers
from mlplab.errors import InputError
from mlplab.words import counted

MAX_CATEGORIES = 1000
_FEW = 20  # categories, which are never too many to use
_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|index|key|number|no|nr)[\W_]*$)|[a-z]I[dD]$")


class Unused(Exception):
    """Says why a column is left out."""


@dataclass(frozen=True)
class Numbers:
    column: Column
    values: Array  # with NaN for gaps
    remarks: list[str]
    strays: list[str]  # a remark on cells that were neither values nor gaps, if there were any

    @classmethod
    def read(cls, name: str, cells: Cells, decimal: str) -> "Numbers":
        values, unit = parse_numbers(cells, decimal)
        remarks = ["decimal commas"] * (decimal == "comma") + [f"in {unit}"] * bool(unit)
        if is_text(cells) and pc.match_substring_regex(sample(cells), r"^0\d{3,}$").true_count:
            remarks.append("leading zeros, so if these are codes, add it to data.categories")
        column = Column(name=name, kind="number", format=decimal, unit=unit)
        return cls(column, values, remarks, _strays(cells, values, "number"))

    @classmethod
    def read_dates(cls, name: str, cells: Cells, form: str) -> "Numbers":
        values = parse_dates(cells, form)
        order = {"%d": ["day first"], "%m": ["month first"]}.get(form[:2], [])
        column = Column(name=name, kind="date", format=form)
        return cls(column, values, order, _strays(cells, values, "date"))

    def fit(self, training: Array) -> tuple[Column, Array, str]:
        """The column's encoding, its raw values, and words on how it was read."""
        seen = self.values[training]
        seen = seen[~np.isnan(seen)]
        if not len(seen) or seen.min() == seen.max():
            raise Unused("the same in every training row")
        ends = [seen.min(), seen.max()]
        dates = self.column.kind == "date"
        low, high = (np.datetime64(int(end), "D") if dates else f"{end:.6g}" for end in ends)
        gaps = int(np.isnan(self.values).sum())
        filled = [f"{counted(gaps, 'gap')} filled with the median"] * bool(gaps)
        column = self.column.model_copy(update={"fill": float(np.median(seen))})
        return (
            column,
            self.values,
            "; ".join([f"{low} to {high}", *self.remarks, *self.strays, *filled]),
        )


@dataclass(frozen=True)
class Categories:
    name: str
    levels: Levels

    def fit(self, training: Array) -> tuple[Column, Array, str]:
        counts = np.bincount(self.levels.codes[training], minlength=len(self.levels.names))
        seen = [name for name, count in zip(self.levels.names, counts, strict=True) if count]
        if len(seen) < 2:
            raise Unused("the same in every training row")
        remarks = [quoted([name for name in seen if name])]
        if gaps := self.levels.gaps:
            remarks.append(f"{counted(gaps, 'gap')}, as a category of their own")
        if unseen := len(counts) - len(seen):
            remarks.append(f"{unseen:,} not in the training rows")
        column = Column(name=self.name, kind="category", categories=seen)
        return column, self.levels.places_in(seen), "; ".join(remarks + respelling(self.levels))


def respelling(levels: Levels) -> list[str]:
    return (
        [f"{quoted(levels.respelt)} merged into the commonest spelling"] if levels.respelt else []
    )


def read_column(
    name: str, cells: Cells, marks: DecimalMarks, dates: str, kept: bool, as_categories: bool
) -> Numbers | Categories:
    """Raises Unused for what a network could only memorise, unless the user has `kept` it."""
    if not as_categories and holds_numbers(cells):
        numbers = Numbers.read(name, cells, marks.of(name))
        if not kept:
            _reject_numbering(name, numbers.values)
        return numbers
    if not as_categories and (form := date_format(name, cells, dates)):
        return Numbers.read_dates(name, cells, form)
    kept = kept or as_categories
    levels = limited_levels(cells)
    if levels is None and kept:
        key = "data.categories" if as_categories else "data.keep"
        raise InputError(
            f"{key}: {quoted([name])} has over {MAX_CATEGORIES:,} categories, which is the limit."
            " Group the rare ones in the file.",
            key,
        )
    if levels is None:
        raise Unused(f"ids or free text, with over {MAX_CATEGORIES:,} different values")
    if not kept:
        _reject_text(levels)
    return Categories(name, levels)


def limited_levels(cells: Cells) -> Levels | None:
    """None past the limit, which is found out before each value is looked at."""
    if len(pc.unique(cells[: 100 * MAX_CATEGORIES])) > 5 * MAX_CATEGORIES:
        return None
    levels = Levels.of(cells)
    return levels if len(levels.names) - ("" in levels.names) <= MAX_CATEGORIES else None


def _reject_numbering(name: str, values: Array) -> None:
    present = values[~np.isnan(values)]
    if len(present) < 3 or (present != np.rint(present)).any():
        return
    steps = np.diff(present)
    counts_rows = present[0] in (0, 1) and (steps == 1).mean() > 0.9
    rising = (steps > 0).all()  # hours and months count too, but repeat
    if (counts_rows or name == "column1") and rising:
        raise Unused("a row index")
    # Saved with shuffled rows, an index still tells their first order, which is often by class.
    dense = name == "column1" and 2 * len(present) > np.ptp(present)
    saved = dense or name.startswith(("Unnamed: ", "__index"))
    if saved and len(np.unique(present)) == len(present):
        raise Unused("a row index")
    if _NAMED_AS_ID.search(name) and len(np.unique(present)) > len(present) / 3:
        raise Unused("an id")


def _reject_text(levels: Levels) -> None:
    names = [name for name in levels.names if name]
    filled = len(levels.codes) - levels.gaps
    if not names:
        raise Unused("empty")
    if len(names) > max(_FEW, filled / 2) or len(names) == filled > 5:
        raise Unused(f"ids or free text, with {len(names):,} different values in {filled:,}")
    if len(names) > max(5, filled / 10) and np.median([name.count(" ") for name in names]) >= 3:
        raise Unused("free text")


def _strays(cells: Cells, values: Array, noun: str) -> list[str]:
    unread = pc.value_counts(cells.filter(np.isnan(values)).drop_null()).to_pylist()
    strays = {str(e["values"]): e["counts"] for e in unread if word_key(str(e["values"]))}
    count = counted(sum(strays.values()), "cell")
    return [f"no {noun} in {count} ({quoted(list(strays))})"] if strays else []
