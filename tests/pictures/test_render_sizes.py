"""Every picture, down to the smallest room that a terminal can give it."""

from itertools import product

import pytest

from mlplab.data.dataset import load_dataset
from mlplab.pictures.compute.backprop import draw_trace
from mlplab.pictures.compute.fit import draw_fit
from mlplab.pictures.compute.network import draw_network
from mlplab.pictures.compute.snapshot import NetworkSnapshot
from mlplab.pictures.fit import sample_of
from mlplab.pictures.protocol import Part, PictureRequest
from mlplab.pictures.render import fit, tiles
from mlplab.pictures.render.backprop import explanation, step_view, trace_request
from mlplab.pictures.render.diagram import draw_diagram
from mlplab.pictures.render.inspector import inspector, with_detail
from mlplab.pictures.render.layout import side_by_side
from mlplab.pictures.render.pixels import Palette
from mlplab.pictures.render.scene import Outline, network_scene
from mlplab.pictures.render.steps import steps_of
from tests.support.runs import trained

SIZES = [(1, 1), (8, 3), (15, 13), (40, 1), (40, 6), (46, 12), (76, 18), (150, 30)]


def assert_within(lines, width, height):
    """In less room than this, a picture has only not to fail: the view crops it."""
    if width >= 40 and height >= 6:
        assert max(line.cell_len for line in lines) <= width
        assert len(lines) <= height


@pytest.mark.parametrize(
    "assignments",
    [
        "data.source=blobs model.hidden=9,3",
        "data.source=sine model.hidden=1",
        "data.source=peaks model.hidden=[]",
        "model.hidden=300,300 model.residual=true model.batch_norm=true model.dropout=0.25",
        f"model.hidden={','.join('3' * 30)} model.residual=true model.activation=leaky_relu",
    ],
)
def test_pictures_keep_within_their_room(assignments):
    run = trained(f"{assignments} data.samples=200 train.epochs=1")
    snapshot = NetworkSnapshot(run.settings, sample_of(load_dataset(run.settings.data)))
    snapshot.initialize()
    outline = Outline(run.settings, run.started.data)
    parts = [Part(0), Part(0, 0), Part(1), Part(1, 0, 0), Part(outline.last)]
    for size, palette in zip(SIZES, [Palette(), Palette("none")] * 4, strict=True):
        drawn = draw_fit(snapshot, fit.fit_request("sine" in assignments, *size))
        assert_within(fit.fit_view(drawn, "now", palette, *size).split("\n"), *size)

        layout = side_by_side(outline, *size)
        request = PictureRequest(subject="network", columns=layout.map_side if layout else 0)
        for part in parts:
            state = draw_network(snapshot, with_detail(request, outline, part, *size))
            scene = network_scene(outline, state, run.probes[-1], part)
            assert_within(draw_diagram(scene, palette, *size).lines(), *size)
            assert_within(inspector(scene, state.detail, run.probes, palette, *size), *size)

        trace = draw_trace(snapshot, trace_request(outline, *size))
        for step in {step.kind: step for step in steps_of(trace)}.values():
            explained = explanation(trace, outline, step, size[0])
            last = len(explained.rows) - 1
            lines, _ = step_view(trace, outline, step, explained, last, "9/9", palette, *size)
            assert_within(lines, *size)


def test_the_pages_reach_every_unit():
    for width, height in product((20, 80), (9, 40)):
        requests = [tiles.weights_request(30, 28, width, height, page) for page in range(30)]
        ranges = {unit_range for request in requests for unit_range in request.ranges}
        assert {first + n for first, units in ranges for n in range(units)} == set(range(30))
