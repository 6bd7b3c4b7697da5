"""The small signs that every form of the diagram shares."""

import math
from collections.abc import Sequence

from rich.cells import cell_len

from mlplab.pictures.render.layout import NUMBER
from mlplab.pictures.render.pixels import GREY, NEGATIVE, POSITIVE, Palette, PixelCell
from mlplab.pictures.render.scene import Health
from mlplab.views.text import shortened

LIT = "bold reverse"  # the style of what is selected
_FAINT, _STRONG = 0.03, 0.3  # shares of the largest value


def brief(value: float, digits: int = 3) -> str:
    """Format a number for a formula, to significant digits: −0.53, 1200, 3.1e-7."""
    size = abs(value)
    text = f"{size:.0f}" if 10**digits <= size + 0.5 < 1e4 else f"{size:.{digits}g}"
    if math.isfinite(size) and (0 < size < 1e-3 or "e" in text):
        mantissa, exponent = f"{size:.{digits - 1}e}".split("e")
        text = f"{float(mantissa):.{digits}g}e{int(exponent)}"
    return "−" * (value < 0) + text


def unit_mark(shade: float | None, is_off: bool, palette: Palette) -> PixelCell:
    """Return the cell that shows a unit's value, from -1 to 1, or that it is dead or dropped."""
    if is_off:
        return "×", "bold"
    if shade is None or math.isnan(shade):
        return "○", palette.faded(GREY, 0.5)
    if abs(shade) < _FAINT:
        return "·", palette.faded(GREY, 0.5)
    strong = abs(shade) >= _STRONG
    if palette.depth == "none":
        return "+" if shade > 0 else "−", "bold" if strong else "dim"
    return "●" if strong else "•", palette.ink(POSITIVE if shade > 0 else NEGATIVE)


def node_number(value: float) -> str:
    """Return a number as it is written in a node."""
    wordings = [brief(value, digits) for digits in (2, 1)]
    return fitting(wordings, NUMBER).rjust(NUMBER - 1).ljust(NUMBER)


def health_style(health: Health | None, palette: Palette) -> str:
    """Return the diagnosis's colour for a layer's fault, or nothing for a sound layer."""
    if not (health and health.fault):
        return ""
    # Among 16 colours, yellow is a class.
    return "red" if health.severe or palette.depth == "16" else "yellow"


def fitting(wordings: Sequence[str], width: int) -> str:
    """Return the first wording that fits a width, or else the last one shortened."""
    fits = (words for words in wordings if cell_len(words) <= width)
    return next(fits, shortened(wordings[-1], width) if width > 0 else "")
