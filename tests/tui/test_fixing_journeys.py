"""Remedies, fixes and the range test in the playground."""

import re
import signal

from mlplab.runs.searches import latest_diagnosis
from mlplab.settings.presets import Preset, find_preset
from tests.support.playground import playground
from tests.support.runs import trained


def without_its_lesson(name):
    return Preset(name, "", find_preset(name).settings)


async def test_a_quick_run_is_tested_by_itself_and_only_experiments_give_an_all_clear():
    async with playground(without_its_lesson("broken-vanishing"), size=(120, 40)) as player:
        await player.press("t")
        await player.sees("vanishing gradients  tested")
        assert player.session.watched.findings[0].tested

        player.app.playground.follow(trained(base=find_preset("xor").settings))
        await player.sees("Press y to test it")
        assert "✓" not in player.text
        await player.press("y")
        await player.sees("esc close")
        await player.press("escape")
        await player.until(lambda: re.search("✓ .* a reference network", player.text))


async def test_experiments_give_way_to_the_next_run():
    async with playground(without_its_lesson("broken-vanishing")) as player:
        await player.press("t")
        await player.until(lambda: player.session.experiments)
        first, worker = player.run, player.session.worker.process
        worker.send_signal(signal.SIGSTOP)  # or on a busy machine they could end before the keys
        await player.press("right", "t")
        worker.send_signal(signal.SIGCONT)
        await player.until(lambda: player.run is not first and player.run.started)
        assert latest_diagnosis(first.folder).status == "stopped"


async def test_a_remedy_is_applied_with_one_key_and_a_fix_is_measured():
    preset = without_its_lesson("broken-exploding")
    async with playground(preset, size=(120, 40)) as player:
        await player.press("f5")
        await player.until(lambda: player.session.watched.tested)
        await player.sees("exploding gradients")  # the mark on the chart
        faulty, remedies = player.run, player.session.watched.findings[0].remedies

        await player.press("ctrl+e")
        await player.until(lambda: player.run.id != faulty.id and player.run.ended)
        assert player.form.settings == player.run.settings
        await player.sees("model.init normal → kaiming")
        await player.sees("━ old")
        await player.sees("a reference network")

        player.app.playground.follow(faulty)
        await player.press("f7", "2")
        await player.until(lambda: player.run.id != faulty.id and player.run.ended)
        assert remedies[1].changes.items() <= player.run.settings.flat().items()

        player.app.playground.follow(faulty)
        await player.press("ctrl+x")
        await player.sees("Fixed: model.init normal → kaiming")
        await player.press("enter")
        await player.until(lambda: player.run.name == "broken-exploding fixed")
        assert player.form.settings == player.run.settings
        assert player.session.watched.previous.id == faulty.id


async def test_a_small_terminal_shows_the_first_remedy_and_then_what_it_gained():
    overfit = trained("train.epochs=100", find_preset("broken-overfit").settings)
    async with playground() as player:
        player.app.playground.follow(overfit)
        await player.sees(f"→ {player.session.watched.findings[0].remedies[0].title[:25]}")
        await player.press("ctrl+e")
        await player.until(lambda: player.run.id != overfit.id and player.run.ended)
        await player.sees(
            f"{overfit.epochs[-1].val_loss:.4f} → {player.run.epochs[-1].val_loss:.4f}"
        )


async def test_one_key_takes_the_suggested_rate():
    async with playground("optimizer.lr=1e-7 train.epochs=6") as player:
        await player.press("ctrl+k")
        await player.sees("Suggested learning rate")
        await player.sees("Range test: loss by rate")
        rate = player.app.screen.search.record.rate
        await player.press("enter")
        await player.until(lambda: player.form.settings.optimizer.lr == rate > 1e-4)
