"""The steps of preprocessing. Each maps [rows, inputs] to [rows, inputs or more].

They are stored with a run. `apply` is their NumPy form, which training and `predict` use. The
exports have the same steps in ONNX and in torch, and the tests hold all three together.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mlplab.data.rows import Array
from mlplab.runs.events import Record


class FillGaps(Record):
    """Replaces each missing value, which is NaN, with its column's `fill`."""

    kind: Literal["fill_gaps"] = "fill_gaps"
    fill: list[float]

    def apply(self, x: Array) -> Array:
        return np.where(np.isnan(x), self.fill, x)


class ExtraFeatures(Record):
    """Appends inputs worked out from a generated set's own, as TensorFlow Playground offers."""

    kind: Literal["extra_features"] = "extra_features"
    features: tuple[str, ...]

    def apply(self, x: Array) -> Array:
        parts = [x]
        if "squares" in self.features:
            parts.append(x * x)
        if "product" in self.features:
            parts.append(x[:, :1] * x[:, 1:])
        if "sines" in self.features:
            parts.append(np.sin(2 * np.pi * x))  # two waves across -1 to 1
        return np.concatenate(parts, axis=1)


class SignedRoot(Record):
    """Takes the square root of each value's size, and keeps its sign."""

    kind: Literal["signed_root"] = "signed_root"

    def apply(self, x: Array) -> Array:
        x = _as_floats(x)
        return np.asarray(np.copysign(np.sqrt(np.abs(x)), x))


class Scale(Record):
    """(x − offset) / spread, with one pair for each input, or one pair for all."""

    kind: Literal["scale"] = "scale"
    offset: list[float]
    spread: list[float]

    def apply(self, x: Array) -> Array:
        x = _as_floats(x)
        return np.asarray((x - np.array(self.offset, x.dtype)) / np.array(self.spread, x.dtype))


AnyStep = FillGaps | ExtraFeatures | SignedRoot | Scale
Step = Annotated[AnyStep, Field(discriminator="kind")]


def _as_floats(x: Array) -> Array:
    """Pixels need no doubles. Other values do, until their offset has been taken away."""
    return x.astype(np.result_type(x.dtype, np.float32), copy=False)
