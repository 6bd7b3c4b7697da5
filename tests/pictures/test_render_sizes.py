"""Every picture, down to the smallest room that a terminal can give it."""

from itertools import product

import pytest

from mlplab.data.dataset import load_dataset
from mlplab.nn.initialization import initialize
from mlplab.pictures.compute.fit import draw_fit
from mlplab.pictures.compute.signals import draw_signals
from mlplab.pictures.compute.snapshot import NetworkSnapshot
from mlplab.pictures.compute.tiles import draw_units
from mlplab.pictures.render import fit, tiles
from mlplab.pictures.render.pixels import Palette
from mlplab.pictures.render.signals import (
    activations_request,
    activations_view,
    health_request,
    health_view,
)
from tests.support.runs import trained


@pytest.mark.parametrize("source", ["blobs", "sine"])
def test_pictures_keep_within_their_room(source):
    run = trained(f"data.source={source} model.hidden=9,3 train.epochs=1")
    data, palette = run.started.data, Palette()
    snapshot = NetworkSnapshot(run.settings, load_dataset(run.settings.data))
    initialize(snapshot.network, 0, run.settings, data)
    widths, ends = [data.inputs, 9, 3, data.outputs], (data.axes, data.classes)
    for size in product((1, 8, 15, 40, 75), (1, 3, 6, 13)):
        request = fit.fit_request(source == "sine", *size)
        views = [fit.fit_view(draw_fit(snapshot, request), "now", palette, *size)]
        request = tiles.units_request(widths, *size, page=1)
        maps = draw_units(snapshot, request)
        views += [tiles.units_view(maps, request, widths, ends, "now", palette, *size)]
        drawn = draw_signals(snapshot, health_request(3, *size))
        views += [health_view(run.probes, drawn, palette, *size)]
        request = activations_request(2, *size, page=1)
        drawn = draw_signals(snapshot, request)
        views += [activations_view(drawn, request, ["relu"] * 2, palette, *size)]
        for lines in (view.split("\n") for view in views if size[0] >= 40 and size[1] >= 6):
            assert max(line.cell_len for line in lines) <= size[0]
            assert len(lines) <= size[1]


def test_the_pages_reach_every_hidden_unit():
    widths = [2, 30, 5, 17, 9, 2]
    requests = [tiles.units_request(widths, 40, 12, page) for page in range(24)]
    ranges = {unit_range for request in requests for unit_range in request.ranges}
    seen = {(s.layer, unit) for s in ranges for unit in range(s.first, s.first + s.units)}
    assert seen == {(layer, unit) for layer in range(1, 5) for unit in range(widths[layer])}
