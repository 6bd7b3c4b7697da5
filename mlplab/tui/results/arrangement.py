"""How the tabs that show several views share out their room."""

from typing import Literal

from textual.geometry import Region

from mlplab.pictures.render.fit import natural_width
from mlplab.pictures.render.layout import least_width
from mlplab.pictures.render.scene import Outline

Picture = Literal["plane", "curve", "images", ""]  # what there is to show of the data

_GAP = 2
_WIDE = 64  # from this width on, the loss stands beside the diagram, and not under it
_LEAST_CURVES = 22, 4  # columns and lines
_IMAGE_LINES = 8  # for a sample at half size, with its class
_LEAST_PICTURE, _LEAST_IMAGES = 5, _IMAGE_LINES + 1  # lines


def network_tab(whole: Region, outline: Outline, picture: Picture) -> tuple[Region, Region, Region]:
    """Return the room of the diagram, of the data's picture, and of the loss. Some may be empty."""
    width, height = whole.size
    side = min(max(width // 3, 26), 56) // 2 * 2
    wanted = least_width(outline)
    is_list = wanted > width  # its layers are then listed, a line each
    if width >= _WIDE and height >= 15 and (is_list or wanted <= width - side - _GAP):
        side = max(side, 30) if picture == "images" else side
        diagram, column = _split_across(whole, side)
        lines = min(side // 2 + 2, height - max(height * 3 // 10, 6)) if picture else 0
        if picture == "images":  # whole rows of them, under a title
            lines = min(height - 8, height * 2 // 3) // _IMAGE_LINES * _IMAGE_LINES + 1
            lines = max(lines, _LEAST_IMAGES)
        return diagram, *column.split_horizontal(lines)
    if height < 9:
        return whole, Region(), Region()

    # Otherwise the picture and the loss share the lower part.
    lines = min(height // 2, height - (outline.last + 2 if is_list else 6), 14)
    if lines < (_LEAST_IMAGES if picture == "images" else _LEAST_PICTURE) or not picture:
        diagram, curves = whole.split_horizontal(height - min(max(height // 3, 4), 10))
        return diagram, Region(), curves
    diagram, lower = whole.split_horizontal(height - lines)
    across = natural_width(lines) + 2 if picture == "plane" else width // 2
    return diagram, *_split_across(lower, max(width - across - _GAP, _LEAST_CURVES[0]))


def fit_tab(whole: Region, is_curve: bool) -> tuple[Region, Region]:
    """Return the room of the boundary, surface or fitted curve, and of the loss."""
    width, height = whole.size
    if is_curve and width < _WIDE:
        return whole.split_horizontal(max(height - _LEAST_CURVES[1], 0))
    picture = width // 2 if is_curve else max(natural_width(height), width * 2 // 5)
    return _split_across(whole, min(max(width - picture - _GAP, _LEAST_CURVES[0]), width // 2 + 8))


def _split_across(whole: Region, right: int) -> tuple[Region, Region]:
    """Split off so many columns at the right, with a gap before them."""
    x, y, width, height = whole
    right = min(right, width)
    return Region(x, y, max(width - right - _GAP, 0), height), Region(
        x + width - right, y, right, height
    )
