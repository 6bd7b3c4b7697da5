"""Histograms of a layer's values, and its activation over its real inputs."""

import math

import torch
from torch import Tensor

from mlplab.nn.layers import Activate, PReLU, Signal
from mlplab.pictures.protocol import ActivationCurve, Histogram

_MOST_VALUES = 30_000  # in one histogram
_COVERED = 0.995  # of the values; the rest are counted in the end bars
_LEAST_LIMIT = 5  # wide enough to show the whole shape of every activation
_POINTS_A_BAR = 2


def histogram(values: Tensor, bars: int, least_limit: float = 0) -> Histogram:
    """Bin the values around zero, out to a round number, so that the scale seldom moves."""
    values = _sample(values).double().nan_to_num(0, 0, 0)
    covered = values.abs().kthvalue(math.ceil(_COVERED * len(values))).values.item()
    limit = max(covered, least_limit) or 1
    power = 10.0 ** math.floor(math.log10(limit))
    limit = next(digit * power for digit in (1, 2, 3, 5, 10) if digit * power >= limit * 0.9999)
    counts = values.clamp(-limit, limit).histc(bars, -limit, limit)
    return Histogram(low=-limit, high=limit, fractions=(counts / len(values)).tolist())


def activation_curve(layer: Activate | PReLU, bars: int) -> ActivationCurve:
    """Compute an activation and its derivative, across the values that have reached it."""
    inputs = histogram(layer.x.value, bars, _LEAST_LIMIT)
    values, slopes = value_and_slope(
        layer, torch.linspace(inputs.low, inputs.high, bars * _POINTS_A_BAR)
    )
    mean_slope = value_and_slope(layer, _sample(layer.x.value))[1].abs().mean().item()
    return ActivationCurve(
        inputs=inputs, values=values.tolist(), slopes=slopes.tolist(), mean_slope=mean_slope
    )


def value_and_slope(layer: Activate | PReLU, z: Tensor) -> tuple[Tensor, Tensor]:
    """Return f(z) and f′(z) from the layer's own code: a gradient of ones yields the slope."""
    z = z.reshape(1, 1, -1)
    x = Signal(z, torch.empty_like(z), z)
    y = Signal(torch.empty_like(z), torch.ones_like(z), z)
    copy: Activate | PReLU
    if isinstance(layer, PReLU):
        slope = layer.slope._replace(grad=layer.slope.grad.clone())  # to leave its gradient alone
        copy = PReLU(x, y, slope, torch.empty_like(z))
    else:
        copy = Activate(x, y, layer.function)
    copy.forward()
    copy.backward()
    return y.value.flatten(), x.grad.flatten()


def _sample(values: Tensor) -> Tensor:
    """Return some of the values at random, since an even stride could keep meeting one unit."""
    if values.numel() <= _MOST_VALUES:
        return values.flatten()
    random = torch.Generator().manual_seed(0)
    return values.take(torch.randint(values.numel(), (_MOST_VALUES,), generator=random))
