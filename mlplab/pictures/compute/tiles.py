"""Small images: first-layer weights, sample images, and misclassified images."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from mlplab.data.pixels import NOISE_SHARE, pixel_moves
from mlplab.data.rows import Array
from mlplab.pictures.compute.snapshot import NetworkSnapshot, NotFinite
from mlplab.pictures.protocol import PictureRequest, Tile, Tiles

_FULL_COLOUR = 2.5  # root mean squares: one stray weight must not make the rest faint


def draw_weights(snapshot: NetworkSnapshot, request: PictureRequest) -> Tiles:
    """Compute an image of each requested first-layer unit's weights."""
    rows = (weight_images(snapshot, *units, request.columns) for units in request.ranges)
    return Tiles(
        rows=[[Tile(values=image) for image in images.tolist()] for images in rows],
        classes=snapshot.dataset.summary.classes,
    )


def weight_images(snapshot: NetworkSnapshot, first: int, units: int, side: int) -> Tensor:
    """Return some first-layer units' weights as images, [units, side, side], from -1 to 1."""
    images = _resized(snapshot, snapshot.weights(0).T[first:][:units], side)
    if not images.isfinite().all():
        raise NotFinite
    return normalized(images, _FULL_COLOUR * images.square().mean((1, 2), keepdim=True).sqrt())


def draw_samples(snapshot: NetworkSnapshot, request: PictureRequest) -> Tiles:
    """Choose `count` training images, each with `rows` − 1 draws of its augmentation, if any."""
    train, data, kinds = snapshot.dataset.train, snapshot.dataset.summary, snapshot.settings.data
    assert data.image_shape
    rng, moves = np.random.default_rng(0), pixel_moves(kinds.augment, *data.image_shape)
    noise = NOISE_SHARE * train.x.std(0) if "noise" in kinds.augment else 0
    rows = []
    for image, label in zip(train.x[: request.count], train.y, strict=False):
        moved = image[rng.choice(moves, request.rows - 1 if kinds.augment else 0)]
        versions = np.vstack([image, moved + noise * rng.standard_normal(moved.shape)])
        images = example_images(snapshot, versions, request.columns).tolist()
        rows.append([Tile(values=values, actual=label) for values in images])
    return Tiles(rows=rows, classes=data.classes)


def example_images(snapshot: NetworkSnapshot, raw: Array, side: int) -> Tensor:
    """Map raw rows of pixels to images, [images, side, side], from 0 to 1."""
    images = _resized(snapshot, torch.from_numpy(raw).float(), side)
    return normalized(images, images.amax((1, 2), keepdim=True)).clamp(min=0)


def draw_mistakes(snapshot: NetworkSnapshot, request: PictureRequest) -> Tiles:
    """Find the misclassified validation images that the network is most confident of."""
    rows = snapshot.dataset.validation
    # Doubles still tell predictions apart where floats would all have rounded to 1.
    confidence, predictions = snapshot.probabilities(snapshot.outputs(rows.x).double()).max(0)
    wrong = (predictions != torch.from_numpy(rows.y)).nonzero().flatten()
    worst = wrong[confidence[wrong].argsort(descending=True, stable=True)][: request.count].tolist()
    images = example_images(snapshot, rows.x[worst], request.columns)
    tiles = [
        Tile(
            values=image,
            actual=rows.y[row],
            predicted=int(predictions[row]),
            confidence=confidence[row].item(),
        )
        for row, image in zip(worst, images.tolist(), strict=True)
    ]
    return Tiles(rows=[tiles], classes=snapshot.dataset.summary.classes)


def normalized(values: Tensor, size: Tensor) -> Tensor:
    """Divide values by a size, and keep them from -1 to 1. A size of 0 leaves zeros."""
    return (values / size).nan_to_num(0).clamp(-1, 1)


def _resized(snapshot: NetworkSnapshot, pixels: Tensor, side: int) -> Tensor:
    """Average flat images, [images, pixels], down to [images, side, side]."""
    assert snapshot.dataset.summary.image_shape
    images = pixels.reshape(len(pixels), 1, *snapshot.dataset.summary.image_shape)
    return adaptive_avg_pool2d(images, (side, side))[:, 0]
