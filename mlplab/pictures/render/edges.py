"""The lines between two layers, in braille dots."""

import math
import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.text import Text

from mlplab.pictures.render.canvas import Canvas, Target
from mlplab.pictures.render.pixels import GREY, NEGATIVE, POSITIVE, Palette
from mlplab.views.chart import HALF_BLOCKS

DOTS_DOWN = 4  # in a cell, which is two dots wide
_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))  # by a dot's column and row
# From each share of the strongest weight on: the strength of the colour, and the dots of thickness.
_LEVELS = ((0.5, 1.0, 2), (0.22, 0.9, 1), (0.08, 0.6, 1), (0.0, 0.4, 1))
_PLAIN = 0.3  # the strength of an edge that has no value
# Which dots along a line are drawn, from the lowest bit on.
_SOLID, _DASHED, _DOTTED, _SPARSE = 0xFFF, 0x3CF, 0x555, 0x111


class Edge(NamedTuple):
    """A line from one layer to the next. Its ends are in dots from the top."""

    start: int
    end: int
    value: float | None = None  # from -1 to 1
    target: Target | None = None
    selected: bool = False


def draw_edges(
    canvas: Canvas, left: int, right: int, edges: Iterable[Edge], palette: Palette
) -> None:
    """Draw edges between two columns. A cell has one colour, so the strongest edge takes it."""
    cells: dict[tuple[int, int], tuple[int, str, Target | None]] = {}
    edges = sorted(edges, key=lambda edge: (edge.selected, abs(edge.value or 0)))
    for edge in edges:
        style, thickness, pattern = _edge_style(edge.value, palette)
        if edge.selected:
            style, thickness, pattern = "bold", max(thickness, 2), pattern | _DASHED
        line, first = divmod(edge.start, DOTS_DOWN)
        for x, y, dots in _cells(right - left, first, edge.end - edge.start, thickness, pattern):
            under = cells.get((x, line + y))
            joined = dots | under[0] if under and under[1] == style else dots
            cells[x, line + y] = joined, style, edge.target
    for (x, y), (dots, style, target) in cells.items():
        canvas.put(left + x, y, (_character(dots), style), target)
    if palette.depth == "none":
        _write_signs(canvas, left, right - left, edges)


def _write_signs(canvas: Canvas, left: int, columns: int, edges: Sequence[Edge]) -> None:
    """Write + or − on each edge that is not faint, as near to its end as there is room."""
    taken: set[tuple[int, int]] = set()
    for edge in reversed(edges):
        if edge.value and abs(edge.value) >= _LEVELS[1][0] and columns:
            drop = (edge.end - edge.start) / columns
            cells = ((x, round(edge.start + drop * (x + 0.5)) // DOTS_DOWN) for x in range(columns))
            free = [cell for cell in cells if cell not in taken]
            if cell := min(free, key=lambda one: abs(one[0] + 0.5 - 0.7 * columns), default=None):
                taken.add(cell)
                sign = "+" if edge.value > 0 else "−"
                canvas.put(left + cell[0], cell[1], (sign, "bold"), edge.target)


def edge_legend(palette: Palette, limit: str) -> Text:
    """Return a key to the edges, from −`limit` to +`limit`."""
    canvas = Canvas(16, 1)
    for place, value in enumerate((-1, -0.25, 0.25, 1)):
        draw_edges(canvas, 4 * place, 4 * place + 4, [Edge(1, 1, value)], palette)
    return Text.assemble((f"−{limit} ", "dim"), canvas.lines()[0], (f" +{limit}", "dim"))


def _edge_style(value: float | None, palette: Palette) -> tuple[str, int, int]:
    """Return an edge's style, thickness and pattern. With no colour, negative edges are dashed."""
    if not value or math.isnan(value):
        return palette.faded(GREY, _PLAIN), 1, _SOLID if value is None else _SPARSE
    least, strength, thickness = next(level for level in _LEVELS if abs(value) >= level[0])
    pattern = _SOLID if least else _DOTTED
    if palette.depth == "none":
        pattern = _SPARSE if not least else _DASHED if value < 0 else _SOLID
        return "" if least >= _LEVELS[1][0] else "dim", thickness, pattern
    return palette.faded(POSITIVE if value > 0 else NEGATIVE, strength), thickness, pattern


@lru_cache(maxsize=4096)
def _cells(
    columns: int, first: int, drop: int, thickness: int, pattern: int
) -> list[tuple[int, int, int]]:
    """Return the column, the line and the dots of each cell that a line crosses."""
    run = 2 * columns - 1
    steps, steep = max(run, abs(drop), 1), abs(drop) > run
    cells: dict[tuple[int, int], int] = {}
    for step in range(steps + 1):
        if pattern >> step % 12 & 1:
            x, y = round(run * step / steps), first + round(drop * step / steps)
            for aside in range(thickness):
                across, down = (x + aside, y) if steep else (x, y + aside)
                if 0 <= across <= run:
                    cell = across // 2, down // DOTS_DOWN
                    cells[cell] = cells.get(cell, 0) | _BITS[across % 2][down % DOTS_DOWN]
    return [(x, y, dots) for (x, y), dots in cells.items()]


def _character(dots: int) -> str:
    return HALF_BLOCKS[0x2800 + dots] if os.environ.get("MLPLAB_NO_BRAILLE") else chr(0x2800 + dots)
