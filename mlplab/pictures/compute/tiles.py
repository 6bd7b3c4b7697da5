"""Small pictures: the output of each unit, first-layer weights, and misclassified images."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from mlplab.model.activations import ACTIVATIONS
from mlplab.pictures.compute.fit import grid
from mlplab.pictures.compute.snapshot import NetworkSnapshot, NotFinite
from mlplab.pictures.protocol import PictureRequest, Tile, Tiles, UnitRange

_FULL_COLOUR = 2.5  # root mean squares: one stray weight must not make the rest faint


def draw_units(snapshot: NetworkSnapshot, request: PictureRequest) -> Tiles:
    """Compute a map of each requested unit's output across the inputs, scaled to its largest."""
    x = grid(snapshot.dataset, request)
    taps = snapshot.forward(x).taps
    signals = [snapshot.inputs(x)[0, :-1], *(tap.output.value[0] for tap in taps)]
    for layer, hidden in enumerate(snapshot.network.hidden_layers, 1):
        if not hidden.residual:  # or every map of a sigmoid would be one colour
            signals[layer] = signals[layer] - ACTIVATIONS[hidden.activation].midpoint
    largest = [signal.abs().amax(1, keepdim=True) for signal in signals]
    if snapshot.dataset.summary.classes:
        signals[-1], largest[-1] = snapshot.probabilities(signals[-1]), torch.ones_like(largest[-1])
    tile_rows = []
    for unit_range in request.ranges:
        units = slice(unit_range.first, unit_range.first + unit_range.units)
        maps = _normalized(signals[unit_range.layer][units], largest[unit_range.layer][units])
        tile_rows.append(
            _with_outgoing(snapshot, unit_range, maps.unflatten(1, (-1, request.columns)), request)
        )
    return Tiles(rows=tile_rows)


def draw_weights(snapshot: NetworkSnapshot, request: PictureRequest) -> Tiles:
    """Compute an image of each requested first-layer unit's weights."""
    tile_rows = []
    for unit_range in request.ranges:
        images = _resized(
            snapshot, snapshot.weights(0).T[unit_range.first :][: unit_range.units], request
        )
        if not images.isfinite().all():
            raise NotFinite
        size = images.square().mean((1, 2), keepdim=True).sqrt()
        tile_rows.append(
            _with_outgoing(snapshot, unit_range, _normalized(images, _FULL_COLOUR * size), request)
        )
    return Tiles(rows=tile_rows)


def draw_mistakes(snapshot: NetworkSnapshot, request: PictureRequest) -> Tiles:
    """Find the misclassified validation images that the network is most confident of."""
    rows = snapshot.dataset.validation
    # Doubles still tell predictions apart where floats would all have rounded to 1.
    confidence, predictions = snapshot.probabilities(snapshot.outputs(rows.x).double()).max(0)
    wrong = (predictions != torch.from_numpy(rows.y)).nonzero().flatten()
    worst = wrong[confidence[wrong].argsort(descending=True, stable=True)][: request.count].tolist()
    images = _resized(snapshot, torch.from_numpy(rows.x[worst]).float(), request)
    images = _normalized(images, images.amax((1, 2), keepdim=True))
    tiles = [
        Tile(
            values=image,
            actual=rows.y[row],
            predicted=int(predictions[row]),
            confidence=confidence[row].item(),
        )
        for row, image in zip(worst, images.tolist(), strict=True)
    ]
    return Tiles(rows=[tiles])


def _with_outgoing(
    snapshot: NetworkSnapshot, unit_range: UnitRange, maps: Tensor, request: PictureRequest
) -> list[Tile]:
    """Make a tile of each map, [units, rows, columns], with its weights to the next layer."""
    outgoing = torch.empty(len(maps), 0)
    if unit_range.layer <= len(snapshot.network.hidden_layers):
        weights = snapshot.weights(unit_range.layer)[:, : request.columns]
        outgoing = _normalized(weights[unit_range.first :][: unit_range.units], weights.abs().max())
    pairs = zip(maps.tolist(), outgoing.tolist(), strict=True)
    return [Tile(values=values, outgoing=weights) for values, weights in pairs]


def _resized(snapshot: NetworkSnapshot, pixels: Tensor, request: PictureRequest) -> Tensor:
    """Average flat images, [images, pixels], down to [images, rows, columns]."""
    assert snapshot.dataset.summary.image_shape
    images = pixels.reshape(len(pixels), 1, *snapshot.dataset.summary.image_shape)
    return adaptive_avg_pool2d(images, (request.rows, request.columns))[:, 0]


def _normalized(values: Tensor, size: Tensor) -> Tensor:
    return (values / size).nan_to_num(0).clamp(-1, 1)
