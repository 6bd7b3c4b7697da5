"""Passes over the training rows, each a series of blocks.

What a step does depends only on the settings and on its number. So a run comes out the same
whether it is paused, stepped through, or resumed from a checkpoint.
"""

import math
import struct
from collections.abc import Callable, Sequence
from hashlib import blake2s
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch

from mlplab.data.rows import Array
from mlplab.nn.schedules import learning_rates
from mlplab.settings.schema import Settings
from mlplab.training.hardware.cuda_graph import Runner, checked_replay
from mlplab.training.sizes import batch_rows, chunk_steps
from mlplab.training.stack import Stack
from mlplab.training.step_chunk import StepChunk


class StepResults(NamedTuple):
    """What some steps measured."""

    first_step: int  # counted from 0 over the whole run
    rows: int  # in each batch
    losses: Array  # [steps, networks]
    merits: Array
    rates: Array


class Stepper:
    def __init__(self, stack: Stack, notify: Callable[[str], None]) -> None:
        self.stack, self.notify = stack, notify
        self.batch = batch_rows(stack.members[0], stack.data)
        self.steps_per_epoch = math.ceil(stack.data.train_rows / self.batch)
        self.step = 0  # how many are done
        self.halvings = [0] * len(stack.members)  # of each rate, by the plateau schedule
        device = stack.network.device
        self._streams = [torch.Generator(device) for _ in stack.members]
        self._orders = torch.empty(len(stack.members), stack.data.train_rows, device=device).long()
        self._shuffled_for = -1
        self._build_blocks()

    def steer(self, members: Sequence[Settings]) -> None:
        """Go on under changed settings."""
        self.stack.members = members
        self.stack.optimizer.configure([member.optimizer for member in members])
        self._build_blocks()

    def advance(self, most: float = math.inf) -> StepResults:
        """Train to the end of the present block, or for `most` steps if that is sooner."""
        first, block = self.chunk_at(self.step)
        size, done = len(block.steps), self.step - first
        part = slice(done, int(min(size, done + most)))
        if part == slice(0, size):
            self.load(block, first)
            self._runner(block)()
        else:
            if self._loaded != first:
                self.load(block, first)
                block.fetch()
            block.train(part)
        losses, merits = block.results[:, part].cpu().numpy().astype(np.float64)
        self.step = first + part.stop
        return StepResults(first + part.start, block.rows, losses, merits, self._rates[part])

    def chunk_at(self, step: int) -> tuple[int, StepChunk]:
        """The block that holds a step, after the number of its own first step."""
        within = step % self.steps_per_epoch
        start, block = self._blocks[
            within // self._full_size if within < self._whole_batches else -1
        ]
        return step - within + start, block

    def distinct_chunks(self) -> list[tuple[int, StepChunk]]:
        """One block of each shape in an epoch, after the number of a step where it starts."""
        starts = {block: start for start, block in self._blocks}
        return [(start, block) for block, start in starts.items()]

    def _build_blocks(self) -> None:
        """Shapes are fixed, so left-over batches and a short last one get blocks of their own."""
        stack = self.stack
        self._full_size = chunk_steps(stack.members[0], stack.data)
        self._whole_batches, last_rows = divmod(stack.data.train_rows, self.batch)
        full_blocks, last_steps = divmod(self._whole_batches, self._full_size)
        shapes = [(self._full_size, self.batch)] * full_blocks
        shapes += [shape for shape in ((last_steps, self.batch), (1, last_rows)) if all(shape)]
        by_shape = {shape: StepChunk(stack, *shape) for shape in dict.fromkeys(shapes)}
        starts = accumulate((steps for steps, _ in shapes), initial=0)
        self._blocks = [
            (start, by_shape[shape]) for start, shape in zip(starts, shapes, strict=False)
        ]
        self._runners: dict[tuple[StepChunk, bool], Runner] = {}
        self._loaded = -1

    def load(self, block: StepChunk, first: int) -> None:
        """Give a block the rows, rates and random numbers of the steps from `first` on."""
        epoch, within = divmod(first, self.steps_per_epoch)
        if self._shuffled_for != epoch:
            self._shuffled_for = epoch
            for random, order in zip(self._seeded(b"order", epoch), self._orders, strict=True):
                torch.randperm(len(order), generator=random, device=order.device, out=order)
        steps = np.arange(first, first + len(block.steps))
        rates = [
            learning_rates(member.optimizer, member.train.epochs, self.steps_per_epoch, steps)
            for member in self.stack.members
        ]
        self._rates = np.stack(rates, axis=1) * np.power(0.5, self.halvings)
        chosen = self._orders.narrow(1, within * self.batch, len(steps) * block.rows)
        block.load(chosen, steps, self._rates, self._seeded(b"block", first))
        block.ends_epoch = within + len(steps) == self.steps_per_epoch
        self._loaded = first

    def _seeded(self, purpose: bytes, number: int) -> list[torch.Generator]:
        for member, random in zip(self.stack.members, self._streams, strict=True):
            digest = blake2s(purpose + struct.pack("<QQ", member.train.seed, number)).digest()
            random.manual_seed(int.from_bytes(digest[:7], "little"))
        return self._streams

    def _runner(self, block: StepChunk) -> Runner:
        key = block, block.ends_epoch
        if key not in self._runners:
            # A team would have to capture, and fall back, in lockstep. It takes plain steps.
            replay = self.stack.network.device.type == "cuda" and self.stack.group.world_size == 1
            self._runners[key] = checked_replay(block, self.notify) if replay else block.run
        return self._runners[key]
