"""Looking inside each layer: one extra forward and backward pass, on the same rows each time."""

import math

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mlplab.model.activations import ACTIVATIONS
from mlplab.nn.layers import Activate
from mlplab.nn.network import ForwardBackward, LayerTap, Workspace
from mlplab.runs.events import LayerProbe, Probe
from mlplab.settings.schema import TrainSettings
from mlplab.training.sizes import probe_rows
from mlplab.training.stack import Stack

DEAD_SLOPE = 1e-4  # under leaky ReLU's 0.01, over what is left in the tails of GELU and SiLU
SATURATED_SLOPE = 0.05  # of the peak: sigmoid beyond ±4.4, tanh beyond ±2.2
_MOST_PROBES = 50  # evenly spread over a run, beside the first few epochs
# A probe costs about ten small steps, or a few hundred rows' worth of large ones.
_STEPS_BETWEEN, _ROWS_BETWEEN = 500, 30_000


def is_probed(epoch: int, train: TrainSettings, rows: int) -> bool:
    """Whether to probe after this epoch: often at first, then seldom enough to cost little."""
    rows_between = min(_STEPS_BETWEEN * min(train.batch_size, rows), _ROWS_BETWEEN)
    interval = math.ceil(max(train.epochs / _MOST_PROBES, rows_between / rows))
    return epoch % interval == 0 or (epoch < interval and epoch.bit_count() == 1)


class Prober:
    """Measures each layer's weights, gradients and activations, without affecting training."""

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        network, parameters = stack.network, stack.network.parameters
        inputs = stack.train.head(probe_rows(stack.members[0], stack.data))
        labels = stack.train.labels[: len(inputs)]
        self.rows = len(labels)
        self.labels = labels.expand(network.networks, 1, -1)
        self.targets, self.row_weights = stack.loss.prepared(self.labels)
        batch = inputs.T.expand(network.networks, -1, -1)
        self.layers = ForwardBackward(Workspace(network, self.rows), batch, training=True)
        self.first_values = parameters.values.clone()
        self.difference = torch.empty_like(parameters.values)
        self.weights, self.grads, self.differences = (
            [view[:, :-1] for name, view in parameters.named(flat).items() if "linear" in name]
            for flat in (parameters.values, parameters.grads, self.difference)
        )
        self.first_sizes = _norms(self.weights).tolist()

    def __call__(self, epoch: int) -> list[Probe]:
        """Return a probe for each run of the stack, of its first fold's network."""
        stack, values = self.stack, self.stack.network.parameters.values
        loss = self._forward_and_backward()
        columns = [_norms(self.weights), _norms(self.grads)]
        for earlier in (stack.before_last_step, self.first_values):
            torch.sub(values, earlier, out=self.difference)
            columns.append(_norms(self.differences))
        taps = self.layers.taps
        columns += [_norms([tap.pre_activation.grad for tap in taps])]
        columns += [_norms([tap.output.value for tap in taps])]
        columns += [_norms([t.output.value - t.output.value.mean(2, keepdim=True) for t in taps])]
        peaks = [ACTIVATIONS[layer.activation].peak_slope for layer in stack.network.hidden_layers]
        per_layer = map(_dead_and_saturated, taps, [*peaks, None])
        columns += [torch.stack(fractions, 1) for fractions in zip(*per_layer, strict=True)]
        columns += [_norms([weights.mean(2, keepdim=True) for weights in self.weights])]
        table = torch.stack(columns, 2).tolist()  # [networks, layers, columns]
        return [
            Probe(
                epoch=epoch,
                loss=loss,
                layers=[self._layer(epoch, member, *row) for row in enumerate(table[member])],
            )
            for member, loss in enumerate(loss.tolist())
            if member % stack.folds == 0
        ]

    def _forward_and_backward(self) -> Tensor:
        loss = self.stack.loss
        running = list(self.stack.network.running.values())
        saved = [tensor.clone() for tensor in running]
        outputs = self.layers.forward()
        loss.gradient(outputs, self.targets, self.row_weights, out=self.layers.output.grad)
        self.layers.backward()
        for tensor, value in zip(running, saved, strict=True):
            tensor.copy_(value)
        return loss.value(outputs, self.labels, self.targets)

    def _layer(self, epoch: int, member: int, index: int, row: list[float]) -> LayerProbe:
        weight, gradient, update, drift, backflow, activation, spread, dead, saturated, common = row
        _, inputs, units = self.weights[index].shape
        per_weight, per_output = math.sqrt(inputs * units), math.sqrt(units * self.rows)
        return LayerProbe(
            weight=weight / per_weight,
            gradient=gradient / per_weight,
            backflow=backflow * self.rows / per_output,
            update_ratio=_ratio(update, weight) if epoch else None,
            drift=_ratio(drift, self.first_sizes[member][index]),
            activation=activation / per_output,
            spread=spread / per_output,
            dead=dead,
            saturated=saturated,
            alike=min(units * (common / weight) ** 2, 1) if weight else 1,
        )


def _norms(tensors: list[Tensor]) -> Tensor:
    """Return the norm of each layer's tensor for each network, [networks, layers]."""
    return torch.stack([vector_norm(t, dim=(1, 2), dtype=_precise(t)) for t in tensors], 1)


def _precise(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, torch.float32)


def _dead_and_saturated(tap: LayerTap, peak: float | None) -> tuple[Tensor, Tensor]:
    """Return the dead and saturated fractions, each [networks], from the activation's slopes.

    Sending a gradient of ones back through an activation yields its slope.
    """
    zeros = torch.zeros(len(tap.pre_activation.value), device=tap.pre_activation.value.device)
    if not isinstance(tap.activation, Activate):
        return zeros, zeros
    tap.activation.y.grad.fill_(1)
    tap.activation.backward()
    slopes = tap.activation.x.grad.abs_()
    if peak is None:
        return slopes.amax(2).lt_(DEAD_SLOPE).mean(1, dtype=zeros.dtype), zeros
    return zeros, slopes.lt_(SATURATED_SLOPE * peak).mean((1, 2), dtype=zeros.dtype)


def _ratio(change: float, size: float) -> float:
    if size:
        return change / size
    return math.inf if change else 0.0
