"""A run's best weights with its preprocessing, applied in NumPy: quick to load, on any machine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from mlplab.data.preprocessing import Preprocessing
from mlplab.data.rows import Array
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder
from mlplab.settings.schema import Settings

LEAKY_SLOPE = 0.01  # torch.nn's defaults, which the engine shares
_BATCH_NORM_EPSILON = 1e-5
_ROWS_AT_ONCE = 2048


class Dense(NamedTuple):
    """A layer once training is over: dropout is gone, and batch norm is part of the weights."""

    weights: Array  # [inputs, outputs]
    bias: Array
    activation: str = "linear"
    slope: float = LEAKY_SLOPE
    residual: bool = False


@dataclass(frozen=True)
class TrainedModel:
    settings: Settings
    preprocessing: Preprocessing
    state: dict[str, Array]  # named as in engine/network.py

    @classmethod
    def load(cls, folder: RunFolder) -> "TrainedModel":
        if not folder.weights_file.exists():
            raise InputError(
                f"Run {folder.id} has no weights. They are kept when a run ends, if it has"
                " completed an epoch."
            )
        try:
            preprocessing = Preprocessing.model_validate_json(
                folder.preprocessing_file.read_bytes()
            )
            state = safetensors.numpy.load_file(folder.weights_file)
        except (OSError, ValueError, safetensors.SafetensorError):
            raise InputError(f"Run {folder.id} is damaged: cannot read its model.") from None
        return cls(folder.header().settings, preprocessing, state)

    def linear(self, index: int) -> tuple[Array, Array]:
        """The engine keeps the bias as the last row of the weights."""
        both = self.state[f"{index}.linear"]
        return both[:-1], both[-1]

    def layers(self) -> list[Dense]:
        layers = []
        for index, hidden in enumerate(self.settings.model.layers):
            weights, bias = self.linear(index)
            if self.settings.model.batch_norm:
                gain, shift, mean, variance = (
                    self.state[f"{index}.{part}"].ravel()
                    for part in ("gain", "shift", "mean", "variance")
                )
                factor = gain / np.sqrt(variance + _BATCH_NORM_EPSILON)
                weights, bias = weights * factor, (bias - mean) * factor + shift
            slope = self.state.get(f"{index}.slope", np.array(LEAKY_SLOPE)).item()
            layers.append(Dense(weights, bias, hidden.activation, slope, hidden.residual))
        return [*layers, Dense(*self.linear(len(layers)))]

    def predict(self, raw: Array) -> Array:
        """[rows, classes] of probabilities, or [rows, 1] of values in the target's units."""
        layers, pieces = self.layers(), []
        for start in range(0, len(raw), _ROWS_AT_ONCE):
            x = self.preprocessing.inputs(raw[start : start + _ROWS_AT_ONCE])
            for layer in layers:
                y = _ACTIVATIONS[layer.activation](x @ layer.weights + layer.bias, layer.slope)
                x = x + y if layer.residual else y
            pieces.append(x)
        outputs = np.concatenate(pieces)
        if not self.preprocessing.classes:
            return self.preprocessing.target_scaling.scaler.undo(outputs)
        odds = np.exp(outputs - outputs.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True))


def _sigmoid(z: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(z / 2))  # the same, and it cannot overflow


def _gelu(z: Array) -> Array:
    """NumPy has no erf. This is Abramowitz and Stegun's 7.1.26, as exact as a float is."""
    t = 1 / (1 + 0.3275911 / 2**0.5 * np.abs(z))
    series = 0.254829592 + t * (
        -0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))
    )
    return np.asarray(np.maximum(z, 0) - np.abs(z) * t * series * np.exp(-z * z / 2) / 2)


_ACTIVATIONS: dict[str, Callable[[Array, float], Array]] = {
    "relu": lambda z, slope: np.maximum(z, 0),
    "leaky_relu": lambda z, slope: np.where(z > 0, z, slope * z),
    "prelu": lambda z, slope: np.where(z > 0, z, slope * z),
    "sigmoid": lambda z, slope: _sigmoid(z),
    "tanh": lambda z, slope: np.tanh(z),
    "silu": lambda z, slope: z * _sigmoid(z),
    "gelu": lambda z, slope: _gelu(z),
    "linear": lambda z, slope: z,
}
