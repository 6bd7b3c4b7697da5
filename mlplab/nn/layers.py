"""Each layer's forward pass beside its backward pass.

A layer is wired once to the signal it reads, `x`, and the one it writes, `y`. `forward` fills
y.value from x.value; `backward` fills x.grad, and its own weights' gradients, from y.grad,
which may be the same tensor as x.grad. Around a ReLU, y.value may likewise be x.value. Almost
nothing is allocated, and no shape is worked out on the way, which is most of the speed.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from mlplab.model.architecture import BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM
from mlplab.nn.activations import ActivationKernels
from mlplab.nn.parameters import Parameter
from mlplab.nn.process_group import ProcessGroup
from mlplab.nn.products import product


class Signal(NamedTuple):
    """The values that flow between two layers, and their gradient: [networks, units, rows]."""

    value: Tensor
    grad: Tensor  # ∂L/∂value, where L is the loss
    with_ones: Tensor  # `value` above one more unit that is always 1, to multiply the bias


class Layer(Protocol):
    """One operation of a network, connected to its input signal `x` and output signal `y`."""

    x: Signal
    y: Signal

    def forward(self) -> None:
        """Compute y.value from x.value."""

    def backward(self) -> None:
        """Compute x.grad, and the gradients of any parameters, from y.grad."""


class Linear:
    """A fully connected layer: y = Wᵀx + b.

    W is [networks, inputs + 1, outputs]. Its last row is the bias and x ends in a unit of ones, so
    one matrix product covers both, in each direction. `product` sets up a call to make later.
    """

    def __init__(self, x: Signal, y: Signal, weights: Parameter, first: bool) -> None:
        self.x, self.y = x, y
        # y = Wᵀx
        self._output = product(weights.value.mT, x.with_ones, out=y.value)
        # ∂L/∂W = x (∂L/∂y)ᵀ, which sums over the batch
        self._weights_grad = product(x.with_ones, y.grad.mT, out=weights.grad)
        # ∂L/∂x = W ∂L/∂y, without the bias row. Nothing needs the gradient of the data.
        self._x_grad = None if first else product(weights.value[:, :-1], y.grad, out=x.grad)

    def forward(self) -> None:
        self._output()

    def backward(self) -> None:
        self._weights_grad()
        if self._x_grad:
            self._x_grad()


class ScaledLinear:
    """A first layer with a learnt factor on each input: y = Wᵀ(s · x) + b.

    s is [networks, inputs, 1]. It scales the rows of W, which is the same, because scaling x would
    need the gradient of the data: one more matrix product. `scaled` is a buffer shaped like W.
    """

    def __init__(
        self, x: Signal, y: Signal, weights: Parameter, scale: Parameter, scaled: Tensor
    ) -> None:
        self.x, self.y = x, y
        self._linear = Linear(x, y, Parameter(scaled, weights.grad), first=True)
        self._scale = scale
        self._weights, self._bias = weights.value[:, :-1], weights.value[:, -1]
        self._scaled, self._scaled_bias = scaled[:, :-1], scaled[:, -1]
        self._grad = weights.grad[:, :-1]

    def forward(self) -> None:
        torch.mul(self._weights, self._scale.value, out=self._scaled)
        self._scaled_bias.copy_(self._bias)
        self._linear.forward()

    def backward(self) -> None:
        self._linear.backward()  # which leaves G, the gradient of s · W, in the place of ∂L/∂W
        # ∂L/∂s = Σ W · G over the units, and ∂L/∂W = s · G
        products = torch.mul(self._weights, self._grad, out=self._scaled)
        torch.sum(products, 2, keepdim=True, out=self._scale.grad)
        self._grad.mul_(self._scale.value)


@dataclass
class Activate:
    """An activation function without parameters: y = f(x), and x.grad = y.grad · f′(x)."""

    x: Signal
    y: Signal
    function: ActivationKernels

    def forward(self) -> None:
        self.function.forward(self.x.value, self.y.value)

    def backward(self) -> None:
        self.function.backward(self.x.value, self.y.value, self.y.grad, self.x.grad)


@dataclass
class PReLU:
    """A leaky ReLU that learns its slope, one for the whole layer."""

    x: Signal
    y: Signal
    slope: Parameter
    negative: Tensor  # working memory, shaped like x

    def forward(self) -> None:
        torch.clamp_max(self.x.value, 0, out=self.negative)
        torch.addcmul(self.x.value, self.negative, self.slope.value - 1, out=self.y.value)

    def backward(self) -> None:
        torch.sum(self.negative.mul_(self.y.grad), (1, 2), keepdim=True, out=self.slope.grad)
        leaked = torch.le(self.x.value, 0, out=self.negative).mul_(self.y.grad)
        torch.addcmul(self.y.grad, leaked, self.slope.value - 1, out=self.x.grad)


@dataclass
class Dropout:
    """Inverted dropout: y = x · mask, with a mask of [networks, units, rows] drawn beforehand."""

    x: Signal
    y: Signal
    mask: Tensor  # 0 where dropped and 1 / (1 − rate) where kept, so that the mean is unchanged

    def forward(self) -> None:
        torch.mul(self.x.value, self.mask, out=self.y.value)

    def backward(self) -> None:
        torch.mul(self.y.grad, self.mask, out=self.x.grad)


class Statistics(NamedTuple):
    """Batch norm's running mean and variance, each [networks, units, 1]."""

    mean: Tensor
    variance: Tensor


@dataclass
class BatchNorm:
    """Batch normalisation: y = gain · (x − mean) / √(variance + ε) + shift.

    The mean and variance are each unit's, over the rows of the batch. They, the gain and the shift
    are [networks, units, 1].
    """

    x: Signal
    y: Signal
    gain: Parameter
    shift: Parameter
    running: Statistics
    batch_rows: int  # in the whole batch; 0 if the running statistics stand in for the batch's
    group: ProcessGroup
    centred: Tensor  # shaped like x, in full precision; it may be x.value itself
    product: Tensor  # likewise, and needed only within one call

    def __post_init__(self) -> None:
        # As tensors, since torch takes longer to convert a number than to do a small operation.
        constant, rows = partial(self.product.new_full, ()), self.batch_rows
        self._rows, self._epsilon = constant(rows), constant(BATCH_NORM_EPSILON)
        self._to_unbiased = constant(rows / (rows - 1))

    def forward(self) -> None:
        x, rows, (mean, variance) = self.x.value, self.batch_rows, self.running
        if rows:
            mean = self._mean(x.sum(2, keepdim=True, dtype=mean.dtype))
        centred = torch.sub(x, mean, out=self.centred)
        if rows:
            squares = torch.mul(centred, centred, out=self.product)
            variance = self._mean(squares.sum(2, keepdim=True))
            self.running.mean.lerp_(mean, BATCH_NORM_MOMENTUM)
            self.running.variance.lerp_(variance * self._to_unbiased, BATCH_NORM_MOMENTUM)
        self.mean = mean
        self.inverse_std = (variance + self._epsilon).rsqrt_()
        self.scale = self.inverse_std * self.gain.value
        torch.mul(centred, self.scale, out=self.y.value).add_(self.shift.value)

    def backward(self) -> None:
        grad = self.y.grad.to(self.product.dtype)
        shift_grad = grad.sum(2, keepdim=True)
        gain_grad = torch.mul(grad, self.centred, out=self.product).sum(2, keepdim=True)
        self.shift.grad.copy_(shift_grad)
        self.gain.grad.copy_(gain_grad.mul_(self.inverse_std))
        if self.batch_rows:
            # Each row also moved the batch's mean and variance, and through them every other row.
            grad.sub_(self._mean(shift_grad))
            grad.addcmul_(self.centred, self._mean(gain_grad).mul_(self.inverse_std), value=-1)
        torch.mul(grad, self.scale, out=self.x.grad)

    def _mean(self, sums: Tensor) -> Tensor:
        """Turn this process's sums over its rows into means over the whole batch."""
        return self.group.all_reduce(sums).div_(self._rows)


@dataclass
class Residual:
    """A skip connection: y = x + branch(x). The gradient reaches x by both paths."""

    x: Signal
    y: Signal
    branch: list[Layer]
    branch_end: Signal

    def forward(self) -> None:
        for layer in self.branch:
            layer.forward()
        torch.add(self.x.value, self.branch_end.value, out=self.y.value)

    def backward(self) -> None:
        self.branch_end.grad.copy_(self.y.grad)
        for layer in reversed(self.branch):
            layer.backward()
        self.x.grad.add_(self.y.grad)
