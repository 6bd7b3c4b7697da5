"""Where each layer of a diagram goes, when the layers stand side by side."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rich.cells import cell_len

from mlplab.pictures.protocol import MOST_NODES
from mlplab.pictures.render.scene import Caption, Outline

NUMBER = 6  # columns for a number in a node
_LEAST_PITCH = 8  # columns from one layer to the next
_MOST_PITCH = 44
_LEAST_EDGE, _LEAST_PLAIN_EDGE = 5, 3  # columns: between maps or blocks, and between numbers
_CLEAR_MAP, _MOST_MAP_LINES = 6, 8  # pixels across; lines
_LEAST_BLOCK, _CLEAR_BODY, _MOST_BLOCK = 3, 7, 22  # lines
_MOST_BLANK_LINES = 3  # between nodes


class Column(NamedTuple):
    """One layer's place: as a node for each unit, or as one block."""

    kind: Literal["dots", "numbers", "maps", "block"]
    left: int
    width: int
    tops: list[int]  # of each node, or of the block
    lines: int  # in each of them

    @property
    def right(self) -> int:
        """The column after its last."""
        return self.left + self.width


@dataclass(frozen=True)
class Layout:
    """The place of each layer, and of the words above and below them."""

    columns: list[Column]
    captions: list[list[Caption]]  # under each layer
    compact: bool  # the activation is then beside the number of units, and not under the layer
    body: int  # the lines that the layers could fill
    heading_line: int
    skip_line: int | None
    caption_line: int
    health_line: int | None
    name_widths: tuple[int, int]  # beside the inputs, and beside the outputs

    @property
    def map_side(self) -> int:
        """The pixels across a unit's map, or 0 if the nodes have none."""
        return max(2 * column.lines * (column.kind == "maps") for column in self.columns)


def least_width(outline: Outline) -> int:
    """Return the width that a network's layers need to stand side by side."""
    return _LEAST_PITCH * (outline.last + 1) + 2


def side_by_side(outline: Outline, width: int, height: int, numbers: bool = False) -> Layout | None:
    """Lay the layers out from left to right, or return None if there is no room for that.

    With `numbers`, each node is wide enough to write one in, if it can be.
    """
    if width < least_width(outline):
        return None
    options = (
        _layout(outline, width, height, numbers, compact, health)
        for compact, health in ((False, True), (True, True), (True, False))
    )

    def preference(layout: Layout) -> tuple[int, int, bool]:
        """Rank a layout by its nodes, then by the size of its maps, then by its height."""
        nodes = sum(column.kind != "block" for column in layout.columns[:-1])
        is_flat = layout.body < (_LEAST_BLOCK + 1 if layout.compact else _CLEAR_BODY)
        return nodes, min(layout.map_side, _CLEAR_MAP), not is_flat

    return max(filter(None, options), key=preference, default=None)


def _layout(
    outline: Outline, width: int, height: int, numbers: bool, compact: bool, health: bool
) -> Layout | None:
    widths, captions = outline.widths, _captions(outline, compact)
    skips = any(map(outline.has_skip, range(outline.last)))
    top = 1 + skips
    lines = height - top - max(map(len, captions)) - health
    if lines < _LEAST_BLOCK:
        return None
    counts = [units if units <= min(lines, MOST_NODES) else 0 for units in widths]  # 0 for a block

    names = [
        max((cell_len(outline.unit_name(layer, n)) + 1 for n in range(counts[layer])), default=0)
        for layer in (0, outline.last)
    ]
    longest = 4 + (width - least_width(outline)) // (1 + sum(name > 4 for name in names))
    names = [min(name, longest) for name in names]
    used = min(width, _MOST_PITCH * outline.last + 30)
    # The widest that every node can be, with edges between them.
    widest = (used - sum(names) - _LEAST_EDGE * outline.last) // len(widths)
    node = Column("dots", 0, 1, [], 1)
    if numbers and used - sum(names) >= NUMBER * len(widths) + _LEAST_PLAIN_EDGE * outline.last:
        node = Column("numbers", 0, NUMBER, [], 1)
    elif not numbers and outline.has_maps and all(counts):
        side = max(widest * 2 // 3, min(widest, _CLEAR_MAP))
        tall = min(side // 2, (lines + 1) // max(counts) - 1, _MOST_MAP_LINES)
        node = Column("maps", 0, 2 * tall, [], tall) if tall > 1 else node
    sizes = [node.width if count else min(max(widest * 2 // 3, 3), 17) | 1 for count in counts]

    # A small node at an end still needs room for the words above and below it.
    margins = [
        max(name, (_LEAST_PITCH - size) // 2)
        for name, size in zip(names, (sizes[0], sizes[-1]), strict=True)
    ]
    gap = (used - sum(margins) - sum(sizes)) / outline.last
    # Nodes that are far apart would make the edges too steep to follow.
    spacing = node.lines + min(max(round(gap / 5), 1), _MOST_BLANK_LINES)
    columns = []
    for layer, (count, size) in enumerate(zip(counts, sizes, strict=True)):
        left = (width - used) // 2 + margins[0] + sum(sizes[:layer]) + round(gap * layer)
        if count:
            apart = min((lines - node.lines) // max(max(counts) - 1, 1), spacing)
            if apart == 1:  # a narrower layer spreads out, if it can keep its middle
                spare = ((n, max(counts) - 1 - n * (count - 1)) for n in (3, 2))
                apart = next((n for n, left_over in spare if left_over in range(0, lines, 2)), 1)
            start = top + (lines - node.lines - apart * (count - 1)) // 2
            columns.append(node._replace(left=left, tops=[start + apart * n for n in range(count)]))
        else:
            share = math.log(1 + widths[layer], 1 + max(widths)) if widths[layer] else 0.8
            tall = max(round(min(lines, _MOST_BLOCK) * share**1.5), _LEAST_BLOCK)
            tall += (lines - tall) % 2  # so that all blocks have the same middle
            columns.append(Column("block", left, size, [top + (lines - tall) // 2], tall))

    # The words stay close to the layers, however much room there is.
    above = max(min(column.tops[0] for column in columns) - top - 1, 0)
    bottom = min(max(column.tops[-1] + column.lines for column in columns) + 1, top + lines)
    return Layout(
        columns,
        captions,
        compact,
        heading_line=above,
        skip_line=above + 1 if skips else None,
        caption_line=bottom,
        health_line=bottom + max(map(len, captions)) if health else None,
        name_widths=(names[0], names[1]),
        body=lines,
    )


def _captions(outline: Outline, compact: bool) -> list[list[Caption]]:
    """Return the words under each layer. Compact ones leave out what its heading says."""
    has_blocks = not all(0 < width <= MOST_NODES for width in outline.widths)
    every = []
    for layer in range(outline.last + 1):
        captions = outline.captions(layer)
        if compact and layer < outline.last:
            captions = [one for one in captions if one.operation != "activation"]
        elif compact and [one.operation for one in captions[-2:]] == ["softmax", "loss"]:
            both = "softmax, cross-entropy", "softmax, loss", "softmax"
            captions[-2:] = [Caption("softmax loss", both, "train.loss")]
        if layer and has_blocks:
            setting = "model.hidden" if layer < outline.last else ""
            captions.insert(0, Caption("sums", (outline.shape(layer),), setting))
        every.append(captions)
    return every
