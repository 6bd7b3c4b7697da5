"""A network as a diagram: nodes and edges where its layers are narrow, and blocks where wide."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from rich.cells import cell_len, set_cell_size

from mlplab.formatting import counted, magnitude
from mlplab.pictures.protocol import Part, sampled_units
from mlplab.pictures.render.canvas import Canvas, Target
from mlplab.pictures.render.edges import DOTS_DOWN, Edge, draw_edges
from mlplab.pictures.render.layer_list import draw_layer_list
from mlplab.pictures.render.layout import Column, Layout, side_by_side
from mlplab.pictures.render.marks import LIT, fitting, health_style, node_number, unit_mark
from mlplab.pictures.render.pixels import Palette, image_cells, signed
from mlplab.pictures.render.scene import Scene
from mlplab.views.text import shortened

_MOST_PLAIN_EDGES = 12  # at the side of a block
_BLOCK_ENDS = 3  # the points on a block's side that lines run from, to stand for all its weights
_EDGES_A_LINE = 2.5  # the most that can be told apart, for each line of the diagram
_NUMBER_TINT = 0.55


def draw_diagram(scene: Scene, palette: Palette, width: int, height: int) -> Canvas:
    """Draw the layers side by side, or if there are too many for that, as a list."""
    canvas = Canvas(width, height)
    layout = side_by_side(scene.outline, width, height, numbers=scene.numbers is not None)
    if layout is None:
        draw_layer_list(canvas, scene, palette)
        return canvas
    for layer, (before, column) in enumerate(pairwise(layout.columns), 1):
        left = before.right + (before.kind == "dots")  # a dot would be lost among braille
        right = column.left - (column.kind == "dots")
        draw_edges(canvas, left, right, _edges(scene, layout, layer), palette)
    for layer, column in enumerate(layout.columns):
        if column.kind == "block":
            _draw_block(canvas, scene, layer, column, palette)
        else:
            _draw_nodes(canvas, scene, layer, layout, palette)
        _draw_words(canvas, scene, layer, layout, palette)
    for layer in filter(scene.outline.has_skip, range(len(layout.columns))):
        _draw_skip(canvas, scene, layer, layout)
    return canvas


def _edges(scene: Scene, layout: Layout, layer: int) -> Iterator[Edge]:
    """Yield the edges into a layer. A selected unit leaves only its own in colour."""
    before, column = layout.columns[layer - 1 : layer + 1]
    starts, ends = _edge_ends(before), _edge_ends(column)
    if "block" in (before.kind, column.kind):
        target = Target(Part(layer))
        if len(starts) * len(ends) > _MOST_PLAIN_EDGES:  # the corners, and a line to each node
            count = max(len(starts), len(ends))
            along = [
                (starts[n * len(starts) // count], ends[n * len(ends) // count])
                for n in range(count)
            ]
            pairs = [*along, (starts[0], ends[-1]), (starts[-1], ends[0])]
        else:
            pairs = list(product(starts, ends))
        yield from (Edge(*pair, target=target) for pair in pairs)
        return
    weights, chosen = scene.edges.get(layer), scene.selected
    edges = []
    for (source, start), (unit, end) in product(enumerate(starts), enumerate(ends)):
        part = Part(layer, unit, source)
        value = max(min(weights[unit][source] / scene.limit, 1), -1) if weights else None
        if chosen and chosen.unit is not None and not scene.all_edges:
            incoming = chosen[:2] == part[:2] and not scene.backward
            outgoing = chosen[:2] == (layer - 1, source) and (scene.backward or not scene.lit)
            value = value if incoming or outgoing else None
        edges.append(Edge(start, end, value, Target(part), selected=part == chosen))
    # Of too many edges, draw the strongest, and an even share of those that have no value.
    most = round(_EDGES_A_LINE * (layout.body + 5))
    stride = math.ceil(2 * len(edges) / most) if len(edges) > most else 1
    while math.gcd(stride, len(ends)) > 1:  # or some units would get none
        stride += 1
    yield from (edge for edge in edges[::stride] if edge.value is None and not edge.selected)
    valued = (edge for edge in edges if edge.value is not None or edge.selected)
    yield from sorted(valued, key=lambda edge: (edge.selected, abs(edge.value or 0)))[-most:]


def _edge_ends(column: Column) -> list[int]:
    """Return where edges meet a layer, in dots from the top."""
    if column.kind != "block":
        return [(2 * top + column.lines) * DOTS_DOWN // 2 - 1 for top in column.tops]
    first, span = column.tops[0] * DOTS_DOWN + 2, (column.lines - 1) * DOTS_DOWN - 1
    count = min(_BLOCK_ENDS, max(column.lines // 3, 2))
    return [first + span * n // (count - 1) for n in range(count)]


def _draw_nodes(canvas: Canvas, scene: Scene, layer: int, layout: Layout, palette: Palette) -> None:
    outline, column = scene.outline, layout.columns[layer]
    is_class = layer == outline.last and bool(outline.classes) and outline.has_maps
    for unit, top in enumerate(column.tops):
        target = Target(Part(layer, unit))
        selected = bool(scene.selected and scene.selected[:2] == (layer, unit))
        is_off = unit in scene.off.get(layer, ())
        shade = scene.shades[layer][unit] if layer in scene.shades else None
        middle = top + (column.lines - 1) // 2
        if column.kind == "maps":
            _draw_map(canvas, scene, Part(layer, unit), column, palette)
        elif column.kind == "numbers" and scene.numbers and layer in scene.numbers:
            style = palette.behind(signed(shade or 0, _NUMBER_TINT))
            text = node_number(scene.numbers[layer][unit])
            canvas.write(column.left, top, text, LIT if selected else style, target)
        else:
            mark, style = unit_mark(shade if scene.lit else None, is_off, palette)
            if not (scene.lit or is_off):
                mark, style = "●" if scene.shades else "○", palette.ink(unit) if is_class else ""
            text = mark.center(column.width)
            canvas.write(column.left, top, text, LIT if selected else style, target)
        if layer in (0, outline.last):
            room = layout.name_widths[layer > 0] - 1
            name = outline.unit_name(layer, unit)
            name = shortened(name, room) if room > 7 else set_cell_size(name, room).rstrip()
            x = column.right + 1 if layer else column.left - 1 - cell_len(name)
            canvas.write(x, middle, name, palette.ink(unit) if is_class else "", target)


def _draw_map(canvas: Canvas, scene: Scene, part: Part, column: Column, palette: Palette) -> None:
    layer, unit, _ = part
    assert unit is not None
    side, top, outline = 2 * column.lines, column.tops[unit], scene.outline
    maps = scene.maps.get(layer)
    values = maps[unit] if maps and len(maps[unit][0]) == side else [[0.0] * side] * side
    hue = unit if layer == outline.last and outline.classes else None
    canvas.paste(column.left, top, image_cells(values, palette, hue), Target(part))
    selected = scene.selected and scene.selected[:2] == part[:2]
    if selected or palette.depth in ("16", "none"):  # where a blank map would not show at all
        frame = [[("┃", "bold") if selected else ("│", "dim")]] * column.lines
        for x in (column.left - 1, column.right):
            canvas.paste(x, top, frame, Target(part))
    if unit in scene.off.get(layer, ()):
        mark = unit_mark(None, True, palette)
        canvas.put(column.left + column.lines - 1, top + (column.lines - 1) // 2, mark)


def _draw_block(canvas: Canvas, scene: Scene, layer: int, column: Column, palette: Palette) -> None:
    """Draw a frame in the colour of the layer's health, with a dot for some of its units."""
    top, inner, lines = column.tops[0], column.width - 2, column.lines - 2
    chosen = scene.selected if scene.selected and scene.selected.layer == layer else None
    corners = "┏━┓┃┗┛" if chosen else "╭─╮│╰╯"
    style = health_style(scene.health.get(layer), palette) or ("bold" if chosen else "")
    frame = [
        corners[0] + corners[1] * inner + corners[2],
        *[corners[3] + " " * inner + corners[3]] * lines,
        corners[4] + corners[1] * inner + corners[5],
    ]
    for y, text in enumerate(frame, top):
        canvas.write(column.left, y, text, style, Target(Part(layer)))

    units = sampled_units(scene.outline.widths[layer])
    each = min((inner + 1 - 2 * (inner > 3)) // 2, math.ceil(len(units) / lines) or 1)  # in a line
    first = top + 1 + max(lines - math.ceil(len(units) / each), 0) // 2
    left = column.left + column.width // 2 - each + 1
    cells = list(product(range(first, top + 1 + lines), range(left, left + 2 * each, 2)))
    count = min(len(cells), len(units))
    shades, off = scene.shades.get(layer), scene.off.get(layer, ())
    places = [n * len(units) // count for n in range(count)]
    nearest = None
    if chosen and chosen.unit is not None and places:
        nearest = max(place for place in places if units[place] <= chosen.unit)
    for (y, x), place in zip(cells, places, strict=False):
        mark, style = unit_mark(shades[place] if shades else None, units[place] in off, palette)
        canvas.put(
            x, y, (mark, LIT if place == nearest else style), Target(Part(layer, units[place]))
        )


def _draw_words(canvas: Canvas, scene: Scene, layer: int, layout: Layout, palette: Palette) -> None:
    """Write a layer's heading above it, and its operations and its health below."""
    outline, health = scene.outline, scene.health.get(layer)
    middles = [column.left + column.width / 2 for column in layout.columns]
    middle = middles[layer]
    start = round((middles[layer - 1] + middle) / 2) + 1 if layer else 0
    end = round((middle + middles[layer + 1]) / 2) if layer < outline.last else canvas.width

    def centred(y: int, wordings: Sequence[str], style: str, setting: str = "") -> None:
        text = fitting(wordings, end - start)
        x = min(max(round(middle - len(text) / 2 + 0.01), start), end - len(text))
        canvas.write(x, y, text, style, Target(Part(layer), setting))

    is_selected = bool(scene.selected and scene.selected.layer == layer)
    count = outline.widths[layer]
    noun, short = {0: ("input", " in"), outline.last: ("output", " out")}.get(layer, ("unit", ""))
    number = f"{count or '?'}"
    headings = [counted(count, noun) if count else f"{noun}s", number + short, number]
    if noun == "unit" and layout.compact:
        activation = outline.hidden[layer - 1].activation
        headings = [f"{number} {activation[:letters]}" for letters in (10, 5, 3)] + [number]
    elif noun == "unit":
        headings.insert(0, f"layer {layer}: {headings[0]}")
    tint = health_style(health, palette)
    centred(layout.heading_line, headings, f"{LIT if is_selected else 'bold'} {tint}")

    for y, caption in enumerate(layout.captions[layer], layout.caption_line):
        is_lit = is_selected and scene.lit and scene.lit in caption.operation
        centred(y, caption.wordings, LIT if is_lit else "", caption.setting)
    if health and layout.health_line is not None:
        size = magnitude(health.gradient)
        faults = [f"∇ {size}, {fault}" for fault in health.fault[:1]] + list(health.fault)
        sound = f"{'gradient' if canvas.width >= 22 * len(middles) else '∇'} {size}"
        centred(layout.health_line, faults or [sound], tint or "dim")


def _draw_skip(canvas: Canvas, scene: Scene, layer: int, layout: Layout) -> None:
    """Draw the way around a layer, from the outputs of the one before to its own."""
    assert layout.skip_line is not None
    before, column = layout.columns[layer - 1 : layer + 1]
    start, end = (one.left + one.width // 2 for one in (before, column))
    is_lit = scene.lit == "skip" and scene.selected and scene.selected.layer == layer
    arrow = "╭" + "─" * (end - start - 3) + "▸+"
    target = Target(Part(layer), "model.residual")
    canvas.write(start + 1, layout.skip_line, arrow, LIT if is_lit else "", target)
