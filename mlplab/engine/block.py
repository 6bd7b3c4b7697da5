"""Training steps, a block at a time.

Most of a small step is the overhead of calling torch. So whatever does not depend on the weights
(fetching rows, augmenting, dropout masks) or is not needed to update them (loss and score) is done
once for a whole block of steps. `run` uses the same tensors every time and never reads a value
back, which lets CUDA replay it as a graph.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from mlplab.data.rows import Array
from mlplab.engine.augmentation import Augmentation
from mlplab.engine.dropout import masks_by_layer
from mlplab.engine.network import Pass, Scratch
from mlplab.engine.optimizers import Pace
from mlplab.engine.stack import Stack

_SPREAD_SAMPLE_ROWS = 1000


class Step(NamedTuple):
    layers: Pass
    targets: Tensor
    shares: Tensor
    pace: Pace


class Block:
    def __init__(self, stack: Stack, steps: int, rows: int) -> None:
        self.stack, self.rows = stack, rows
        network, train = stack.network, stack.train
        networks, device = network.networks, network.device

        def zeros(*shape: int, dtype: torch.dtype | None = None) -> Tensor:
            return torch.zeros(shape, dtype=dtype, device=device)

        self.chosen = zeros(networks, steps * rows, dtype=torch.long)
        self.inputs = zeros(networks, steps * rows, train.inputs.shape[1], dtype=network.dtype)
        self.labels = zeros(steps, networks, 1, rows, dtype=train.labels.dtype)
        self.outputs = zeros(steps, networks, network.outputs, rows, dtype=network.dtype)
        self.targets = zeros(steps, networks, network.outputs, rows)
        self.shares = zeros(steps, networks, 1, rows)
        self.rates = zeros(steps, networks, 1)
        self.numbers = zeros(steps, dtype=torch.float32)
        self.results = zeros(2, steps, networks)  # each step's loss and merit

        self.masks = masks_by_layer(
            network, [member.model for member in stack.members], steps, rows
        )
        kinds, sample = stack.members[0].data.augment, train.inputs[:_SPREAD_SAMPLE_ROWS]
        self.augmentation = Augmentation(kinds, stack.data, sample, self.inputs)

        scratch = Scratch(network, rows)
        self.steps = []
        for step, batch in enumerate(self.inputs.mT.split(rows, dim=2)):
            masks = {layer: masks.of_step(step) for layer, masks in self.masks.items()}
            layers = Pass(scratch, batch, self.outputs[step], masks, training=True)
            pace = Pace(self.numbers[step], self.rates[step], self.rates[step, 0, 0])
            self.steps.append(Step(layers, self.targets[step], self.shares[step], pace))

    def load(
        self, chosen: Tensor, steps: Array, rates: Array, streams: Sequence[Generator]
    ) -> None:
        """Set all that differs from one block to the next: the rows, the rates and the dice."""
        self.chosen.copy_(chosen)
        self.numbers.copy_(torch.tensor(steps + 1, dtype=self.numbers.dtype))
        self.rates.copy_(torch.tensor(rates[:, :, None], dtype=self.rates.dtype))
        for member, random in enumerate(streams):
            self.augmentation.draw(member, random)
            for masks in self.masks.values():
                masks.draw(member, random)

    def run(self) -> None:
        self._fetch()
        for step in self.steps[:-1]:
            self._step(step)
        self.stack.before_last_step.copy_(self.stack.network.parameters.values)
        self._step(self.steps[-1])
        measured = self.stack.objective.measure(self.outputs, self.labels, self.targets)
        torch.stack(measured, out=self.results)

    def _step(self, step: Step) -> None:
        layers, targets, shares, pace = step
        outputs = layers.forward()
        self.stack.objective.gradient(outputs, targets, shares, out=layers.output.grad)
        layers.backward()
        self.stack.optimizer.step(pace)

    def _fetch(self) -> None:
        train, chosen = self.stack.train, self.chosen.view(-1)
        torch.index_select(train.inputs, 0, chosen, out=self.inputs.flatten(0, 1))
        labels = train.labels.index_select(0, chosen).view(len(self.chosen), -1, 1, self.rows)
        self.labels.copy_(labels.transpose(0, 1))
        self.stack.objective.prepare(self.labels, self.targets, self.shares)
        self.augmentation.apply()
        for masks in self.masks.values():
            masks.apply()
