"""A stack of networks of one shape: their weights, and their layers wired up for a batch."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from mlplab.engine.activations import ACTIVATIONS
from mlplab.engine.layers import (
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
from mlplab.engine.layout import units_by_rows
from mlplab.engine.parameters import Parameters
from mlplab.engine.team import ALONE, Team
from mlplab.settings.schema import Model


class Network:
    def __init__(
        self,
        model: Model,
        inputs: int,
        outputs: int,
        networks: int,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.hidden = model.layers
        self.batch_norm = model.batch_norm
        self.outputs, self.networks, self.device, self.dtype = outputs, networks, device, dtype
        shapes: dict[str, tuple[int, ...]] = {}
        self.running: dict[int, Statistics] = {}
        for index, layer in enumerate(self.hidden):
            shapes[f"{index}.linear"] = (inputs + 1, layer.width)
            if model.batch_norm:
                shapes[f"{index}.gain"] = shapes[f"{index}.shift"] = (layer.width, 1)
                mean = torch.zeros(networks, layer.width, 1, device=device)
                self.running[index] = Statistics(mean, torch.ones_like(mean))
            if layer.activation == "prelu":
                shapes[f"{index}.slope"] = (1, 1)
            inputs = layer.width
        shapes[f"{len(self.hidden)}.linear"] = (inputs + 1, outputs)
        self.parameters = Parameters(shapes, networks, device, dtype)

    def state(self) -> dict[str, Tensor]:
        """Views of all that a prediction depends on, each [networks, ...]."""
        state = self.parameters.named(self.parameters.values)
        for index, (mean, variance) in self.running.items():
            state |= {f"{index}.mean": mean, f"{index}.variance": variance}
        return state

    def load(self, member: int, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor[member] = state[name]
        self.parameters.publish_values()


class Scratch:
    """Working tensors for batches of one size. Passes that never overlap can share them."""

    def __init__(self, network: Network, whole_batch: int, team: Team = ALONE) -> None:
        mine = team.slice_of(whole_batch)
        self.network, self.team, self.whole_batch = network, team, whole_batch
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


class Tap(NamedTuple):
    """Where a probe looks at one layer."""

    sums: Signal  # straight after the weights; batch norm may centre their values
    activation: Activate | PReLU | None  # the output layer has none
    output: Signal


class Pass:
    """The layers of a network, wired from one batch of inputs to one tensor of outputs."""

    def __init__(
        self,
        scratch: Scratch,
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
        self.taps: list[Tap] = []
        x = Signal(inputs, inputs, inputs)  # the first Linear reads only `with_ones`
        for index in range(len(self._network.hidden)):
            x = self._wire_hidden(index, x, masks.get(index) if masks else None)
        self.output = scratch.signal("output", self._network.outputs)
        if outputs is not None:
            self.output = self.output._replace(value=outputs)
        self.layers.append(self._linear(len(self._network.hidden), x, self.output))
        self.taps.append(Tap(self.output, None, self.output))

    def forward(self) -> Tensor:
        for layer in self.layers:
            layer.forward()
        return self.output.value

    def backward(self) -> None:
        """From `output.grad`, which the objective fills, to the gradient of every weight."""
        for layer in reversed(self.layers):
            layer.backward()
        self._network.parameters.collect_grads()

    def _linear(self, index: int, x: Signal, y: Signal) -> Linear:
        return Linear(x, y, self._network.parameters[f"{index}.linear"], first=index == 0)

    def _wire_hidden(self, index: int, x: Signal, mask: Tensor | None) -> Signal:
        """Linear, batch norm, activation, dropout; and the way around them, if it is residual."""
        network, scratch, parameters = self._network, self._scratch, self._network.parameters
        width, activation, _, residual = network.hidden[index]

        def signal(name: str, feeds_linear: bool = False) -> Signal:
            # The gradient goes back through a layer's parts in place, and so stays in the cache.
            return scratch.signal(f"{index}.{name}", width, feeds_linear, grad=str(index))

        z = sums = signal("sums")
        layers: list[Layer] = [self._linear(index, x, sums)]
        if network.batch_norm:
            z = signal("normed")
            gain, shift = parameters[f"{index}.gain"], parameters[f"{index}.shift"]
            # The fewer tensors it touches, the more of a large batch stays in the cache.
            product = scratch.tensor(f"product.{width}", width)
            in_place = sums.value.dtype == product.dtype
            centred = sums.value if in_place else scratch.tensor(f"{index}.centred", width)
            room, running = (centred, product), network.running[index]
            layers.append(
                BatchNorm(sums, z, gain, shift, running, self._batch_rows, scratch.team, *room)
            )
        y = signal("activated", feeds_linear=mask is None and not residual)
        bend: Activate | PReLU
        if activation == "prelu":
            negative = scratch.tensor(f"{index}.negative", width, network.dtype)
            bend = PReLU(z, y, parameters[f"{index}.slope"], negative)
        else:
            bend = Activate(z, y, ACTIVATIONS[activation])
        layers.append(bend)
        if mask is not None:
            y = signal("dropped", feeds_linear=not residual)
            layers.append(Dropout(bend.y, y, mask))
        if residual:
            branch_end, y = y, scratch.signal(f"{index}.added", width, feeds_linear=True)
            layers = [Residual(x, y, layers, branch_end)]
        self.layers += layers
        self.taps.append(Tap(sums, bend, y))
        return y
