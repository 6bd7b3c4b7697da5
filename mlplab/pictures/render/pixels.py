"""Drawing in half-block cells, with as many colours as the terminal has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, zip_longest
from typing import Literal

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.text import Text

from mlplab.views.chart import BLUE, ORANGE

Pixel = tuple[int, float]  # a hue, and its strength from 0 to 1
PixelCell = tuple[str, str]  # a character and its style

COLD, WARM, GREY = 0, 1, -1
# Each hue as a place in the 256-colour cube, by its name among 16 colours, and with no colour.
_HUES = (
    (BLUE, "blue", " ··::"),
    (ORANGE, "yellow", " ░░▒▓"),
    (36, "green", " ╱╱╱╱"),
    (170, "magenta", " ----"),
    (184, "red", " ╲╲╲╲"),
    (81, "cyan", " ╎╎││"),
    (160, "bright_red", " ~~≈≈"),
    (99, "bright_blue", " ''\"\""),
)
_SHADES = " ░▒▓█"
_STEPS = 10  # of strength. Few, since each change of colour along a line costs some 40 bytes.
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

    def ink(self, hue: int) -> str:
        """Return the style of text in a hue."""
        number, name, _ = _HUES[hue % len(_HUES)]
        return {"none": "", "16": name}.get(self.depth, f"color({number})")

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
        colour = blend_rgb(_rgb(hue), _WHITE if self.dark else _BLACK, 0.45 if self.dark else 0.3)
        return character, f"{colour.hex} on {_tint(self, behind[0], round(behind[1] * _STEPS))}"

    def swatch(self, pixel: Pixel) -> PixelCell:
        """Return a cell filled with one pixel's colour."""
        return self.cells([[pixel], [pixel]])[0][0]


def signed(value: float, most: float = 1) -> Pixel:
    """Map a value to a pixel: blue at -1, the background at 0, and orange at 1."""
    return (WARM if value > 0 else COLD), min(abs(value), 1) * most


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
    textured = hue >= (COLD if palette.depth == "none" else WARM + 1)
    ramp = _HUES[hue % len(_HUES)][2] if textured else _SHADES
    return ramp[round(steps / _STEPS * (len(ramp) - 1))], "" if hue == GREY else palette.ink(hue)


@cache
def _tint(palette: Palette, hue: int, steps: int) -> str:
    strength = steps / _STEPS
    if hue == GREY:
        return blend_rgb(palette.background, _WHITE if palette.dark else _BLACK, strength).hex
    if palette.depth == "full" or steps <= 1:
        # Never quite the background, so that a picture keeps its edges.
        base = blend_rgb(palette.background, ColorTriplet(128, 128, 128), 0.14)
        return blend_rgb(base, _rgb(hue), strength if palette.depth == "full" else 0).hex
    # The nearest of 256 colours is often a grey. Stepping through the cube keeps the hue, but
    # for its first step, where one channel stands alone and orange turns maroon.
    place, base_level = _HUES[hue % len(_HUES)][0] - 16, 0 if palette.dark else 5
    strength = max(strength * 0.9, 0.4)
    red, green, blue = (
        round(base_level + (level - base_level) * strength)
        for level in (place // 36, place // 6 % 6, place % 6)
    )
    return f"color({16 + 36 * red + 6 * green + blue})"


def _rgb(hue: int) -> ColorTriplet:
    return Color.from_ansi(_HUES[hue % len(_HUES)][0]).get_truecolor()
