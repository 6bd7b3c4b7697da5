"""What is known of the built-in sources without loading them. Light enough for the playground."""

from collections.abc import Sequence
from typing import NamedTuple


class SourceShape(NamedTuple):
    """The number of a network's inputs and outputs for a source."""

    inputs: int
    outputs: int


SHAPES = {
    "xor": SourceShape(2, 2),
    "circles": SourceShape(2, 2),
    "moons": SourceShape(2, 2),
    "spirals": SourceShape(2, 2),
    "blobs": SourceShape(2, 4),
    "sine": SourceShape(1, 1),
    "peaks": SourceShape(2, 1),
    "fashion-mnist": SourceShape(784, 10),
    "mnist": SourceShape(784, 10),
    "kmnist": SourceShape(784, 10),
}


def input_names(columns: Sequence[str], features: Sequence[str]) -> list[str]:
    """The columns, then the extra inputs that `data.features` makes of them."""
    extra = {
        "squares": [f"{name}²" for name in columns],
        "product": ["·".join(columns)],
        "sines": [f"sin {name}" for name in columns],
    }
    return [*columns, *(name for kind in extra if kind in features for name in extra[kind])]
