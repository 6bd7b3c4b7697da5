"""The decision boundary, the surface or the curve, with the data on top."""

import math

from rich.text import Text

from mlplab.formatting import figure
from mlplab.pictures.protocol import Fit, PictureRequest, Span
from mlplab.pictures.render.pixels import COLD, WARM, Palette, Pixel, PixelCell, heading, line_of
from mlplab.views.axes import Axis, linear_axis
from mlplab.views.chart import ORANGE, TRAIN, VALIDATION, Series, gaps_across, gaps_down, line_chart
from mlplab.views.text import shortened

# Each class has a shape as well as a hue: filled for training rows, hollow for validation rows.
_FILLED, _HOLLOW = "●■▲◆▼", "○□△◇▽"
_FAINTEST, _STRONGEST = 0.1, 0.5  # tints: the points must show on top
_SURFACE_STRONGEST = 0.8
_POINTS_A_CELL = 0.13
_WIDEST = 1.85  # how much wider than high a plane may be
_CAPTIONED_FROM = 9  # lines


def natural_width(height: int) -> int:
    """Return the width at which a picture of this height is square."""
    return 2 * (height - _text_lines(height))


def _text_lines(height: int) -> int:
    """Return the lines above and below the picture. A small one has no room to spare for them."""
    return 2 if height >= _CAPTIONED_FROM else 0


def fit_request(curve: bool, width: int, height: int) -> PictureRequest:
    """Return the request for a curve, or else a boundary or surface, that fills this room."""
    if curve:
        return PictureRequest(subject="fit", columns=2 * width, count=min(width * height // 2, 800))
    columns = max(min(width, round(natural_width(height) * _WIDEST)), 1)
    lines = max(min(height - _text_lines(height), (columns + 1) // 2), 1)
    count = round(columns * lines * _POINTS_A_CELL)
    return PictureRequest(subject="fit", columns=columns, rows=2 * lines, count=count)


def fit_view(fit: Fit, when: str, palette: Palette, width: int, height: int) -> Text:
    """Render a boundary, surface or curve. `when` says which epoch's weights it shows."""
    if fit.shape == "curve":
        return _curve(fit, when, width, height)
    pixels = _pixels(fit)
    cells = palette.cells(pixels)
    for (column, row), (number, validation) in _placed_points(fit):
        label = (fit.validation if validation else fit.train)[number][2]
        hue = int(label) if fit.classes else _value_pixel(fit, label)[0]
        shapes = _HOLLOW if validation else _FILLED
        cells[row // 2][column] = palette.marker(
            shapes[hue % len(shapes)], hue, pixels[row][column]
        )
    left, top, wide = _frame(fit, width, height)
    lines = list(map(line_of, cells))
    if _text_lines(height):
        lines = [_legend(fit, when, palette, wide), *lines, _ranges(fit, wide)]
    return Text("\n").join([Text()] * top + [Text.assemble(" " * left, line) for line in lines])


def point_at(fit: Fit, width: int, height: int, x: int, y: int) -> tuple[int, bool] | None:
    """Return the point that is drawn nearest to a cell: its number, and if it is for validation."""
    if fit.shape == "curve":
        return None
    left, top, _ = _frame(fit, width, height)
    distances = {
        point: math.hypot(left + column - x, 2 * (top + _text_lines(height) // 2 + row // 2 - y))
        for (column, row), point in reversed(_placed_points(fit))  # the last drawn is on top
    }
    return min(distances, key=distances.__getitem__, default=None)


def _placed_points(fit: Fit) -> list[tuple[tuple[int, int], tuple[int, bool]]]:
    """Return the pixel of each point within the picture, with its number and its set."""
    columns, rows, placed = len(fit.values[0]), len(fit.values), []
    for validation, points in ((False, fit.train), (True, fit.validation)):
        for number, (across, up, _) in enumerate(points):
            column = int(_position(fit.across, across) * columns // 1)
            row = int((1 - _position(fit.up, up)) * rows // 1)
            if 0 <= column < columns and 0 <= row < rows:
                placed.append(((column, row), (number, validation)))
    return placed


def _frame(fit: Fit, width: int, height: int) -> tuple[int, int, int]:
    """Return the column and the line at which the picture's text starts, and its width."""
    wide = max(len(fit.values[0]), min(width, 40))
    return (
        (width - wide) // 2,
        max(height - len(fit.values) // 2 - _text_lines(height), 0) // 2,
        wide,
    )


def _pixels(fit: Fit) -> list[list[Pixel]]:
    if not fit.classes:
        return [[_value_pixel(fit, value) for value in row] for row in fit.values]
    chance = 1 / len(fit.classes)

    def strength(probability: float) -> float:
        lead = (probability - chance) / (1 - chance)
        return _FAINTEST + lead * (_STRONGEST - _FAINTEST) if lead > 1e-6 else 0

    return [
        [(label, strength(probability)) for label, probability in zip(*rows, strict=True)]
        for rows in zip(fit.predicted, fit.values, strict=True)
    ]


def _value_pixel(fit: Fit, value: float) -> Pixel:
    return _low_or_high(2 * _position(fit.target, value) - 1)


def _low_or_high(level: float) -> Pixel:
    return (WARM if level > 0 else COLD), min(abs(level), 1) * _SURFACE_STRONGEST


def _position(span: Span, value: float) -> float:
    return (value - span.low) / (span.high - span.low)


def _legend(fit: Fit, when: str, palette: Palette, width: int) -> Text:
    legend = Text()
    for hue, name in enumerate(fit.classes):
        region = palette.swatch((hue, _STRONGEST))[0] if palette.depth == "none" else ""
        legend.append(_FILLED[hue % len(_FILLED)] + region, palette.ink(hue))
        legend.append(f" {shortened(name, 12)}  ")
        if legend.cell_len > width:
            break
    if not fit.classes:
        ramp: list[PixelCell] = [palette.swatch(_low_or_high(n / 3)) for n in range(-3, 4)]
        low, high = f" {figure(fit.target.low, 2)} ", f" {figure(fit.target.high, 2)}"
        legend = Text.assemble(shortened(fit.target.name, 12), low, line_of(ramp), high)
    legend.rstrip()
    return heading(
        width,
        legend,
        f"○ validation  {when}",
        f"○ val  {when}",
        when,
        when.removeprefix("best: ").removesuffix(" yet"),
    )


def _ranges(fit: Fit, width: int) -> Text:
    def described(span: Span, arrow: str, numbers: bool = True) -> Text:
        ends = f" {figure(span.low, 2)} to {figure(span.high, 2)}" if numbers else ""
        name = shortened(span.name, max(width // 2 - len(ends) - 3, 4))
        return Text.assemble(arrow, " ", name, ends, style="dim")

    lanes = fit.up.name == fit.target.name
    across = described(fit.across, "→"), described(fit.across, "→", numbers=False)
    return heading(width, described(fit.up, "↑", numbers=not lanes and width >= 24), *across)


def _curve(fit: Fit, when: str, width: int, height: int) -> Text:
    y = linear_axis(fit.up.low, fit.up.high, gaps_down(height) + 1)
    round_ends = linear_axis(fit.across.low, fit.across.high, max(gaps_across(width), 3))
    low, high, values = fit.across.low, fit.across.high, fit.values[0]
    x = Axis(low, high, [tick for tick in round_ends.ticks if low <= tick <= high])
    line = [(low + (n + 0.5) / len(values) * (high - low), up) for n, up in enumerate(values)]
    series = [
        Series(label, [point[:2] for point in points], colour, joined=False, behind=True)
        for label, points, colour in (
            ("train", fit.train, TRAIN),
            ("validation", fit.validation, VALIDATION),
        )
    ]
    series.insert(0, Series("network", line, ORANGE))
    title = f"{shortened(fit.up.name, 12)}, {when}" if width > 56 else shortened(fit.up.name, 8)
    return line_chart(title, series, x, y, width, height, x_name=shortened(fit.across.name, 5))
