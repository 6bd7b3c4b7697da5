"""How each layer's weights and outputs are spread, and where its activation is really used."""

import math

import torch
from torch import Tensor

from mlplab.nn.layers import Activate, PReLU, Signal
from mlplab.pictures.compute.snapshot import NetworkSnapshot
from mlplab.pictures.protocol import (
    ActivationCurve,
    Histogram,
    LayerSignals,
    PictureRequest,
    Signals,
)

_EXAMPLES = 256  # from the training set
_MOST_VALUES = 30_000  # in one histogram
_COVERED = 0.995  # of the values; the rest are counted in the end bars
_LEAST_REACH = 5  # wide enough to show the whole shape of every activation
_POINTS_A_BAR = 2


def draw_signals(snapshot: NetworkSnapshot, request: PictureRequest) -> Signals:
    taps = snapshot.forward(snapshot.dataset.train.x[:_EXAMPLES]).taps
    layers = []
    for index in (unit_range.layer - 1 for unit_range in request.ranges):
        _, activation, output = taps[index]
        layers.append(
            LayerSignals(
                weights=_histogram(snapshot.weights(index), request.columns),
                outputs=_histogram(output.value, request.columns),
                activation=_activation_curve(activation, request.columns) if activation else None,
            )
        )
    return Signals(layers=layers)


def _histogram(values: Tensor, bars: int, least_reach: float = 0) -> Histogram:
    """Centred on zero, out to a round number, so that its scale seldom moves."""
    values = _some(values).double().nan_to_num(0, 0, 0)
    covered = values.abs().kthvalue(math.ceil(_COVERED * len(values))).values.item()
    reach = max(covered, least_reach) or 1
    power = 10.0 ** math.floor(math.log10(reach))
    reach = next(digit * power for digit in (1, 2, 3, 5, 10) if digit * power >= reach * 0.9999)
    counts = values.clamp(-reach, reach).histc(bars, -reach, reach)
    return Histogram(low=-reach, high=reach, fractions=(counts / len(values)).tolist())


def _activation_curve(layer: Activate | PReLU, bars: int) -> ActivationCurve:
    inputs = _histogram(layer.x.value, bars, _LEAST_REACH)
    values, slopes = _through(layer, torch.linspace(inputs.low, inputs.high, bars * _POINTS_A_BAR))
    mean_slope = _through(layer, _some(layer.x.value))[1].abs().mean().item()
    return ActivationCurve(
        inputs=inputs, values=values.tolist(), slopes=slopes.tolist(), mean_slope=mean_slope
    )


def _through(layer: Activate | PReLU, z: Tensor) -> tuple[Tensor, Tensor]:
    """f(z) and f′(z), from the layer's own code: sending ones back yields the slope."""
    z = z.reshape(1, 1, -1)
    x = Signal(z, torch.empty_like(z), z)
    y = Signal(torch.empty_like(z), torch.ones_like(z), z)
    copy: Activate | PReLU
    if isinstance(layer, PReLU):
        copy = PReLU(x, y, layer.slope, torch.empty_like(z))
    else:
        copy = Activate(x, y, layer.function)
    copy.forward()
    copy.backward()
    return y.value.flatten(), x.grad.flatten()


def _some(values: Tensor) -> Tensor:
    """Drawn at random, since an even stride could keep meeting the same unit."""
    if values.numel() <= _MOST_VALUES:
        return values.flatten()
    random = torch.Generator().manual_seed(0)
    return values.take(torch.randint(values.numel(), (_MOST_VALUES,), generator=random))
