"""Small pictures: the output of each unit, first-layer weights, and misclassified images."""

import math
from collections.abc import Sequence

from rich.text import Text

from mlplab.pictures.protocol import PictureRequest, Tile, Tiles, UnitRange
from mlplab.pictures.render.pixels import (
    COLD,
    GREY,
    WARM,
    Palette,
    Pixel,
    bars,
    beside,
    heading,
    line_of,
    signed,
)
from mlplab.views.text import plain

_GUTTER = 4  # for the layers' names
_MAP_SIZES = (24, 20, 16, 12, 10, 8)  # pixels a side
_USUAL_MAP = 12
_ENOUGH_IMAGES = 10
_MISTAKE_CAPTION = (17, 2)  # columns and lines
_MAP_STRONGEST = 0.9


def units_request(widths: Sequence[int], width: int, height: int, page: int) -> PictureRequest:
    """Return the request for one page of unit maps. `widths` run from the inputs to the outputs.

    The maps are the largest at which all fit, or else an equal part of each layer is shown. Pages
    go down the layers, and then along them.
    """

    def room(size: int) -> tuple[int, int]:
        return _tiles_that_fit(size, size // 2 + 1, width - _GUTTER, height - 1)

    def shows_all(size: int) -> bool:
        across, down = room(size)
        return sum(math.ceil(units / across) for units in widths) <= down

    sizes = [size for size in _MAP_SIZES if size // 2 + 2 <= height] or _MAP_SIZES[-1:]
    most_layers = min(room(sizes[-1])[1], len(widths))
    usual = next(size for size in sizes if size <= _USUAL_MAP and room(size)[1] >= most_layers)
    size = next(filter(shows_all, sizes), usual)
    across, down = room(size)
    layers = list(range(len(widths)))
    if len(layers) > down:
        layers = layers[1:-1] or layers[1:]  # the hidden layers come first
        page, screen = divmod(page, math.ceil(len(layers) / down))
        layers = layers[: (screen + 1) * down][-down:]
    needed = {layer: math.ceil(widths[layer] / across) for layer in layers}
    most = max(n for n in range(1, down + 1) if sum(min(n, m) for m in needed.values()) <= down)
    ranges = [s for n in needed for s in _page_ranges(n, widths[n], across, most, page)]
    return PictureRequest(subject="units", columns=size, rows=size, ranges=tuple(ranges))


def weights_request(units: int, side: int, width: int, height: int, page: int) -> PictureRequest:
    """Return the request for one page of first-layer weights, for images `side` pixels wide."""
    size, across, down = _image_room(side, (0, 1), width, height)
    ranges = _page_ranges(1, units, across, down, page)
    return PictureRequest(subject="weights", columns=size, rows=size, ranges=tuple(ranges))


def mistakes_request(side: int, width: int, height: int) -> PictureRequest:
    """Return the request for as many misclassified images as fit this room."""
    size, across, down = _image_room(side, _MISTAKE_CAPTION, width, height)
    return PictureRequest(subject="mistakes", columns=size, rows=size, count=across * down)


def units_view(
    tiles: Tiles,
    request: PictureRequest,
    widths: Sequence[int],
    end_names: tuple[Sequence[str], Sequence[str]],
    when: str,
    palette: Palette,
    width: int,
    height: int,
) -> Text:
    """Render the unit maps, layer by layer. `end_names` name the inputs and the outputs."""
    shown = sum(
        unit_range.units for unit_range in request.ranges if 0 < unit_range.layer < len(widths) - 1
    )
    lines = [_title("Units", shown, sum(widths[1:-1]), when, palette, width)]
    spaced = len(request.ranges) * (request.rows // 2 + 2) <= height
    named = {0: ("in", end_names[0]), len(widths) - 1: ("out", end_names[1])}
    for unit_range, row in zip(request.ranges, tiles.rows, strict=True):
        layer, names = named.get(unit_range.layer, (str(unit_range.layer), ()))
        gutter = [Text(layer, "bold")]
        if 0 < unit_range.first < 999:
            gutter.append(Text(f"{unit_range.first + 1}+", "dim"))
        blocks = [[*_image(tile, palette, request), _outgoing(tile, palette)] for tile in row]
        for place, (block, name) in enumerate(zip(blocks, names[unit_range.first :], strict=False)):
            if unit_range.layer:  # a class's probability, in the hue that it has everywhere
                hue, values = unit_range.first + place, row[place].values
                pixels = [[(hue, value * _MAP_STRONGEST) for value in line] for line in values]
                block[:-1] = map(line_of, palette.cells(pixels * (request.rows // len(pixels))))
            label = plain(name.replace("\n", " "), "bold")
            block[0] = Text.assemble(label, block[0][label.cell_len :])
        maps = beside(blocks, [request.columns] * len(row), 1)
        lines += beside([gutter, maps], [_GUTTER, width - _GUTTER], 0)
        if spaced:
            lines.append(Text())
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
    lines = [_title("First layer", shown, units, when, palette, width)]
    for unit_range, row in zip(request.ranges, tiles.rows, strict=True):
        blocks = [
            [*_image(tile, palette, request), plain(classes[n] if classes else str(n + 1), "dim")]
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
        pixels = [[(GREY, value) for value in row] for row in tile.values]
        predicted = Text.assemble(("✗ ", palette.ink(WARM)), classes[tile.predicted])
        confidence = Text(f"{math.floor(tile.confidence * 100)}%", "dim")
        predicted.truncate(slot - confidence.cell_len - 1, overflow="ellipsis")
        actual = Text.assemble(("✓ ", palette.ink(COLD)), classes[tile.actual])
        blocks.append([*map(line_of, palette.cells(pixels)), predicted + " " + confidence, actual])
    title = Text("Most confident mistakes", "bold")
    lines = [heading(width, title, f"of validation rows · {when}", when)]
    across = _tiles_that_fit(slot, 1, width, 1)[0]
    for first in range(0, len(blocks), across):
        lines += beside(blocks[first : first + across], [slot] * across, 1)
    return Text("\n").join(lines if blocks else [*lines, Text("None at all.", "dim")])


def _tiles_that_fit(columns: int, lines: int, width: int, height: int) -> tuple[int, int]:
    """How many tiles fit across, with a column between them, and down."""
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


def _page_ranges(layer: int, units: int, across: int, down: int, page: int) -> list[UnitRange]:
    """Return the range of a layer's units in each row of this page."""
    start = page % math.ceil(units / (across * down)) * across * down
    firsts = range(start, min(start + across * down, units), across)
    return [UnitRange(layer, first, min(across, units - first)) for first in firsts]


def _title(name: str, shown: int, units: int, when: str, palette: Palette, width: int) -> Text:
    count = f" {shown:,} of {units:,}" if shown < units else ""
    ramp = line_of(palette.swatch(signed(n / 2, _MAP_STRONGEST)) for n in range(-2, 3))
    legend = Text.assemble(("− ", "dim"), ramp, (f" +  {when}", "dim"))
    full = Text.assemble(("▂▅▇ outgoing weights  " if name == "Units" else "", "dim"), legend)
    return heading(width, Text.assemble((name, "bold"), count), full, legend, when)


def _image(tile: Tile, palette: Palette, request: PictureRequest) -> list[Text]:
    pixels = [[signed(value, _MAP_STRONGEST) for value in row] for row in tile.values]
    if len(pixels) == 1:  # one input: a graph, filled from the middle
        middles = [1 - 2 * (row + 0.5) / request.rows for row in range(request.rows)]
        pixels = [[_filled(value, middle) for value in tile.values[0]] for middle in middles]
    return [line_of(cells) for cells in palette.cells(pixels)]


def _filled(value: float, height: float) -> Pixel:
    inside = 0 < height <= value or value <= height < 0
    return signed(math.copysign(_MAP_STRONGEST, value) if inside else 0)


def _outgoing(tile: Tile, palette: Palette) -> Text:
    if palette.depth == "none":
        ramps = (" -=≡" if weight < 0 else " ▂▄▆" for weight in tile.outgoing)
        sizes = (math.ceil(abs(weight) * 3 - 0.15) for weight in tile.outgoing)
        return Text("".join(ramp[size] for ramp, size in zip(ramps, sizes, strict=True)))
    styles = [palette.ink(signed(weight)[0]) for weight in tile.outgoing]
    # Short of a whole cell, to keep clear of the map above.
    return bars([0.75 * abs(weight) for weight in tile.outgoing], styles, 1)[0]
