"""An input column once it is read: whether it is worth using, and what training shows of it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from mlplab.data.preprocessing import Column
from mlplab.data.rows import Array
from mlplab.data.tables.cells import Cells, is_gap, is_text, quoted
from mlplab.data.tables.words import Levels
from mlplab.formatting import counted

MAX_CATEGORIES = 1000
FEW = 20  # categories, which are never too many to use
_LEADING_ZERO = re.compile(r"\s*0\d{3,}\s*")
_FORMATS = {"comma": "decimal commas", "%d": "day first", "%m": "month first"}


class Unused(Exception):
    """Says why a column is left out."""


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, or of dates as days."""

    column: Column
    values: Array  # with NaN for gaps
    remarks: list[str]
    unread: dict[str, int]  # how often each cell comes that is neither a value nor a gap

    @classmethod
    def of(cls, column: Column, cells: Cells, values: Array) -> "Numbers":
        """The values that were read from these cells, with remarks on how."""
        remarks = [_FORMATS[start] for start in _FORMATS if column.format.startswith(start)]
        if column.unit:
            remarks.append(f"in {column.unit}")
        if is_text(cells) and any(
            map(_LEADING_ZERO.fullmatch, cells[:200].drop_null().to_pylist())
        ):
            remarks.append("leading zeros, so if these are codes, add it to data.categories")
        unread = {}
        if (gaps := np.isnan(values)).any():
            counts = pc.value_counts(cells.filter(gaps).drop_null()).to_pylist()
            unread = {str(e["values"]): e["counts"] for e in counts if not is_gap(str(e["values"]))}
        return cls(column, values, remarks, unread)

    @property
    def is_date(self) -> bool:
        """Whether the values are days since 1970."""
        return self.column.kind == "date"

    def with_gap_codes(self, found: list[float], listed: list[float]) -> "Numbers":
        """Return it with gaps for the codes `found` in it. Those `listed` are gaps already."""
        column = self.column.model_copy(update={"gap_codes": sorted({*found, *listed})})
        if not found:
            return replace(self, column=column)
        values = np.where(np.isin(self.values, found), np.nan, self.values)
        remark = f"{' and '.join(f'{code:.12g}' for code in found)} read as a gap"
        return replace(self, column=column, values=values, remarks=[*self.remarks, remark])

    @property
    def strays(self) -> list[str]:
        """A remark that names the cells which could not be read, if there were any."""
        count = counted(sum(self.unread.values()), "cell")
        remark = f"no {self.column.kind} in {count} ({quoted(list(self.unread))})"
        return [remark] if self.unread else []

    def fit(self, training: Array) -> tuple[Column, Array, str]:
        """The column's encoding, its raw values, and words on how it was read."""
        seen = self.values[training]
        seen = seen[~np.isnan(seen)]
        if not len(seen) or seen.min() == seen.max():
            raise Unused("the same in every training row")
        ends = [seen.min(), seen.max()]
        low, high = (written(self.column, end) for end in ends)
        gaps = int(np.isnan(self.values).sum())
        filled = [f"{counted(gaps, 'gap')} filled with the median"] if gaps else []
        fitted = {"fill": float(np.median(seen)), "low": float(ends[0]), "high": float(ends[1])}
        column = self.column.model_copy(update=fitted)
        return (
            column,
            self.values,
            "; ".join([f"{low} to {high}", *self.remarks, *self.strays, *filled]),
        )


@dataclass(frozen=True)
class Categories:
    """A column of categories."""

    name: str
    levels: Levels

    @property
    def values(self) -> Array:
        """Each row's place among all the column's levels."""
        return self.levels.codes

    def fit(self, training: Array) -> tuple[Column, Array, str]:
        """The column's encoding, its raw values, and words on how it was read."""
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
        return (
            column,
            self.levels.places_in(seen),
            "; ".join(remarks + spelling_remarks(self.levels)),
        )


def written(column: Column, value: float) -> str:
    """Return a raw value of this column as people write it: a date, or a number."""
    return str(np.datetime64(int(value), "D")) if column.kind == "date" else f"{value:.6g}"


def spelling_remarks(levels: Levels) -> list[str]:
    """Remarks on the spellings that were merged, and on an NA that may be meant as a gap."""
    remarks = []
    if levels.respelt:
        remarks.append(f"{quoted(levels.respelt)} merged into the commonest spelling")
    if "NA" in levels.names:
        remarks.append('"NA" is a value here, unless data.missing names it')
    return remarks


def reject_row_index(name: str, values: Array) -> None:
    """Raise Unused if these numbers only count the rows."""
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


def reject_text(levels: Levels) -> None:
    """Raise Unused if these are ids or free text, and no categories."""
    names = [name for name in levels.names if name]
    filled = len(levels.codes) - levels.gaps
    if not names:
        raise Unused("empty")
    if len(names) > max(FEW, filled / 2) or len(names) == filled > 5:
        raise Unused(f"ids or free text, with {len(names):,} different values in {filled:,}")
    if len(names) > max(5, filled / 10) and np.median([name.count(" ") for name in names]) >= 3:
        raise Unused("free text")
