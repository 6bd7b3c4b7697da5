"""The steps of preprocessing. Each maps [rows, inputs] to [rows, inputs or more].

They are stored with a run. `apply` is their NumPy form, which training and `predict` use. The
exports have the same steps in ONNX and in torch, and the tests hold all three together.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mlplab.data.rows import Array
from mlplab.runs.events import Record


class Step(Record):
    """One step, with the constants that were fitted for it. No two kinds share a field's name."""

    def apply(self, x: Array) -> Array:
        """Map [rows, inputs] to [rows, inputs or more], and leave `x` as it is."""
        raise NotImplementedError


class GapCodes(Step):
    """Makes a missing value, NaN, of each code in the column at the same place in `coded`."""

    kind: Literal["gap_codes"] = "gap_codes"
    coded: list[int]
    codes: list[float]

    def apply(self, x: Array) -> Array:
        x = x.copy(order="K")
        for column, code in zip(self.coded, self.codes, strict=True):
            x[x[:, column] == code, column] = np.nan
        return x


class GapFlags(Step):
    """Appends an input for each `flagged` column: 1 where it is missing, and otherwise 0."""

    kind: Literal["gap_flags"] = "gap_flags"
    flagged: list[int]

    def apply(self, x: Array) -> Array:
        return np.concatenate([x, np.isnan(x[:, self.flagged])], axis=1)


class FillGaps(Step):
    """Replaces each missing value with its column's `fill`."""

    kind: Literal["fill_gaps"] = "fill_gaps"
    fill: list[float]

    def apply(self, x: Array) -> Array:
        return np.where(np.isnan(x), self.fill, x)


class Cycles(Step):
    """Appends the sine and the cosine of where each `cyclic` date stands in a period of days."""

    kind: Literal["cycles"] = "cycles"
    cyclic: list[int]
    period: list[float]

    def apply(self, x: Array) -> Array:
        angles = x[:, self.cyclic] / self.period * (2 * np.pi)
        return np.concatenate([x, np.sin(angles), np.cos(angles)], axis=1)


class Bins(Step):
    """Appends an input for each bin, which rises from 0 to 1 as its `binned` column crosses it.

    This is the piecewise-linear encoding of Gorishniy et al. (2022, arXiv 2203.05556).
    """

    kind: Literal["bins"] = "bins"
    binned: list[int]
    bin_start: list[float]
    bin_width: list[float]

    def apply(self, x: Array) -> Array:
        ramps = (x[:, self.binned] - self.bin_start) / self.bin_width
        return np.concatenate([x, ramps.clip(0, 1)], axis=1)


class ExtraFeatures(Step):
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


class SignedRoot(Step):
    """Takes the square root of each value's size, and keeps its sign."""

    kind: Literal["signed_root"] = "signed_root"

    def apply(self, x: Array) -> Array:
        x = _as_floats(x)
        return np.asarray(np.copysign(np.sqrt(np.abs(x)), x))


class Scale(Step):
    """(x − offset) / spread, with one pair for each input, or one pair for all."""

    kind: Literal["scale"] = "scale"
    offset: list[float]
    spread: list[float]

    def apply(self, x: Array) -> Array:
        x = _as_floats(x)
        return np.asarray((x - np.array(self.offset, x.dtype)) / np.array(self.spread, x.dtype))


class SoftClip(Step):
    """Leaves small values almost as they are, and keeps large ones within ±`limit`, in order."""

    kind: Literal["soft_clip"] = "soft_clip"
    limit: float

    def apply(self, x: Array) -> Array:
        return np.asarray(x / np.sqrt(1 + np.square(x / self.limit)))


AnyStep = (
    GapCodes | GapFlags | FillGaps | Cycles | Bins | ExtraFeatures | SignedRoot | Scale | SoftClip
)
StoredStep = Annotated[AnyStep, Field(discriminator="kind")]


def _as_floats(x: Array) -> Array:
    """Pixels need no doubles. Other values do, until their offset has been taken away."""
    return x.astype(np.result_type(x.dtype, np.float32), copy=False)
