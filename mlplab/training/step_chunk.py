"""Training steps, a chunk at a time. `StepChunk._step` is one step.

Most of a small step is the overhead of calling torch. So whatever does not depend on the weights
(fetching rows, augmenting, dropout masks) or is not needed to update them (loss and score) is done
once for a whole chunk of steps. `run` uses the same tensors every time and never reads a value
back, which lets CUDA replay it as a graph.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from mlplab.data.rows import Array
from mlplab.nn.counter_random import Keys, hashed
from mlplab.nn.dropout import masks_by_layer
from mlplab.nn.network import ForwardBackward, Workspace
from mlplab.nn.optimizers import StepState
from mlplab.nn.process_group import SINGLE_PROCESS
from mlplab.nn.scores import batch_metric
from mlplab.training import format_1
from mlplab.training.augmentation import Augmentation, by_step
from mlplab.training.stack import Stack


class WiredStep(NamedTuple):
    """One step's layers, and its views into the chunk's buffers."""

    layers: ForwardBackward
    targets: Tensor
    row_weights: Tensor
    position: StepState
    average_weight: Tensor


class StepChunk:
    """The buffers and layers for `steps` consecutive training steps of `rows` examples each.

    A `Stepper` builds one for each shape and reuses it: `load`, then `run`, then read `results`.
    """

    def __init__(self, stack: Stack, steps: int, rows: int) -> None:
        self.stack, self.rows = stack, rows
        self.ends_epoch = False  # if so, the probes will want to see what its last step did
        network, train = stack.network, stack.train
        networks, device = network.networks, network.device

        def zeros(*shape: int, dtype: torch.dtype | None = None) -> Tensor:
            return torch.zeros(shape, dtype=dtype, device=device)

        # The indices of the training rows that these steps use, in order.
        self.chosen = zeros(networks, steps * rows, dtype=torch.long)
        self._chosen_by_step = zeros(steps, networks, rows, dtype=torch.long)
        self.inputs = zeros(steps, networks, rows, train.width, dtype=network.dtype)
        self.labels = zeros(steps, networks, 1, rows, dtype=train.labels.dtype)
        self.outputs = zeros(steps, networks, network.outputs, rows, dtype=network.dtype)
        self.targets = zeros(steps, networks, network.outputs, rows)
        self.row_weights = zeros(steps, networks, 1, rows)
        self.rates = zeros(steps, networks, 1)  # learning rates
        self.indices = zeros(steps, dtype=torch.long)  # of the steps, counted from 0
        self.numbers = zeros(steps, dtype=torch.float32)  # of the steps, counted from 1
        self.average_weights = zeros(steps)  # the share of each step in the weights' moving average
        self.results = zeros(2, steps, networks)  # each step's loss and metric

        models = [settings.model for settings in stack.network_settings]
        self.masks = masks_by_layer(network, models, steps, rows)
        kinds = stack.members[0].data.augment
        self.augmentation = Augmentation(kinds, stack.data, train, self.inputs)

        # A batch with fewer rows than there are processes is computed whole by each.
        self.group = stack.group if rows >= stack.group.world_size else SINGLE_PROCESS
        own_rows = self.group.slice_of(rows)
        workspace = Workspace(network, rows, self.group)
        inputs, outputs, targets, row_weights = (
            tensor[..., own_rows].unbind()
            for tensor in (self.inputs.mT, self.outputs, self.targets, self.row_weights)
        )
        # Each step reads its own slice of the buffers above, and all share one workspace.
        self.steps = []
        for step in range(steps):
            masks = {
                layer: masks.of_step(step)[..., own_rows] for layer, masks in self.masks.items()
            }
            layers = ForwardBackward(
                workspace, inputs[step], outputs[step], masks, training=True, in_place=True
            )
            position = StepState(self.numbers[step], self.rates[step], self.rates[step, 0, 0])
            self.steps.append(
                WiredStep(
                    layers, targets[step], row_weights[step], position, self.average_weights[step]
                )
            )

    def load(
        self, chosen: Tensor, steps: Array, rates: Array | Tensor, generators: Sequence[Generator]
    ) -> None:
        """Set all that differs from one chunk to the next.

        `chosen` is the indices of the training rows, [networks, steps × rows]. `steps` is the
        consecutive step numbers from 0. `rates` is [steps, networks]. Except on CUDA, each
        network has a generator to augment with. Given tensors on a card, this does not wait for it.
        """
        self.chosen.copy_(chosen)
        torch.arange(int(steps[0]), int(steps[-1]) + 1, out=self.indices)
        self.rates.copy_(torch.as_tensor(rates, dtype=self.rates.dtype)[:, :, None])
        if not self.stack.on_cuda:
            for member, generator in enumerate(generators):
                self.augmentation.draw(member, generator)
        if self.stack.is_format_1:
            format_1.draw_masks(self.masks, generators)

    def run(self) -> None:
        """Fetch the batches, and take all the steps."""
        self.fetch()
        self.train(slice(None))

    def fetch(self) -> None:
        """Gather the loaded rows, and prepare their targets, augmentation and dropout masks."""
        self.numbers.copy_(self.indices).add_(1)
        if averaging := self.stack.averaging:  # 1 / (1 + averaging × index)
            self.average_weights.copy_(self.indices).mul_(averaging).add_(1).reciprocal_()
        train, chosen = self.stack.train, self._chosen_by_step.view(-1)
        self._chosen_by_step.copy_(by_step(self.chosen, self.inputs))
        train.gather(chosen, out=self.inputs.flatten(0, 2))
        torch.index_select(train.labels, 0, chosen, out=self.labels.view(-1))
        self.stack.loss.prepare(self.labels, self.targets, self.row_weights)

        if self.masks or self.stack.members[0].data.augment:
            keys = Keys.split(hashed(self.stack.keys, self.indices.to(self.stack.keys.device)))
            if self.stack.on_cuda:
                self.augmentation.draw_all(keys)
            self.augmentation.apply()
            if not self.stack.is_format_1:
                for layer, masks in self.masks.items():
                    masks.draw(keys.dropout[layer])

    def train(self, part: slice) -> None:
        """Take some of the fetched steps, and write their losses and metrics to `results`."""
        outputs = self.outputs[part].zero_()  # each process of a group fills only its own slice
        *earlier, last = self.steps[part]
        for step in earlier:
            self._step(step)
        if self.ends_epoch:
            self.stack.before_last_step.copy_(self.stack.network.parameters.values)
        self._step(last)
        self.group.all_reduce(outputs)
        labels = self.labels[part]
        losses = self.stack.loss.value(outputs, labels, self.targets[part])
        metrics = batch_metric(outputs, labels, self.stack.train.log_spread)
        self.results[:, part] = torch.stack([losses, metrics])

    def _step(self, step: WiredStep) -> None:
        """Take one step: forward pass, gradient of the loss, backward pass, update."""
        layers, targets, row_weights, step_state, average_weight = step
        outputs = layers.forward()
        self.stack.loss.gradient(outputs, targets, row_weights, out=layers.output.grad)
        layers.backward()
        self.group.all_reduce(self.stack.network.parameters.grads)  # a no-op for one process
        self.stack.optimizer.step(step_state)
        if self.stack.averaging:  # `model` is then the moving average of `network`
            self.stack.model.parameters.values.lerp_(
                self.stack.network.parameters.values, average_weight
            )
