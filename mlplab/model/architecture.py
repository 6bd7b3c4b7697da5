"""A network as a list of operations, with the names and shapes of their parameters.

The names are those in a run's `weights.safetensors`: the layer's number from 0, a dot, and the
parameter. The shapes are the engine's, without its leading axis of networks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mlplab.model.activations import ACTIVATIONS
from mlplab.model.initializers import INITIALIZERS, InitializerSpec

BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM = 1e-5, 0.1  # the defaults of torch.nn.BatchNorm1d
INPUT_SCALE = "0.input_scale"  # the name of the learnt factors on the inputs
INITIAL_INPUT_SCALE = 0.5  # under 1, so that an input has to earn a large part


class HiddenLayer(NamedTuple):
    """The settings of one hidden layer."""

    width: int
    activation: str
    dropout: float
    residual: bool


class TensorSpec(NamedTuple):
    """A tensor that an operation keeps."""

    name: str
    shape: tuple[int, ...]
    initial: float | None  # the value that fills it at first; None if it is drawn at random
    trainable: bool = True


class LinearOp(NamedTuple):
    """y = xW + b. The bias is stored as the last row of the weights."""

    weights: TensorSpec  # [inputs + 1, outputs]
    initializer: InitializerSpec
    init_scale: float  # as `InitializerSpec.scale` defines it
    init_divisor: int  # the initial weights are divided by this
    input_scale: TensorSpec | None = None  # [inputs, 1]: a learnt factor on each input, if any

    @property
    def inputs(self) -> int:
        """The number of inputs, without the bias."""
        return self.weights.shape[0] - 1

    @property
    def outputs(self) -> int:
        """The number of units."""
        return self.weights.shape[1]


class BatchNormOp(NamedTuple):
    """y = gain · (x − mean) / √(variance + ε) + shift. Each tensor is [units, 1]."""

    gain: TensorSpec
    shift: TensorSpec
    mean: TensorSpec  # the running statistics, which stand in for a batch's in evaluation
    variance: TensorSpec


class ActivationOp(NamedTuple):
    """y = f(x), for one of `ACTIVATIONS`."""

    name: str
    slope: TensorSpec | None  # [1, 1], if the activation learns one


class DropoutOp(NamedTuple):
    """Sets a random share of the units to zero, in training only."""

    rate: float  # may be 0, since steering can raise it during a run


Operation = LinearOp | BatchNormOp | ActivationOp | DropoutOp


@dataclass(frozen=True)
class LayerSpec:
    """A linear operation and those that follow it. If residual, its input is added at its end."""

    operations: tuple[Operation, ...]
    residual: bool = False

    @property
    def linear(self) -> LinearOp:
        """The operation that every layer begins with."""
        assert isinstance(self.operations[0], LinearOp)
        return self.operations[0]

    @property
    def tensors(self) -> list[TensorSpec]:
        """The parameters and running statistics of its operations."""
        fields = (field for operation in self.operations for field in operation)
        return [field for field in fields if isinstance(field, TensorSpec)]

    @property
    def parameter_count(self) -> int:
        """How many trainable numbers it has."""
        return sum(math.prod(tensor.shape) for tensor in self.tensors if tensor.trainable)


Architecture = list[LayerSpec]  # the hidden layers, then the output layer


def describe(
    inputs: int,
    hidden: Sequence[HiddenLayer],
    outputs: int,
    *,
    input_scale: bool,
    batch_norm: bool,
    output_activation: str,
    init: str,
    init_std: float,
) -> Architecture:
    """Return the architecture that these settings give. `settings.Model.architecture` calls it."""

    def linear(index: int, inputs: int, units: int, activation: str, branches: int = 1) -> LinearOp:
        initializer = INITIALIZERS[ACTIVATIONS[activation].init if init == "auto" else init]
        weights = TensorSpec(f"{index}.linear", (inputs + 1, units), initial=None)
        # Residual branches add up, so `auto` starts each one small.
        divisor = branches if init == "auto" else 1
        scale = None
        if input_scale and index == 0:
            scale = TensorSpec(INPUT_SCALE, (inputs, 1), INITIAL_INPUT_SCALE)
        return LinearOp(
            weights, initializer, initializer.scale(max(inputs, 1), units, init_std), divisor, scale
        )

    residuals = sum(layer.residual for layer in hidden)
    layers = []
    for index, (width, activation, dropout, residual) in enumerate(hidden):
        operations: list[Operation] = [
            linear(index, inputs, width, activation, residuals if residual else 1)
        ]
        if batch_norm:
            operations.append(_batch_norm(index, width))
        operations += [_activate(index, activation), DropoutOp(dropout)]
        layers.append(LayerSpec(tuple(operations), residual))
        inputs = width

    operations = [linear(len(hidden), inputs, outputs, output_activation)]
    if output_activation != "linear":
        operations.append(_activate(len(hidden), output_activation))
    return [*layers, LayerSpec(tuple(operations))]


def _batch_norm(index: int, units: int) -> BatchNormOp:
    return BatchNormOp(
        gain=TensorSpec(f"{index}.gain", (units, 1), initial=1.0),
        shift=TensorSpec(f"{index}.shift", (units, 1), initial=0.0),
        mean=TensorSpec(f"{index}.mean", (units, 1), initial=0.0, trainable=False),
        variance=TensorSpec(f"{index}.variance", (units, 1), initial=1.0, trainable=False),
    )


def _activate(index: int, name: str) -> ActivationOp:
    slope = ACTIVATIONS[name].learnt_slope
    return ActivationOp(
        name, None if slope is None else TensorSpec(f"{index}.slope", (1, 1), slope)
    )
