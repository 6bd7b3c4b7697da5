"""A stack of networks of one shape: their weights, and their layers wired up for a batch."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, assert_never

import torch
from torch import Tensor

from mlplab.model.architecture import (
    ActivationOp,
    BatchNormOp,
    DropoutOp,
    LayerSpec,
    LinearOp,
    Operation,
)
from mlplab.nn.activations import KERNELS
from mlplab.nn.layers import (
    Activate,
    BatchNorm,
    Dropout,
    Layer,
    Linear,
    PReLU,
    Residual,
    ScaledLinear,
    Signal,
    Statistics,
)
from mlplab.nn.layout import units_by_rows
from mlplab.nn.parameters import Parameters
from mlplab.nn.process_group import SINGLE_PROCESS, ProcessGroup
from mlplab.settings.schema import ModelSettings


class Network:
    """The weights and running statistics of a stack of networks that share one architecture.

    It holds no activations: a `ForwardBackward` connects its layers for one batch.
    """

    def __init__(
        self,
        model: ModelSettings,
        inputs: int,
        outputs: int,
        networks: int,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.architecture = model.architecture(inputs, outputs)
        self.hidden_layers = model.layers
        self.outputs, self.networks, self.device, self.dtype = outputs, networks, device, dtype

        tensors = [tensor for layer in self.architecture for tensor in layer.tensors]
        shapes = {tensor.name: tensor.shape for tensor in tensors if tensor.trainable}
        self.parameters = Parameters(shapes, networks, device, dtype)
        self.running = {
            tensor.name: torch.full((networks, *tensor.shape), tensor.initial or 0.0, device=device)
            for tensor in tensors
            if not tensor.trainable
        }

    @cached_property
    def scaled_weights(self) -> Tensor:
        """A buffer like the first layer's weights, which all passes of a `ScaledLinear` share."""
        return torch.zeros_like(self.parameters[self.architecture[0].linear.weights.name].value)

    def state(self) -> dict[str, Tensor]:
        """Return views of all that a prediction depends on, by name, each [networks, ...]."""
        return self.parameters.named(self.parameters.values) | self.running

    def load(self, state: Mapping[str, Tensor]) -> None:
        """Copy in one run's saved weights. They have an axis of networks only if it has folds."""
        for name, tensor in self.state().items():
            tensor.copy_(state[name])
        self.parameters.publish_values()


class Workspace:
    """The activations and gradients for batches of one size, allocated once.

    Passes that never overlap can share one. `global_batch` is the batch size over all the processes
    of `group`, and `rows` is this process's part of it.
    """

    def __init__(
        self, network: Network, global_batch: int, group: ProcessGroup = SINGLE_PROCESS
    ) -> None:
        own_rows = group.slice_of(global_batch)
        self.network, self.group, self.global_batch = network, group, global_batch
        self.rows = own_rows.stop - own_rows.start
        self._signals: dict[str, Signal] = {}
        self._tensors: dict[str, Tensor] = {}

    def tensor(
        self, name: str, units: int, dtype: torch.dtype | None = None, ones: bool = False
    ) -> Tensor:
        """Return the named [networks, units, rows] tensor. `ones` adds a last unit of ones."""
        if name not in self._tensors:
            stored_units = units + 1 if ones else units
            shape = (self.network.networks, stored_units * self.rows)
            storage = torch.ones(shape, dtype=dtype, device=self.network.device)
            self._tensors[name] = units_by_rows(storage, units, self.rows, self.network.dtype)
        return self._tensors[name]

    def signal(self, name: str, units: int, feeds_linear: bool = False, grad: str = "") -> Signal:
        """Return the named signal. Signals that name the same `grad` share that tensor."""
        if name not in self._signals:
            with_ones = self.tensor(name, units, self.network.dtype, ones=feeds_linear)
            gradient = self.tensor(f"{grad or name}.grad", units, self.network.dtype)
            self._signals[name] = Signal(with_ones[:, :units], gradient, with_ones)
        return self._signals[name]


class LayerTap(NamedTuple):
    """The signals of one layer that the probes and pictures read."""

    pre_activation: Signal  # straight after the weights; batch norm may centre their values
    activation: Activate | PReLU | None  # the output layer has none
    output: Signal


class ForwardBackward:
    """The layers of a network, connected from one batch of inputs to one tensor of outputs.

    Build it once, and then call `forward` and `backward` for whatever the inputs hold.
    """

    def __init__(
        self,
        workspace: Workspace,
        inputs: Tensor,
        outputs: Tensor | None = None,
        masks: Mapping[int, Tensor] | None = None,
        training: bool = False,
        in_place: bool = False,
    ) -> None:
        """Connect the layers.

        `inputs` is [networks, inputs + 1, rows], ending in ones. `outputs`, if given, receives the
        result. `masks` holds the dropout mask of each layer that has one, by the layer's index.
        `in_place` lets signals overwrite each other, which is quicker but spoils the `taps`.
        """
        self._workspace, self._network = workspace, workspace.network
        # One row has no variance, so batch norm falls back on its running statistics.
        self._batch_rows = workspace.global_batch if training and workspace.global_batch > 1 else 0
        self.layers: list[Layer] = []
        self.taps: list[LayerTap] = []
        self._masks, self._outputs = masks or {}, outputs
        self._in_place = in_place
        x = Signal(inputs, inputs, inputs)  # the first Linear reads only `with_ones`
        for index, layer in enumerate(self._network.architecture):
            x = self._wire_layer(index, layer, x)
        self.output = x

    def forward(self) -> Tensor:
        """Run the layers in order, and return the outputs, [networks, outputs, rows]."""
        for layer in self.layers:
            layer.forward()
        return self.output.value

    def backward(self) -> None:
        """Backpropagate from `output.grad`, which the loss fills, to every parameter's gradient."""
        for layer in reversed(self.layers):
            layer.backward()
        self._network.parameters.collect_grads()  # a no-op unless the layers work in bf16

    def _wire_layer(self, index: int, spec: LayerSpec, x: Signal) -> Signal:
        """Chain a layer's operations from the signal `x`, and return the signal at its end."""
        workspace, units = self._workspace, spec.linear.outputs
        is_output = spec is self._network.architecture[-1]
        operations = [
            operation
            for operation in spec.operations
            if index in self._masks or not isinstance(operation, DropoutOp)
        ]
        # The gradient goes back through a layer's operations in place, and so stays in the cache.
        feeds_linear = not (is_output or spec.residual)
        end = workspace.signal(f"{index}.end", units, feeds_linear, grad=str(index))
        if is_output and self._outputs is not None:
            end = end._replace(value=self._outputs)
        separate = len(operations) - 1
        # In a stack, the units of ones would lie between the networks' values.
        if self._in_place and (self._network.networks == 1 or not feeds_linear):
            separate = _separate_signals(operations)
        signals = [
            workspace.signal(f"{index}.{position}", units, grad=str(index))
            if position < separate
            else end
            for position in range(len(operations))
        ]

        layers = [
            self._wire_operation(index, operation, before, after)
            for operation, before, after in zip(operations, [x, *signals], signals, strict=False)
        ]
        activation = next((one for one in layers if isinstance(one, Activate | PReLU)), None)
        if spec.residual:
            added = workspace.signal(f"{index}.added", units, feeds_linear=True)
            layers, end = [Residual(x, added, layers, branch_end=end)], added
        self.layers += layers
        self.taps.append(LayerTap(signals[0], None if is_output else activation, end))
        return end

    def _wire_operation(self, index: int, operation: Operation, x: Signal, y: Signal) -> Layer:
        """Return the layer that computes one operation from `x` into `y`."""
        network, workspace = self._network, self._workspace
        units = network.architecture[index].linear.outputs
        match operation:
            case LinearOp(weights=weights, input_scale=input_scale):
                if input_scale is None:
                    return Linear(x, y, network.parameters[weights.name], first=index == 0)
                scale, scaled = network.parameters[input_scale.name], network.scaled_weights
                return ScaledLinear(x, y, network.parameters[weights.name], scale, scaled)
            case BatchNormOp(gain, shift, mean, variance):
                # The fewer tensors it touches, the more of a large batch stays in the cache.
                product = workspace.tensor(f"product.{units}", units)
                in_place = x.value.dtype == product.dtype
                return BatchNorm(
                    x,
                    y,
                    gain=network.parameters[gain.name],
                    shift=network.parameters[shift.name],
                    running=Statistics(network.running[mean.name], network.running[variance.name]),
                    batch_rows=self._batch_rows,
                    group=workspace.group,
                    centred=x.value if in_place else workspace.tensor(f"{index}.centred", units),
                    product=product,
                )
            case ActivationOp(name, slope):
                if slope is None:
                    return Activate(x, y, KERNELS[name])
                negative = workspace.tensor(f"{index}.negative", units, network.dtype)
                return PReLU(x, y, network.parameters[slope.name], negative)
            case DropoutOp():
                return Dropout(x, y, self._masks[index])
            case _:
                assert_never(operation)


def _separate_signals(operations: Sequence[Operation]) -> int:
    """Return how many of a layer's first signals must not be overwritten by its last one."""
    for position, operation in enumerate(operations):
        kernels = KERNELS.get(operation.name) if isinstance(operation, ActivationOp) else None
        if kernels and kernels.reads_only_sign:
            return position - 1
    return len(operations) - 1
