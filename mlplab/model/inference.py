"""A trained network's forward pass in NumPy, which loads quickly and runs on any machine."""

from collections.abc import Mapping, Sequence
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from mlplab.model.activations import ACTIVATIONS
from mlplab.model.architecture import (
    BATCH_NORM_EPSILON,
    ActivationOp,
    Architecture,
    BatchNormOp,
    DropoutOp,
    LinearOp,
    Operation,
)
from mlplab.model.losses import LossSpec

Array = NDArray[Any]
State = Mapping[str, Array]  # by the names that the architecture gives


def forward(architecture: Architecture, state: State, x: Array) -> Array:
    """Map scaled inputs, [examples, inputs], to outputs, [examples, outputs]."""
    for layer in architecture:
        y = x
        for operation in layer.operations:
            y = _apply(operation, state, y)
        x = x + y if layer.residual else y
    return x


def probabilities(outputs: Array, loss: LossSpec) -> Array:
    """Map a classifier's outputs, [examples, classes], to probabilities of the same shape."""
    if loss.takes_logits:
        return np.asarray(ACTIVATIONS["softmax"].numpy(np, outputs))
    # Outputs that were fitted to one-hot targets estimate the probabilities themselves, but may
    # stray below zero. If all of them do, the largest still names the class.
    largest = outputs.max(1, keepdims=True)
    kept = np.where(largest > 0, np.maximum(outputs, 0), outputs == largest)
    return np.asarray(kept / kept.sum(1, keepdims=True))


def average(outputs: Sequence[Array], loss: LossSpec) -> Array:
    """Map the outputs of several networks, each [examples, outputs], to those of their ensemble.

    An ensemble averages probabilities, or for regression the outputs themselves.
    """
    if len(outputs) == 1 or outputs[0].shape[1] == 1:
        return np.asarray(np.mean(outputs, axis=0))
    mean = np.mean([probabilities(each, loss) for each in outputs], axis=0)
    return np.asarray(np.log(np.maximum(mean, 1e-30)) if loss.takes_logits else mean)


def weights_and_bias(operation: LinearOp, state: State) -> tuple[Array, Array]:
    """Return the weights, [inputs, outputs], with any input scale in them, and the bias."""
    both = state[operation.weights.name]
    if operation.input_scale:
        return both[:-1] * state[operation.input_scale.name], both[-1]
    return both[:-1], both[-1]


def learnt_slopes(operation: ActivationOp, state: State) -> list[float]:
    """Return what an activation's formulas take after z: its learnt slope, or nothing."""
    return [state[operation.slope.name].item()] if operation.slope else []


def _apply(operation: Operation, state: State, x: Array) -> Array:
    match operation:
        case LinearOp():
            weights, bias = weights_and_bias(operation, state)
            if operation.outputs == 1:  # BLAS would round the last few rows unlike the others
                return np.asarray((x * weights.T).sum(1, keepdims=True) + bias)
            return np.asarray(x @ weights + bias)
        case BatchNormOp():
            gain, shift, mean, variance = (state[tensor.name].ravel() for tensor in operation)
            return np.asarray((x - mean) * (gain / np.sqrt(variance + BATCH_NORM_EPSILON)) + shift)
        case ActivationOp():
            formula = ACTIVATIONS[operation.name].numpy
            return np.asarray(formula(np, x, *learnt_slopes(operation, state)))
        case DropoutOp():
            return x
        case _:
            assert_never(operation)
