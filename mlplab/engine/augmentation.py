"""Random changes to training rows, made on the device."""

import math
from collections.abc import Sequence

import torch
from torch import Generator, Tensor

from mlplab.runs.events import DataSummary

SHIFT_PIXELS = 1  # a plain MLP has no notion of position, so more than this mostly hurts
ROTATE_DEGREES = 10
NOISE_SHARE = 0.1  # of each input's spread


class Augmentation:
    """Changes `rows`, [networks, rows, inputs + 1], in place. `draw` holds all the randomness."""

    def __init__(
        self, kinds: Sequence[str], data: DataSummary, sample: Tensor, rows: Tensor
    ) -> None:
        self.rows = rows
        self.moves = self.noise = None
        if data.image_shape and set(kinds) - {"noise"}:
            self.moves = pixel_moves(kinds, *data.image_shape).to(rows.device)
            self.choices = torch.zeros(rows.shape[:2], dtype=torch.long, device=rows.device)
            self.sources = torch.empty_like(rows, dtype=torch.long)
            self.originals = torch.empty_like(rows)
        if "noise" in kinds:
            self.noise = torch.zeros_like(rows)
            self.noise_size = NOISE_SHARE * sample.std(0, correction=0)  # 0 for the ones column

    def draw(self, member: int, random: Generator) -> None:
        if self.moves is not None:
            self.choices[member].random_(len(self.moves), generator=random)
        if self.noise is not None:
            self.noise[member].normal_(generator=random)

    def apply(self) -> None:
        if self.moves is not None:
            torch.index_select(self.moves, 0, self.choices.view(-1), out=self.sources.flatten(0, 1))
            torch.gather(self.originals.copy_(self.rows), 2, self.sources, out=self.rows)
        if self.noise is not None:
            self.rows.addcmul_(self.noise, self.noise_size)


def pixel_moves(kinds: Sequence[str], height: int, width: int) -> Tensor:
    """Every allowed mix of flip, shift and turn, as the pixel that each pixel is copied from.

    With these worked out once, moving an image is one lookup. Edges repeat the border pixel.
    """
    shifts = range(-SHIFT_PIXELS, SHIFT_PIXELS + 1) if "shift" in kinds else [0]
    turns = range(-ROTATE_DEGREES, ROTATE_DEGREES + 1, 2) if "rotate" in kinds else [0]
    mirrors = [1, -1] if "flip" in kinds else [1]
    options = [torch.tensor(list(values)).float() for values in (mirrors, shifts, shifts, turns)]
    mirror, down, right, degrees = torch.cartesian_prod(*options).T[:, :, None]
    cos, sin = torch.cos(degrees * math.pi / 180), torch.sin(degrees * math.pi / 180)

    pixels = torch.arange(height * width)
    middle_y, middle_x = (height - 1) / 2, (width - 1) / 2
    y, x = pixels // width - middle_y, (pixels % width - middle_x) * mirror
    from_y = (cos * y - sin * x + middle_y + down).round().clamp(0, height - 1)
    from_x = (sin * y + cos * x + middle_x + right).round().clamp(0, width - 1)
    sources = (from_y * width + from_x).long()
    return torch.nn.functional.pad(sources, (0, 1), value=height * width)  # the ones stay put
