"""A stack of networks of one shape: their weights, and their layers wired up for a batch."""

from collections.abc import Mapping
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
    Signal,
    Statistics,
)
from mlplab.nn.layout import units_by_rows
from mlplab.nn.parameters import Parameters
from mlplab.nn.process_group import SINGLE_PROCESS, ProcessGroup
from mlplab.settings.schema import ModelSettings


class Network:
    """The weights and running statistics of a stack of networks that share one architecture.

    It holds no signals: a `Pass` wires its layers up for one batch.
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

    def state(self) -> dict[str, Tensor]:
        """Return views of all that a prediction depends on, by name, each [networks, ...]."""
        return self.parameters.named(self.parameters.values) | self.running

    def load(self, member: int, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor[member] = state[name]
        self.parameters.publish_values()


class Workspace:
    """Working tensors for batches of one size. Passes that never overlap can share them."""

    def __init__(
        self, network: Network, whole_batch: int, group: ProcessGroup = SINGLE_PROCESS
    ) -> None:
        mine = group.slice_of(whole_batch)
        self.network, self.group, self.whole_batch = network, group, whole_batch
        self.rows = mine.stop - mine.start
        self._signals: dict[str, Signal] = {}
        self._tensors: dict[str, Tensor] = {}

    def tensor(
        self, name: str, units: int, dtype: torch.dtype | None = None, ones: bool = False
    ) -> Tensor:
        if name not in self._tensors:
            shape = (self.network.networks, (units + ones) * self.rows)
            storage = torch.ones(shape, dtype=dtype, device=self.network.device)
            self._tensors[name] = units_by_rows(storage, units, self.rows)
        return self._tensors[name]

    def signal(self, name: str, units: int, feeds_linear: bool = False, grad: str = "") -> Signal:
        """Signals that name the same `grad` share it, each overwriting the one after it."""
        if name not in self._signals:
            with_ones = self.tensor(name, units, self.network.dtype, ones=feeds_linear)
            gradient = self.tensor(f"{grad or name}.grad", units, self.network.dtype)
            self._signals[name] = Signal(with_ones[:, :units], gradient, with_ones)
        return self._signals[name]


class LayerTap(NamedTuple):
    """Where a probe looks at one layer."""

    sums: Signal  # straight after the weights; batch norm may centre their values
    activation: Activate | PReLU | None  # the output layer has none
    output: Signal


class ForwardBackward:
    """The layers of a network, wired from one batch of inputs to one tensor of outputs."""

    def __init__(
        self,
        scratch: Workspace,
        inputs: Tensor,
        outputs: Tensor | None = None,
        masks: Mapping[int, Tensor] | None = None,
        training: bool = False,
    ) -> None:
        """`inputs` is [networks, inputs + 1, rows], ending in ones. `masks` is dropout by layer."""
        self._scratch, self._network = scratch, scratch.network
        # One row has no spread, so batch norm falls back on its running statistics.
        self._batch_rows = scratch.whole_batch if training and scratch.whole_batch > 1 else 0
        self.layers: list[Layer] = []
        self.taps: list[LayerTap] = []
        self._masks, self._outputs = masks or {}, outputs
        x = Signal(inputs, inputs, inputs)  # the first Linear reads only `with_ones`
        for index, layer in enumerate(self._network.architecture):
            x = self._wire_layer(index, layer, x)
        self.output = x

    def forward(self) -> Tensor:
        for layer in self.layers:
            layer.forward()
        return self.output.value

    def backward(self) -> None:
        """From `output.grad`, which the objective fills, to the gradient of every weight."""
        for layer in reversed(self.layers):
            layer.backward()
        self._network.parameters.collect_grads()

    def _wire_layer(self, index: int, spec: LayerSpec, x: Signal) -> Signal:
        """Chain a layer's operations from the signal `x`, and return the signal at its end."""
        scratch, units = self._scratch, spec.linear.outputs
        is_output = spec is self._network.architecture[-1]
        operations = [
            operation
            for operation in spec.operations
            if index in self._masks or not isinstance(operation, DropoutOp)
        ]
        # The gradient goes back through a layer's operations in place, and so stays in the cache.
        signals = [
            scratch.signal(f"{index}.{place}", units, grad=str(index))
            for place in range(len(operations) - 1)
        ]
        feeds_linear = not (is_output or spec.residual)
        end = scratch.signal(f"{index}.end", units, feeds_linear, grad=str(index))
        if is_output and self._outputs is not None:
            end = end._replace(value=self._outputs)
        signals.append(end)

        layers = [
            self._wire_operation(index, operation, before, after)
            for operation, before, after in zip(operations, [x, *signals], signals, strict=False)
        ]
        activation = next((one for one in layers if isinstance(one, Activate | PReLU)), None)
        if spec.residual:
            added = scratch.signal(f"{index}.added", units, feeds_linear=True)
            layers, end = [Residual(x, added, layers, branch_end=end)], added
        self.layers += layers
        self.taps.append(LayerTap(signals[0], None if is_output else activation, end))
        return end

    def _wire_operation(self, index: int, operation: Operation, x: Signal, y: Signal) -> Layer:
        network, scratch = self._network, self._scratch
        units = network.architecture[index].linear.outputs
        match operation:
            case LinearOp():
                return Linear(x, y, network.parameters[operation.weights.name], first=index == 0)
            case BatchNormOp(gain, shift, mean, variance):
                # The fewer tensors it touches, the more of a large batch stays in the cache.
                product = scratch.tensor(f"product.{units}", units)
                in_place = x.value.dtype == product.dtype
                return BatchNorm(
                    x,
                    y,
                    gain=network.parameters[gain.name],
                    shift=network.parameters[shift.name],
                    running=Statistics(network.running[mean.name], network.running[variance.name]),
                    batch_rows=self._batch_rows,
                    group=scratch.group,
                    centred=x.value if in_place else scratch.tensor(f"{index}.centred", units),
                    product=product,
                )
            case ActivationOp(name, slope):
                if slope is None:
                    return Activate(x, y, KERNELS[name])
                negative = scratch.tensor(f"{index}.negative", units, network.dtype)
                return PReLU(x, y, network.parameters[slope.name], negative)
            case DropoutOp():
                return Dropout(x, y, self._masks[index])
            case _:
                assert_never(operation)
