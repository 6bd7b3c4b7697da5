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
_LEAST_EDGE = 5  # columns
_MAP_LINES = (8, 7, 6, 5, 4, 3, 2)
_BLOCK_LINES = 4  # the least that says anything
_MOST_SPACING = 5  # lines from one node to the next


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
    widths, skips = outline.widths, any(map(outline.has_skip, range(outline.last)))
    top = 1 + skips
    if width < least_width(outline) or height < top + _BLOCK_LINES + 1:
        return None

    # The fullest captions that leave the hidden layers' units a line each.
    choices = [
        (compact, captions, health, height - top - max(map(len, captions)) - health)
        for compact, health in ((False, 1), (True, 1), (True, 0))
        if (captions := _captions(outline, compact))
    ]
    wanted = max((n if 0 < n <= choices[-1][3] and n <= MOST_NODES else 0) for n in widths)
    wanted = max(wanted, _BLOCK_LINES)
    if not numbers and outline.has_maps and choices[1][3] >= 3 * wanted - 1 > choices[0][3]:
        del choices[0]  # or that leave room for their maps
    elif choices[0][3] < min(2 * wanted - 1, 7):
        del choices[0]
    compact, captions, health, lines = next((c for c in choices if c[3] >= wanted), choices[-1])
    if lines < 3:
        return None

    counts = [n if n <= min(lines, MOST_NODES) else 0 for n in widths]  # 0 for a block
    spare = width - least_width(outline)
    names = [
        min(
            max(
                (cell_len(outline.unit_name(layer, n)) + 1 for n in range(counts[layer])), default=0
            ),
            3 + spare // 3,
        )
        for layer in (0, outline.last)
    ]
    room = min(width, _MOST_PITCH * outline.last + 30) - sum(names)
    # The widest that every node can be, with edges between them.
    widest = (room - _LEAST_EDGE * outline.last) // len(widths)
    node = Column("dots", 0, 1, [], 1)
    if numbers and widest >= NUMBER:
        node = Column("numbers", 0, NUMBER, [], 1)
    elif not numbers and outline.has_maps and all(counts):
        most = max(counts)
        fitting = (
            Column("maps", 0, 2 * tall + 2, [], tall)
            for tall in _MAP_LINES
            if most * (tall + 1) - 1 <= lines and 2 * tall + 2 <= max(widest * 0.7, min(widest, 6))
        )
        node = next(fitting, node)
    block_width = min(max(widest * 2 // 3, 3), 17) | 1
    sizes = [node.width if count else block_width for count in counts]

    # A small node at an end still needs room for the words above and below it.
    margins = [
        max(name, (_LEAST_PITCH - size) // 2)
        for name, size in zip(names, sizes[:: outline.last], strict=True)
    ]
    room += sum(names) - sum(margins)
    first = (width - room - sum(margins)) // 2 + margins[0]
    gap = (room - sum(sizes)) / outline.last
    columns = []
    for layer, (count, size) in enumerate(zip(counts, sizes, strict=True)):
        left = first + sum(sizes[:layer]) + round(gap * layer)
        if count:
            spacing = min(
                (lines - node.lines) // max(max(counts) - 1, 1), node.lines + _MOST_SPACING - 1
            )
            if count < max(counts) and spacing < node.lines + 1 and 2 * count <= lines + 1:
                spacing = node.lines + 1
            start = top + (lines - node.lines - spacing * (count - 1)) // 2
            columns.append(
                node._replace(left=left, tops=[start + spacing * n for n in range(count)])
            )
        else:
            share = (
                math.log(1 + widths[layer]) / math.log(1 + max(widths)) if widths[layer] else 0.7
            )
            tall = max(round(lines * share**2), 3)
            tall += (lines - tall) % 2  # so that all blocks have the same middle
            columns.append(Column("block", left, size, [top + (lines - tall) // 2], tall))
    return Layout(
        columns,
        captions,
        compact,
        skip_line=1 if skips else None,
        caption_line=top + lines,
        health_line=height - 1 if health else None,
        name_widths=(names[0], names[1]),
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
