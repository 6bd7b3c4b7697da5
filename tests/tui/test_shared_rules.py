"""The playground refuses what the commands refuse, and stops no work that is not its own."""

import pytest

from mlplab import api
from mlplab.runs.events import Ended
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.settings.presets import find_preset
from mlplab.settings.sweep_plan import Plan
from tests.support.playground import playground
from tests.support.runs import configured, run_folders, trained
from tests.support.tables import houses, saved


@pytest.fixture
def stalled_worker(monkeypatch):
    """A live worker that never gets its jobs, which therefore stay running."""
    worker = Worker()
    monkeypatch.setattr(worker, "submit", lambda job, **arguments: None)
    yield worker
    worker.process.kill()
    worker.process.wait()


def commands_sent(run):
    file = run.folder.commands_file
    return file.read_text() if file.exists() else ""


async def test_a_sweeps_run_is_neither_stopped_by_new_settings_nor_steered(stalled_worker):
    sweep = api.start_sweep(configured(), Plan(seeds=2), "sweep", stalled_worker)
    async with playground() as player:
        await player.sees("Pick it up")
        await player.press("escape", "f12", "enter")
        member = player.run
        assert member.id in [run.id for run in sweep.runs]
        for key in ("space", "right", "m"):
            player.app.clear_notifications()
            await player.press("f9", key, "escape")
            await player.sees("steered")
        await player.press("ctrl+g", *"5", "f5")
        assert player.run.id != member.id
        assert player.run.settings.model.hidden[0] == 5
        assert commands_sent(member) == ""


async def test_a_run_from_another_terminal_is_not_stopped_unasked(stalled_worker):
    run = api.start_run(configured(), "theirs", stalled_worker)
    async with playground() as player:
        await player.sees("Pick it up")
        await player.press("enter", *"5", "f5")
        await player.sees("Train both")
        await player.press("escape", "ctrl+x")
        await player.sees("still running")
        assert commands_sent(run) == ""


async def test_a_run_is_not_deleted_while_its_fix_is_running(stalled_worker):
    run = trained("train.epochs=2", find_preset("broken-exploding").settings)
    api.start_fix(run, stalled_worker)
    async with playground() as player:
        await player.press("f12", "d", "down", "enter")
        await player.sees(f"Experiments on {run.id}")
        assert run_folders() == [run.folder]


async def test_a_refused_resume_changes_nothing():
    run = trained("train.epochs=1")
    async with playground() as player:
        await player.press("f12", "r")
        await player.sees(f"Run {run.id} is finished")
        assert (Run(run.folder).status, player.run) == ("finished", None)


async def test_a_worker_that_fails_a_run_or_exits_is_replaced(monkeypatch):
    async with playground("train.epochs=1") as player:
        # As after a fatal CUDA error: the run has failed, and the worker has yet to exit.
        failing = player.session.worker
        monkeypatch.setattr(failing, "submit", lambda job, **arguments: None)
        await player.press("f5")
        RunFolder.of(player.run.id).record(Ended(status="failed", message="CUDA error"))
        await player.sees("CUDA error")
        idle = player.session.worker
        assert idle is not failing
        failing.process.kill()

        idle.process.kill()
        idle.process.wait()
        await player.press("f5")
        await player.sees("Finished")


async def test_quitting_says_if_the_run_will_not_outlive_the_job(stalled_worker, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    api.start_run(configured(), "theirs", stalled_worker)
    async with playground() as player:
        await player.sees("Pick it up")
        await player.press("enter", "ctrl+q")
        assert "Slurm ends the training" in player.text
        assert "Stay" in player.text


async def test_a_refused_resume_of_a_sweep_says_why(tmp_path):
    table = saved(houses(), tmp_path / "houses.csv")
    settings = configured(f"data.source={table} data.target=kind train.epochs=100000")
    sweep = api.start_sweep(settings, Plan(seeds=2), "sweep")
    async with playground() as player:
        await player.sees("Pick it up")
        await player.press("enter")
        await player.sees("So far")
        await player.press("f6")
        await player.sees("stopped: 2 of 2")
        table.unlink()
        await player.press("f5")
        await player.until(lambda: player.app._notifications)
        [notification] = player.app._notifications
        assert "houses.csv" in notification.message
        sweep.refresh()
        assert sweep.status == "stopped"
