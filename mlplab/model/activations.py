"""The activation functions: what every back end needs to know about each.

To add one, add its record here and its kernels to `mlplab/nn/activations.py`.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

LEAKY_SLOPE = 0.01  # the default of torch.nn.LeakyReLU


class ActivationSpec(NamedTuple):
    """One activation function, a = f(z)."""

    summary: str  # what it is, in the few words that fit beside its name in a list
    module: str  # the torch.nn module, as source code
    # (np, z) -> a, for z of [examples, units]. NumPy is passed in because the settings import this
    # module, and most commands would otherwise load NumPy for nothing.
    numpy: Callable[..., Any]
    # (node, z) -> a, where node(operator, *inputs, **attributes) adds an ONNX operator.
    onnx: Callable[..., str]
    init: Literal["kaiming", "xavier"]  # what `model.init = "auto"` takes before it
    # The largest slope, if the slope fades at both ends. Such a unit can saturate.
    peak_slope: float | None = None
    can_die: bool = False  # whether the slope is all but zero far below zero, as ELU's is too
    midpoint: float = 0.0  # of its range, if it is bounded: unit maps are coloured around this
    # The first value of a slope that training changes. `numpy` and `onnx` then get it after z.
    learnt_slope: float | None = None
    hidden: bool = True  # whether `model.activation` offers it
    # The least and the most that it can give, if `model.output_activation` offers it.
    output_range: tuple[float, float] | None = None


def _sigmoid(np: Any, z: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(z / 2)  # equal to 1 / (1 + e^−z), and it cannot overflow


def _gelu(np: Any, z: Any) -> Any:
    # NumPy has no erf. This is Abramowitz and Stegun's 7.1.26, as exact as a float32 is.
    t = 1 / (1 + 0.3275911 / 2**0.5 * np.abs(z))
    series = 0.254829592 + t * (
        -0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))
    )
    return np.maximum(z, 0) - np.abs(z) * t * series * np.exp(-z * z / 2) / 2


def _softmax(np: Any, z: Any) -> Any:
    powers = np.exp(z - z.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


ACTIVATIONS = {
    "relu": ActivationSpec(
        summary="max(0, x). Fast, and the usual choice",
        module="nn.ReLU()",
        numpy=lambda np, z: np.maximum(z, 0),
        onnx=lambda node, z: node("Relu", z),
        init="kaiming",
        can_die=True,
        output_range=(0, math.inf),
    ),
    "leaky_relu": ActivationSpec(
        summary="ReLU with a small slope below 0, so units cannot die",
        module="nn.LeakyReLU()",
        numpy=lambda np, z: np.where(z > 0, z, LEAKY_SLOPE * z),
        onnx=lambda node, z: node("LeakyRelu", z, alpha=LEAKY_SLOPE),
        init="kaiming",
    ),
    "prelu": ActivationSpec(
        summary="Leaky ReLU whose slope is learnt",
        module="nn.PReLU()",
        numpy=lambda np, z, slope: np.where(z > 0, z, slope * z),
        onnx=lambda node, z, slope: node("LeakyRelu", z, alpha=slope),
        init="kaiming",
        learnt_slope=0.25,
    ),
    "elu": ActivationSpec(
        summary="x above 0, and a smooth curve down to -1 below",
        module="nn.ELU()",
        numpy=lambda np, z: np.where(z > 0, z, np.expm1(np.minimum(z, 0))),
        onnx=lambda node, z: node("Elu", z),
        init="kaiming",
        can_die=True,
    ),
    "sigmoid": ActivationSpec(
        summary="S-shaped, 0 to 1. Gradients vanish in deep networks",
        module="nn.Sigmoid()",
        numpy=_sigmoid,
        onnx=lambda node, z: node("Sigmoid", z),
        init="xavier",
        peak_slope=0.25,
        midpoint=0.5,
        output_range=(0, 1),
    ),
    "tanh": ActivationSpec(
        summary="S-shaped, -1 to 1. Gives smooth boundaries",
        module="nn.Tanh()",
        numpy=lambda np, z: np.tanh(z),
        onnx=lambda node, z: node("Tanh", z),
        init="xavier",
        peak_slope=1.0,
        output_range=(-1, 1),
    ),
    "silu": ActivationSpec(
        summary="x · sigmoid(x), a smooth ReLU",
        module="nn.SiLU()",
        numpy=lambda np, z: z * _sigmoid(np, z),
        onnx=lambda node, z: node("Mul", z, node("Sigmoid", z)),
        init="kaiming",
        can_die=True,
    ),
    "gelu": ActivationSpec(
        summary="A smooth ReLU, as in transformers",
        module="nn.GELU()",
        numpy=_gelu,
        onnx=lambda node, z: node("Gelu", z),
        init="kaiming",
        can_die=True,
    ),
    "linear": ActivationSpec(
        summary="None: the weighted sum as it is",
        module="nn.Identity()",
        numpy=lambda np, z: z,
        onnx=lambda node, z: z,
        init="xavier",
        output_range=(-math.inf, math.inf),
    ),
    "softmax": ActivationSpec(
        summary="Probabilities that add up to 1",
        module="nn.Softmax(dim=1)",
        numpy=_softmax,
        onnx=lambda node, z: node("Softmax", z),
        init="xavier",
        hidden=False,
        output_range=(0, 1),
    ),
}

ALIASES = {"swish": "silu"}  # other names that the settings accept
