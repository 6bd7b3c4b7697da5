"""The containers that examples travel in, from a source to training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlplab.runs.events import Preparing

Array = NDArray[Any]
Report = Callable[[Preparing], None]  # may raise, to abandon the loading


@dataclass(frozen=True)
class Rows:
    """Some examples as their source gives them, before any preprocessing."""

    x: Array  # [rows, columns], of any numeric type
    y: Array  # [rows]: class numbers from 0, or regression targets
    numbers: Array  # [rows]: each one's place in its source, from 0
    # [rows]: examples with the same value are not independent, as a patient's visits are not. They
    # stay on one side of every split, and count as one in a confidence interval.
    groups: Array

    @classmethod
    def numbered(cls, x: Array, y: Array, first: int = 0) -> "Rows":
        """Return these examples, numbered in order, each in a group of its own."""
        numbers = np.arange(first, first + len(y))
        return cls(x, y, numbers, numbers)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, indices: Array) -> "Rows":
        """Return a copy of the examples at these places."""
        return Rows(self.x[indices], self.y[indices], self.numbers[indices], self.groups[indices])


@dataclass(frozen=True)
class Source:
    """All the examples of a data set, before they are split."""

    rows: Rows
    classes: tuple[str, ...] = ()  # none for regression
    test: Rows | None = None  # where the source has a test set of its own, numbered after `rows`
    times: Array | None = None  # [rows], if the latest rows are to be held out
    image_shape: tuple[int, int] | None = None
