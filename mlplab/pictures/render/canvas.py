"""A grid of cells to draw a diagram on, which remembers what a click on each cell means."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len, get_character_cell_size
from rich.text import Text

from mlplab.pictures.protocol import Part
from mlplab.pictures.render.pixels import PixelCell, line_of

_EMPTY: PixelCell = (" ", "")


class Target(NamedTuple):
    """What a cell stands for: a part of the network, and any one setting that it names."""

    part: Part
    setting: str = ""


class Canvas:
    """Cells that can be written in any order. Whatever falls outside is dropped."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._cells = [[_EMPTY] * width for _ in range(height)]
        self.targets: dict[tuple[int, int], Target] = {}  # by column and line

    def put(self, x: int, y: int, cell: PixelCell, target: Target | None = None) -> None:
        """Set one cell."""
        if 0 <= x < self.width and 0 <= y < self.height:
            self._cells[y][x] = cell
            if target:
                self.targets[x, y] = target

    def write(
        self, x: int, y: int, text: str, style: str = "", target: Target | None = None
    ) -> int:
        """Write printable text from a column on, and return the column after it."""
        if x < 0 or x + cell_len(text) > self.width:
            text = text[: max(self.width - x, 0)] if text.isascii() else ""
        for character in text:
            size = get_character_cell_size(character)
            for part in range(size):  # a wide character leaves its second cell empty
                self.put(x + part, y, ("" if part else character, style), target)
            x += size
        return x

    def paste(
        self, x: int, y: int, cells: Sequence[Sequence[PixelCell]], target: Target | None = None
    ) -> None:
        """Copy lines of cells, with the first one's start at a column and a line."""
        for down, line in enumerate(cells):
            for across, cell in enumerate(line):
                self.put(x + across, y + down, cell, target)

    def lines(self) -> list[Text]:
        """Return what has been drawn. A gap takes the style before it, unless that shows."""
        lines = []
        for cells in self._cells:
            style, joined = "", []
            for cell in cells:
                if cell is not _EMPTY:
                    style = "" if "on " in cell[1] or "reverse" in cell[1] else cell[1]
                joined.append((" ", style) if cell is _EMPTY else cell)
            lines.append(line_of(joined))
        return lines
