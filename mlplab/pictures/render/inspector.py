"""The numbers of the layer, unit or weight that is selected in the diagram."""

import math
from collections.abc import Sequence

from rich.text import Text

from mlplab.formatting import counted, magnitude, tick_label
from mlplab.model.activations import ACTIVATIONS
from mlplab.pictures.protocol import (
    ActivationCurve,
    Histogram,
    LayerDetail,
    Link,
    Part,
    PictureRequest,
    Tiles,
    UnitDetail,
)
from mlplab.pictures.render.layer_list import GRADIENT_BAR
from mlplab.pictures.render.marks import LIT, brief, health_style
from mlplab.pictures.render.pixels import (
    Palette,
    bars,
    beside,
    heading,
    image_cells,
    line_of,
    signed,
)
from mlplab.pictures.render.scene import Outline, Scene
from mlplab.pictures.render.tiles import samples_request, samples_view
from mlplab.runs.events import Probe
from mlplab.views.axes import Axis, linear_axis
from mlplab.views.chart import TRAIN, Series, gaps_down, line_chart
from mlplab.views.text import shortened

Detail = LayerDetail | UnitDetail | Tiles | None

_LABEL, _VALUE = 10, 6  # columns, before and after a row of bars
_GUTTER = 4  # of the activation's charts
_CHART_LINES, _MOST_CHART_LINES = 8, 14
_FACTS = 18  # columns beside a unit's picture


def with_detail(
    request: PictureRequest, outline: Outline, part: Part, width: int, height: int
) -> PictureRequest:
    """Add to a request for the network what it takes to describe a part in this room."""
    update: dict[str, object] = {"part": part, "detail": _bar_count(width)}
    if part.unit is not None:
        side = max(min(width - _FACTS, height - 4, 28) // 2 * 2, 2)
        update["detail"] = 14 if outline.has_images and 14 < side < 28 else side
    elif part.layer == 0 and outline.has_images:
        samples = samples_request(width, height - 1)
        update |= {"detail": samples.columns, "rows": samples.rows, "count": samples.count}
    return request.model_copy(update=update)


def inspector(
    scene: Scene, detail: Detail, probes: Sequence[Probe], palette: Palette, width: int, height: int
) -> list[Text]:
    """Describe the selected part. The worker's `detail` of it may not have come yet."""
    assert scene.selected
    if scene.selected.unit is not None:
        unit = detail if isinstance(detail, UnitDetail) else None
        return _unit(scene, unit, palette, width, height)[:height]
    outline, layer = scene.outline, scene.selected.layer
    health = scene.health.get(layer)
    title = Text.assemble((outline.layer_name(layer), "bold"), f" · {_size(outline, layer)}")
    faults = (
        [Text(f"! {one}", health_style(health, palette)) for one in health.fault] if health else []
    )
    lines = [heading(width, title, *faults)]
    if isinstance(detail, Tiles):
        augment = outline.settings.data.augment
        return [*lines, *samples_view(detail, augment, palette, width, height - 1).split("\n")]
    known = detail if isinstance(detail, LayerDetail) else None
    return [*lines, *_layer(outline, layer, known, probes, width, height - 1)][:height]


def _size(outline: Outline, layer: int) -> str:
    width = outline.widths[layer]
    if 0 < layer < outline.last:
        return counted(width, f"{outline.hidden[layer - 1].activation} unit")
    return f"{width:,}" if width else "known once the data is read"


def _layer(
    outline: Outline,
    layer: int,
    detail: LayerDetail | None,
    probes: Sequence[Probe],
    width: int,
    height: int,
) -> list[Text]:
    """Return a layer's size, its probes through the run, its histograms, and its activation."""
    lines, count = [], _bar_count(width)
    if layer and all(outline.widths[layer - 1 : layer + 1]):
        inputs, outputs = outline.widths[0] or 1, outline.widths[-1] or 1
        parameters = outline.settings.model.parameter_counts(inputs, outputs)[layer - 1]
        lines.append(
            Text(f"{outline.shape(layer)} weights, {counted(parameters, 'parameter')}", "dim")
        )

    rows: list[tuple[str, list[float], str]] = []  # a label, the heights of bars, and a value
    if layer and probes:
        picks = (round(n * (len(probes) - 1) / max(count - 1, 1)) for n in range(count))
        history = [probes[pick].layers[layer - 1] for pick in picks]
        now = probes[-1].layers[layer - 1]
        sizes = [GRADIENT_BAR.share(one.gradient) if one.gradient > 0 else 0 for one in history]
        rows.append(("gradient", sizes, magnitude(now.gradient)))
        if layer < outline.last:
            saturates = ACTIVATIONS[outline.hidden[layer - 1].activation].peak_slope
            shares = [one.dead + one.saturated + 1e-9 for one in history]
            stuck = f"{now.dead + now.saturated:.0%}"
            rows.append(("saturated" if saturates else "dead", shares, stuck))
        lines.append(
            Text(f"stddev {magnitude(now.spread)}, update {magnitude(now.update_ratio)}", "dim")
        )
    through_run = len(rows)
    for label, one in (("weights", detail.weights), ("outputs", detail.outputs)) if detail else ():
        if one:
            rows.append((label if layer else "values", _heights(one), f"±{tick_label(one.high)}"))

    curve = detail.activation if detail else None
    # Where lines are few, the histograms and then the sizes give way to the activation.
    spare = height - (_CHART_LINES - 1) * bool(curve) - bool(through_run)
    rows = rows[: max(spare - len(lines), through_run)]
    lines = lines[: max(spare - len(rows), 0)]
    spare = height - len(lines) - bool(through_run)
    charts = min(max(spare - 2 * len(rows), _CHART_LINES), _MOST_CHART_LINES) if curve else 0
    tall = min(max((spare - charts) // max(len(rows), 1), 1), 4)
    for place, (label, heights, value) in enumerate(rows, 1):
        drawn = bars([one * (1 - 0.2 / tall) for one in heights], ["dim"] * len(heights), tall)
        below = [Text()] * (tall - 1)
        blocks = [[*below, Text(label)], drawn, [*below, Text(f" {value}")]]
        lines += beside(blocks, [_LABEL, count, _VALUE], 0)
        if place == through_run:
            ends = heading(count, Text("epoch 0", "dim"), f"{probes[-1].epoch:,}")
            lines.append(Text.assemble(" " * _LABEL, ends))
    if curve and (room := min(height - len(lines), _MOST_CHART_LINES)) >= _CHART_LINES - 2:
        lines += [Text()] * (room > _CHART_LINES)
        name = outline.hidden[layer - 1].activation
        lines += _activation(curve, name, width, room - (room > _CHART_LINES))
    return lines


def _bar_count(width: int) -> int:
    """Return an odd number of bars, so that zero has one of its own."""
    return max(width - _LABEL - _VALUE - 1, 0) | 1


def _heights(histogram: Histogram) -> list[float]:
    """Return square roots from 0 to 1, or ReLU's spike at zero would flatten all the rest."""
    return [math.sqrt(part / max(histogram.fractions)) for part in histogram.fractions]


def _activation(curve: ActivationCurve, name: str, width: int, height: int) -> list[Text]:
    """Draw an activation beside its derivative, each over a histogram of the sums that reach it."""
    low, high, values = curve.inputs.low, curve.inputs.high, curve.values
    each = (width - 1) // 2
    columns = (each - _GUTTER - 2) | 1
    if columns < 3:
        return []
    across = [low + (high - low) * n / (len(values) - 1) for n in range(len(values))]
    fine, merged = curve.inputs.fractions, [0.0] * columns
    for place, fraction in enumerate(fine):
        merged[int((place + 0.5) / len(fine) * columns)] += fraction
    heights = _heights(curve.inputs.model_copy(update={"fractions": merged}))
    histogram = Text.assemble(("sums ", "dim"), bars(heights, ["dim"] * columns, 1)[0])

    def chart(title: str, ups: list[float]) -> list[Text]:
        x = Axis(low, high, [low, 0, high])
        y = linear_axis(min(0, *ups), max(ups), gaps_down(height))
        series = [Series("", list(zip(across, ups, strict=True)), TRAIN)]
        drawn = line_chart(
            title, series, x, y, columns + _GUTTER + 1, height - 1, x_name="z", gutter=_GUTTER
        )
        *curves, rule, numbers = drawn.split("\n")
        return [*curves, histogram, rule, numbers]

    titles = (f"derivative, mean {curve.mean_slope:.2f}", "derivative")
    slope_title = next((title for title in titles if len(title) < each), "slope")
    return beside([chart(name, values), chart(slope_title, curve.slopes)], [each] * 2, 1)


def _unit(
    scene: Scene, detail: UnitDetail | None, palette: Palette, width: int, height: int
) -> list[Text]:
    """Return a unit's picture and statistics, and its weights with their gradients."""
    assert scene.selected
    outline, (layer, unit, source) = scene.outline, scene.selected
    assert unit is not None
    name = outline.unit_name(layer, unit)
    name = f"unit {name}" if 0 < layer < outline.last else name
    lines = [Text.assemble((outline.layer_name(layer), "bold"), f" · {name}")]
    if detail is None:
        return lines
    facts = [("mean", detail.mean), ("stddev", detail.deviation)]
    facts += [] if detail.slope is None else [("slope", detail.slope)]
    words = [Text.assemble((f"{label:<7}", "dim"), brief(value)) for label, value in facts]
    if detail.is_dead:
        words.append(Text("× dead", "bold"))
    if detail.picture:
        hue = unit if layer == outline.last and outline.classes and outline.has_maps else None
        picture = [line_of(cells) for cells in image_cells(detail.picture, palette, hue)]
        mapped = "its output" if hue is None else "its probability"
        what = "its weights" if outline.has_images else mapped
        side = picture[0].cell_len
        words = beside([picture, [Text(f"◂ {what}", "dim"), *words]], [side, width - side - 1], 1)
    lines += words

    incoming = detail.incoming
    if detail.selected and detail.selected not in incoming:
        incoming = [detail.selected, *incoming]
    largest = max((abs(link.weight) for link in incoming + detail.outgoing), default=0) or 1

    def row(label: str, link: Link, lit: bool = False) -> Text:
        room = max(width - 31, 0)
        length = (
            round(min(abs(link.weight) / largest, 1) * room) if math.isfinite(link.weight) else 0
        )
        text = Text.assemble(beside([[Text(shortened(label, 11))]], [11], 0)[0], style=LIT * lit)
        bar = Text(f" {'━' * length:<{room}}", palette.ink(signed(link.weight)[0]))
        return Text.assemble(
            text, f"{brief(link.weight):>9}", bar, f"{brief(link.gradient, 2):>10}"
        )

    def other(other_layer: int, link: Link) -> str:
        hidden = 0 < other_layer < outline.last
        return "unit " * hidden + outline.unit_name(other_layer, link.unit)

    # The incoming weights come first, with the selected one in view. The outgoing get what is left.
    room = max(height - len(lines) - 1 - bool(detail.bias), 1)
    shown = min(len(incoming), max(room - min(len(detail.outgoing), room // 2), 1))
    place = next((n for n, link in enumerate(incoming) if link.unit == source), 0)
    first = max(place + 1 - shown, 0)
    total = outline.widths[layer - 1] if layer else 0
    count = f"{shown} of {total:,}" if shown < total else ""
    lines.append(Text(f"{count:<11}{'weight':>9}{'gradient':>{max(width - 20, 11)}}", "dim"))
    lines += [
        row(f"← {other(layer - 1, link)}", link, link.unit == source)
        for link in incoming[first : first + shown]
    ]
    lines += [row("  bias", detail.bias)] if detail.bias else []
    return lines + [row(f"→ {other(layer + 1, link)}", link) for link in detail.outgoing]
