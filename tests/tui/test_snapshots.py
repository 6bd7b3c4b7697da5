"""The main screens, as text, against the files in snapshots/.

After a change that is meant, rewrite the files and read the difference in git:

    UPDATE_SNAPSHOTS=1 pytest tests/tui/test_snapshots.py
"""

import difflib
import os
import re
from pathlib import Path

import pytest

from mlplab.cli.play import DEFAULT_PRESET
from mlplab.runs import workers
from mlplab.settings.presets import find_preset
from mlplab.tui.results import importance
from mlplab.tui.results.picture_view import PictureView
from mlplab.tui.results.view_area import ViewArea
from tests.support.made_up import (
    PictureWorker,
    measure_importance,
    store_fix,
    store_run,
    store_sweep,
)
from tests.support.playground import playground
from tests.support.runs import configured

SNAPSHOTS = Path(__file__).with_name("snapshots")
MOONS = configured("data.source=moons model.hidden=8,8 train.epochs=30")


@pytest.fixture(autouse=True)
def same_everywhere(monkeypatch, tmp_path):
    for name in ("NO_COLOR", "MLPLAB_NO_BRAILLE", "TEXTUAL_THEME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.setattr(workers, "Worker", PictureWorker)
    (tmp_path / "tables").mkdir()
    monkeypatch.chdir(tmp_path / "tables")


@pytest.fixture(params=[(80, 24), (120, 36)], ids=["80x24", "120x36"])
def size(request):
    return request.param


async def assert_snapshot(player, name):
    text = await finished_screen(player)
    width, height = player.app.size
    file = SNAPSHOTS / f"{width}x{height}" / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    stored = file.read_text(encoding="utf-8")
    changes = difflib.unified_diff(stored.split("\n"), text.split("\n"), str(file), "now")
    assert text == stored, "\n".join([*changes, __doc__])


async def finished_screen(player):
    """The screen once nothing is being read or drawn, with the scratch folder's path masked."""

    def is_busy():
        drawing = any(view._timer for view in player.app.playground.query(PictureView))
        return drawing or any(not worker.is_finished for worker in player.app.workers)

    await player.send()
    while is_busy():
        await player.until(lambda: not is_busy())
        await player.send()
    player.app.screen.refresh()  # behind a dialog that opens at start-up, it may still be blank
    await player.send()
    text = re.sub("(?<=╭─ )/.*?(?=╮)", lambda path: "FOLDER ".ljust(len(path[0]), "─"), player.text)
    return "".join(f"{line.rstrip()}\n" for line in text.split("\n"))


async def test_the_opening_screen_and_its_dialogs(size):
    async with playground(find_preset(DEFAULT_PRESET), size) as player:
        await assert_snapshot(player, "opening")
        for name, keys in {
            "help": ["?"],
            "presets": ["p"],
            "save": ["S"],
            "lesson-menu": ["j"],
            "code": ["c"],
            "palette": ["/", *"regul"],
            "data-picker": ["pagedown", "enter"],
            "more-settings": ["m"],
        }.items():
            await player.press(*keys)
            await assert_snapshot(player, name)
            await player.press("escape")


@pytest.mark.parametrize("source", ["moons", "mnist"])
async def test_each_tab_of_a_finished_run(size, source):
    run = store_run(0, source, configured(f"data.source={source}", MOONS))
    async with playground(size=size) as player:
        player.app.playground.follow(run)
        await player.sees("Finished")
        area, seen = player.app.screen.query_one(ViewArea), []
        await player.send()
        while area.current not in seen:
            seen.append(area.current)
            if source == "moons" or area.current in (
                "Network",
                "Weights",
                "Misclassified",
                "Confusion",
            ):
                await assert_snapshot(player, f"{source}-{area.current.lower()}")
            await player.press("f3")
        assert len(seen) == (5 if source == "moons" else 6)


async def test_inspecting_and_backpropagation(size):
    async with playground(size=size) as player:
        player.app.playground.follow(store_run(0, "moons", MOONS))
        await finished_screen(player)
        for name, keys in {
            "inspect-layer": ["i"],
            "inspect-weight": ["down", "w"],
            "backprop-sums": ["escape", "b", "right"],
            "backprop-gradient": ["b"],
            "backprop-update": ["end"],
        }.items():
            for key in keys:
                await player.press(key)
                await finished_screen(player)
            await assert_snapshot(player, name)


async def test_a_diagnosis_its_fix_and_the_history(size):
    faulty = store_run(0, "moons", MOONS, overfit=0.03)
    store_fix(faulty, store_run(1, "moons fixed", configured("model.dropout=0.5", MOONS)))
    async with playground(size=size) as player:
        player.app.playground.follow(faulty)
        await assert_snapshot(player, "faulty")
        for name, keys in {
            "diagnosis": ["f7"],
            "steer": ["escape", "f9"],
            "fix": ["escape", "ctrl+x"],
            "fixed": ["enter"],
            "history": ["f12"],
            "compare": ["space", "space", "c"],
            "export": ["/", *"export", "enter"],
        }.items():
            await player.press(*keys)
            await assert_snapshot(player, name)


async def test_a_sweeps_plan_and_board(size):
    store_sweep(0, MOONS)
    async with playground(size=size) as player:
        await player.press("f10")
        await assert_snapshot(player, "sweep-plan")
        await player.press("up", "enter")
        await assert_snapshot(player, "sweep-board")


async def test_the_table_dialogs(size):
    rows = (f"{40 + n * 7 % 90},{('north', 'south')[n % 2]},{100 + n * 3}\n" for n in range(100))
    Path("houses.csv").write_text("area,side,price\n" + "".join(rows))
    Path("older").mkdir()
    async with playground("data.source=houses.csv data.target=price", size) as player:
        await player.sees("category")
        await assert_snapshot(player, "columns")
        for name, keys in {
            "columns-role": ["down", "space"],
            "columns-split": ["escape", "s"],
            "columns-target": ["escape", "t"],
            "data-panel": ["escape", "escape", "pagedown"],
            "open-table": ["ctrl+o"],
        }.items():
            await player.press(*keys)
            await assert_snapshot(player, name)


async def test_a_table_with_a_rare_class_and_its_importance(size, monkeypatch):
    monkeypatch.setattr(importance, "run_module", measure_importance)
    settings = configured("data.source=loans.csv data.target=repaid", MOONS)
    async with playground(size=size) as player:
        player.app.playground.follow(store_run(0, "loans", settings, rare=True))
        await player.sees("Finished")
        player.app.screen.query_one(ViewArea).action_select("Importance")
        await player.sees("debt")
        await assert_snapshot(player, "importance")
