"""Small images: first-layer weights, sample images, and misclassified images."""

import math
from collections.abc import Sequence

from rich.text import Text

from mlplab.pictures.protocol import PictureRequest, Tile, Tiles, UnitRange
from mlplab.pictures.render.pixels import (
    GREY,
    Palette,
    beside,
    heading,
    image_cells,
    line_of,
    sign_legend,
)
from mlplab.views.text import plain

_ENOUGH_IMAGES = 10
_MISTAKE_CAPTION = (17, 2)  # columns and lines
_SAMPLE_SIDES = (28, 14, 10, 6)  # pixels


def weights_request(units: int, side: int, width: int, height: int, page: int) -> PictureRequest:
    """Return the request for one page of first-layer weights, for images `side` pixels wide."""
    size, across, down = _image_room(side, (0, 1), width, height)
    ranges = _page_ranges(units, across, down, page)
    return PictureRequest(subject="weights", columns=size, rows=size, ranges=tuple(ranges))


def mistakes_request(side: int, width: int, height: int) -> PictureRequest:
    """Return the request for as many misclassified images as fit this room."""
    size, across, down = _image_room(side, _MISTAKE_CAPTION, width, height)
    return PictureRequest(subject="mistakes", columns=size, rows=size, count=across * down)


def samples_request(width: int, height: int) -> PictureRequest:
    """Return the request for sample images: at full size if several fit this room."""
    rooms = {
        side: _tiles_that_fit(side, side // 2 + 1, width, height - 1) for side in _SAMPLE_SIDES
    }
    side = next(
        (side for side, (across, _) in rooms.items() if across > 1 and side // 2 + 2 <= height),
        _SAMPLE_SIDES[-1],
    )
    across, down = rooms[side]
    return PictureRequest(subject="samples", columns=side, rows=across, count=across * down)


def samples_view(
    tiles: Tiles, augment: Sequence[str], palette: Palette, width: int, height: int
) -> Text:
    """Render training images with their classes, each beside some draws of its augmentation."""
    side = len(tiles.rows[0][0].values)
    across, down = _tiles_that_fit(side, side // 2 + 1, width, height - 1)
    blocks = [
        [
            *_image(tile, palette, GREY),
            Text("augmented", "dim") if version else plain(tiles.classes[tile.actual]),
        ]
        for row in tiles.rows
        for version, tile in enumerate(row)
    ]
    kinds = [", ".join(augment)] if augment else ["no augmentation"]
    lines = [heading(width, Text("Samples", "bold"), *kinds)]
    for first in range(0, min(len(blocks), across * down), across):
        lines += beside(blocks[first : first + across], [side] * across, 1)
    return Text("\n").join(lines)


def weights_view(
    tiles: Tiles,
    request: PictureRequest,
    units: int,
    classes: Sequence[str],
    when: str,
    palette: Palette,
    width: int,
) -> Text:
    """Render first-layer weights. `classes` name the units, where that layer is also the last."""
    shown = sum(unit_range.units for unit_range in request.ranges)
    title = Text.assemble(("First layer", "bold"), f" {shown:,} of {units:,}" * (shown < units))
    lines = [heading(width, title, Text.assemble(sign_legend(palette), (f"  {when}", "dim")), when)]
    for unit_range, row in zip(request.ranges, tiles.rows, strict=True):
        blocks = [
            [*_image(tile, palette), plain(classes[n] if classes else str(n + 1), "dim")]
            for n, tile in enumerate(row, unit_range.first)
        ]
        lines += beside(blocks, [request.columns] * len(row), 1)
    return Text("\n").join(lines)


def mistakes_view(
    tiles: Tiles,
    request: PictureRequest,
    classes: Sequence[str],
    when: str,
    palette: Palette,
    width: int,
) -> Text:
    """Render misclassified images, each with its predicted and its actual class."""
    blocks, slot = [], max(request.columns, _MISTAKE_CAPTION[0])
    for tile in tiles.rows[0]:
        predicted = Text.assemble(("✗ ", "red"), classes[tile.predicted])
        confidence = Text(f"{math.floor(tile.confidence * 100)}%", "dim")
        predicted.truncate(slot - confidence.cell_len - 1, overflow="ellipsis")
        actual = Text.assemble(("✓ ", "green"), classes[tile.actual])
        blocks.append([*_image(tile, palette, GREY), predicted + " " + confidence, actual])
    title = Text("Most confident mistakes", "bold")
    lines = [heading(width, title, f"of validation rows · {when}", when)]
    across = _tiles_that_fit(slot, 1, width, 1)[0]
    for first in range(0, len(blocks), across):
        lines += beside(blocks[first : first + across], [slot] * across, 1)
    return Text("\n").join(lines if blocks else [*lines, Text("None at all.", "dim")])


def _tiles_that_fit(columns: int, lines: int, width: int, height: int) -> tuple[int, int]:
    """Return how many tiles fit across, with a column between them, and down."""
    return max((width + 1) // (columns + 1), 1), max(height // lines, 1)


def _image_room(
    side: int, caption: tuple[int, int], width: int, height: int
) -> tuple[int, int, int]:
    """Return an image size, down to half of `side` to show enough, and how many fit each way."""
    rooms = {
        size: _tiles_that_fit(max(size, caption[0]), size // 2 + caption[1], width, height - 1)
        for size in range(side, side // 2 - 1, -2)
        if size // 2 + caption[1] < height
    } or {side // 4 * 2: (1, 1)}
    enough = min(_ENOUGH_IMAGES, max(map(math.prod, rooms.values())))
    size = next(size for size, room in rooms.items() if math.prod(room) >= enough)
    return size, *rooms[size]


def _page_ranges(units: int, across: int, down: int, page: int) -> list[UnitRange]:
    """Return the range of units in each row of this page."""
    start = page % math.ceil(units / (across * down)) * across * down
    firsts = range(start, min(start + across * down, units), across)
    return [UnitRange(first, min(across, units - first)) for first in firsts]


def _image(tile: Tile, palette: Palette, hue: int | None = None) -> list[Text]:
    return [line_of(cells) for cells in image_cells(tile.values, palette, hue)]
