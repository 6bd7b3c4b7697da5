from textual.events import Key

from mlplab.runs.events import Ended
from mlplab.runs.folder import RunFolder
from mlplab.runs.labels import Label, read_label, write_label
from mlplab.runs.run import Run
from mlplab.settings.presets import find_preset
from mlplab.tui.common.curves import Curves
from tests.support.playground import playground
from tests.support.runs import configured, curve, run_folders, train_stack, trained


def three_runs():
    return [trained(f"train.epochs=4 optimizer.lr={lr}") for lr in (0.01, 0.1, 0.0001)]


def listed(player):
    return [summary.id for summary in player.app.screen.table.runs]


async def open_history(player, count):
    await player.press("f12")
    await player.sees(f"History · {count} run")


async def test_sort_filter_name_and_load():
    runs = three_runs()
    async with playground() as player:
        await open_history(player, 3)
        assert listed(player) == [run.id for run in runs[::-1]]
        await player.press(*"ssss")
        assert listed(player) == [run.id for run in sorted(runs, key=lambda r: r.best.val_loss)]

        await player.press("/", *"moons lr=0.01", "enter")
        assert listed(player) == [runs[0].id]
        await player.press("n", "end", "ctrl+u", *"[/x]", "down", *"keep", "enter")
        await player.sees("keep")
        assert "[/x]" in player.text
        assert read_label(runs[0].folder.path) == ("[/x]", "keep")

        await player.press("enter")
        await player.until(lambda: player.run)
        assert (player.run.id, player.form.settings) == (runs[0].id, runs[0].settings)


async def test_an_overlay_lists_what_differs_and_its_cursor_reads_each_run():
    runs = three_runs()
    async with playground() as player:
        await open_history(player, 3)
        await player.press("space", "down", "space", "c")
        await player.sees("What differs")
        lines = [line.strip("│ ").split() for line in player.text.split("\n")]
        assert ["lr", "0.0001", "0.01"] in lines
        assert "hidden" not in player.text
        await player.press("home", "right", "t")
        await player.sees("loss at 2")
        for run in runs[::2]:
            assert f"{run.epochs[1].train_loss:.4f}" in player.text
        await player.press("escape")
        await player.sees("2 selected")


async def test_long_names_can_be_told_apart_on_a_small_terminal():
    names = [f"week 1, two moons, as handed in by student {number}" for number in (11, 22, 33)]
    for run, name in zip(three_runs(), names, strict=True):
        write_label(run.folder.path, Label(name, ""))
    async with playground() as player:
        await open_history(player, 3)
        for name in names:
            await player.sees(f"{name[-10:]}  finished")
        await player.press("space", "space", "space", "c")
        await player.sees("What differs")
        for name in names:
            await player.sees(name)


async def test_a_filter_that_arrives_all_at_once_is_not_taken_for_commands():
    RunFolder.create(configured(), "run")
    async with playground() as player:
        await open_history(player, 1)
        for character in "/ds/n":
            player.app.post_message(Key(character.replace("/", "slash"), character))
        await player.until(lambda: player.app.screen.filter.value == "ds/n", 15)


async def test_a_click_chooses_a_run_and_a_double_click_loads_it():
    runs = three_runs()
    async with playground() as player:
        await open_history(player, 3)
        await player.pilot.click("RunTable", (20, 2))
        await player.sees(f"Run {runs[1].id}")
        await player.pilot.double_click("RunTable", (20, 3))
        await player.until(lambda: player.run)
        assert player.run.id == runs[0].id


async def test_eight_runs_fit_a_small_terminal_and_a_ninth_is_refused():
    train_stack([configured(f"train.epochs=2 train.seed={seed}") for seed in range(9)])
    async with playground() as player:
        await open_history(player, 9)
        await player.press(*["space"] * 9)
        await player.sees("At most 8")
        await player.press("c")
        await player.sees("What differs")
        await player.until(lambda: all(f"seed={n}" in player.text for n in range(1, 9)), 20)


async def test_delete_asks_first_and_a_damaged_run_can_only_be_deleted():
    run, damaged = trained("train.epochs=1"), RunFolder.create(configured(), "x")
    damaged.header_file.write_text("")
    async with playground() as player:
        player.app.playground.follow(run)
        await open_history(player, 2)
        await player.press("d", "enter", "end", "enter", "space", "r")
        assert (len(run_folders()), player.app.screen.table.selected) == (2, [])
        await player.press("d", "down", "enter")
        await player.sees("History · 1 run")
        await player.press("d", "down", "enter")
        await player.sees("No runs yet")
        assert (run_folders(), player.run) == ([], None)


async def test_an_interrupted_run_is_resumed_and_a_refused_one_is_only_shown():
    whole = trained("train.epochs=3")
    cut, refused = (RunFolder.create(whole.settings, name) for name in ("cut", "refused"))
    refused.record(Ended(status="failed", message="No such table.", refused=True))
    async with playground() as player:
        await open_history(player, 3)
        await player.press("enter")
        await player.until(lambda: player.run)
        await open_history(player, 3)
        await player.press("down", "r")
        await player.until(lambda: player.run.status == "finished")
        assert (player.run.id, curve(player.run)) == (cut.id, curve(whole))
        assert Run(refused).status == "failed"


async def test_the_playgrounds_own_curves_can_be_explored():
    run = trained("train.epochs=20")
    async with playground(size=(120, 36)) as player:
        player.app.playground.follow(run)
        await player.press("ctrl+f", "left", "left", "+", "s")
        await player.sees("epoch 19")
        assert f"{run.epochs[18].val_loss:.4f}" in player.text
        assert player.app.screen.query_one(Curves).viewport.window == (10, 20)
        await player.press("0", "escape")
        assert "epoch 19" not in player.text
        assert player.form.has_focus_within


async def test_a_report_is_written_from_the_history_and_spares_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [trained(f"data.source=sine train.epochs=2 train.seed={seed}") for seed in (0, 1)]
    (tmp_path / "notes").write_text("mine")
    async with playground() as player:
        await open_history(player, 2)
        await player.press("space", "space", "w", "end", "ctrl+u", *"~nobody-here/x", "enter")
        await player.sees("There is no folder")
        await player.press("end", "ctrl+u", *"notes", "enter")
        await player.sees("exists.")
        await player.press("end", *".html", "enter", "f1")
        await player.sees("Wrote")
        await player.until(lambda: player.app.screen.query("RunTable"))
    assert all(run.id in (tmp_path / "notes.html").read_text() for run in runs)
    assert (tmp_path / "notes").read_text() == "mine"


async def test_another_preset_does_not_inherit_the_run_on_show():
    run = trained("train.epochs=2")
    async with playground() as player:
        player.app.playground.follow(run)
        await player.sees("Finished")
        player.app.playground.load(find_preset("circles"))
        await player.sees("Press t to train")
        assert player.run is None
