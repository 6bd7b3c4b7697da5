"""Each activation beside its derivative.

The backward functions are the fused kernels that autograd itself calls: one pass that multiplies
the incoming gradient by the slope given in the comment.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

aten = torch.ops.aten

LEAKY_SLOPE = 0.01
PRELU_FIRST_SLOPE = 0.25


class Activation(NamedTuple):
    forward: Callable[[Tensor, Tensor], object]  # (z, a): writes a = f(z)
    backward: Callable[[Tensor, Tensor, Tensor, Tensor], object]  # (z, a, da, dz): dz = da · f′(z)
    peak_slope: float | None = None  # given for those that flatten at both ends, and so saturate


ACTIVATIONS = {
    # f′ = 1 where z > 0, else 0
    "relu": Activation(
        lambda z, a: torch.clamp_min(z, 0, out=a),
        lambda z, a, da, dz: aten.threshold_backward.grad_input(da, z, 0, grad_input=dz),
    ),
    # f′ = 1 where z > 0, else a small slope
    "leaky_relu": Activation(
        lambda z, a: aten.leaky_relu.out(z, LEAKY_SLOPE, out=a),
        lambda z, a, da, dz: aten.leaky_relu_backward.grad_input(
            da, z, LEAKY_SLOPE, False, grad_input=dz
        ),
    ),
    # f′ = a(1 − a)
    "sigmoid": Activation(
        lambda z, a: torch.sigmoid(z, out=a),
        lambda z, a, da, dz: aten.sigmoid_backward.grad_input(da, a, grad_input=dz),
        peak_slope=0.25,
    ),
    # f′ = 1 − a²
    "tanh": Activation(
        lambda z, a: torch.tanh(z, out=a),
        lambda z, a, da, dz: aten.tanh_backward.grad_input(da, a, grad_input=dz),
        peak_slope=1.0,
    ),
    # f = z·σ(z), so f′ = σ(z)(1 + z(1 − σ(z)))
    "silu": Activation(
        lambda z, a: aten.silu.out(z, out=a),
        lambda z, a, da, dz: aten.silu_backward.grad_input(da, z, grad_input=dz),
    ),
    # f = z·Φ(z) with Φ the normal distribution, so f′ = Φ(z) + z·φ(z)
    "gelu": Activation(
        # Copied, because the CPU kernel ignores the strides of an `out` tensor.
        lambda z, a: a.copy_(torch.nn.functional.gelu(z)),
        lambda z, a, da, dz: aten.gelu_backward.grad_input(da, z, grad_input=dz),
    ),
    # f′ = 1
    "linear": Activation(lambda z, a: a.copy_(z), lambda z, a, da, dz: dz.copy_(da)),
}
