"""Pausing, stepping, steering and pacing from the playground, with real workers; and undo."""

from mlplab.runs.commands import COMMAND, Pace
from mlplab.runs.journal import Tail
from mlplab.settings.presets import find_preset
from tests.support.commands import mlplab
from tests.support.playground import playground
from tests.support.runs import curve, wait_for

SHORT = "data.samples=400 train.batch_size=110 train.epochs=4"  # three batches an epoch


async def test_stepping_steering_and_repeating_a_run():
    async with playground(SHORT) as player:
        await player.press("f9", "b")
        await player.sees("Paused before the first batch")
        await player.press("b")
        await player.sees("in epoch 1, after batch 1 of 3")
        await player.press("e", "e", "b")
        await player.sees("in epoch 3, after batch 1 of 3")
        assert len(player.run.epochs) == 2

        await player.press("right", "right", "down", "right")
        await player.until(lambda: player.run.settings_now.model.dropout == 0.1)
        await player.sees("lr=0.005")
        await player.press("space")
        await player.sees("Finished")
        assert [epoch.lr for epoch in player.run.epochs] == [0.001, 0.001, 0.005, 0.005]

        await player.press("up", "left", "m")
        await player.until(lambda: player.run.ended and len(player.run.epochs) == 8)
        steered = player.run
        assert [epoch.lr for epoch in steered.epochs[4:]] == [0.002] * 4
        assert player.form.settings == steered.settings
        assert player.form.settings.optimizer.lr == 0.001

        await player.press("escape", "f8", "f4")
        await player.sees("┊lr=0.005")
        await player.press("f8", "f5")
        await player.until(lambda: player.run.id != steered.id and player.run.ended)
        assert curve(player.run) == curve(steered)

        await player.fill("train.epochs", "2")
        assert player.form.settings.train.changes == ()
        await player.press("ctrl+z")
        assert player.form.settings == steered.settings


async def test_a_paced_run_left_paused_says_so_and_can_be_resumed():
    async with playground("train.epochs=100", paced=True) as player:
        await player.press("f5")
        await player.sees("slowed so you can watch")
        await player.sees("F5 Pause")
        await player.press("f5")
        await player.sees("F5 Go on")
        run = player.run
        await player.press("ctrl+g")
        sent = list(Tail(run.folder.commands_file, COMMAND.validate_json).read())
        assert (sent[0], sent[-1]) == (Pace(seconds=8), Pace(seconds=0))

        await player.press("ctrl+q")
        await player.sees("leave it paused")
        assert "paused" in mlplab("runs").stdout
        assert f"mlplab resume {run.id}" in mlplab("show", "last").stdout
        assert mlplab("resume", "last").exit_code == 0
        wait_for(run, lambda run: run.ended)
        assert len(run.epochs) == 100


async def test_undo_and_redo_go_by_whole_edits():
    async with playground() as player:
        first = player.form.settings
        await player.fill("optimizer.lr", "0.025")
        await player.press("ctrl+n")
        deeper = player.form.settings
        player.app.playground.load(find_preset("xor"))
        await player.fill("train.epochs", "e")

        await player.press("ctrl+z")
        assert player.form.settings == find_preset("xor").settings
        assert player.form.error is None
        await player.press("ctrl+z")
        assert (player.form.settings, player.app.playground.preset.name) == (deeper, "test")
        await player.press("ctrl+z", "ctrl+z")
        assert player.form.settings == first
        await player.press("ctrl+z")
        await player.sees("nothing to undo")
        await player.press("ctrl+y", "ctrl+y")
        assert player.form.settings == deeper

        await player.fill("train.seed", "7")
        await player.press("ctrl+y")
        await player.sees("nothing to redo")
