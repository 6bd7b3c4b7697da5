"""Each activation beside its derivative, for the records in `mlplab.model.activations`.

The backward functions are the fused kernels that autograd itself calls: one pass that multiplies
the incoming gradient by the slope given in the comment.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from mlplab.model.activations import LEAKY_SLOPE

aten = torch.ops.aten


class ActivationKernels(NamedTuple):
    """One activation in both directions. All tensors are [networks, units, rows], and da and dz
    may be the same one. PReLU has a parameter, so it is a layer of its own in `layers`."""

    forward: Callable[[Tensor, Tensor], object]  # (z, a): writes a = f(z)
    backward: Callable[[Tensor, Tensor, Tensor, Tensor], object]  # (z, a, da, dz): dz = da · f′(z)
    # If backward reads only the sign of z, then a may overwrite z, and dropout may overwrite a.
    reads_only_sign: bool = False


KERNELS = {
    # f′ = 1 where z > 0, else 0
    "relu": ActivationKernels(
        lambda z, a: torch.clamp_min(z, 0, out=a),
        lambda z, a, da, dz: aten.threshold_backward.grad_input(da, z, 0, grad_input=dz),
        reads_only_sign=True,
    ),
    # f′ = 1 where z > 0, else a small slope
    "leaky_relu": ActivationKernels(
        lambda z, a: aten.leaky_relu.out(z, LEAKY_SLOPE, out=a),
        lambda z, a, da, dz: aten.leaky_relu_backward.grad_input(
            da, z, LEAKY_SLOPE, False, grad_input=dz
        ),
        reads_only_sign=True,
    ),
    # f = z where z > 0, else e^z − 1, so f′ = 1 there, else e^z. The three 1s are ELU's scales.
    "elu": ActivationKernels(
        lambda z, a: aten.elu.out(z, out=a),
        lambda z, a, da, dz: aten.elu_backward.grad_input(da, 1, 1, 1, False, z, grad_input=dz),
    ),
    # f′ = a(1 − a)
    "sigmoid": ActivationKernels(
        lambda z, a: torch.sigmoid(z, out=a),
        lambda z, a, da, dz: aten.sigmoid_backward.grad_input(da, a, grad_input=dz),
    ),
    # f′ = 1 − a²
    "tanh": ActivationKernels(
        lambda z, a: torch.tanh(z, out=a),
        lambda z, a, da, dz: aten.tanh_backward.grad_input(da, a, grad_input=dz),
    ),
    # f = z·σ(z), so f′ = σ(z)(1 + z(1 − σ(z)))
    "silu": ActivationKernels(
        lambda z, a: aten.silu.out(z, out=a),
        lambda z, a, da, dz: aten.silu_backward.grad_input(da, z, grad_input=dz),
    ),
    # f = z·Φ(z) with Φ the normal distribution, so f′ = Φ(z) + z·φ(z)
    "gelu": ActivationKernels(
        # Copied, because the CPU kernel ignores the strides of an `out` tensor.
        lambda z, a: a.copy_(torch.nn.functional.gelu(z)),
        lambda z, a, da, dz: aten.gelu_backward.grad_input(da, z, grad_input=dz),
    ),
    # f′ = 1
    "linear": ActivationKernels(lambda z, a: a.copy_(z), lambda z, a, da, dz: dz.copy_(da)),
    # Each output depends on every z, so dz = a · (da − Σ a · da)
    "softmax": ActivationKernels(
        lambda z, a: a.copy_(torch.softmax(z, 1)),
        lambda z, a, da, dz: torch.mul(a, da - (a * da).sum(1, keepdim=True), out=dz),
    ),
}
