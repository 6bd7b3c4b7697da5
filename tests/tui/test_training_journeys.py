"""Training from the playground, with real workers."""

from mlplab.runs.run import Run
from mlplab.settings.presets import find_preset
from tests.support.playground import playground
from tests.support.runs import run_folders, wait_for

ENDLESS = "train.epochs=100000"


async def test_a_fault_is_found_and_shown_at_every_size():
    async with playground(find_preset("broken-vanishing")) as player:
        await player.press("f5")
        await player.sees("Finished")
        finding = player.session.watched.findings[0]
        assert finding.code == "vanishing_gradients"
        await player.sees(finding.title[:20])
        await player.press("f3")
        await player.sees(f"{player.run.epochs[-1].val_score:.1%}")
        await player.press("f7")
        await player.sees(f"→ {finding.remedies[0].title[:15]}")
        await player.press("escape", "f4")
        await player.sees("Loss (log)")
        await player.press("f4", "f4")

        for size in ((20, 5), (120, 36), (1, 1), (200, 50)):
            await player.pilot.resize_terminal(*size)
        await player.sees("Loss (log)")

        player.app.playground.load(find_preset("broken-nan"))
        await player.press("f5")
        await player.sees("Diverged")
        await player.sees(player.session.watched.findings[0].title[:20])


async def test_stopping_restarting_and_a_worker_that_dies():
    async with playground(ENDLESS) as player:
        await player.press("f5")
        await player.sees(" left")
        first = player.run
        await player.press("f5")
        await player.sees("Paused")
        assert player.run is first

        await player.press("8", "f5")
        await player.until(lambda: player.run is not first and player.run.epochs)
        assert player.run.settings.model.hidden == (8, 64)
        assert Run(first.folder).status == "stopped"

        player.session.worker.process.kill()
        await player.sees("Interrupted")
        await player.press("f5")
        await player.sees(" left")
        await player.press("f6")
        await player.sees("Stopped")
        assert player.run.folder.weights_file.exists()

        await player.press("f5")
        await player.sees(" left")
        await player.press("ctrl+q")
        await player.sees("still training")
        last = Run(player.run.folder)
        worker = player.session.worker
        player.session.worker = None  # so that it is left to end by itself
        await player.press("down", "enter")
    worker.close()
    wait_for(last, lambda run: run.ended)
    assert last.status == "stopped"


async def test_a_long_run_is_not_stopped_without_asking(monkeypatch):
    monkeypatch.setattr("mlplab.tui.playground.training._LONG_RUN_SECONDS", 0)
    async with playground(ENDLESS) as player:
        await player.press("f5")
        first, worker = player.run, player.session.worker
        try:
            await player.press("8", "f5")
            await player.sees("Train both")
            await player.press("down", "enter")
            await player.until(lambda: player.run is not first and player.run.epochs)
            assert Run(first.folder).status == "running"
        finally:
            worker.process.kill()


async def test_a_refusal_marks_its_field_and_leaves_no_run():
    async with playground("train.epochs=2") as player:
        await player.press("f5")
        await player.sees("Finished")
        kept = player.run
        await player.fill("data.samples", "1000000000")
        await player.fill("model.hidden", "10000000")
        await player.press("f5")
        await player.sees("✗ ")
        assert "memory" in str(player.form.error)
        assert player.app.focused.key.name == player.form.error.key
        assert player.run is kept
        assert run_folders() == [kept.folder]
