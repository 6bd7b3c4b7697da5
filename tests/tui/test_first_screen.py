"""What a newcomer meets: few settings, plain keys, described choices and the palette."""

from pathlib import Path

import pytest
from textual.events import MouseScrollDown, MouseScrollUp

from mlplab.cli.play import DEFAULT_PRESET
from mlplab.export.formats import FORMATS
from mlplab.settings.choices import MEANINGS
from mlplab.settings.keys import keys
from mlplab.settings.presets import find_preset
from mlplab.tui.common.actions import ACTIONS, EVERYWHERE
from mlplab.tui.history.export import format_picker
from mlplab.tui.playground.palette import PaletteEntries
from tests.support.playground import clicks, mouse_event, playground
from tests.support.runs import run_folders, trained

NETWORK = [*"256", "down", *"128", "up", "up", "tab", "tab", *"0.3"]
DATA = ["pagedown", "enter", *"fa", "enter"]


@pytest.mark.fashion
@pytest.mark.parametrize("typed", [[*NETWORK, *DATA, "t"], [*DATA, "pageup", *NETWORK, "t"]])
async def test_a_network_with_dropout_trains_on_fashion_within_25_keys(typed):
    assert len(typed) <= 25
    async with playground(find_preset(DEFAULT_PRESET)) as player:
        await player.press(*typed)
        await player.until(lambda: player.run and player.run.started)
        settings = player.run.settings
        assert (settings.data.source, settings.model.dropout) == ("fashion-mnist", 0.3)
        assert player.run.started.parameters == 785 * 256 + 257 * 128 + 129 * 10
        assert (settings.model.activation, settings.optimizer.lr) == ("relu", 0.001)


async def test_the_opening_network_is_small_and_learns_in_its_first_epochs():
    run = trained(base=find_preset(DEFAULT_PRESET).settings)
    assert max(run.settings.model.hidden) <= 5
    assert run.epochs[7].val_score > 0.95  # two seconds in, as the playground paces it


async def test_the_main_settings_come_first_with_any_unusual_one_and_a_key_shows_the_rest():
    async with playground("optimizer.clip_norm=3 train.epochs=1", size=(120, 60)) as player:
        assert "learning rate" in player.text and "clip norm" in player.text
        assert "weight decay" not in player.text
        await player.press("m")
        assert "weight decay" in player.text and "batch norm" in player.text
        await player.send(*clicks(*player.place_of("Fewer settings")))
        assert "weight decay" not in player.text

        await player.send(*clicks(*player.place_of("▶ Train")))
        await player.sees("Finished")


def test_every_action_on_a_function_or_control_key_has_a_plain_key_too():
    others = [one.title for one in (*ACTIONS, *EVERYWHERE) if one.keys and len(one.key_label) > 1]
    assert others == ["Move layer up", "Move layer down"]


async def test_letters_are_keys_except_in_text_and_the_key_bar_shows_which_work():
    async with playground("data.source=mnist", size=(160, 50)) as player:
        for key, screen in {"?": "Help", "p": "PresetBrowser", "h": "History"}.items():
            await player.press(key)
            assert type(player.app.screen).__name__ == screen
            await player.press("escape")
        await player.press("p", "?")
        assert type(player.app.screen).__name__ == "Help"
        await player.press("?", "escape")
        assert "p Presets" in player.text

        await player.fill("data.train_size", "none")
        await player.fill("data.augment", "flip, shift")
        await player.press("c")  # it begins no word that this field takes
        assert player.form.settings.data.augment == ("flip", "shift")
        assert "nn.Linear" in player.text

        await player.fill("data.folder", "pt?")
        assert player.form.settings.data.folder == "pt?"
        assert "F2 Presets" in player.text and "F1 Help" in player.text
        assert not run_folders()


def test_every_choice_is_described():
    lists = {name: key.choices for name, key in keys().items() if len(key.choices) > 1}
    missing = [(k, one) for k in lists for one in lists[k] if one not in MEANINGS.get(k, {})]
    assert missing == []
    assert tuple(format_picker().meanings) == FORMATS


async def test_a_picker_takes_unlisted_text_only_if_it_is_valid():
    async with playground() as player:
        before = player.form.settings
        await player.press("tab", "enter")
        assert "Gradients vanish" in player.text
        await player.press(*"rleu", "enter")
        assert "Did you mean relu?" in player.text
        await player.press("escape", "pagedown", "enter", *"nowhere.csv", "enter")
        assert "There is no file nowhere.csv" in player.text
        await player.press("escape", "/", *"gpu", "enter", "enter", *"cuda:1", "enter")
        assert (player.form.settings.model, player.form.settings.data) == (
            before.model,
            before.data,
        )
        assert player.form.settings.train.device == "cuda:1"

        await player.press("/", *"features", "enter", "enter", *"sin", "enter", "enter", "enter")
        assert player.form.settings.data.features == ("squares", "sines")


async def test_numbers_are_nudged_by_keys_and_the_wheel_and_one_edit_sets_all_layers():
    async with playground("model.hidden=8,20 optimizer.lr=0.003", size=(120, 36)) as player:
        await player.press("left", "-", "up")
        assert player.form.settings.model.hidden == (6, 20)
        await player.press("+")  # each from its own width
        assert player.form.settings.model.hidden == (7, 24)
        await player.press(*"12", "tab", "right", "tab", "left", "right", "right")
        model = player.form.settings.model
        assert (model.hidden, model.activation, model.dropout) == ((12, 12), "leaky_relu", 0.2)

        place = player.place_of("0.003")
        for turn, rate in ((MouseScrollUp, 0.005), (MouseScrollDown, 0.002)):
            await player.send(mouse_event(turn, *place, button=0))
            assert player.form.settings.optimizer.lr == rate
        await player.press(*"1e-4")
        assert player.form.settings.optimizer.lr == 1e-4


async def test_the_palette_finds_settings_by_their_usual_names():
    usual = {
        "dropout": "model.dropout",
        "early stop": "train.patience",
        "lr": "optimizer.lr",
        "learning rate": "optimizer.lr",
        "L2": "optimizer.weight_decay",
        "batchnorm": "model.batch_norm",
        "batch size": "train.batch_size",
        "skip connection": "model.residual",
        "cross validation": "data.folds",
        "neurons": "model.hidden",
        "dataset": "data.source",
    }
    async with playground() as player:
        palette = PaletteEntries(player.app.screen)
        for query, key in (usual | {name: name for name in keys()}).items():
            best = max([hit async for hit in palette.search(query)])
            assert str(best.text).endswith(key), query
        await player.press("/", *"early stop", "enter", "7", "/", *"dropout", "enter", *".5")
        settings = player.form.settings
        assert (settings.train.patience, settings.model.dropout) == (7, 0.5)


async def test_the_palette_exports_and_predicts_and_replaces_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("new.csv").write_text("x1,x2\n0,0\n1,1\n")
    run = trained("train.epochs=2")
    async with playground() as player:
        player.app.playground.follow(run)
        await player.press("/", *"predict", "enter", *"new", "enter", "enter")
        await player.sees("Wrote")
        written = Path("new-predictions.csv").read_text()
        assert len(written.splitlines()) == 3

        await player.press(
            "/", *"export", "enter", *"csv", "enter", *"new-predictions.csv", "enter"
        )
        await player.sees("exists.")
        assert Path("new-predictions.csv").read_text() == written
        await player.press(*"epochs.csv", "enter")
        await player.until(Path("epochs.csv").exists)
        assert "val_loss" in Path("epochs.csv").read_text()


async def test_the_hint_names_the_keys_of_a_choice_and_live_mode_explains_itself():
    async with playground("model.hidden=4") as player:
        await player.sees("Tab: next column")
        assert "Enter opens the list" not in player.text
        await player.press("tab")
        await player.sees("Enter opens the list")
        await player.press("a")
        await player.sees("Live mode: each edit")
