"""Dividing each epoch into chunks of steps, and giving each its rows and learning rates.

What a step does depends only on the settings and on its number. So a run comes out the same whether
it is paused, stepped through, or resumed from a checkpoint.
"""

import math
import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from hashlib import blake2s
from itertools import accumulate, cycle
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlplab.data.rows import Array
from mlplab.nn.counter_random import Keys, hashed, random_bits
from mlplab.nn.optimizers import share_one_rate
from mlplab.nn.schedules import learning_rates
from mlplab.settings.schema import Settings
from mlplab.training import format_1, sizes
from mlplab.training.hardware.cuda_graph import Runner, checked_replay
from mlplab.training.stack import Stack
from mlplab.training.step_chunk import StepChunk


class StepResults(NamedTuple):
    """What some steps measured."""

    first_step: int  # counted from 0 over the whole run
    rows: Array  # in each batch, [steps]
    losses: Array  # [steps, members], each the mean over its folds
    metrics: Array  # likewise: accuracy, or mean squared error
    rates: Array  # [steps, members]


class Stepper:
    """Takes a stack's training steps in order, shuffling the rows for each epoch.

    The `Trainer` owns it, and calls `advance` until the epoch is over.
    """

    def __init__(self, stack: Stack, notify: Callable[[str], None]) -> None:
        self.stack, self.notify = stack, notify
        self.batch = sizes.batch_rows(stack.members[0], stack.data)
        self.rows = sizes.epoch_rows(stack.members[0], stack.data)
        self.steps_per_epoch = math.ceil(self.rows / self.batch)
        self.step = 0  # how many are done
        self.halvings = [0] * len(stack.members)  # of each rate, by the plateau schedule
        device, networks = stack.network.device, stack.network.networks
        work = stack.members[0], stack.data
        if stack.on_cuda:
            self._full_size = sizes.card_chunk_steps(*work, len(stack.members))
            self._queue_steps = sizes.card_queue_steps(*work, len(stack.members))
        elif stack.is_format_1:
            self._full_size, self._queue_steps = sizes.chunk_steps(*work, format_1.CHUNK_WORK), 1
        else:
            self._full_size, self._queue_steps = sizes.chunk_steps(*work), 1
        self._generators = [torch.Generator(device) for _ in stack.seeds if not stack.on_cuda]
        # A whole epoch's rows and rates stay on the device, so no chunk waits for a copy.
        self._orders = torch.empty(networks, self.rows, dtype=torch.long, device=device)
        self._device_rates = torch.empty(self.steps_per_epoch, networks, device=device)
        self._shuffled_for = self._scheduled_for = -1
        self._build_chunks()

    def steer(self, members: Sequence[Settings]) -> None:
        """Continue with changed settings, one for each member."""
        before, self.stack.members = self.stack.members, members
        self._scheduled_for = self._loaded = -1
        if _built_in(members) != _built_in(before):
            self.stack.optimizer.configure([one.optimizer for one in self.stack.network_settings])
            self._build_chunks()

    def advance(self, most: float = math.inf) -> StepResults:
        """Train to the end of the present chunk, or for `most` steps if that is sooner.

        A card is given several chunks of the epoch, since reading results back leaves it idle.
        """
        first, parts = self.step, []
        start = first % self.steps_per_epoch
        most = min(most, self.steps_per_epoch - start)
        while (done := self.step - first) < min(most, self._queue_steps):
            parts.append(self._train_chunk(most - done).clone())
        results = torch.cat(parts, 1).cpu().numpy().astype(np.float64)
        losses, metrics = results.reshape(2, done, -1, self.stack.folds).mean(3)
        rows = np.minimum(self.batch, self.rows - self.batch * np.arange(start, start + done))
        return StepResults(first, rows, losses, metrics, self._rates[start : start + done])

    def _train_chunk(self, most: float) -> Tensor:
        """Take the rest of the present chunk's steps, or `most` of them. Return their results."""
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
        self.step = first + part.stop
        return chunk.results[:, part]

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
        if self._scheduled_for != epoch:  # first, since its copy waits for all that is queued
            self._schedule(epoch)
        if self._shuffled_for != epoch:
            self._shuffle(epoch)

        steps = np.arange(first, first + len(chunk.steps))
        chosen = self._orders.narrow(1, within * self.batch, len(steps) * chunk.rows)
        rates = self._device_rates.narrow(0, within, len(steps))
        is_random = self.stack.members[0].data.augment or self.stack.is_format_1
        # The label is hashed into the seed, so changing it would change every run's numbers.
        generators = self._seeded(b"block", first) if is_random else []
        chunk.load(chosen, steps, rates, generators)
        chunk.ends_epoch = within + len(steps) == self.steps_per_epoch
        self._loaded = first

    def _schedule(self, epoch: int) -> None:
        """Work out each member's learning rate at every step of an epoch."""
        steps = np.arange(self.steps_per_epoch) + epoch * self.steps_per_epoch
        # Cached, since members that differ only in their seeds have the same schedule.
        rates_of = cache(partial(learning_rates, steps_per_epoch=self.steps_per_epoch, steps=steps))
        rates = [rates_of(member.optimizer, member.train.epochs) for member in self.stack.members]
        self._rates = np.stack(rates, axis=1) * np.power(0.5, self.halvings)
        by_network = self._rates.repeat(self.stack.folds, axis=1)
        self._device_rates.copy_(torch.tensor(by_network, dtype=self._device_rates.dtype))
        self._scheduled_for = epoch

    def _shuffle(self, epoch: int) -> None:
        """Draw each network's order of rows. All are cut to one length."""
        stack, self._shuffled_for = self.stack, epoch
        if not stack.on_cuda:
            generators = self._seeded(b"order", epoch)
            for generator, order, rows in zip(generators, self._orders, cycle(stack.fold_rows)):
                shuffled = torch.randperm(len(rows), generator=generator, device=rows.device)
                torch.index_select(rows, 0, shuffled[: self.rows], out=order)
            return
        # Sorting random numbers shuffles every run's rows at once. Folds differ in their rows.
        counter = torch.arange(epoch, epoch + 1, device=stack.keys.device)
        keys = hashed(Keys.split(stack.keys).shuffle, counter)[:, 0]
        for fold, rows in enumerate(stack.fold_rows):
            shuffled = random_bits(keys[fold :: stack.folds], len(rows)).argsort(1)
            self._orders[fold :: stack.folds] = rows.take(shuffled[:, : self.rows])

    def _seeded(self, purpose: bytes, number: int) -> list[torch.Generator]:
        """Return the networks' generators, if any, seeded from a seed, a purpose and a number."""
        for seed, generator in zip(self.stack.seeds, self._generators, strict=False):
            digest = blake2s(purpose + struct.pack("<QQ", seed, number)).digest()
            generator.manual_seed(int.from_bytes(digest[:7], "little"))
        return self._generators

    def _runner(self, chunk: StepChunk) -> Runner:
        """Return the call that runs a chunk: a CUDA graph where possible, else `chunk.run`."""
        key = chunk, chunk.ends_epoch
        if key not in self._runners:
            # A group would have to capture, and fall back, in lockstep. It takes plain steps.
            replay = self.stack.on_cuda and self.stack.group.world_size == 1
            self._runners[key] = checked_replay(chunk, self.notify) if replay else chunk.run
        return self._runners[key]


def _built_in(members: Sequence[Settings]) -> object:
    """Return the settings that the chunks and their graphs are built for: not the rate's value."""
    optimizers = [member.optimizer for member in members]
    without_rates = [optimizer.model_dump(exclude={"lr"}) for optimizer in optimizers]
    return [member.model for member in members], without_rates, share_one_rate(optimizers)
