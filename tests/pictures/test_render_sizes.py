"""Every picture, down to the smallest room that a terminal can give it."""

from itertools import product

import pytest

from mlplab.data.dataset import load_dataset
from mlplab.nn.initialization import initialize
from mlplab.pictures.compute.fit import draw_fit
from mlplab.pictures.compute.signals import draw_signals
from mlplab.pictures.compute.snapshot import NetworkSnapshot
from mlplab.pictures.compute.tiles import draw_units
from mlplab.pictures.render import activations, fit, health, tiles
from mlplab.pictures.render.pixels import Palette
from tests.support.runs import trained


@pytest.mark.parametrize("source", ["blobs", "sine"])
def test_pictures_keep_within_their_room(source):
    run = trained(f"data.source={source} model.hidden=9,3 train.epochs=1")
    data, palette = run.started.data, Palette()
    studio = NetworkSnapshot(run.settings, load_dataset(run.settings.data))
    initialize(studio.network, 0, run.settings, data)
    widths, ends = [data.inputs, 9, 3, data.outputs], (data.axes, data.classes)
    for size in product((1, 8, 15, 40, 75), (1, 3, 6, 13)):
        wish = fit.fit_wish(source == "sine", *size)
        views = [fit.fit_view(draw_fit(studio, wish), "now", palette, *size)]
        wish = tiles.units_wish(widths, *size, page=1)
        maps = draw_units(studio, wish)
        views += [tiles.units_view(maps, wish, widths, ends, "now", palette, *size)]
        signals = draw_signals(studio, health.health_wish(3, *size))
        views += [health.health_view(run.probes, signals, palette, *size)]
        wish = activations.activations_wish(2, *size, page=1)
        signals = draw_signals(studio, wish)
        views += [activations.activations_view(signals, wish, ["relu"] * 2, palette, *size)]
        for lines in (view.split("\n") for view in views if size[0] >= 40 and size[1] >= 6):
            assert max(line.cell_len for line in lines) <= size[0]
            assert len(lines) <= size[1]


def test_the_pages_reach_every_hidden_unit():
    widths = [2, 30, 5, 17, 9, 2]
    wishes = [tiles.units_wish(widths, 40, 12, page) for page in range(24)]
    shelves = {shelf for wish in wishes for shelf in wish.shelves}
    seen = {(s.layer, unit) for s in shelves for unit in range(s.first, s.first + s.units)}
    assert seen == {(layer, unit) for layer in range(1, 5) for unit in range(widths[layer])}
