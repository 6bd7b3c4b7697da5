"""What is known of the built-in sources without loading them. Light enough for the playground."""

from typing import NamedTuple


class SourceShape(NamedTuple):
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
