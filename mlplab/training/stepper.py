"""Dividing each epoch into chunks of steps, and giving each its rows and learning rates.

What a step does depends only on the settings and on its number. So a run comes out the same whether
it is paused, stepped through, or resumed from a checkpoint.
"""

import math
import struct
from collections.abc import Callable, Sequence
from hashlib import blake2s
from itertools import accumulate, cycle
from typing import NamedTuple

import numpy as np
import torch

from mlplab.data.rows import Array
from mlplab.nn.schedules import learning_rates
from mlplab.settings.schema import Settings
from mlplab.training.hardware.cuda_graph import Runner, checked_replay
from mlplab.training.sizes import batch_rows, chunk_steps, epoch_rows
from mlplab.training.stack import Stack
from mlplab.training.step_chunk import StepChunk


class StepResults(NamedTuple):
    """What some steps measured."""

    first_step: int  # counted from 0 over the whole run
    rows: int  # in each batch
    losses: Array  # [steps, members], each the mean over its folds
    metrics: Array  # likewise: accuracy, or mean squared error
    rates: Array  # [steps, members]


class Stepper:
    """Takes a stack's training steps in order, shuffling the rows for each epoch.

    The `Trainer` owns it, and calls `advance` until the epoch is over.
    """

    def __init__(self, stack: Stack, notify: Callable[[str], None]) -> None:
        self.stack, self.notify = stack, notify
        self.batch = batch_rows(stack.members[0], stack.data)
        self.rows = epoch_rows(stack.members[0], stack.data)
        self.steps_per_epoch = math.ceil(self.rows / self.batch)
        self.step = 0  # how many are done
        self.halvings = [0] * len(stack.members)  # of each rate, by the plateau schedule
        device = stack.network.device
        self._seeds = [settings.train.seed for settings in stack.network_settings]
        self._generators = [torch.Generator(device) for _ in self._seeds]
        self._orders = torch.empty(len(self._seeds), self.rows, device=device).long()
        self._shuffled_for = -1
        self._build_chunks()

    def steer(self, members: Sequence[Settings]) -> None:
        """Continue with changed settings, one for each member."""
        self.stack.members = members
        self.stack.optimizer.configure([one.optimizer for one in self.stack.network_settings])
        self._build_chunks()

    def advance(self, most: float = math.inf) -> StepResults:
        """Train to the end of the present chunk, or for `most` steps if that is sooner."""
        first, chunk = self.chunk_at(self.step)
        size, done = len(chunk.steps), self.step - first
        part = slice(done, int(min(size, done + most)))
        if part == slice(0, size):
            self.load(chunk, first)
            self._runner(chunk)()
        else:  # only a part, because the run is paused, paced or steered within the chunk
            if self._loaded != first:
                self.load(chunk, first)
                chunk.fetch()
            chunk.train(part)
        results = chunk.results[:, part].cpu().numpy().astype(np.float64)
        losses, metrics = results.reshape(*results.shape[:2], -1, self.stack.folds).mean(3)
        self.step = first + part.stop
        return StepResults(first + part.start, chunk.rows, losses, metrics, self._rates[part])

    def chunk_at(self, step: int) -> tuple[int, StepChunk]:
        """Return the chunk that holds a step, as (the number of its first step, the chunk)."""
        within = step % self.steps_per_epoch
        is_short_batch = within >= self._whole_batches
        start, chunk = self._chunks[-1 if is_short_batch else within // self._full_size]
        return step - within + start, chunk

    def distinct_chunks(self) -> list[tuple[int, StepChunk]]:
        """Return one chunk of each shape in an epoch, as (a step where it starts, the chunk)."""
        starts = {chunk: start for start, chunk in self._chunks}
        return [(start, chunk) for chunk, start in starts.items()]

    def _build_chunks(self) -> None:
        """Cut an epoch into chunks. Left-over batches and a short last one get their own."""
        stack = self.stack
        self._full_size = chunk_steps(stack.members[0], stack.data)
        self._whole_batches, last_rows = divmod(self.rows, self.batch)
        full_chunks, last_steps = divmod(self._whole_batches, self._full_size)
        shapes = [(self._full_size, self.batch)] * full_chunks
        if last_steps:
            shapes.append((last_steps, self.batch))
        if last_rows:
            shapes.append((1, last_rows))
        by_shape = {shape: StepChunk(stack, *shape) for shape in dict.fromkeys(shapes)}
        starts = accumulate((steps for steps, _ in shapes), initial=0)
        self._chunks = [
            (start, by_shape[shape]) for start, shape in zip(starts, shapes, strict=False)
        ]
        self._runners: dict[tuple[StepChunk, bool], Runner] = {}
        self._loaded = -1

    def load(self, chunk: StepChunk, first: int) -> None:
        """Give a chunk the rows, rates and random numbers of the steps from `first` on."""
        epoch, within = divmod(first, self.steps_per_epoch)
        if self._shuffled_for != epoch:
            self._shuffled_for = epoch
            self._shuffle(epoch)

        steps = np.arange(first, first + len(chunk.steps))
        rates = [
            learning_rates(member.optimizer, member.train.epochs, self.steps_per_epoch, steps)
            for member in self.stack.members
        ]
        self._rates = np.stack(rates, axis=1) * np.power(0.5, self.halvings)
        chosen = self._orders.narrow(1, within * self.batch, len(steps) * chunk.rows)
        # The label is hashed into the seed, so changing it would change every run's numbers.
        generators = self._seeded(b"block", first)
        chunk.load(chosen, steps, self._rates.repeat(self.stack.folds, axis=1), generators)
        chunk.ends_epoch = within + len(steps) == self.steps_per_epoch
        self._loaded = first

    def _shuffle(self, epoch: int) -> None:
        """Draw each network's order of rows. All are cut to one length."""
        generators = self._seeded(b"order", epoch)
        for generator, order, rows in zip(
            generators, self._orders, cycle(self.stack.fold_rows), strict=False
        ):
            shuffled = torch.randperm(len(rows), generator=generator, device=rows.device)
            torch.index_select(rows, 0, shuffled[: len(order)], out=order)

    def _seeded(self, purpose: bytes, number: int) -> list[torch.Generator]:
        """Return each network's generator, seeded from its seed, a purpose and a number."""
        for seed, generator in zip(self._seeds, self._generators, strict=True):
            digest = blake2s(purpose + struct.pack("<QQ", seed, number)).digest()
            generator.manual_seed(int.from_bytes(digest[:7], "little"))
        return self._generators

    def _runner(self, chunk: StepChunk) -> Runner:
        """Return the call that runs a chunk: a CUDA graph where possible, else `chunk.run`."""
        key = chunk, chunk.ends_epoch
        if key not in self._runners:
            # A group would have to capture, and fall back, in lockstep. It takes plain steps.
            replay = self.stack.network.device.type == "cuda" and self.stack.group.world_size == 1
            self._runners[key] = checked_replay(chunk, self.notify) if replay else chunk.run
        return self._runners[key]
