"""What depends on where a pixel lies. Images are flat rows, so the network itself never knows."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from mlplab.data.rows import Array

NOISE_SHARE = 0.1  # of each input's standard deviation: the size of the `noise` augmentation


def pixel_moves(kinds: Sequence[str], height: int, width: int) -> Array:
    """Every allowed mix of flip, shift and turn, as the pixel that each pixel is copied from.

    With these worked out once, moving an image is one lookup. Edges repeat the border pixel.
    """
    mirrors = [1, -1] if "flip" in kinds else [1]
    shifts = [-1, 0, 1] if "shift" in kinds else [0]  # more than a pixel mostly hurts an MLP
    turns = np.radians(range(-10, 11, 2) if "rotate" in kinds else [0])
    mixes = np.meshgrid(mirrors, shifts, shifts, turns, indexing="ij")
    mirror, down, right, turn = (values.reshape(-1, 1) for values in mixes)

    middle_y, middle_x = (height - 1) / 2, (width - 1) / 2
    row, column = np.divmod(np.arange(height * width), width)
    y, x = row - middle_y, (column - middle_x) * mirror
    from_y = (np.cos(turn) * y - np.sin(turn) * x + middle_y + down).round().clip(0, height - 1)
    from_x = (np.sin(turn) * y + np.cos(turn) * x + middle_x + right).round().clip(0, width - 1)
    return np.asarray(from_y * width + from_x, np.int64)


def patches(units: int, height: int, width: int, rng: Generator) -> Array:
    """[units, pixels]: random weights of length 1, each unit's within a few pixels of one spot.

    They add up to zero, so a unit answers to edges and texture there, and not to brightness.
    """
    row, column = np.divmod(np.arange(height * width), width)
    y, x = (rng.uniform(1, side - 2, (units, 1)) for side in (height, width))
    window = np.exp(-((row - y) ** 2 + (column - x) ** 2) / (2 * 1.5**2))
    weights = window * rng.standard_normal(window.shape)
    weights -= window * (weights.sum(1) / window.sum(1))[:, None]
    return np.asarray(weights / np.linalg.norm(weights, axis=1, keepdims=True), np.float32)
