"""The shapes that data takes on its way from a source to the engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from mlplab.runs.events import Preparing

Array = NDArray[Any]
Report = Callable[[Preparing], None]  # may raise, to abandon the loading


@dataclass(frozen=True)
class Rows:
    x: Array  # [rows, inputs], unscaled, of any numeric type
    y: Array  # [rows]: class numbers from 0, or regression targets

    def __len__(self) -> int:
        return len(self.y)

    def take(self, indices: Array) -> "Rows":
        return Rows(self.x[indices], self.y[indices])


@dataclass(frozen=True)
class Source:
    rows: Rows
    classes: tuple[str, ...] = ()  # none for regression
    test: Rows | None = None  # where the source has a test set of its own
    image_shape: tuple[int, int] | None = None
