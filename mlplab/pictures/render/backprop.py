"""One step of backpropagation on screen: the example, the diagram, the formula and its numbers."""

from collections.abc import Sequence
from textwrap import wrap

from rich.cells import cell_len
from rich.text import Text

from mlplab.formatting import figure
from mlplab.pictures.protocol import MOST_NODES, Part, PictureRequest, Trace
from mlplab.pictures.render.canvas import Canvas, Target
from mlplab.pictures.render.diagram import draw_diagram
from mlplab.pictures.render.formulas import Explanation, Formulas, Row
from mlplab.pictures.render.layout import least_width
from mlplab.pictures.render.marks import LIT, brief
from mlplab.pictures.render.pixels import (
    GREY,
    Palette,
    beside,
    heading,
    image_cells,
    line_of,
    signed,
)
from mlplab.pictures.render.scene import Outline
from mlplab.pictures.render.steps import Step, step_scene
from mlplab.pictures.render.update import WEIGHT_DIGITS, explain_update, working
from mlplab.views.text import one_line

_LEAST_WORDS = 7  # lines
_AROUND_A_SUM = 27  # columns for its name and its result


def trace_request(outline: Outline, width: int, height: int) -> PictureRequest:
    """Return the request for a trace, with the example's image if there is room for one."""
    down = _diagram_lines(outline, width, height)
    fits = (side for side in (28, 14) if side // 2 <= down and width - side > least_width(outline))
    return PictureRequest(subject="backprop", columns=next(fits, 0) if outline.has_images else 0)


def explanation(trace: Trace, outline: Outline, step: Step, width: int) -> Explanation:
    """Return what a step says, in a view of this width."""
    if step.kind == "update":
        return explain_update(trace, outline)
    return Formulas(trace, outline, step, width - _AROUND_A_SUM).explain()


def example_line(trace: Trace, outline: Outline, when: str, width: int) -> Text:
    """Return which example it is, what the network makes of it, and the mode."""
    example, last = trace.example, outline.last
    label, prediction = (
        outline.unit_name(last, int(value)) if trace.data.classes else figure(value)
        for value in (trace.label, trace.prediction)
    )
    name = f"{'Validation example' if example.validation else 'Example'} {example.number + 1:,}"
    left = Text.assemble((name, "bold"), f": {label}, predicted {prediction}")
    mode = "training" if example.training else "evaluation"
    rights = (Text.assemble((f"{mode} mode", "bold"), (f" · {when}", "dim")), Text(f"{mode} mode"))
    short = Text.assemble((f"#{example.number + 1:,}", "bold"), f" {label}")
    fits = left.cell_len + rights[-1].cell_len + 2 <= width
    return heading(width, left if fits else short, *rights, Text(mode))


def step_view(
    trace: Trace,
    outline: Outline,
    step: Step,
    explained: Explanation,
    cursor: int,
    place: str,
    palette: Palette,
    width: int,
    height: int,
) -> tuple[list[Text], dict[tuple[int, int], Target]]:
    """Draw a step with one of its rows selected, and say what a click on each cell selects.

    `place` says how far along the steps it is.
    """
    down = _diagram_lines(outline, width, height)
    selected = explained.rows[cursor].part
    image = [line_of(cells) for cells in image_cells(trace.image, palette, GREY)]
    indent = image[0].cell_len + 1 if image else 0
    canvas = Canvas(0, 0)
    if down and width > indent:
        canvas = draw_diagram(
            step_scene(trace, outline, step, selected), palette, width - indent, down
        )
    diagram = canvas.lines()
    if image:
        image = [Text()] * ((down - len(image)) // 2) + image
        diagram = beside([image, diagram], [indent, canvas.width], 0)[:down]
    targets = {(x + indent, y): target for (x, y), target in canvas.targets.items()}

    top = down + (height - down > 10)
    words, parts = _words(
        trace, outline, step, explained, cursor, place, palette, width, height - top
    )
    targets |= {(x, top + y): Target(part) for y, part in parts.items() for x in range(width)}
    return [*diagram, *[Text()] * (top - len(diagram)), *words], targets


def _diagram_lines(outline: Outline, width: int, height: int) -> int:
    if height < 9:
        return 0
    nodes = max((units for units in outline.widths if units <= MOST_NODES), default=0)
    wanted = max(nodes + 3, height // 2) if least_width(outline) <= width else outline.last + 2
    return max(min(wanted, height - _LEAST_WORDS), min(7, height - 3))


def _words(
    trace: Trace,
    outline: Outline,
    step: Step,
    explained: Explanation,
    cursor: int,
    place: str,
    palette: Palette,
    width: int,
    height: int,
) -> tuple[list[Text], dict[int, Part]]:
    """Return the title, the formula, the note and the rows, and the part on each row's line."""
    title, formula, note, rows = explained
    if title[0].islower():  # an operation of a layer
        title = f"{outline.layer_name(step.layer)}, {title}"
    lines = [Text.assemble((f"{title}:  ", ""), (formula, "bold"))]
    if lines[0].cell_len + len(place) + 2 > width or height > 12:
        lines = [Text(title), Text(formula, "bold")][height < 4 :]
    lines[0] = heading(width, lines[0], place)

    summary = _summary(trace, outline, step, rows[cursor].part)
    notes = [*wrap(one_line(note), max(width, 2), max_lines=2, placeholder=" …"), *summary]
    worked = (
        _aligned(working(trace, rows[cursor].part), 3, palette) if step.kind == "update" else []
    )
    if worked and height - len(lines) - len(notes) - len(worked) < 2:
        worked = _run_together(worked, width)
    room = height - len(lines) - len(worked)
    if room - len(notes) >= min(len(rows), 2):
        lines += [Text(line, "dim") for line in notes]
    lines += [Text()] * (height > 12)

    count = max(height - len(lines) - len(worked) - (bool(worked) and height > 12), 1)
    first = min(max(cursor - count // 2, 0), max(len(rows) - count, 0))
    shown = rows[first : first + count]
    parts = {len(lines) + n: row.part for n, row in enumerate(shown)}
    drawn = _aligned(shown, WEIGHT_DIGITS if worked else 3, palette, cursor - first, width)
    for line, more in ((0, "↑" * (first > 0)), (-1, "↓" * (first + count < len(rows)))):
        drawn[line] = heading(width, drawn[line], f"{more} more" if more else "")
    lines += [*drawn, *[Text()] * (bool(worked) and height > 12), *worked]
    return beside([lines[:height]], [width], 0), parts


def _summary(trace: Trace, outline: Outline, step: Step, part: Part) -> list[str]:
    """Return a line on the whole of a layer that is too wide to list."""
    layer, units = trace.layers[part.layer], outline.widths[part.layer]
    if len(layer.units) == units or step.kind in ("update", "weight gradient", "softmax", "loss"):
        return []
    place = step.stage if part.layer == step.layer else -1
    stage = layer.stages[place - 1 if step.kind.startswith("back") and place > 0 else place]
    vector = stage.gradients if step.is_backward else stage.values
    zeros = f", and {vector.zeros:,} are 0" * bool(vector.zeros)
    return [
        f"Some of {units:,}, the strongest first. The norm of all is {brief(vector.norm)}{zeros}."
    ]


def _aligned(
    rows: Sequence[Row], digits: int, palette: Palette, lit: int | None = None, width: int = 1000
) -> list[Text]:
    """Write rows with their equals signs in line, unless that would not fit the width."""
    name_width = max(cell_len(row.name) for row in rows)
    results = [brief(row.result, digits) for row in rows]
    room = width - name_width - max(map(len, results)) - 6
    arithmetic_width = min(max(len(row.arithmetic) for row in rows), room)
    lines = []
    for n, (row, result) in enumerate(zip(rows, results, strict=True)):
        line = Text.assemble(
            (row.name, LIT if n == lit else ""), " " * (name_width - cell_len(row.name))
        )
        if row.arithmetic and arithmetic_width > 3:
            arithmetic = Text(row.arithmetic)
            arithmetic.highlight_regex(r"\[.*?\]", "dim")
            arithmetic.truncate(arithmetic_width, overflow="ellipsis", pad=True)
            line.append(" = ").append(arithmetic)
        ink = palette.ink(signed(row.result)[0]) if row.result else ""
        line.append(" = ").append(result, f"bold {ink}")
        lines.append(line.append(f"  {row.remark}" * bool(row.remark), "dim"))
    return lines


def _run_together(lines: list[Text], width: int) -> list[Text]:
    """Put short lines side by side, without their padding, where there is little height."""
    joined: list[Text] = []
    for line in lines:
        short = Text(" ").join(word for word in line.split(" ") if word)
        if joined and joined[-1].cell_len + short.cell_len + 3 <= width:
            joined[-1].append("   ").append(short)
        else:
            joined.append(short)
    return joined
