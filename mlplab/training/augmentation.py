"""Random changes to training rows, made on the device."""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor

from mlplab.data.pixels import NOISE_SHARE, pixel_moves
from mlplab.nn.counter_random import Keys, random_bits, random_normal
from mlplab.runs.events import DataSummary
from mlplab.training.examples import TrainingExamples

_NOISE_SAMPLE_ROWS = 1000


def by_step(values: Tensor, batches: Tensor) -> Tensor:
    """View [networks, steps × rows, ...] like `batches`, [steps, networks, rows, ...]."""
    by_network: Tensor = values.unflatten(1, (len(batches), -1))
    return by_network.transpose(0, 1)


class Augmentation:
    """Data augmentation of `rows`, [steps, networks, rows, inputs + 1], in place."""

    def __init__(
        self, kinds: Sequence[str], data: DataSummary, train: TrainingExamples, rows: Tensor
    ) -> None:
        self.rows = rows
        self.moves = self.noise = None
        steps, networks, batch, width = rows.shape
        if data.image_shape and set(kinds) - {"noise"}:
            moves = torch.from_numpy(pixel_moves(kinds, *data.image_shape)).to(rows.device)
            self.moves = torch.nn.functional.pad(moves, (0, 1), value=data.inputs)  # the ones stay
            self.choices = rows.new_zeros(networks, steps * batch, dtype=torch.long)
            self.sources = torch.empty_like(rows, dtype=torch.long)
            self.originals = torch.empty_like(rows)
        if "noise" in kinds:
            self.noise = rows.new_zeros(networks, steps * batch, width)
            sample = train.head(_NOISE_SAMPLE_ROWS)
            self.noise_size = NOISE_SHARE * sample.std(0, correction=0)  # 0 for the ones column

    def draw(self, member: int, generator: Generator) -> None:
        """Draw all of one member's random numbers."""
        if self.moves is not None:
            self.choices[member].random_(len(self.moves), generator=generator)
        if self.noise is not None:
            self.noise[member].normal_(generator=generator)

    def draw_all(self, keys: Keys) -> None:
        """Draw every member's random numbers from its keys, which are [networks, steps]."""
        steps = keys.moves.shape[1]
        if self.moves is not None:
            bits = random_bits(keys.moves, self.choices.shape[1] // steps)
            torch.remainder(bits.flatten(1), len(self.moves), out=self.choices)
        if self.noise is not None:
            noise = random_normal(keys.noise, self.noise[0].numel() // steps)
            self.noise.copy_(noise.view_as(self.noise))

    def apply(self) -> None:
        """Move the pixels and add the noise, as last drawn."""
        if self.moves is not None:
            choices = by_step(self.choices, self.rows).flatten()
            torch.index_select(self.moves, 0, choices, out=self.sources.flatten(0, 2))
            torch.gather(self.originals.copy_(self.rows), 3, self.sources, out=self.rows)
        if self.noise is not None:
            self.rows.addcmul_(by_step(self.noise, self.rows), self.noise_size)
