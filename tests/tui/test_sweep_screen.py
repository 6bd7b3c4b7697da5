"""Sweeps from the playground, with real workers."""

from mlplab.runs.workers import Worker
from mlplab.settings.presets import find_preset
from mlplab.settings.sweep_plan import Plan, Range, trials
from mlplab.sweeps.ranking import standings
from mlplab.sweeps.store import Sweep, sweep_ids
from tests.support.playground import playground
from tests.support.runs import configured


async def retype(player, text):
    await player.press("end", "ctrl+u", *text)


async def test_a_plan_is_checked_as_it_is_typed_and_saved_with_the_preset():
    async with playground() as player:
        await player.press("f10")
        await player.sees("15 runs: 3 choices × 5 seeds")
        await retype(player, "0.1, [/x]")
        await player.sees("✗ optimizer.lr cannot be")
        await retype(player, "1e-4..0.1")
        await player.sees("give a number of draws")
        await player.press("down", "down")
        await retype(player, "9999")
        await player.sees("That is 49,995 runs")
        await player.press("f5")
        assert sweep_ids() == []
        await retype(player, "200")
        await player.sees("1,000 runs: 200 draws")

        await player.press("ctrl+s")
        await player.sees("Description")
        await player.press("enter", "escape")
        assert player.app.playground.preset.path
        assert find_preset("test").sweep == Plan({"optimizer.lr": Range(1e-4, 0.1)}, 5, 200)


async def test_a_grid_is_ranked_and_its_winner_opens_in_the_playground():
    async with playground("train.epochs=3 data.samples=400") as player:
        await player.press("f10", "ctrl+n", *"hidden", "enter")
        await player.sees("45 runs")
        await player.press("f5")
        await player.sees("45 of 45 runs ended")
        await player.sees("seed noise")
        ranked = standings(Sweep(sweep_ids()[0]).entries)
        await player.press("f3")
        await player.sees(f"{ranked[0].score.mean:.1%}*")
        await player.press("f3", "end")
        await player.sees("#9")
        for size in ((20, 5), (200, 50), (1, 1), (80, 24)):
            await player.pilot.resize_terminal(*size)

        await player.press("home", "enter")
        await player.sees("Finished")
        assert player.run.id == ranked[0].best_run.id
        assert player.form.settings == ranked[0].best_run.settings


async def test_a_sweep_left_running_is_offered_whole_and_does_not_block_training():
    with Worker() as worker:
        endless = trials(configured("train.epochs=100000"), Plan(seeds=2))
        sweep = Sweep.start(endless, "endless", worker)
    try:
        async with playground("train.epochs=1") as player:
            await player.sees(f"sweep {sweep.id}")
            await player.press("enter")
            await player.sees("So far")
            await player.press("f6")
            await player.sees("stopped: 2 of 2")
            await player.press("f5")
            await player.sees("running: 0 of 2")

            await player.press("escape", "f5")
            await player.sees("Finished")
            await player.press("f10")
            await player.sees("running         2 runs  endless: seeds")
            await player.press("up", "enter")
            await player.sees("running: 0 of 2")
    finally:
        worker.process.kill()
