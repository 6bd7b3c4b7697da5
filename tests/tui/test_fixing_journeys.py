"""Remedies, fixes and the range test in the playground."""

from mlplab.settings.presets import find_preset
from tests.support.playground import playground
from tests.support.runs import trained


async def test_a_remedy_is_applied_with_one_key_and_a_fix_is_measured():
    preset = find_preset("broken-exploding")
    async with playground(preset, size=(120, 40)) as player:
        await player.press("f5")
        await player.until(lambda: player.run and player.run.ended)
        await player.sees("exploding gradients")  # the mark on the chart
        faulty, remedies = player.run, player.session.watched.findings[0].remedies

        await player.press("ctrl+e")
        await player.until(lambda: player.run.id != faulty.id and player.run.ended)
        assert player.form.settings == player.run.settings
        await player.sees("model.init normal → kaiming")
        await player.sees("━ old")
        await player.sees("No problems found")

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
        assert player.session.watched.remedied.id == faulty.id


async def test_a_small_terminal_shows_the_first_remedy_and_then_what_it_gained():
    overfit = trained("train.epochs=100", find_preset("broken-overfit").settings)
    async with playground() as player:
        player.app.playground.follow(overfit)
        await player.sees("→ Raise dropout from 0 to 0.5")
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
