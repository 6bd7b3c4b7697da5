"""Small problems made on the spot. Inputs lie within about -1 to 1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from mlplab.data.rows import Array, Rows, Source
from mlplab.data.sources import SHAPES


def generate(name: str, samples: int, noise: float, rng: Generator) -> Source:
    """Noise moves the points of a classification set, and the targets of a regression set."""
    x, y = RECIPES[name](samples, rng)
    outputs = SHAPES[name].outputs
    if outputs == 1:
        return Source(Rows.numbered(x, y + rng.normal(0, noise, y.shape)))
    classes = tuple("ABCD"[:outputs])
    return Source(Rows.numbered(x + rng.normal(0, noise, x.shape), y.astype(np.int64)), classes)


def _xor(samples: int, rng: Generator) -> tuple[Array, Array]:
    quadrant = np.arange(samples) % 4
    signs = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]])[quadrant]
    # The gap along the axes keeps a little noise from crossing the boundary.
    return signs * rng.uniform(0.1, 1, (samples, 2)), quadrant % 2


def _circles(samples: int, rng: Generator) -> tuple[Array, Array]:
    label = np.arange(samples) % 2
    return _polar(0.45 + 0.45 * label, rng.uniform(0, 2 * np.pi, samples)), label


def _moons(samples: int, rng: Generator) -> tuple[Array, Array]:
    label = np.arange(samples) % 2
    arc = _polar(0.65, rng.uniform(0, np.pi, samples)) - [0.325, 0.16]
    return arc * (1 - 2 * label)[:, None], label


def _spirals(samples: int, rng: Generator) -> tuple[Array, Array]:
    label = np.arange(samples) % 2
    radius = np.sqrt(rng.uniform(0.005, 1, samples))  # the root spaces points evenly
    return _polar(radius, 3.5 * np.pi * radius + np.pi * label), label


def _blobs(samples: int, rng: Generator) -> tuple[Array, Array]:
    label = np.arange(samples) % 4
    return _polar(0.65, 0.4 + label * np.pi / 2) + rng.normal(0, 0.16, (samples, 2)), label


def _sine(samples: int, rng: Generator) -> tuple[Array, Array]:
    x = rng.uniform(-1, 1, (samples, 1))
    return x, np.sin(2 * np.pi * x[:, 0])


def _peaks(samples: int, rng: Generator) -> tuple[Array, Array]:
    x = rng.uniform(-1, 1, (samples, 2))
    centres = np.array([[-0.45, 0.45], [0.5, 0.4], [0.4, -0.5], [-0.45, -0.4]])
    heights = np.array([1.0, -0.7, 0.8, -1.0])
    distances = ((x[:, None] - centres) ** 2).sum(axis=2)
    return x, np.exp(-distances / 0.18) @ heights


def _polar(radius: Array | float, angle: Array) -> Array:
    """Return points, [rows, 2], from their polar coordinates."""
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)


RECIPES: dict[str, Callable[[int, Generator], tuple[Array, Array]]] = {
    "xor": _xor,
    "circles": _circles,
    "moons": _moons,
    "spirals": _spirals,
    "blobs": _blobs,
    "sine": _sine,
    "peaks": _peaks,
}
