"""The numbers of the network's diagram, and the details of the part that is selected in it."""

import torch
from torch import Tensor

from mlplab.model.activations import ACTIVATIONS
from mlplab.nn.losses import loss_for
from mlplab.nn.network import ForwardBackward
from mlplab.pictures.compute.signals import activation_curve, histogram, value_and_slope
from mlplab.pictures.compute.snapshot import NetworkSnapshot
from mlplab.pictures.compute.tiles import draw_samples, normalized, weight_images
from mlplab.pictures.fit import grid
from mlplab.pictures.protocol import (
    MOST_NODES,
    Grid,
    LayerDetail,
    LayerState,
    Link,
    NetworkState,
    Part,
    PictureRequest,
    Tiles,
    UnitDetail,
    sampled_units,
)

_EXAMPLES = 256  # from the training set
_DEAD_SLOPE = 1e-4  # as for the probes


def draw_network(snapshot: NetworkSnapshot, request: PictureRequest) -> NetworkState:
    """Compute each layer's weights, mean outputs and maps, and the selected part's details."""
    x = snapshot.dataset.train.x[:_EXAMPLES]
    passed = snapshot.forward(x)
    outputs = [snapshot.inputs(x)[0, :-1], *(tap.output.value[0] for tap in passed.taps)]
    maps = _maps(snapshot, request.columns) if request.columns else []
    layers = []
    for layer, values in enumerate(outputs):
        units = sampled_units(len(values))
        means = values[units].mean(1) - _midpoint(snapshot, layer)
        weights = snapshot.weights(layer - 1).T if layer else torch.empty(0)
        layers.append(
            LayerState(
                weights=weights.tolist() if max(weights.shape) <= MOST_NODES else [],
                means=normalized(means, means.abs().max()).tolist(),
                dead=_dead_units(snapshot, passed, layer, units),
                maps=maps[layer].tolist() if maps and len(values) <= MOST_NODES else [],
            )
        )
    detail: LayerDetail | UnitDetail | Tiles | None = None
    if part := request.part:
        if part.unit is not None:
            detail = _unit_detail(snapshot, passed, part, outputs[part.layer], request.detail)
        elif part.layer == 0 and snapshot.dataset.summary.image_shape:
            detail = draw_samples(snapshot, request.model_copy(update={"columns": request.detail}))
        else:
            detail = _layer_detail(snapshot, passed, part, outputs[part.layer], request.detail)
    return NetworkState(
        data=snapshot.dataset.summary,
        input_names=snapshot.input_names,
        layers=layers,
        part=part,
        detail=detail,
    )


def _midpoint(snapshot: NetworkSnapshot, layer: int) -> float:
    """Return the output that is drawn as zero, or every map of a sigmoid would be one colour."""
    hidden = snapshot.network.hidden_layers
    if not 0 < layer <= len(hidden) or hidden[layer - 1].residual:
        return 0
    return ACTIVATIONS[hidden[layer - 1].activation].midpoint


def _maps(snapshot: NetworkSnapshot, side: int) -> list[Tensor]:
    """Return each layer's outputs across the inputs, [units, rows, side], each over its largest.

    A classifier's outputs are probabilities. The list is empty unless the inputs can be drawn.
    """
    if not snapshot.dataset.summary.axes:
        return []
    x = grid(snapshot.dataset, side, side)
    signals = [snapshot.inputs(x)[0, :-1], *(t.output.value[0] for t in snapshot.forward(x).taps)]
    centred = (signal - _midpoint(snapshot, layer) for layer, signal in enumerate(signals))
    maps = [normalized(signal, signal.abs().amax(1, keepdim=True)) for signal in centred]
    if snapshot.dataset.summary.classes:
        maps[-1] = snapshot.probabilities(signals[-1])
    return [each.unflatten(1, (-1, side)) for each in maps]


def _slopes(passed: ForwardBackward, layer: int, units: list[int]) -> Tensor | None:
    """Return the size of the activation's derivative, [units, examples], if the layer has one."""
    if not (activation := layer and passed.taps[layer - 1].activation):
        return None
    return value_and_slope(activation, activation.x.value[0, units])[1].view(len(units), -1).abs()


def _dead_units(
    snapshot: NetworkSnapshot, passed: ForwardBackward, layer: int, units: list[int]
) -> list[int]:
    slopes, hidden = _slopes(passed, layer, units), snapshot.network.hidden_layers
    if slopes is None or not ACTIVATIONS[hidden[layer - 1].activation].can_die:
        return []
    largest = slopes.amax(1).tolist()
    return [unit for unit, slope in zip(units, largest, strict=True) if slope < _DEAD_SLOPE]


def _layer_detail(
    snapshot: NetworkSnapshot, passed: ForwardBackward, part: Part, outputs: Tensor, bars: int
) -> LayerDetail:
    activation = passed.taps[part.layer - 1].activation if part.layer else None
    return LayerDetail(
        weights=histogram(snapshot.weights(part.layer - 1), bars) if part.layer else None,
        outputs=histogram(outputs, bars),
        activation=activation_curve(activation, bars) if activation else None,
    )


def _unit_detail(
    snapshot: NetworkSnapshot, passed: ForwardBackward, part: Part, outputs: Tensor, side: int
) -> UnitDetail:
    layer, unit, source = part
    assert unit is not None
    data, slopes = snapshot.dataset.summary, _slopes(passed, layer, [unit])
    loss = loss_for(data, snapshot.settings.train, snapshot.network.device)
    targets, row_weights = loss.prepared(snapshot.labels(snapshot.dataset.train.y[:_EXAMPLES]))
    loss.gradient(passed.output.value, targets, row_weights, out=passed.output.grad)
    passed.backward()

    # Each is [inputs + 1, units, 2]: the weights above the bias, beside their gradients.
    matrices = {
        index + 1: torch.stack(snapshot.network.parameters[spec.linear.weights.name], 3)[0]
        for index, spec in enumerate(snapshot.network.architecture)
        if index + 1 in (layer, layer + 1)
    }
    incoming = matrices[layer][:, unit] if layer else torch.empty(0, 2)
    picture: Grid = []
    if data.axes:
        picture = _maps(snapshot, side)[layer][unit].tolist()
    elif data.image_shape and layer == 1:
        picture = weight_images(snapshot, unit, 1, side)[0].tolist()
    return UnitDetail(
        mean=outputs[unit].mean().item(),
        deviation=outputs[unit].std(correction=0).item(),
        slope=None if slopes is None else slopes.mean().item(),
        is_dead=bool(_dead_units(snapshot, passed, layer, [unit])),
        bias=Link(unit, *incoming[-1].tolist()) if layer else None,
        incoming=_links(incoming[:-1]),
        outgoing=_links(matrices[layer + 1][unit]) if layer + 1 in matrices else [],
        selected=None if source is None else Link(source, *incoming[source].tolist()),
        picture=picture,
    )


def _links(pairs: Tensor) -> list[Link]:
    """Return a few weights in order, or the strongest of many. `pairs` is [weights, 2]."""
    units: list[int] = list(range(min(len(pairs), MOST_NODES)))
    if len(pairs) > MOST_NODES:
        units = pairs[:, 0].abs().topk(MOST_NODES).indices.tolist()
    return [Link(unit, *pairs[unit].tolist()) for unit in units]
