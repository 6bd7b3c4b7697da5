"""One pass over the training rows, as a series of blocks."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from mlplab.data.rows import Array
from mlplab.engine.block import Block
from mlplab.engine.replay import Runner, checked_replay
from mlplab.engine.schedules import Schedule
from mlplab.engine.sizes import block_steps
from mlplab.engine.stack import Stack


class Batches(NamedTuple):
    """What a block of steps measured."""

    first_step: int  # counted from 0 over the whole run
    rows: int  # in each batch
    losses: Array  # [steps, networks]
    merits: Array
    rates: Array


class Epochs:
    def __init__(self, stack: Stack, notify: Callable[[str], None]) -> None:
        self.stack, self.notify = stack, notify
        shared, rows = stack.members[0], stack.data.train_rows
        batch = min(shared.train.batch_size, rows)
        self.steps_per_epoch = math.ceil(rows / batch)
        total_steps = self.steps_per_epoch * shared.train.epochs
        self.schedules = [Schedule(member.optimizer, total_steps) for member in stack.members]
        self.streams = [torch.Generator(stack.network.device) for _ in stack.members]

        # Shapes are fixed, so the batches left over and a short last batch get blocks of their own.
        steps = block_steps(shared, stack.data)
        whole_batches, last_rows = divmod(rows, batch)
        whole_blocks, last_steps = divmod(whole_batches, steps)
        shapes = [(steps, batch)] * whole_blocks + [(last_steps, batch), (1, last_rows)]
        blocks = {shape: Block(stack, *shape) for shape in dict.fromkeys(shapes) if all(shape)}
        self.blocks = [blocks[shape] for shape in shapes if all(shape)]
        self._runners: dict[Block, Runner] = {}

    def train(self, epoch: int) -> Iterator[Batches]:
        """Epochs count from 1. Each seeds its own randomness, whatever came before it."""
        orders = self._shuffle(epoch)
        first = (epoch - 1) * self.steps_per_epoch
        numbers = np.arange(first, first + self.steps_per_epoch)
        rates = np.stack([schedule.rates(numbers) for schedule in self.schedules], axis=1)
        step = row = 0
        for block in self.blocks:
            steps = slice(step, step + len(block.steps))
            rows = slice(row, row + len(block.steps) * block.rows)
            block.load(orders[:, rows], numbers[steps], rates[steps], self.streams)
            self._runner(block)()
            losses, merits = block.results.cpu().double().numpy().copy()
            yield Batches(first + step, block.rows, losses, merits, rates[steps])
            step, row = steps.stop, rows.stop

    def _shuffle(self, epoch: int) -> torch.Tensor:
        rows, device = self.stack.data.train_rows, self.stack.network.device
        orders = torch.empty(len(self.streams), rows, dtype=torch.long, device=device)
        for member, random, order in zip(self.stack.members, self.streams, orders, strict=True):
            random.manual_seed(_mix(member.train.seed, epoch))
            torch.randperm(rows, generator=random, device=device, out=order)
        return orders

    def _runner(self, block: Block) -> Runner:
        if block not in self._runners:
            on_cuda = self.stack.network.device.type == "cuda"
            self._runners[block] = checked_replay(block, self.notify) if on_cuda else block.run
        return self._runners[block]


def _mix(seed: int, epoch: int) -> int:
    """Hashed, because torch's CPU generator reads only the low 32 bits of a seed."""
    return int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
