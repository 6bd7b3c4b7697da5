"""How the tabs that show several views share out their room."""

from textual.geometry import Region

from mlplab.pictures.render.fit import natural_width

_GAP = 2
_WIDE = 64  # from this width on, the loss stands beside the diagram, and not under it
_LEAST_CURVES = 22, 4  # columns and lines
_LEAST_PICTURE = 7  # lines


def network_tab(
    whole: Region, diagram_width: int, has_picture: bool
) -> tuple[Region, Region, Region]:
    """Return the room of the diagram, of the data's picture, and of the loss. Some may be empty.

    `diagram_width` is what the layers need to stand side by side.
    """
    width, height = whole.size
    side = min(max(width // 3, 26), 56)
    fits_beside = width - side - _GAP >= diagram_width or diagram_width > width
    if width >= _WIDE and fits_beside and (height >= 16 or not has_picture):
        diagram, column = _split_across(whole, side)
        lines = min(side // 2 + 2, height - 7) if has_picture else 0
        return diagram, *column.split_horizontal(lines)

    top, curves = whole.split_horizontal(height - min(max(height // 3, _LEAST_CURVES[1]), 10))
    if height < 10:
        return whole, Region(), Region()
    side = natural_width(top.height) + 2
    if has_picture and top.height >= _LEAST_PICTURE and width - side - _GAP >= diagram_width:
        return *_split_across(top, side), curves
    return top, Region(), curves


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
