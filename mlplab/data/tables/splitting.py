"""Choosing how a table's rows are split: at random, by group or by time."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

from mlplab.data.rows import Array, Rows, Source
from mlplab.data.splits import Splits, split
from mlplab.data.tables import dates
from mlplab.data.tables.cells import GAP_CELLS, Table, quoted, tidy
from mlplab.data.tables.columns import Categories, Numbers
from mlplab.data.tables.copies import find_originals, row_hashes
from mlplab.data.tables.dependence import (
    TableSample,
    Variable,
    best_group,
    best_time,
    find_dependence,
)
from mlplab.data.tables.legacy import column_reader
from mlplab.data.tables.target import Target
from mlplab.errors import InputError
from mlplab.formatting import counted
from mlplab.settings.schema import DataSettings

Inputs = Mapping[str, Numbers | Categories]

_SAMPLE_ROWS = 20_000
_SAMPLE_COLUMNS = 40
_PERIOD = r"^(19|20)\d\d\W?([QH]\d|[WM]\d\d)$"  # such as 2024-Q1, which sorts in order of time
_LIKELY_NAME = re.compile(r"(\b|_)id\b|subj|patient|user|date|time|year", re.IGNORECASE)


@dataclass(frozen=True)
class SplitPlan:
    """How the rows that have a target are to be split."""

    kind: Literal["random", "group", "time"]
    column: str  # that holds the group or the time
    description: str  # what was chosen and why, in one line
    groups: Array  # [labelled rows], as in `Rows`
    times: Array | None = None
    required: bool = False  # by the settings, so no other split may take its place


def plan_split(
    table: Table, inputs: Inputs, target: Target, candidates: list[str], data: DataSettings
) -> SplitPlan:
    """Return the split that the settings ask for, or else the one that the evidence calls for.

    `candidates` are the columns that may hold the group or the time. With `data.split_by`, that is
    the one which it names.
    """
    rows = target.labelled
    originals = _originals(inputs, rows, data)
    if data.split == "random":
        return _random_plan(rows, originals, "as data.split says")
    if data.split_by:
        variable = _variable(table, inputs, candidates[0], rows, data)
        timed = variable.is_named_as_time or not variable.is_discrete
        kind = ("time" if timed else "group") if data.split == "auto" else data.split
        reason = "as data.split_by says"
    else:
        # Copies would make any column with many values look like a subject's id.
        distinct = rows[originals == np.arange(len(rows))]
        sample = _sample(table, inputs, target, candidates, distinct, data)
        if data.split != "auto":
            kind, reason = data.split, "as data.split says"
            evidence = best_group(sample) if kind == "group" else best_time(sample)
            if not evidence:
                raise InputError(
                    f"data.split is {kind}, but no column looks like a {kind}. Name one in"
                    f" data.split_by. {table.listed()}",
                    "data.split_by",
                )
        elif data.rules == "current" and (found := find_dependence(sample)):
            kind, evidence = found
            alike = "rows of one group" if kind == "group" else "neighbours in time"
            reason = f"since {alike} have like targets (correlation {evidence.correlation:.2f})"
        else:
            return _random_plan(rows, originals, "since no column shows subjects or drift in time")
        variable = _variable(table, inputs, evidence.variable.name, rows, data)

    if kind == "time":
        plan = _time_plan(variable, rows, originals, reason)
    else:
        plan = _group_plan(inputs, variable, rows, reason, data)
    return replace(plan, required=data.split != "auto" or bool(data.split_by))


def split_by_plan(
    plan: SplitPlan, target: Target, test: Rows | None, data: DataSettings, rng: Generator
) -> tuple[Splits, SplitPlan]:
    """Split the numbers of the labelled rows. Return them with the plan that was followed.

    A plan that the user did not ask for gives way where its groups or times are too few.
    """
    numbers = target.labelled

    def attempt(plan: SplitPlan, whole_groups: bool = True) -> tuple[Splits, SplitPlan]:
        rows = Rows(numbers, target.values[numbers], numbers, plan.groups)
        source = Source(rows, tuple(target.classes), test, plan.times)
        return split(source, data, rng, folds_keep_groups=whole_groups), plan

    if plan.required or (plan.kind == "random" and np.array_equal(plan.groups, numbers)):
        return attempt(plan)
    with suppress(InputError):
        return attempt(plan)
    units = {"random": "distinct rows", "group": "groups", "time": "times"}[plan.kind]
    with suppress(InputError):
        caveat = f" The {units} are too few for {data.folds} folds, so the folds divide some."
        return attempt(replace(plan, description=plan.description + caveat), whole_groups=False)
    description = f"Split at random, since the {units} are too few to hold any out."
    return attempt(SplitPlan("random", "", description, numbers))


def _originals(inputs: Inputs, rows: Array, data: DataSettings) -> Array:
    """The place of each row's first copy. Release 0.1 looked for none."""
    columns = [read.values for read in inputs.values()] if data.rules == "current" else []
    return find_originals(columns, rows)


def _random_plan(rows: Array, originals: Array, reason: str) -> SplitPlan:
    description = f"Split at random, {reason}."
    if copies := int((originals != np.arange(len(rows))).sum()):
        description += f" Copies of a row stay on one side ({counted(copies, 'repeated row')})."
    return SplitPlan("random", "", description, rows[originals])


def _time_plan(time: Variable, rows: Array, originals: Array, reason: str) -> SplitPlan:
    if time.kind in ("word", "code"):
        raise InputError(
            f"data.split is time, but {quoted([time.name])} holds neither dates nor numbers.",
            "data.split_by",
        )
    _require_values(time)
    # A row with no time comes first, and so is trained on. A copy goes with its original.
    description = f"Split by time, holding out the latest {quoted([time.name])}, {reason}."
    return SplitPlan("time", time.name, description, rows, time.codes[originals])


def _group_plan(
    inputs: Inputs, group: Variable, rows: Array, reason: str, data: DataSettings
) -> SplitPlan:
    _require_values(group)
    count = len(group.counts)
    groups = np.where(group.codes < 0, count + np.arange(len(rows)), group.codes)
    others = {name: read for name, read in inputs.items() if name != group.name}
    if others:
        # Groups that share a copied row become one. Twins within a group are no sign of that.
        hashes = row_hashes([read.values for read in others.values()])[rows]
        places = np.flatnonzero(~pd.Index(hashes + groups.astype(np.uint64)).duplicated())
        originals = places[_originals(others, rows[places], data)]
        joined = _joined(groups, groups[places], groups[originals])
        if len(pd.unique(joined)) >= count / 10:  # or they are common rows, which link everything
            groups = joined
    description = f"Split by {quoted([group.name])}, in {counted(count, 'group')}, {reason}."
    return SplitPlan("group", group.name, description, groups)


def _joined(groups: Array, first: Array, second: Array) -> Array:
    """The groups, with each of `first` made one with its partner in `second`."""
    labels = np.arange(groups.max() + 1)
    while (labels[first] != labels[second]).any():
        ends = labels[first], labels[second]
        np.minimum.at(labels, np.maximum(*ends), np.minimum(*ends))
        while (labels != labels[labels]).any():
            labels = labels[labels]
    return np.asarray(labels[groups])


def _require_values(variable: Variable) -> None:
    if len(variable.counts) < 2:
        raise InputError(
            f"The rows cannot be split by {quoted([variable.name])}, which is the same in all.",
            "data.split_by",
        )


def _sample(
    table: Table,
    inputs: Inputs,
    target: Target,
    candidates: list[str],
    rows: Array,
    data: DataSettings,
) -> TableSample:
    """Enough rows and columns to weigh the evidence. It does not depend on `data.seed`."""
    # The pairs of one subject's rows in a sample go with the square of its size.
    size = min(len(rows), max(_SAMPLE_ROWS, 20 * math.isqrt(len(rows))))
    chosen = np.random.default_rng(0).choice(rows, size, replace=False)

    def is_plain_number(name: str) -> bool:
        read = inputs.get(name)
        numeric = isinstance(read, Numbers) and read.column.kind == "number"
        return numeric and not _LIKELY_NAME.search(name)

    names = sorted(candidates, key=is_plain_number)
    if len(names) > _SAMPLE_COLUMNS:  # an id tends to stand at either end
        likely = [name for name in candidates if _LIKELY_NAME.search(name)]
        names = [*likely[:10], *candidates[:10], *candidates[-5:], *names]
    names = list(dict.fromkeys(names))[:_SAMPLE_COLUMNS]
    return TableSample(
        Variable("", "number", target.values[chosen], is_input=False),
        [_variable(table, inputs, name, chosen, data) for name in names],
        size / len(rows),
        len(target.classes),
    )


def _variable(table: Table, inputs: Inputs, name: str, rows: Array, data: DataSettings) -> Variable:
    """A column's values in these rows, whether or not it is an input."""
    read = inputs.get(name)
    if isinstance(read, Numbers):
        return Variable(name, "date" if read.is_date else "number", read.values[rows], True)
    if isinstance(read, Categories):
        words, codes = pa.array(read.levels.names), read.values[rows]
    else:
        reader = column_reader(Table({name: table.columns[name].take(rows)}), data)
        with suppress(InputError):  # its cells may be why data.ignore names it
            cells = reader.cells(name)
            if reader.holds_numbers(cells):
                return Variable(name, "number", reader.numbers(name, cells).values, False)
            if form := dates.date_format(name, cells, data.dates):
                return Variable(name, "date", reader.dates(name, cells, form).values, False)
        texts = tidy(reader.table.columns[name].cast(pa.string())).fill_null("")
        encoded = pc.dictionary_encode(texts)
        words, codes = encoded.dictionary, encoded.indices.to_numpy()
    gaps = pc.is_in(words, GAP_CELLS).to_numpy(zero_copy_only=False)
    values = np.where(gaps, np.nan, pc.rank(words).to_numpy())[codes]

    def nearly_all_match(pattern: str) -> bool:
        return bool(pc.mean(pc.match_substring_regex(words[:1000], pattern)).as_py() > 0.8)

    if nearly_all_match(_PERIOD):
        return Variable(name, "date", values, read is not None)
    return Variable(name, "code" if nearly_all_match(r"\d") else "word", values, read is not None)
