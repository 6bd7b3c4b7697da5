"""The decision boundary, the surface or the curve, with the data on top."""

from rich.text import Text

from mlplab.formatting import figure
from mlplab.pictures.protocol import Fit, PictureRequest, Span
from mlplab.pictures.render.pixels import Palette, Pixel, PixelCell, heading, line_of, signed
from mlplab.views.axes import Axis, linear_axis
from mlplab.views.chart import BLUE, ORANGE, Series, gaps_across, gaps_down, line_chart
from mlplab.views.text import shortened

# Each class has a shape as well as a hue: filled for training rows, hollow for validation rows.
_FILLED, _HOLLOW = "●■▲◆▼", "○□△◇▽"
_FAINTEST, _STRONGEST = 0.1, 0.5  # tints: the points must show on top
_SURFACE_STRONGEST = 0.8
_POINTS_A_CELL = 0.13
_STRETCH = 1.85  # how much wider than high a plane may be drawn
_TEXT_LINES = 2  # above and below the picture
_WHITE, _BLACK, _GREEN = 231, 16, 36


def natural_width(height: int) -> int:
    """Return the width at which a picture of this height is square."""
    return 2 * (height - _TEXT_LINES)


def fit_request(curve: bool, width: int, height: int) -> PictureRequest:
    """Return the request for a curve, or else a boundary or surface, that fills this room."""
    if curve:
        return PictureRequest(subject="fit", columns=2 * width, count=min(width * height // 2, 800))
    columns = max(min(width, round(natural_width(height) * _STRETCH)), 1)
    lines = max(min(height - _TEXT_LINES, (columns + 1) // 2), 1)
    count = round(columns * lines * _POINTS_A_CELL)
    return PictureRequest(subject="fit", columns=columns, rows=2 * lines, count=count)


def fit_view(fit: Fit, when: str, palette: Palette, width: int, height: int) -> Text:
    """Render a boundary, surface or curve. `when` says which epoch's weights it shows."""
    if fit.shape == "curve":
        return _curve(fit, when, palette, width, height)
    pixels = _pixels(fit)
    cells, columns = palette.cells(pixels), len(pixels[0])
    for points, shapes in ((fit.train, _FILLED), (fit.validation, _HOLLOW)):
        for across, up, label in points:
            column = int(_position(fit.across, across) * columns // 1)
            row = int((1 - _position(fit.up, up)) * len(pixels) // 1)
            if 0 <= column < columns and 0 <= row < len(pixels):
                hue = int(label) if fit.classes else _value_pixel(fit, label)[0]
                shape = shapes[hue % len(shapes)]
                cells[row // 2][column] = palette.marker(shape, hue, pixels[row][column])
    wide = max(columns, min(width, 40))
    lines = [_legend(fit, when, palette, wide), *map(line_of, cells), _ranges(fit, wide)]
    margin = " " * ((width - wide) // 2)
    above = [Text()] * ((height - len(lines)) // 2)
    return Text("\n").join(above + [Text.assemble(margin, line) for line in lines])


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
    return signed(2 * _position(fit.target, value) - 1, _SURFACE_STRONGEST)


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
        ramp: list[PixelCell] = [
            palette.swatch(signed(n / 3, _SURFACE_STRONGEST)) for n in range(-3, 4)
        ]
        low, high = f" {figure(fit.target.low, 2)} ", f" {figure(fit.target.high, 2)}"
        legend = Text.assemble(shortened(fit.target.name, 12), low, line_of(ramp), high)
    legend.rstrip()
    return heading(width, legend, f"○ validation  {when}", f"○ val  {when}", when)


def _ranges(fit: Fit, width: int) -> Text:
    def described(span: Span, arrow: str, numbers: bool = True) -> Text:
        ends = f" {figure(span.low, 2)} to {figure(span.high, 2)}" if numbers else ""
        name = shortened(span.name, max(width // 2 - len(ends) - 3, 4))
        return Text.assemble(arrow, " ", name, ends, style="dim")

    lanes = fit.up.name == fit.target.name
    across = described(fit.across, "→"), described(fit.across, "→", numbers=False)
    return heading(width, described(fit.up, "↑", numbers=not lanes), *across)


def _curve(fit: Fit, when: str, palette: Palette, width: int, height: int) -> Text:
    y = linear_axis(fit.up.low, fit.up.high, gaps_down(height) + 1)
    round_ends = linear_axis(fit.across.low, fit.across.high, gaps_across(width))
    low, high, values = fit.across.low, fit.across.high, fit.values[0]
    x = Axis(low, high, [tick for tick in round_ends.ticks if low <= tick <= high])
    line = [(low + (n + 0.5) / len(values) * (high - low), up) for n, up in enumerate(values)]
    series = [
        Series(label, [point[:2] for point in points], colour, joined=False, behind=True)
        for label, points, colour in (
            ("train", fit.train, BLUE),
            ("validation", fit.validation, ORANGE),
        )
    ]
    # With 16 colours, nothing says whether the background is dark.
    colour = _GREEN if palette.depth == "16" else _WHITE if palette.dark else _BLACK
    series.insert(0, Series("network", line, colour))
    title = f"{shortened(fit.up.name, 12)}, {when}" if width > 56 else shortened(fit.up.name, 8)
    return line_chart(title, series, x, y, width, height, x_name=shortened(fit.across.name, 5))
