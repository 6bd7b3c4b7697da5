"""Tuning in the playground."""

from tests.support.playground import playground


async def test_a_tuning_is_followed_and_stopped_and_its_winner_is_opened():
    async with playground("data.samples=200 train.epochs=6") as player:
        await player.app.playground.run_action("tune")
        await player.sees("Minutes")
        await player.press(*"soon", "enter")
        await player.sees("Give a number of minutes")
        await player.press("ctrl+u", *"30", "enter")
        await player.sees("Searching")
        await player.sees("6 of 6")
        await player.press("escape")
        await player.sees("Stopped, keeping the best so far")
        await player.press("enter")
        await player.until(lambda: player.run and player.run.name.endswith(" tuned"))
        assert player.form.settings == player.run.settings
