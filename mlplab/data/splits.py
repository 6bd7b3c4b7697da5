"""Dividing examples between training, validation and test, and into folds.

The examples are put in one order, and each set is a stretch of it. The order is shuffled, with the
examples of a group side by side, or else it is the order of time. No cut divides a group, or a
moment in time.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mlplab.data.rows import Array, Rows, Source
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings


class Fold(NamedTuple):
    """The examples of one network of a run."""

    train: Array  # places in `Splits.train`
    validation: slice  # a stretch of `Splits.validation`


class Splits(NamedTuple):
    """A source's examples in their sets. The training set is always in a random order.

    With several folds, an example that validates one network trains the others, so it is in both
    `train` and `validation`.
    """

    train: Rows
    validation: Rows
    test: Rows | None  # there is none if it is the one being watched
    folds: list[Fold]

    def map(self, change: Callable[[Rows], Rows]) -> "Splits":
        """Return the same split, with each set changed."""
        test = self.test and change(self.test)
        return Splits(change(self.train), change(self.validation), test, self.folds)


class _Order(NamedTuple):
    places: Array  # in the source's rows
    cuts: Array  # where a set may begin, apart from at 0

    def nearest_cut(self, place: float, before: int) -> int | None:
        """The cut nearest to `place`, among those that come before another."""
        cuts = self.cuts[: np.searchsorted(self.cuts, before)]
        return int(cuts[np.abs(cuts - place).argmin()]) if len(cuts) else None

    def hold_out(self, end: int, share: float, key: str) -> int:
        """Where the last `share` of the first `end` examples begins."""
        wanted = end - max(1, round(share * end))
        if wanted < 1 or (cut := self.nearest_cut(wanted, end)) is None:
            raise InputError(f"{key} = {share} leaves none of {end} rows for training.", key)
        return cut


def split(
    source: Source, data: DataSettings, rng: Generator, folds_keep_groups: bool = True
) -> Splits:
    """Split a source as the settings say. Without `folds_keep_groups`, only the test set does."""
    rows, test, by_time = source.rows, source.test, source.times is not None
    order = _sorted_by(source.times) if source.times is not None else _shuffled(source, rng)
    if by_time:
        rows = replace(rows, groups=periods(order.places))

    end = len(rows)
    if test is None and data.test:
        end = order.hold_out(end, data.test, "data.test")
        test = rows.take(order.places[end:])

    fold_order = order if folds_keep_groups else order._replace(cuts=np.arange(1, len(rows)))

    # The folds are validated on the stretches between these bounds.
    if data.validation == "test":
        bounds = [end, end]
    elif data.folds > 1 and not by_time:
        capped = data.train_size and data.train_size < end
        end = (order.nearest_cut(data.train_size or 0, end) or end) if capped else end
        bounds = _fold_bounds(fold_order, 0, end, data.folds)
    else:
        start = order.hold_out(end, data.validation, "data.validation")
        # Each fold needs a time of its own, as long as half are left for all to train on.
        cuts = order.cuts[order.cuts < end]
        if 1 < data.folds <= (len(cuts) + 1) / 2:
            start = min(start, int(cuts[-data.folds]))
        bounds = _fold_bounds(fold_order, start, end, data.folds)

    if by_time:  # each network trains only on what came before its fold
        earliest = max(0, bounds[0] - (data.train_size or end))
        train = rng.permutation(np.arange(earliest, bounds[-2]))
        trains_on = [train < start for start in bounds[:-1]]
    else:
        train = np.arange(end) if data.folds > 1 else np.arange(bounds[0])[: data.train_size]
        if len(order.cuts) < len(rows) - 1:  # or the first few would be one group's
            train = rng.permutation(train)
        trains_on = [(train < start) | (train >= stop) for start, stop in pairwise(bounds)]

    validation = rows.take(order.places[bounds[0] : end])
    if data.validation == "test":
        assert test is not None  # the settings see to it
        bounds = [0, len(test)]
        validation, test = test, None
    folds = [
        Fold(np.flatnonzero(used), slice(start - bounds[0], stop - bounds[0]))
        for used, (start, stop) in zip(trains_on, pairwise(bounds), strict=True)
    ]
    return Splits(rows.take(order.places[train]), validation, test, folds)


def stratified(labels: Array, rng: Generator) -> Array:
    """A shuffled order in which any stretch holds the classes in their overall proportions.

    It opens with one row of each class, so that even the rarest is trained on.
    """
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels)
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    position = (rank + rng.random(len(labels))) / np.repeat(counts, counts) * (rank > 0)
    return by_class[np.argsort(position)]


def _shuffled(source: Source, rng: Generator) -> _Order:
    """Groups in a random order, stratified by the class of each one's first example."""
    groups, labels = source.rows.groups, source.rows.y
    if (np.diff(groups) > 0).all():  # each is its own group, which spares two sorts
        places = stratified(labels, rng) if source.classes else rng.permutation(len(labels))
        return _Order(places, np.arange(1, len(places)))
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = stratified(labels[firsts], rng) if source.classes else rng.permutation(len(firsts))
    return _sorted_by(np.argsort(shuffled)[group_of])


def _sorted_by(keys: Array) -> _Order:
    places = np.argsort(keys, kind="stable")
    return _Order(places, 1 + np.flatnonzero(np.diff(keys[places])))


def periods(in_order: Array) -> Array:
    """Return each example's short period, given the examples' places in order of time.

    Neighbours in time are alike, so an interval counts each period as one example.
    """
    numbers = np.empty(len(in_order), np.int64)
    numbers[in_order] = np.arange(len(numbers)) // math.isqrt(len(numbers) // 10 + 1)
    return numbers


def _fold_bounds(order: _Order, start: int, end: int, folds: int) -> list[int]:
    """Cut a stretch into folds that are as even as its groups allow."""
    cuts = order.cuts[(start < order.cuts) & (order.cuts < end)]
    if len(cuts) < folds - 1:
        raise InputError(
            f"data.folds is {folds}, but the examples to validate on can be divided into"
            f" {len(cuts) + 1} at most. Lower it.",
            "data.folds",
        )
    bounds = [start]
    for left in range(folds - 1, 0, -1):  # how many cuts are still to be made
        usable = cuts[: len(cuts) - left + 1]
        even = bounds[-1] + (end - bounds[-1]) / (left + 1)
        bounds.append(int(usable[np.abs(usable - even).argmin()]))
        cuts = cuts[cuts > bounds[-1]]
    return [*bounds, end]
