"""The diagram of a deep network: a line for each layer, from the inputs down to the loss."""

import math

from mlplab.formatting import magnitude
from mlplab.pictures.protocol import Part, sampled_units
from mlplab.pictures.render.canvas import Canvas, Target
from mlplab.pictures.render.marks import LIT, fitting, health_style, unit_mark
from mlplab.pictures.render.pixels import Palette
from mlplab.pictures.render.scene import Caption, Scene
from mlplab.views.axes import Axis

GRADIENT_BAR = Axis(1e-8, 1, (), log=True)  # fixed, so that a length means the same in every run
_NAME, _VALUE, _FAULT = 4, 6, 14  # columns
_SHORTEST = 3  # the level of wording at which captions are also set closer together


def draw_layer_list(canvas: Canvas, scene: Scene, palette: Palette) -> None:
    """Draw as many layers as there are lines for, evenly spaced and with the selected one."""
    outline, width = scene.outline, canvas.width
    headed = canvas.height > 4
    layers = _shown_layers(scene, canvas.height - headed)
    captions = {layer: outline.captions(layer) for layer in layers}
    shapes = {
        layer: outline.shape(layer) if layer else str(outline.widths[0] or "?") for layer in layers
    }

    # Give each column its least room, and then share out the rest.
    faults = any(health.fault for health in scene.health.values())
    gradient = min(width // 4, 24) + _VALUE if scene.health and width >= 24 else 0
    fault = (_FAULT if width >= 64 else 2) * faults
    units = min((width - 30) // 5, 16) if width >= 45 else 0
    shape_at = _NAME + 1 + (units + 1 if units else 0)
    words_at = shape_at + max(map(len, shapes.values())) + 1
    longest = max(sum(len(one.wordings[0]) + 2 for one in each) for each in captions.values())
    gradient_at = min(width - gradient - fault, words_at + longest + 1)

    spacing = 2 if 2 * len(layers) < canvas.height else 1
    top = (canvas.height - headed - spacing * (len(layers) - 1) - 1) // 2
    if headed:
        hidden = outline.last + 1 - len(layers)
        note = f"layers, {hidden} not shown" if hidden else "layer"
        canvas.write(0, top, note, "dim")
        if gradient and gradient_at > len(note):
            title = fitting(["gradient, log scale", "gradient"], gradient)
            canvas.write(gradient_at, top, title, "dim")
    for place, layer in enumerate(layers):
        y, health = top + headed + place * spacing, scene.health.get(layer)
        target, tint = Target(Part(layer)), health_style(health, palette)
        is_selected = bool(scene.selected and scene.selected.layer == layer)
        canvas.write(0, y, " " * width, "", target)
        name = {0: "in", outline.last: "out"}.get(layer, str(layer))
        canvas.write(0, y, f"{name:<{_NAME - 1}}", f"{LIT if is_selected else 'bold'} {tint}")
        if spacing > 1 and layer < outline.last:
            canvas.write(0, y + 1, "↓", "dim")
        if outline.has_skip(layer):
            is_lit = is_selected and scene.lit == "skip"
            canvas.write(
                _NAME - 1, y, "↳+", LIT if is_lit else "", Target(Part(layer), "model.residual")
            )
        _draw_units(canvas, scene, layer, _NAME + 1, y, units, palette)
        canvas.write(shape_at, y, shapes[layer], tint)

        x = words_at
        level = _wording_level(captions[layer], gradient_at - 1 - words_at)
        for caption in captions[layer]:
            words = caption.wordings[: level + 1][-1]
            if (left := gradient_at - 1 - x) >= min(len(words), 4):
                style = LIT if is_selected and scene.lit == caption.operation else tint
                setting = Target(Part(layer), caption.setting)
                x = canvas.write(x, y, fitting([words], left), style, setting)
                x += 2 if level < _SHORTEST else 1
        if health and gradient:
            length = gradient - _VALUE
            share = 0 if math.isnan(health.gradient) else GRADIENT_BAR.share(health.gradient)
            x = canvas.write(gradient_at, y, "━" * round(share * length), tint)
            canvas.write(x, y, "·" * (gradient_at + length - x), "dim")
            x = canvas.write(
                gradient_at + length, y, f"{magnitude(health.gradient):>{_VALUE}}", tint
            )
            if health.fault:
                canvas.write(x + 1, y, fitting([*health.fault, "!"], fault - 1), tint)


def _wording_level(captions: list[Caption], room: int) -> int:
    """Return how many times a layer's captions must be shortened to fit on its line."""
    for level in range(_SHORTEST):
        if sum(len(one.wordings[: level + 1][-1]) + 2 for one in captions) <= room + 2:
            return level
    return _SHORTEST


def _shown_layers(scene: Scene, lines: int) -> list[int]:
    count = max(min(scene.outline.last + 1, lines), 1)
    layers = [round(n * scene.outline.last / max(count - 1, 1)) for n in range(count)]
    if scene.selected:
        chosen = scene.selected.layer
        layers[min(range(count), key=lambda n: abs(layers[n] - chosen))] = chosen
    return layers


def _draw_units(
    canvas: Canvas, scene: Scene, layer: int, x: int, y: int, room: int, palette: Palette
) -> None:
    """Draw a mark for each of a layer's first units: the wider the layer, the more of them."""
    widths, shades = scene.outline.widths, scene.shades.get(layer)
    if not (room and widths[layer]):
        return
    count = min(widths[layer], max(round(room * math.log(1 + widths[layer], 1 + max(widths))), 2))
    for place, unit in enumerate(sampled_units(widths[layer])[:count]):
        is_off = unit in scene.off.get(layer, ())
        mark, style = unit_mark(shades[place] if shades else None, is_off, palette)
        style = LIT if scene.selected and scene.selected[:2] == (layer, unit) else style
        canvas.put(x + place, y, (mark, style), Target(Part(layer, unit)))
