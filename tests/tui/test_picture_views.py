"""The pictures in the playground, drawn by real workers."""

import numpy as np
import pandas as pd
import pytest

from mlplab.pictures.protocol import Blank, requests_folder
from mlplab.pictures.render.pixels import NEGATIVE, POSITIVE, Palette
from mlplab.tui.results.picture_view import PictureView
from mlplab.tui.results.view_area import ViewArea
from tests.support.made_up import store_run
from tests.support.playground import playground
from tests.support.runs import configured, trained
from tests.support.tables import saved, trained_on


async def test_the_boundary_is_there_from_the_start_and_follows_the_run():
    async with playground("data.source=blobs train.epochs=100000") as player:
        area = player.app.screen.query_one(ViewArea)
        await player.press("f3")
        await player.sees("● A  ■ B  ▲ C  ◆ D")
        assert list(area.titles) == ["Network", "Boundary", "Curves", "Backprop"]
        await player.press("f5")
        fit = area.views["Boundary"]
        await player.sees(" epoch ")
        await player.until(lambda: fit._picture and fit._picture.epoch)
        first = fit._picture.epoch
        await player.until(lambda: fit._picture.epoch > first)
        assert "Loss" in player.text

        await player.press("f3")
        await player.sees("Accuracy")
        await player.until(lambda: not list(requests_folder(player.run.folder).glob("*.request")))


async def assert_every_picture_fits(player, run, expected):
    area = player.app.screen.query_one(ViewArea)
    player.app.playground.follow(run)
    await player.send()
    pictures = [name for name in area.titles if isinstance(area.views[name], PictureView)]
    assert {area.titles[name] for name in pictures} == {*expected.split(), "Network", "Backprop"}
    for name in pictures:
        area.action_select(name)
        view = area.views[name]
        await player.until(
            lambda view=view: (
                view._picture
                and view._picture_of[0] == run.id
                and view._drawn_for == view._subject()
                and not view._timer
            )
        )
        assert isinstance(view._picture.content, Blank) == (run.status == "diverged")
        lines = view.draw(*view.size).split("\n")
        assert len(lines) <= view.size.height
        assert max(line.cell_len for line in lines) <= view.size.width
        assert f" {area.titles[name]} " in player.text.splitlines()[1]
        assert "\x1b" not in player.text


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_odd_networks_and_tables_fit(size, tmp_path):
    x = np.random.default_rng(0).uniform(0, 12, 300)
    labels = [f"[/x]\x1b[31m猫 {int(value)}" for value in x]
    table = saved(pd.DataFrame({"[b]深さ" * 9: x, "y": labels}), tmp_path / "t.csv")
    cases = {
        "model.hidden=[] data.source=peaks": "Surface",
        "model.hidden=1 data.source=sine": "Fit",
        "model.hidden=4096 model.init=zeros": "Boundary",
        f"model.hidden={','.join('4' * 50)}": "Boundary",
        "data.source=peaks optimizer.name=sgd optimizer.lr=1000": "Surface",
    }
    async with playground(size=size) as player:
        for assignments, expected in cases.items():
            run = trained(f"train.epochs=1 {assignments}")
            await assert_every_picture_fits(player, run, expected)
        run = trained_on(table, "y", "train.epochs=2")
        await assert_every_picture_fits(player, run, "Boundary")


@pytest.mark.fashion
async def test_images_fit_at_any_size():
    run = trained("data.source=fashion-mnist data.train_size=200 model.hidden=[] train.epochs=1")
    async with playground() as player:
        await assert_every_picture_fits(player, run, "Weights Misclassified")
        area = player.app.screen.query_one(ViewArea)
        area.action_select("Weights")
        await player.sees("T-shirt")
        await player.pilot.resize_terminal(200, 50)
        await assert_every_picture_fits(player, run, "Weights Misclassified")


@pytest.mark.parametrize("depth", ["full", "256", "16", "none"])
def test_hues_and_strengths_differ_with_any_number_of_colours(depth):
    palette = Palette(depth)
    assert len({palette.swatch((hue, 0.5)) for hue in range(8)}) == 8
    ramp = {
        palette.swatch((hue, strength)) for hue in (NEGATIVE, POSITIVE) for strength in (0.3, 0.9)
    }
    assert len(ramp) == 4


async def test_a_tab_is_drawn_when_it_is_opened_after_the_form_has_scrolled():
    run = store_run(0, "loans", configured("data.source=loans.csv data.target=repaid"))
    async with playground() as player:
        player.app.playground.follow(run)
        await player.press("pagedown", *["down"] * 12)
        player.app.screen.query_one(ViewArea).action_select("Confusion")
        await player.sees("Recall")
