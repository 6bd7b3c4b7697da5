"""A table of the user's own: its columns, its recipe and its importance."""

from mlplab import api
from mlplab.export.importance import permutation_importance
from mlplab.settings.edit import change, differences
from tests.support.playground import playground
from tests.support.runs import run_folders
from tests.support.tables import houses, saved
from tests.support.terminal import Terminal


async def test_from_a_file_to_a_confusion_matrix(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    table = houses().rename(columns={"tax": "[/x] tax"})
    saved(table.assign(kind=table.kind + " [b]"), tmp_path / "data" / "sales [1].csv")
    monkeypatch.chdir(tmp_path)
    async with playground() as player:
        await player.press("ctrl+o")
        await player.sees("data/")
        await player.press(*"data", "enter")
        await player.sees("sales [1].csv")
        await player.press("enter")
        await player.sees("The column to predict")
        await player.press(*"kind", "enter")
        await player.sees("gaps filled")
        assert "[/x] tax" in player.text
        assert player.run is None
        await player.press("enter")
        await player.until(lambda: player.run and player.run.ended)
        player.app.playground.query_one("ViewArea").action_select("Confusion")
        await player.sees("Recall")
        assert "house [b]" in player.text
        assert f"{player.run.started.parameters:,} params" in player.text

        by_command = api.choose_preset("data/sales [1].csv", {}, "kind")
        assert differences(player.run.settings, by_command.settings) == {}
        low, high = player.run.metrics.interval
        assert f"({low:.1%} to {high:.1%})" in player.text.splitlines()[0]

        assert not player.app.workers  # importance is not measured until it is shown
        await player.press("f3")
        first = permutation_importance(player.run).columns[0]
        await player.sees(f"{first.importance:.3f} ± {first.std:.3f}")
        assert first.name == "area" and "[/x] tax" in player.text


async def test_roles_the_split_and_the_target_are_chosen_from_lists(tmp_path):
    table = saved(houses().assign(shop=[n // 5 for n in range(200)]), tmp_path / "t.csv")
    named = f"data.source={table} data.target=price data.ignore=AREA train.epochs=1"
    async with playground(named) as player:
        await player.sees("Split at random")
        await player.press("down", "down", "space", "home", "enter")  # area comes back
        await player.press("down", "space", "down", "down", "enter")  # tax is left out
        await player.press("end", "space", "down", "enter")  # shop is a category
        await player.press("s", "end", "enter", *"town", "enter")
        await player.sees("neither dates nor numbers")
        await player.press("s", "up", "enter", *"shop", "enter", "t", *"kind", "enter", "enter")
        await player.until(lambda: player.run and player.run.started)
        data = player.run.settings.data
        assert (data.target, data.ignore, data.categories) == ("kind", ("tax",), ("shop",))
        assert (data.split, data.split_by) == ("group", "shop")
        assert player.run.settings.train.epochs == 1  # a preset is not resized


async def test_the_recipe_follows_the_target_but_keeps_what_was_edited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(houses(), tmp_path / "t.csv")
    async with playground() as player:
        await player.press("ctrl+o", "enter")
        await player.sees("The column to predict")
        await player.press("escape", "escape", *"33")
        player.form.put(change(player.form.settings, {"optimizer.name": "sgd"}))
        await player.press("ctrl+t")
        await player.sees("The column to predict")
        await player.press(*"kind", "enter")
        await player.sees("Split at random")
        await player.press("escape")
        edits = {"model.hidden": [33, 64, 64], "optimizer.name": "sgd"}
        assert player.form.settings == api.choose_preset("t.csv", edits, "kind").settings

        await player.press("ctrl+t", "t")
        await player.sees("The column to predict")
        await player.press(*"price", "enter")
        await player.sees("Split at random")
        await player.press("escape")
        assert player.form.settings == api.choose_preset("t.csv", edits, "price").settings
        await player.press("ctrl+z")
        assert player.form.settings == api.choose_preset("t.csv", edits, "kind").settings


def test_the_recipe_keeps_what_the_command_line_set(tmp_path):
    table = saved(houses(), tmp_path / "t.csv")
    with Terminal(str(table), "--set", "train.epochs=2") as terminal:
        terminal.wait_for("The column to predict")
        terminal.press("kind", "enter", "enter")
        terminal.wait_for("Finished")
    [folder] = run_folders()
    expected = api.choose_preset(str(table), {"train.epochs": 2}, "kind")
    assert folder.header().settings == expected.settings
