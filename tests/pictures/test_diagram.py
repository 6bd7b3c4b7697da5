"""What the diagram draws, from settings and from made-up numbers."""

import pytest

from mlplab.pictures.protocol import Part
from mlplab.pictures.render.diagram import draw_diagram
from mlplab.pictures.render.pixels import NEGATIVE, POSITIVE, Palette
from mlplab.pictures.render.scene import Outline, Scene
from tests.support.runs import configured


def text_of(assignments, size, **scene):
    scene = Scene(Outline(configured(assignments)), **scene)
    return "\n".join(line.plain for line in draw_diagram(scene, Palette(), *size).lines())


def one_edge(weight, palette):
    """The characters and the styles of the edge of a network with one weight."""
    outline = Outline(configured("data.source=sine model.hidden=[]"))
    canvas = draw_diagram(Scene(outline, {1: [[weight]]}), palette, 60, 9)
    cells = [cell for cell, target in canvas.targets.items() if target.part == Part(1, 0, 0)]
    return tuple(zip(*(canvas._cells[y][x] for x, y in cells), strict=True))


@pytest.mark.parametrize("depth", ["full", "256", "16", "none"])
def test_an_edge_shows_its_weights_sign_and_size(depth):
    palette = Palette(depth)
    looks = {weight: one_edge(weight, palette) for weight in (-1, -0.3, -0.1, 0, 0.1, 0.3, 1)}
    assert len(set(looks.values())) == len(looks)
    if depth == "none":
        assert "+" in looks[0.3][0] and "−" in looks[-0.3][0]
    else:
        assert {*looks[1][1]} == {palette.faded(POSITIVE, 1)}
        assert {*looks[-1][1]} == {palette.faded(NEGATIVE, 1)}


def test_a_large_network_is_blocks_with_its_operations_in_order():
    text = text_of(
        "data.source=mnist model.hidden=256,256 model.batch_norm=true model.dropout=0.5"
        " model.residual=true",
        (100, 24),
    )
    words = [
        "784 inputs",
        "─▸+",
        "784×256",
        "256×10",
        "batch norm",
        "softmax",
        "relu",
        "dropout 0.5",
    ]
    places = [text.index(word) for word in words]
    assert places == sorted(places)
    assert text.count("╰") == 3 and text.count("▸+") == 1 and "cross-entropy" in text


def test_of_too_many_layers_the_ends_and_the_selected_one_are_listed():
    text = text_of(f"model.hidden={','.join('4' * 49)}", (46, 7), selected=Part(17))
    assert [line.split()[0] for line in text.split("\n")[1:]] == [
        "in",
        "10",
        "17",
        "30",
        "40",
        "out",
    ]
    assert "45 not shown" in text


def test_a_table_that_has_not_been_read_has_no_made_up_shape():
    text = text_of("data.source=t.csv model.hidden=64", (60, 14))
    assert "?×64" in text and "64×?" in text and "softmax" not in text
