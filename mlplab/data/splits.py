"""Dividing rows between training, validation and test."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mlplab.data.rows import Array, Rows, Source
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings


class Splits(NamedTuple):
    train: Rows
    validation: Rows
    test: Rows | None  # there is none if it is the one being watched

    def map(self, change: Callable[[Rows], Rows]) -> "Splits":
        return Splits(change(self.train), change(self.validation), self.test and change(self.test))


def split(source: Source, data: DataSettings, rng: Generator) -> Splits:
    rows, test = source.rows, source.test
    order = stratified(rows.y, rng) if source.classes else rng.permutation(len(rows))
    if test is None and data.test:
        order, held = _hold_out(order, data.test, "data.test")
        test = rows.take(held)
    if data.validation == "test":
        assert test is not None  # the settings see to it
        validation, test = test, None
    else:
        order, held = _hold_out(order, data.validation, "data.validation")
        validation = rows.take(held)
    return Splits(rows.take(order[: data.train_size]), validation, test)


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


def _hold_out(order: Array, share: float, key: str) -> tuple[Array, Array]:
    kept = len(order) - max(1, round(share * len(order)))
    if kept < 1:
        raise InputError(f"{key} = {share} leaves none of {len(order)} rows for training.", key)
    return order[:kept], order[kept:]
