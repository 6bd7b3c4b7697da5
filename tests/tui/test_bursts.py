"""Keys and clicks that arrive together do what they do one by one."""

import asyncio

import pytest
from textual.events import Paste

from mlplab.runs.folder import RunFolder
from mlplab.sweeps.store import sweep_ids
from mlplab.tui.common import input_queue
from mlplab.tui.common.dialog import Question
from tests.support.playground import clicks, playground
from tests.support.runs import configured, run_folders
from tests.support.terminal import Terminal


def screens(player):
    return [type(screen).__name__ for screen in player.app.screen_stack[1:]]


def test_bursts_in_a_real_terminal():
    with Terminal() as terminal:
        terminal.wait_for("F5 Train")
        terminal.press("down", "down", "up", "17")
        terminal.wait_for("Layer 2: 4 → 17")
        terminal.press("f2", "xor", "enter", "enter")
        terminal.wait_for("mlplab  xor")
        terminal.press("ctrl+q", "f5")
        assert terminal.wait_for_exit() == 0
    assert run_folders() == []


async def test_each_key_goes_to_the_field_that_the_last_one_reached():
    async with playground("model.hidden=8,8,8") as player:
        await player.press("down", "down", *"17", "up", *"5", "ctrl+n", *"6", "shift+up")
        assert player.form.settings.model.hidden == (8, 6, 5, 17)
        await player.press("ctrl+r", "ctrl+r", *"9", "tab", "enter", *"tanh", "enter", "tab", *".5")
        layers = player.form.settings.model.layers
        assert [(one.width, one.activation, one.dropout) for one in layers] == [
            (8, "relu", 0),
            (9, "tanh", 0.5),
        ]


async def test_a_dialog_is_answered_once_and_the_next_key_goes_to_what_was_behind_it():
    async with playground() as player:
        await player.press("f2", *"circles", "enter", "enter", *"7")
        assert (screens(player), player.app.playground.preset.name) == ([], "circles")
        assert player.form.settings.model.hidden[0] == 7

        answered = []
        player.app.push_screen(Question("Sure?", "", {"Yes": "yes"}), answered.append)
        await player.press("enter", "enter")
        assert (screens(player), answered) == ([], ["yes"])

        for key in ("f1", "f2", "f10", "f12", "ctrl+s", "ctrl+o", "ctrl+p"):
            await player.press(key, "escape", "escape", key)
            assert len(screens(player)) == 1
            await player.press("escape")


async def test_keys_wait_for_the_list_that_they_act_on():
    older, newer = (RunFolder.create(configured(), name) for name in ("older", "newer"))
    async with playground("train.epochs=1") as player:
        await player.press("f12", "d", "down", "enter", "enter")
        assert (run_folders(), player.run.id) == ([older], older.id)
        assert not newer.path.exists()

        await player.press("ctrl+p", *"save as", "enter", *"mine", "enter")
        assert player.app.playground.preset.name == "mine"

        await player.press("f10", "enter", "escape", "f10", "up", "enter")
        assert (screens(player), len(sweep_ids())) == (["SweepBoard"], 1)


async def test_a_table_and_its_target_can_be_typed_ahead(tmp_path, monkeypatch):
    monkeypatch.setattr(input_queue, "_MOST_READING_SECONDS", 90)  # however slow the machine
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(
        "a,b,c\n" + "".join(f"{n},{n % 2},{n % 5}\n" for n in range(50))
    )
    async with playground() as player:
        await player.press("ctrl+o", "enter", "b", "enter", "escape")
        assert (screens(player), player.form.settings.data.target) == ([], "b")


async def test_a_read_that_never_ends_does_not_lock_the_keyboard(monkeypatch):
    monkeypatch.setattr(input_queue, "_MOST_READING_SECONDS", 0.1)
    async with playground() as player:
        player.app.run_worker(asyncio.Event().wait(), group=input_queue.READING)
        await player.press("f1")
        assert screens(player) == ["Help"]


async def test_lists_can_be_paged_in_a_terminal_with_no_room_for_them():
    async with playground(size=(1, 1)) as player:
        for key in ("ctrl+p", "f2", "ctrl+o"):
            await player.press(key, "down", "pagedown", "pageup")
            assert len(screens(player)) == 1
            await player.press("escape")


async def test_a_triple_click_closes_a_toast():
    async with playground() as player:
        await player.press("ctrl+z")
        await player.sees("nothing to undo")
        await player.send(*clicks(*player.place_of("nothing to undo"), times=3))
        assert "nothing to undo" not in player.text


async def test_the_second_click_of_a_double_click_chooses_nothing_in_the_list_that_opened():
    async with playground(size=(80, 24)) as player:
        before = player.form.settings
        await player.send(*clicks(*player.place_of("relu      ▾"), times=2))
        assert (screens(player), player.form.settings) == (["Picker"], before)


@pytest.mark.parametrize("times", [1, 2, 3])
async def test_typing_or_pasting_after_a_click_replaces_the_value(times):
    async with playground("optimizer.lr=0.0006", size=(120, 50)) as player:
        x, y = player.place_of("0.0006")
        await player.send(*clicks(x + 3, y, times))
        await player.press(*"10")
        assert player.form.settings.optimizer.lr == 10
        await player.send(*clicks(x + 1, y, times), Paste("0.5"))  # it has the focus by now
        assert player.form.settings.optimizer.lr == 0.5


async def test_the_palette_is_not_opened_again_from_the_help_above_it():
    async with playground() as player:
        await player.press("ctrl+p", "f1", "ctrl+p")
        assert screens(player) == ["CommandPalette", "Help"]
