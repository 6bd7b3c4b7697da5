from tests.support.playground import playground
from tests.support.tables import houses, saved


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
        assert f"{player.run.started.parameters:,} parameters" in player.text
