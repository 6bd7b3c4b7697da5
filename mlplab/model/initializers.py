"""The ways to draw a linear layer's initial weights."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple


class InitializerSpec(NamedTuple):
    """A distribution of initial weights, centred on zero."""

    summary: str  # what it is, in the few words that fit beside its name in a list
    distribution: Literal["normal", "uniform"]
    # (inputs, outputs, model.init_std) -> the standard deviation of a normal distribution, or the
    # bound of a uniform one.
    scale: Callable[[int, int, float], float]
    # The same in torch, as source code with {weight} and {scale} to fill in. Empty for nn.Linear's
    # own default.
    call: str
    draws_bias: bool = False  # from the same distribution; otherwise the bias starts at zero
    uses_init_std: bool = False


INITIALIZERS = {
    "torch": InitializerSpec(
        "The default of nn.Linear",
        "uniform",
        lambda inputs, outputs, std: 1 / math.sqrt(inputs),
        call="",
        draws_bias=True,
    ),
    # ReLU discards half the variance, so this doubles it.
    "kaiming": InitializerSpec(
        "Variance 2 / inputs, for ReLU (He)",
        "normal",
        lambda inputs, outputs, std: math.sqrt(2 / inputs),
        call="nn.init.kaiming_normal_({weight})",
    ),
    # A compromise between keeping the variance forwards and keeping it backwards.
    "xavier": InitializerSpec(
        "Variance 2 / (inputs + outputs), for tanh (Glorot)",
        "normal",
        lambda inputs, outputs, std: math.sqrt(2 / (inputs + outputs)),
        call="nn.init.xavier_normal_({weight})",
    ),
    "normal": InitializerSpec(
        "A normal distribution, with init std",
        "normal",
        lambda inputs, outputs, std: std,
        call="nn.init.normal_({weight}, std={scale:g})",
        uses_init_std=True,
    ),
    # A uniform distribution reaches √3 standard deviations each way.
    "uniform": InitializerSpec(
        "A uniform distribution, with init std",
        "uniform",
        lambda inputs, outputs, std: math.sqrt(3) * std,
        call="nn.init.uniform_({weight}, -{scale:g}, {scale:g})",
        uses_init_std=True,
    ),
    "zeros": InitializerSpec(
        "All 0, so the units of a layer stay alike",
        "normal",
        lambda inputs, outputs, std: 0.0,
        call="nn.init.zeros_({weight})",
    ),
}
