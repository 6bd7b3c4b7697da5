"""Drawing in half-block cells, with as many colours as the terminal has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, zip_longest
from typing import Literal

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.text import Text

from mlplab.pictures.protocol import Grid
from mlplab.views.chart import BLUE, ORANGE

Pixel = tuple[int, float]  # a hue, and its strength from 0 to 1
PixelCell = tuple[str, str]  # a character and its style

# A hue is a class's number, or one of these. A regression's low and high are drawn as two classes.
COLD, WARM, GREY, POSITIVE, NEGATIVE = 0, 1, -1, -2, -3
# Each hue as a place in the 256-colour cube, by its name among 16 colours, and with no colour.
_CLASS_HUES = (
    (BLUE, "blue", " ··::"),
    (ORANGE, "yellow", " ░░▒▓"),
    (99, "bright_blue", " ╱╱╱╱"),
    (184, "bright_yellow", " ----"),
    (95, "white", " ╲╲╲╲"),
    (117, "bright_cyan", " ╎╎││"),
    (223, "bright_white", " ~~≈≈"),
    (24, "bright_black", " ''\"\""),
)
# Lime and pink, which also differ under colour blindness. No class or curve has either.
_SIGN_HUES = {POSITIVE: (70, "green", " ░░▒▓"), NEGATIVE: (169, "magenta", " --==")}
_ON_LIGHT = {POSITIVE: 64, NEGATIVE: 162}  # darker, to be read on a light background
_AMONG_256 = {POSITIVE: 40, NEGATIVE: 163}  # purer, or their tints would turn olive and grey
_SHADES = " ░▒▓█"
_STEPS = 10  # of strength. Few, since each change of colour along a line costs some 40 bytes.
_IMAGE_STRONGEST = 0.9
_WHITE, _BLACK = ColorTriplet(255, 255, 255), ColorTriplet(0, 0, 0)


@dataclass(frozen=True)
class Palette:
    """The colours that a terminal can show, and its background."""

    depth: Literal["full", "256", "16", "none"] = "full"
    background: ColorTriplet = _BLACK

    @property
    def dark(self) -> bool:
        """Whether the background is dark."""
        return sum(self.background) < 384

    def number(self, hue: int) -> int:
        """Return a hue's place among 256 colours."""
        others = _ON_LIGHT if not self.dark else _AMONG_256 if self.depth == "256" else {}
        return others.get(hue, _hue_styles(hue)[0])

    def ink(self, hue: int) -> str:
        """Return the style of text in a hue."""
        number, name = self.number(hue), _hue_styles(hue)[1]
        return {"none": "", "16": name}.get(self.depth, f"color({number})")

    def faded(self, hue: int, strength: float) -> str:
        """Return the style of a line or a dot in a hue, at a strength from 0 to 1."""
        if self.depth == "full":
            return _tint(self, hue, round(strength * _STEPS))
        ink = "" if hue == GREY else self.ink(hue)
        if self.depth == "256" and hue != GREY and strength < 0.7:
            return _tint(self, hue, round(strength * _STEPS))
        return f"dim {ink}".strip() if strength < 0.7 else ink

    def behind(self, pixel: Pixel) -> str:
        """Return the style of text on a tint; or with few colours, of text in its hue."""
        hue, strength = pixel
        if self.depth in ("16", "none"):
            return self.ink(hue) if strength >= 0.5 / _STEPS else "dim"
        return f"on {_tint(self, hue, round(strength * _STEPS))}"

    def cells(self, pixels: Sequence[Sequence[Pixel]]) -> list[list[PixelCell]]:
        """Turn rows of pixels into lines of cells, two rows to a line."""
        stepped = [[(hue, round(strength * _STEPS)) for hue, strength in row] for row in pixels]
        return [
            [_cell(self, *pair) for pair in zip(upper, lower, strict=True)]
            for upper, lower in zip(stepped[::2], stepped[1::2], strict=True)
        ]

    def marker(self, character: str, hue: int, behind: Pixel) -> PixelCell:
        """Return the cell of a data point, bright enough to show on a tint of its own hue."""
        if self.depth in ("16", "none"):
            return character, f"bold {self.ink(hue)}"
        colour = blend_rgb(
            _rgb(self, hue), _WHITE if self.dark else _BLACK, 0.45 if self.dark else 0.3
        )
        return character, f"{colour.hex} on {_tint(self, behind[0], round(behind[1] * _STEPS))}"

    def swatch(self, pixel: Pixel) -> PixelCell:
        """Return a cell filled with one pixel's colour."""
        return self.cells([[pixel], [pixel]])[0][0]


def signed(value: float, most: float = 1) -> Pixel:
    """Map a value to a pixel: pink at -1, the background at 0, and green at 1."""
    return (POSITIVE if value > 0 else NEGATIVE), min(abs(value), 1) * most


def image_cells(values: Grid, palette: Palette, hue: int | None = None) -> list[list[PixelCell]]:
    """Draw a square of values from -1 to 1 by their sign, or of values from 0 to 1 in one hue.

    A single row is a function of one input, and is drawn as a graph that is filled from zero.
    """
    if len(values) == 1:
        side = len(values[0])
        heights = [1 - (2 if hue is None else 1) * (row + 0.5) / side for row in range(side)]
        values = [[(0 < up <= one) - (one <= up < 0) for one in values[0]] for up in heights]
    most = 1 if hue == GREY else _IMAGE_STRONGEST
    return palette.cells(
        [[signed(one, most) if hue is None else (hue, one * most) for one in row] for row in values]
    )


def sign_legend(palette: Palette) -> Text:
    """Return the colours of values from negative to positive."""
    ramp = line_of(palette.swatch(signed(n / 2, _IMAGE_STRONGEST)) for n in range(-2, 3))
    return Text.assemble(("− ", "dim"), ramp, (" +", "dim"))


def line_of(cells: Iterable[PixelCell]) -> Text:
    """Join cells into a line, with one span for each run of the same style."""
    runs = groupby(cells, key=lambda cell: cell[1])
    return Text.assemble(*(("".join(cell[0] for cell in run), style) for style, run in runs))


def beside(blocks: Sequence[Sequence[Text]], widths: Sequence[int], gap: int) -> list[Text]:
    """Set blocks of lines side by side, each cut or padded to its width."""
    lines = []
    for parts in zip_longest(*blocks, fillvalue=Text()):
        fitted = [part.copy() for part in parts]
        for part, width in zip(fitted, widths, strict=False):
            part.truncate(width, overflow="ellipsis", pad=True)
        lines.append(Text(" " * gap).join(fitted))
    return lines


def heading(width: int, left: Text, *rights: Text | str) -> Text:
    """Return a line with `left` at its start, and at its end the first of `rights` that fits."""
    for right in (Text(one, "dim") if isinstance(one, str) else one for one in rights):
        if (room := width - left.cell_len - right.cell_len) >= 2:
            return Text.assemble(left, " " * room, right)
    return beside([[left]], [width], 0)[0]


def bars(heights: Sequence[float], styles: Sequence[str], lines: int) -> list[Text]:
    """Draw upright bars of heights from 0 to 1. Only a height of 0 is left blank."""
    eighths = [max(round(height * lines * 8), 1 if height > 0 else 0) for height in heights]
    return [
        line_of(
            (" ▁▂▃▄▅▆▇█"[min(max(height - 8 * line, 0), 8)], style)
            for height, style in zip(eighths, styles, strict=True)
        )
        for line in reversed(range(lines))
    ]


@cache
def _cell(palette: Palette, upper: tuple[int, int], lower: tuple[int, int]) -> PixelCell:
    if palette.depth in ("full", "256"):
        above, below = _tint(palette, *upper), _tint(palette, *lower)
        return (" ", f"on {below}") if above == below else ("▀", f"{above} on {below}")
    # A whole cell, in a shade or a texture: the stronger pixel chooses the hue.
    hue, steps = max(upper, lower, key=lambda pixel: pixel[1])
    steps = (upper[1] + lower[1]) // 2 if upper[0] == lower[0] else steps
    # Of the 16 colours, only blue and yellow are told apart by everyone.
    textured = hue != GREY if palette.depth == "none" else hue > WARM
    ramp = _hue_styles(hue)[2] if textured else _SHADES
    return ramp[round(steps / _STEPS * (len(ramp) - 1))], "" if hue == GREY else palette.ink(hue)


@cache
def _tint(palette: Palette, hue: int, steps: int) -> str:
    strength = steps / _STEPS
    if hue == GREY:
        return blend_rgb(palette.background, _WHITE if palette.dark else _BLACK, strength).hex
    if palette.depth == "full" or steps <= 1:
        # Never quite the background, so that a picture keeps its edges.
        base = blend_rgb(palette.background, ColorTriplet(128, 128, 128), 0.14)
        return blend_rgb(base, _rgb(palette, hue), strength if palette.depth == "full" else 0).hex
    # The nearest of 256 colours is often a grey. Stepping through the cube keeps the hue, but
    # for its first step, where one channel stands alone and orange turns maroon.
    place, base_level = palette.number(hue) - 16, 0 if palette.dark else 5
    strength = max(strength * 0.9, 0.4)
    red, green, blue = (
        round(base_level + (level - base_level) * strength)
        for level in (place // 36, place // 6 % 6, place % 6)
    )
    return f"color({16 + 36 * red + 6 * green + blue})"


def _hue_styles(hue: int) -> tuple[int, str, str]:
    return _SIGN_HUES.get(hue) or _CLASS_HUES[hue % len(_CLASS_HUES)]


def _rgb(palette: Palette, hue: int) -> ColorTriplet:
    return Color.from_ansi(palette.number(hue)).get_truecolor()
