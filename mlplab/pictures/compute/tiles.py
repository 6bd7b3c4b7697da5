"""Small pictures: what each unit computes, what it looks for in an image, and the worst guesses."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from mlplab.model.activations import ACTIVATIONS
from mlplab.pictures.compute.fit import grid
from mlplab.pictures.compute.snapshot import NetworkSnapshot, NotFinite
from mlplab.pictures.protocol import PictureRequest, Tile, Tiles, UnitRange

_FULL_COLOUR = 2.5  # root mean squares: one stray weight must not bleach the rest


def draw_units(studio: NetworkSnapshot, wish: PictureRequest) -> Tiles:
    x = grid(studio.dataset, wish)
    taps = studio.forward(x).taps
    signals = [studio.inputs(x)[0, :-1], *(tap.output.value[0] for tap in taps)]
    for layer, hidden in enumerate(studio.network.hidden_layers, 1):
        if not hidden.residual:  # or every map of a sigmoid would be one colour
            signals[layer] = signals[layer] - ACTIVATIONS[hidden.activation].midpoint
    largest = [signal.abs().amax(1, keepdim=True) for signal in signals]
    if studio.dataset.summary.classes:
        signals[-1], largest[-1] = studio.probabilities(signals[-1]), torch.ones_like(largest[-1])
    shelves = []
    for shelf in wish.shelves:
        units = slice(shelf.first, shelf.first + shelf.units)
        maps = _over(signals[shelf.layer][units], largest[shelf.layer][units])
        shelves.append(_with_outgoing(studio, shelf, maps.unflatten(1, (-1, wish.columns)), wish))
    return Tiles(shelves=shelves)


def draw_weights(studio: NetworkSnapshot, wish: PictureRequest) -> Tiles:
    shelves = []
    for shelf in wish.shelves:
        images = _shrunk(studio, studio.weights(0).T[shelf.first :][: shelf.units], wish)
        if not images.isfinite().all():
            raise NotFinite
        size = images.square().mean((1, 2), keepdim=True).sqrt()
        shelves.append(_with_outgoing(studio, shelf, _over(images, _FULL_COLOUR * size), wish))
    return Tiles(shelves=shelves)


def draw_mistakes(studio: NetworkSnapshot, wish: PictureRequest) -> Tiles:
    rows = studio.dataset.validation
    # Doubles still tell guesses apart where floats would all have rounded to 1.
    sureness, guesses = studio.probabilities(studio.outputs(rows.x).double()).max(0)
    wrong = (guesses != torch.from_numpy(rows.y)).nonzero().flatten()
    worst = wrong[sureness[wrong].argsort(descending=True, stable=True)][: wish.count].tolist()
    images = _shrunk(studio, torch.from_numpy(rows.x[worst]).float(), wish)
    images = _over(images, images.amax((1, 2), keepdim=True))
    tiles = [
        Tile(
            values=image,
            actual=rows.y[row],
            guess=int(guesses[row]),
            confidence=sureness[row].item(),
        )
        for row, image in zip(worst, images.tolist(), strict=True)
    ]
    return Tiles(shelves=[tiles])


def _with_outgoing(
    studio: NetworkSnapshot, shelf: UnitRange, maps: Tensor, wish: PictureRequest
) -> list[Tile]:
    """Each map with its weights to the first units of the next layer: one for each column."""
    outgoing = torch.empty(len(maps), 0)
    if shelf.layer <= len(studio.network.hidden_layers):
        weights = studio.weights(shelf.layer)[:, : wish.columns]
        outgoing = _over(weights[shelf.first :][: shelf.units], weights.abs().max())
    pairs = zip(maps.tolist(), outgoing.tolist(), strict=True)
    return [Tile(values=values, outgoing=weights) for values, weights in pairs]


def _shrunk(studio: NetworkSnapshot, pixels: Tensor, wish: PictureRequest) -> Tensor:
    assert studio.dataset.summary.image_shape
    images = pixels.reshape(len(pixels), 1, *studio.dataset.summary.image_shape)
    return adaptive_avg_pool2d(images, (wish.rows, wish.columns))[:, 0]


def _over(values: Tensor, size: Tensor) -> Tensor:
    return (values / size).nan_to_num(0).clamp(-1, 1)
