"""Every edit gets an answer: the earlier run, live mode, the code, and a form that is kept."""

import pytest
import torch

from mlplab import api
from mlplab.data.sources import SourceShape
from mlplab.export.script import training_source
from mlplab.runs.labels import Label, write_label
from mlplab.settings.presets import find_preset
from mlplab.tui.playground.new_data import with_source
from mlplab.tui.playground.saved_form import saved_form
from tests.support.playground import playground
from tests.support.runs import configured, run_folders
from tests.support.tables import houses, saved
from tests.support.terminal import Terminal

QUICK = "model.hidden=4 data.samples=200 train.epochs=2"


async def finished(player, hidden):
    await player.until(lambda: player.run and player.run.settings.model.hidden == hidden)
    await player.until(lambda: player.run.status == "finished")
    return player.run


async def test_any_edit_is_compared_with_the_run_before_it_but_other_data_is_not():
    async with playground(QUICK, size=(120, 36)) as player:
        await player.press("t")
        first = await finished(player, (4,))
        await player.press("right", "t")
        second = await finished(player, (5,))
        await player.sees("model.hidden [4] → [5]")
        await player.sees(f"{first.best.val_score:.1%} → {second.best.val_score:.1%}")

        await player.press("t")  # the same again
        await player.until(lambda: player.run is not second and player.run.ended)
        assert player.session.watched.previous is first

        await player.press("pagedown", "right")
        assert player.run is None
        await player.press("t")
        assert player.run and player.session.watched.previous is None


async def test_live_mode_retrains_a_cheap_network_and_leaves_few_runs():
    async with playground(QUICK) as player:
        await player.press("t")
        by_hand = await finished(player, (4,))
        await player.press("a", "right")
        named = await finished(player, (5,))
        write_label(named.folder.path, Label("mine", ""))
        for width in (6, 7, 8, 12):
            await player.press("right")
            last = await finished(player, (width,))
        before = player.session.watched.previous
        assert before.settings.model.hidden == (8,)
        assert set(run_folders()) == {run.folder for run in (by_hand, named, before, last)}

        player.form.put(configured("train.epochs=5000", player.form.settings))
        await player.sees("Too big")
        assert player.run is last
    assert set(run_folders()) == {run.folder for run in (by_hand, named, last)}


def test_the_form_survives_a_hang_up_and_a_named_preset_overrules_it(home):
    with Terminal("xor") as terminal:
        terminal.wait_for("F5 Train")
        terminal.press("37")
        terminal.wait_until(lambda: saved_form() and saved_form().settings.model.hidden == (37,))
        terminal.hang_up()
    with Terminal() as terminal:
        terminal.wait_for("Layer 1: 2 → 37")
        terminal.wait_for("xor*")
        terminal.press("u")
        terminal.wait_for("Layer 1: 2 → 8")
    with Terminal("circles") as terminal:
        terminal.wait_for("mlplab  circles")
    (home / "playground" / "form").write_text('{"settings": {"model": {"hidden": [0]}}}')
    assert saved_form() is None


async def test_other_data_leaves_the_name_the_lesson_and_the_rate_behind_until_undone():
    spirals = find_preset("spirals")
    async with playground(spirals) as player:
        await player.fill("train.batch_size", "17")
        before = player.form.settings
        assert "Lesson: spirals" in player.text
        await player.press("/", *"dataset", "enter", "enter", *"sine", "enter")
        assert "spirals" not in player.text
        after = player.form.settings
        assert (after.model, after.train.batch_size) == (spirals.settings.model, 17)
        assert (after.optimizer.lr, after.data.samples) == (0.01, 2000)
        await player.press("u")
        assert player.form.settings == before
        assert "Lesson: spirals" in player.text


@pytest.mark.parametrize("name", ["welcome", "fashion-best", "sine"])
def test_any_form_can_go_to_any_data_and_keeps_its_edited_layers(name):
    preset = find_preset(name)
    edits = "model.hidden=7,6,5 model.activation=tanh,relu,elu model.dropout=0.1"
    edits += " data.augment=rotate" if name == "fashion-best" else ""
    form = configured(
        edits + (" data.features=product" if name == "welcome" else ""), preset.settings
    )
    for source in ("sine", "mnist", "xor", "kmnist"):
        preset, form = with_source(preset, form, source)
        assert (preset.name, form.data.source, form.model.hidden) == (source, source, (7, 6, 5))


async def test_a_recipe_follows_a_target_that_is_typed_in_the_data_panel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(houses(1000), tmp_path / "t.csv")
    async with playground() as player:
        await player.press("o", "enter")
        await player.sees("The column to predict")
        await player.press(*"kind", "enter")
        await player.sees("Split at random")
        await player.press("escape")
        classifying = player.form.settings
        await player.fill("data.target", "price")
        await player.press("f5")
        await player.until(lambda: player.run)
        assert player.run.settings == api.choose_preset("t.csv", {}, "price").settings
        assert player.run.settings.optimizer.lr != classifying.optimizer.lr


async def test_locked_settings_refuse_every_kind_of_edit():
    async with playground("model.hidden=8,4") as player:
        before = player.form.settings
        player.form.set_locked(["model.hidden", "data.source"])
        await player.press("9", "right", "n", "N", "shift+down", "pagedown", "right")
        await player.sees("has locked data.source")
        assert player.form.settings == before
        await player.fill("model.dropout", ".5")
        assert player.form.settings.model.dropout == (0.5, 0)


async def test_the_code_follows_the_form():
    async with playground("model.hidden=8", size=(160, 50)) as player:
        await player.press("c")
        assert "nn.Linear(2, 8), nn.ReLU())" in player.text
        await player.press("tab", *"32", "tab", "tab", *".5")
        assert "nn.Linear(2, 32), nn.ReLU(), nn.Dropout(0.5))" in player.text
        await player.press("c")
        assert "nn.Linear" not in player.text


@pytest.mark.parametrize(
    ("assignments", "outputs"),
    [
        ("model.hidden=6,6 model.residual=true optimizer.schedule=cosine train.loss=mse", 3),
        ("model.batch_norm=true optimizer.averaging=0.2 optimizer.name=sgd", 1),
    ],
)
def test_the_code_runs_as_it_is_shown(assignments, outputs):
    settings = configured(f"{assignments} optimizer.lr=0.02 train.epochs=20")
    names = {}
    exec(training_source(settings, SourceShape(2, outputs)), names)
    torch.manual_seed(0)
    layers, x = names["make_layers"](), torch.randn(200, 2)
    y = x[:, :1] if outputs == 1 else (x > 0).sum(1)
    count = sum(weights.numel() for weights in layers.parameters())
    assert count == sum(settings.model.parameter_counts(2, outputs))
    before = names["criterion"](layers(x), y)
    names["fit"](layers, x, y, x, y)
    assert names["criterion"](layers(x), y) < before / 2
