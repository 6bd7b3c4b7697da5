"""F1, the palette and the key map."""

from collections import Counter

from textual.widgets import Input

from mlplab.tui.common.actions import ACTIONS, EVERYWHERE, bindings
from mlplab.tui.results.view_area import VIEWS
from tests.support.playground import playground


def test_no_key_is_taken_twice_or_swallowed_by_a_text_field():
    keys = [key for one in (*ACTIONS, *EVERYWHERE) if one.keys for key in one.keys.split(",")]
    editing = {key for binding in Input.BINDINGS for key in binding.key.split(",")}
    keys += editing - {binding.key for binding in bindings() if binding.priority}
    assert [key for key, count in Counter(keys).items() if count > 1] == []


def test_every_view_explains_itself():
    assert [title for title, view in VIEWS.items() if not view.HELP] == []


async def test_help_explains_the_focused_panel_first_on_any_screen():
    async with playground(size=(120, 120)) as player:
        await player.press("pagedown", "pagedown", "f1")
        await player.sees("steps along the gradient")
        await player.press("right")
        await player.sees("The network that the form describes")
        for action in ACTIONS:
            assert not action.keys or action.title in player.text
        await player.press("f1", "f10", "f1")
        await player.sees("Lists make a grid")
        await player.sees("Choose another setting to vary")


async def test_the_palette_has_the_screens_own_actions_and_the_playgrounds():
    async def choose(typed, found):
        await player.press("ctrl+p", *typed)
        await player.until(lambda: found in player.text and "Theme" not in player.text)
        await player.press("enter")

    async with playground("model.hidden=8") as player:
        await player.press("f10")
        await choose("remove the set", "Leave it as it is")
        await player.sees("5 runs: 1 choice")
        await choose("add layer", "Add a copy")
        await player.until(lambda: player.form.settings.model.hidden == (8, 8))
        assert player.app.screen is player.app.playground


async def test_a_chosen_theme_is_remembered_unless_the_environment_names_one(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("COLORTERM", "truecolor")
    async with playground() as player:
        player.app.theme = "mlplab-light"
        await player.pilot.pause()
    monkeypatch.setenv("TEXTUAL_THEME", "nord")
    async with playground() as player:
        assert player.app.theme == "nord"
    monkeypatch.delenv("TEXTUAL_THEME")
    async with playground() as player:
        assert player.app.theme == "mlplab-light"
