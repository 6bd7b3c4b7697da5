"""The column to predict: classes, or a number."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from mlplab.data.rows import Array
from mlplab.data.tables.cells import Cells, quoted
from mlplab.data.tables.columns import MAX_CATEGORIES, spelling_remarks
from mlplab.data.tables.reader import ColumnReader
from mlplab.errors import InputError

_MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Target:
    """The target column, once it is read."""

    values: Array  # class numbers from 0, or the numbers themselves
    labelled: Array  # the rows that have a value
    classes: list[str]
    detail: str
    gap_codes: list[float] = field(default_factory=list)


def read_target(reader: ColumnReader, name: str, task: str) -> Target:
    """The column as classes or as numbers, whichever `task` or its cells call for."""
    cells = reader.cells(name)
    numeric = reader.holds_numbers(cells)
    if task == "regression" and not numeric:
        some = [str(value) for value in pc.unique(cells).drop_null()[:4]]
        raise InputError(
            f"data.task is regression, but {quoted([name])} holds words: {quoted(some)}.",
            "data.task",
        )
    if task == "classification" or not numeric:
        return _classes(reader, name, cells, [])
    numbers = reader.numbers(name, cells)
    labelled = np.flatnonzero(~np.isnan(numbers.values))
    distinct = np.unique(numbers.values[labelled])
    if task == "auto" and len(distinct) < 2 and reader.are_labels(numbers):
        return _classes(reader, name, cells, [])
    _require_variety(name, len(distinct))
    few = len(distinct) <= max(2, min(_MOST_NUMBERED_CLASSES, len(labelled) / 3))
    if task == "auto" and few and (distinct == np.rint(distinct)).all():
        choice = ["data.task = regression would predict a number"] if len(distinct) > 2 else []
        return _classes(reader, name, cells, choice)
    numbers = reader.without_gap_codes(numbers)
    span = f"a number from {np.nanmin(numbers.values):.6g} to {np.nanmax(numbers.values):.6g}"
    detail = "; ".join([span, *numbers.remarks, *numbers.strays])
    labelled = np.flatnonzero(~np.isnan(numbers.values))
    return Target(numbers.values, labelled, [], detail, numbers.column.gap_codes)


def _classes(reader: ColumnReader, name: str, cells: Cells, remarks: list[str]) -> Target:
    levels = reader.limited_levels(cells)
    if levels is None:
        raise InputError(
            f"{quoted([name])} has over {MAX_CATEGORIES:,} classes, which is the limit. Choose"
            " another data.target, or for numbers set data.task to regression.",
            "data.target",
        )
    classes = [label for label in levels.names if label]
    _require_variety(name, len(classes))
    values = levels.places_in(classes)
    detail = "; ".join(
        [f"{len(classes)} classes: {quoted(classes)}", *remarks, *spelling_remarks(levels)]
    )
    return Target(values, np.flatnonzero(values >= 0), classes, detail)


def _require_variety(name: str, distinct: int) -> None:
    if distinct < 2:
        held = "the same value in every row" if distinct else "no values"
        raise InputError(
            f"{quoted([name])} has {held}, so there is nothing to learn.", "data.target"
        )


def predictive_power(column: Array, y: Array, classes: int) -> float:
    """How well one column predicts the target, from 0 to 1. Rows must be shuffled.

    With the rows sorted by a predictive column, each has nearly the same target as the next.
    """
    present = ~np.isnan(column)
    beside = y[np.argsort(np.where(present, column, np.inf), kind="stable")]
    if classes:
        shares = np.bincount(y) / len(y)
        changes = np.count_nonzero(np.diff(beside)) - (np.count_nonzero(shares) - 1)
        error, by_chance = changes / len(y), 1 - np.square(shares).sum()
    else:
        error, by_chance = np.square(np.diff(beside)).mean(), 2 * y.var()
    return float(np.clip(1 - error / by_chance, 0, 1)) if by_chance else 0.0
