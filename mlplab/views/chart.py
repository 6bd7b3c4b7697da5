"""Line charts as Rich text.

plotext draws the lines and nothing else. It raises or hangs on Inf, on an empty series, on zero
under a logarithm and on a point far outside its limits, and it miscounts wide characters in a
legend. So it is only ever given a few points inside the unit square, and the axes and the legend
are written here. Its figure is global: draw from one thread.
"""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

from rich.cells import cell_len
from rich.text import Text

from mlplab.formatting import tick_label
from mlplab.views.axes import Axis
from mlplab.views.text import plain

Point = tuple[float, float]
Cell = tuple[int, int]  # row and column
StyledChar = tuple[str, str]  # character and style

# Blue and orange from the 256-colour palette. They differ under every kind of colour blindness,
# and both show on light and dark backgrounds.
BLUE, ORANGE, GREY = 33, 208, 245
# Blue and orange are the first two classes in the pictures that stand beside these curves.
TRAIN, VALIDATION = None, 37  # the colour of text, and teal
PALETTE = (BLUE, ORANGE, 36, 169, 178, 117, 160, GREY)  # after Okabe and Ito, for more curves

AXIS_LINES = 2  # under the curves: a rule and its labels
_GUTTER = 6  # for the labels of the vertical axis; fixed, so that the curves never shift sideways
_DOTS_ACROSS, _DOTS_DOWN = 2, 4  # in one braille character
_DASH = 3  # columns
# For fonts without braille: whether a character has dots in its upper half, and in its lower.
_UPPER_DOTS, _LOWER_DOTS = 0x1B, 0xE4
_BLOCK_BY_HALVES = {(False, False): " ", (True, False): "▀", (False, True): "▄", (True, True): "█"}
HALF_BLOCKS = {
    0x2800 + dots: _BLOCK_BY_HALVES[bool(dots & _UPPER_DOTS), bool(dots & _LOWER_DOTS)]
    for dots in range(256)
}
_MARKERS_WITHOUT_COLOUR = ("braille", "•", "x", "o", "+", "*", "#", "@")


@dataclass(frozen=True)
class Series:
    """One curve or scatter on a chart, with its entry in the legend."""

    label: str
    points: Sequence[Point]  # from left to right
    colour: int | None  # in the 256-colour palette; None for the colour of text
    value: str = ""  # shown after the label
    band: Sequence[tuple[float, float, float]] = ()  # across, low and high, to dot in behind it
    joined: bool = True  # or else dots, in any order
    behind: bool = False  # it gives way to the other series


@dataclass(frozen=True)
class Mark:
    """A vertical line behind the curves, with a label beside it wherever there is room."""

    across: float
    label: str = ""
    style: str = "dim"
    line: str = "┊"


@dataclass(frozen=True)
class _Plot:
    """The cells inside a chart's axes. Each axis starts in the middle of its first cell."""

    x: Axis
    y: Axis
    columns: int
    rows: int
    across: float  # the lengths of the axes, in cells
    up: float

    def column(self, value: float) -> int:
        return min(int(self.x.share(value) * self.across + 0.5 + 1e-6), self.columns - 1)

    def row(self, value: float) -> int:
        return max(self.rows - 1 - int(self.y.share(value) * self.up + 0.5 + 1e-6), 0)

    def for_plotext(self, point: Point, dots: tuple[int, int]) -> Point:
        """Map shares of the axes to shares of the plot, whose cells have so many dots each way."""
        across, up = (
            min((share * length * each + (each - 1) // 2) / max(cells * each - 1, 1), 1)
            for share, length, cells, each in zip(
                point, (self.across, self.up), (self.columns, self.rows), dots, strict=True
            )
        )
        return across, up


def gaps_down(height: int) -> int:
    """Return how many steps the vertical axis of a chart this high has room for."""
    return min(max((height - 3) // 2, 3), 6)


def gaps_across(width: int) -> int:
    """Return how many steps the horizontal axis of a chart this wide has room for."""
    return max((width - _GUTTER) // 8, 1)


def line_chart(
    title: str,
    series: Sequence[Series],
    x: Axis,
    y: Axis,
    width: int,
    height: int,
    y_label: Callable[[float], str] = tick_label,
    x_name: str = "epoch",
    marks: Sequence[Mark] = (),
    gutter: int = _GUTTER,
) -> Text:
    """Draw a chart in at most `width` by `height` cells.

    Points that are not finite are left out, and a curve that leaves the axes is cut off there.
    """
    columns, rows = width - gutter - 1, height - 1 - AXIS_LINES
    lines = [_heading(title, series, width)]
    if columns >= 2 and rows >= 1:
        label_width = max((len(tick_label(tick)) for tick in x.ticks), default=0)
        x, across = replace(x, needed=None).over(columns, label_width + 2)
        y, up = y.over(rows, 2 if rows > 4 else 1)
        plot = _Plot(x, y, min(round(across) + 1, columns), rows, across, up)
        labels = {plot.row(tick): y_label(tick) for tick in y.ticks}
        for row, curves in enumerate(_lines(_marked(_curves(series, plot), marks, plot), rows)):
            edge = f"{labels[row]:>{gutter}}┤" if row in labels else f"{'':{gutter}}│"
            lines.append(Text.assemble((edge, "dim"), curves))
        lines += _lower_axis(plot, x_name, gutter, columns)
    for line in lines:
        line.truncate(max(width, 0))
    return Text("\n", no_wrap=True, overflow="crop").join(lines[: max(height, 0)])


def thinned(points: Sequence[Point], columns: int) -> list[Point]:
    """Keep the lowest and highest point of the unit square in each column, so peaks survive."""
    by_column: dict[int, list[Point]] = {}
    for point in points:
        by_column.setdefault(round(point[0] * (columns - 1)), []).append(point)
    kept = []
    for column in by_column.values():
        by_height = sorted(column, key=lambda point: point[1])
        kept += sorted({by_height[0], by_height[-1]})
    return kept


def swatch(index: int, colour: int | None) -> Text:
    """Return the coloured symbol that stands for a series in a legend."""
    return Text(_marker(index).replace("braille", "━"), _style(colour))


def _style(colour: int | None) -> str:
    return "" if colour is None else f"color({colour})"


def _marker(index: int) -> str:
    markers = _MARKERS_WITHOUT_COLOUR if os.environ.get("NO_COLOR") else ("braille",)
    return markers[index % len(markers)]


def _heading(title: str, series: Sequence[Series], width: int) -> Text:
    """Return the title, and a legend that is as full as fits."""
    heading = plain(title, "bold")
    series = series if any(one.label for one in series) else []
    for letters, with_values in ((None, True), (5, True), (3, True), (5, False), (3, False)):
        legend = Text()
        for index, one in enumerate(series):
            label = one.label if letters is None or len(one.label) <= letters else _abbreviated(one)
            legend.append("  ").append(swatch(index, one.colour)).append(" ")
            legend.append(plain(label.replace("\n", " "), "dim"))
            legend.append(f" {one.value}" if with_values and one.value else "")
        if (room := width - heading.cell_len - legend.cell_len) >= 0:
            break
    else:
        legend = Text(" ").join(plain(_abbreviated(one), _style(one.colour)) for one in series)
        room = max(width - heading.cell_len - legend.cell_len, 1)
    return Text.assemble(heading, " " * room, legend)


def _abbreviated(series: Series) -> str:
    return {"train": "trn", "test": "test", "before": "old"}.get(series.label, series.label[:3])


def _curves(series: Sequence[Series], plot: _Plot) -> dict[Cell, StyledChar]:
    """Draw the series. Curves that share cells alternate in dashes, so that none is hidden."""
    bands: dict[Cell, list[StyledChar]] = {}
    curves: dict[Cell, list[StyledChar]] = {}
    for index, one in enumerate(series):
        points = [
            (plot.x.position(across), plot.y.position(up))
            for across, up in one.points
            if math.isfinite(across) and math.isfinite(up)
        ]
        pieces = [list(filter(_is_inside, points))]
        if one.joined:
            pieces = _clipped(thinned(points, plot.columns * _DOTS_ACROSS))
        for drawn, shape, marker, joined in (
            (bands, [_band_dots(one, plot)], "·", False),
            (bands if one.behind else curves, pieces, _marker(index), one.joined),
        ):
            for cell, character in _plotted(shape, marker, joined, plot):
                drawn.setdefault(cell, []).append((character, _style(one.colour)))
    return {
        (row, column): shared[-1 - column // _DASH % len(shared)]
        for (row, column), shared in (bands | curves).items()
    }


def _is_inside(point: Point) -> bool:
    return all(-1e-9 <= share <= 1 + 1e-9 for share in point)


def _clipped(points: Sequence[Point]) -> list[list[Point]]:
    """Return the pieces of a curve that lie in the unit square."""
    pieces = [list(filter(_is_inside, points[:1]))]
    for start, end in pairwise(points):
        if _is_inside(start) and _is_inside(end):
            pieces[-1].append(end)
            continue
        enters, leaves = 0.0, 1.0  # as shares of the way from start to end
        for here, there in zip(start, end, strict=True):
            if here != there:
                first, last = sorted((edge - here) / (there - here) for edge in (0, 1))
                enters, leaves = max(enters, first), min(leaves, last)
            elif not 0 <= here <= 1:
                leaves = -1
        if enters <= leaves:
            (x, y), (x_end, y_end) = start, end
            cut = [(x + way * (x_end - x), y + way * (y_end - y)) for way in (enters, leaves)]
            pieces.append([(min(max(a, 0), 1), min(max(b, 0), 1)) for a, b in cut])
    return pieces


def _marked(
    curves: dict[Cell, StyledChar], marks: Sequence[Mark], plot: _Plot
) -> dict[Cell, StyledChar]:
    """Add the marks. Labels go in the highest clear space, and cover no curve or other label."""
    verticals: dict[Cell, StyledChar] = {}
    taken, x, columns, rows = dict(curves), plot.x, plot.columns, plot.rows
    for mark in marks:
        if not x.low <= mark.across <= x.high:
            continue
        column = plot.column(mark.across)
        verticals = {(row, column): (mark.line, mark.style) for row in range(rows)} | verticals
        label = plain(mark.label.replace("\n", " "))
        length = label.cell_len
        for row, start in product(range(rows), (column + 1, column - length)):
            beside = [(row, start + step) for step in range(-1, length + 1)]
            if length and 0 <= start <= columns - length and taken.keys().isdisjoint(beside):
                taken |= dict.fromkeys(beside[1:-1], ("", ""))
                taken[row, start] = (label.plain, mark.style)
                break
    return verticals | taken


def _lines(cells: dict[Cell, StyledChar], rows: int) -> list[Text]:
    lines, ends = [Text() for _ in range(rows)], [0] * rows
    for (row, column), (characters, style) in sorted(cells.items()):
        if characters:
            lines[row].append(" " * (column - ends[row])).append(characters, style)
            ends[row] = column + cell_len(characters)
    return lines


def _plotted(
    pieces: Sequence[Sequence[Point]], marker: str, joined: bool, plot: _Plot
) -> Iterator[tuple[Cell, str]]:
    if not any(pieces):
        return
    import plotext  # slow to load, and the playground's first frame has no curves

    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(plot.columns, plot.rows)
    plotext.frame(False)
    plotext.xticks([])
    plotext.yticks([])
    plotext.xlim(0, 1)
    plotext.ylim(0, 1)
    dots = (_DOTS_ACROSS, _DOTS_DOWN) if marker == "braille" else (1, 1)
    for piece in filter(None, pieces):
        points = (plot.for_plotext(point, dots) for point in piece)
        (plotext.plot if joined else plotext.scatter)(*zip(*points, strict=True), marker=marker)
    drawn = plotext.uncolorize(plotext.build())
    if os.environ.get("MLPLAB_NO_BRAILLE"):
        drawn = drawn.translate(HALF_BLOCKS)
    for row, line in enumerate(drawn.splitlines()):
        yield from (((row, match.start()), match[0]) for match in re.finditer(r"\S", line))


def _band_dots(series: Series, plot: _Plot) -> list[Point]:
    """Return a point for each cell whose middle lies in the series' band."""
    x, y, columns, rows = plot.x, plot.y, plot.columns, round(plot.up)
    edges = [
        (x.share(across), y.share(low), y.share(high))
        for across, low, high in series.band
        if math.isfinite(across + low + high)
    ]
    dots = []
    for left, right in pairwise(edges):
        for column in range(
            math.ceil(left[0] * (columns - 1)), math.ceil(right[0] * (columns - 1))
        ):
            across = column / (columns - 1)
            along = (across - left[0]) / (right[0] - left[0])
            low, high = (a + along * (b - a) for a, b in zip(left[1:], right[1:], strict=True))
            heights = (row / rows for row in range(rows + 1))
            dots += [(across, up) for up in heights if low <= up <= high]
    return dots


def _lower_axis(plot: _Plot, name: str, gutter: int, room: int) -> list[Text]:
    rule, labels = ["─"] * plot.columns, name[: gutter - 1]
    for tick in plot.x.ticks:
        column, label = plot.column(tick), tick_label(tick)
        start = gutter + 1 + min(column - len(label) // 2, room - len(label))
        rule[column] = "┬"
        if start > len(labels):
            labels = labels.ljust(start) + label
    return [Text(f"{'':{gutter}}└{''.join(rule)}", "dim"), Text(labels, "dim")]
