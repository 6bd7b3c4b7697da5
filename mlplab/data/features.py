"""Extra inputs worked out from a generated set's own, as in TensorFlow Playground."""

from collections.abc import Sequence

import numpy as np

from mlplab.data.rows import Array


def with_features(x: Array, features: Sequence[str]) -> Array:
    """The inputs, then the extra ones. A sine makes two waves across -1 to 1."""
    parts = [x]
    if "squares" in features:
        parts.append(x * x)
    if "product" in features:
        parts.append(x[:, :1] * x[:, 1:])
    if "sines" in features:
        parts.append(np.sin(2 * np.pi * x))
    return np.concatenate(parts, axis=1) if features else x
