"""Building a network, and presets: everything short of training."""

import re

from mlplab.settings.keys import keys
from mlplab.settings.presets import Preset, find_preset, preset_paths
from tests.support.playground import playground
from tests.support.runs import configured, run_folders


async def test_layers_are_added_edited_moved_and_removed_by_keyboard():
    async with playground("model.hidden=8,4") as player:
        await player.sees("70 params")
        await player.press("ctrl+n", "3", "2")
        await player.sees("454 params")
        await player.press("tab", "enter", *"tan", "enter", "tab", *".5", "shift+down")
        model = player.form.settings.model
        assert model.hidden == (8, 4, 32)
        assert model.activation == ("relu", "relu", "tanh")
        assert model.dropout == (0, 0, 0.5)

        await player.press("up", "ctrl+r")
        assert player.form.settings.model.hidden == (8, 32)
        await player.press("ctrl+r", "ctrl+r", "ctrl+r")
        await player.sees("· 6 params")
        assert player.app.focused.key.name == "data.source"
        await player.press("ctrl+n", "5")
        assert player.form.settings.model.hidden == (5,)


async def test_any_row_of_a_deep_network_can_be_reached_and_seen():
    widths = list(range(101, 141))
    async with playground(f"model.hidden={widths}".replace(" ", "")) as player:
        table = player.form.table
        assert not table.rows[25].children  # mounting them all would slow the whole screen

        await player.press("pagedown", "up", "up", *["shift+tab"] * 6, "7")
        widths[36] = 7
        player.app.playground.action_setting("model.hidden", 30)
        await player.press("shift+up", "down", "down", "9")
        widths[29:32] = 131, 130, 9
        assert list(player.form.settings.model.hidden) == widths

        table.parent.scroll_to(y=20, animate=False)
        await player.until(lambda: re.search(r"21 +121 +relu", player.text))

        table.rows[15].fields[0].put(0)
        await player.press("f5")
        assert player.app.focused is table.rows[15].fields[0]
        await player.until(lambda: re.search(r"16 +0 +relu", player.text))


async def test_every_setting_can_be_reached_and_seen_on_a_small_screen():
    shown = "model.hidden=8 model.init=normal optimizer.name=sgd train.changes=9:optimizer.lr=1"
    others = (
        "data.source=moons optimizer.schedule=step train.patience=5",
        "data.source=mnist optimizer.name=adam model.input_scale=true",
        "data.source=table.csv data.rules=release-0.1",
    )
    async with playground(shown) as player:
        reached = set()
        await player.press("m")
        for other in others:
            player.form.put(configured(other, configured(shown)))
            await player.pilot.pause()
            for _ in range(len(player.app.screen.focus_chain)):
                field = player.app.focused
                if hasattr(field, "key") and field.key.name not in reached:
                    words = field.key.help[:30]  # which may wrap
                    await player.until(lambda words=words: words in " ".join(player.text.split()))
                    await player.until(lambda field=field: is_on_top(field))
                    reached.add(field.key.name)
                player.app.screen.focus_next()
        assert reached == set(keys())


async def test_a_deep_network_scrolls_and_folds_to_its_summary():
    async with playground(f"model.hidden={'8,' * 19}777") as player:
        await player.press("pagedown", "up")
        await player.sees("20  777")
        await player.press("pagedown")
        await player.press("m")
        await player.sees("8 relu, 8 relu")


async def test_a_network_of_another_depth_is_loaded_under_its_headings_and_typed_over():
    async with playground("model.hidden=8,4") as player:
        for widths in ("3," * 11 + "5", "17"):
            settings = configured(f"model.hidden={widths} model.activation=tanh")
            player.form.load(settings)
            assert player.form.checked() == settings
            await player.sees(f"1   {settings.model.hidden[0]:<6}tanh")
            assert "units activation" in player.text
        await player.press("6")
        await player.until(lambda: player.form.settings.model.hidden == (6,))


async def test_the_parameter_count_waits_for_a_run_when_bins_add_inputs():
    binned = "model.hidden=8 data.bins=4 data.samples=200 train.epochs=1"
    async with playground(binned, size=(160, 50)) as player:
        await player.sees("in  ?")
        assert "parameters" not in player.text
        await player.press("f5")
        await player.sees("Finished")
        await player.sees(f"{player.run.started.parameters:,} parameters")
        player.app.playground.query_one("ViewArea").action_select("Units")
        await player.sees("bin 1")


async def test_the_rules_of_release_0_1_stay_with_their_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").write_text("a,b\n1,2\n")
    async with playground() as player:
        player.form.load(configured("data.source=old.csv data.rules=release-0.1 data.split=random"))
        await player.press("7")
        assert (player.form.settings.data.rules, player.form.settings.data.split) == (
            "release-0.1",
            "random",
        )
        await player.press("pagedown", "enter", *"new.csv", "enter")
        data = player.form.settings.data
        assert (data.source, data.rules, data.split) == (f"{tmp_path}/new.csv", "current", "auto")


def is_on_top(field):
    place = field.region.offset
    return place in field.screen.region and field.screen.get_widget_at(*place)[0] is field


async def test_a_mistake_is_shown_in_place_and_blocks_training():
    async with playground("model.hidden=8,4") as player:
        await player.press("down", "e")
        await player.sees('model.hidden cannot be [8, "e"]')
        wrong = player.app.focused
        assert list(player.form.query("TextField.-wrong")) == [wrong]

        await player.press("pagedown", "f5")
        assert player.app.focused is wrong
        assert not run_folders()

        await player.press("6")
        await player.sees("Layer 2: 8 → 6")
        assert not player.form.query(".-wrong")


async def test_every_preset_comes_out_of_the_form_as_it_went_in():
    async with playground() as player:
        for name in preset_paths():
            preset = find_preset(name)
            player.app.playground.load(preset)
            assert player.form.checked() == preset.settings


async def test_the_browser_loads_a_preset_and_explains_a_damaged_one(home):
    (home / "presets").mkdir(parents=True)
    (home / "presets" / "[b]ad.toml").write_text("[optimizer]\nlr = -1")
    async with playground(size=(120, 36)) as player:
        await player.press("f2", "enter")
        await player.sees("[b]ad ")
        await player.sees("cannot be -1")
        await player.press(*"xor-l")
        await player.sees(find_preset("xor-linear").description[:30])
        await player.press("enter")
        await player.sees("mlplab  xor-linear")
        assert player.form.settings == find_preset("xor-linear").settings


async def test_saving_asks_before_it_replaces():
    async with playground("model.hidden=8") as player:
        await player.press("9")
        await player.sees("test*")
        await player.press("ctrl+s", "/", "enter")
        await player.sees("A preset's name is")
        await player.press("backspace", "m", "down", *"hi", "enter")
        await player.sees("Saved as")
        assert (find_preset("m").description, find_preset("m").settings.model.hidden) == (
            "hi",
            (9,),
        )

        await player.fill("model.hidden", "7")
        await player.press("ctrl+s", "enter")
        await player.sees("You already have")
        assert find_preset("m").settings.model.hidden == (9,)
        await player.press("down", "enter")
        await player.until(lambda: player.app.screen is player.app.playground)
        assert find_preset("m").settings.model.hidden == (7,)


async def test_a_presets_text_stays_text():
    text = "[/x] [b]\x1b[2J"
    settings = configured("data.source=mnist data.folder=[/y]\x1b")
    async with playground(Preset(text, f"about {text}", settings), (160, 50)) as player:
        await player.sees("mlplab  [/x] [b]\ufffd[2J")
        await player.sees("[/y]\ufffd")
        assert player.form.checked() == settings
        await player.press("ctrl+s")
        await player.sees("about [/x] [b]\ufffd[2J")
        assert "\x1b" not in player.text


async def test_the_mouse_works_on_tabs_buttons_panels_and_the_key_bar():
    async with playground("model.hidden=8") as player:
        for words, result in (
            ("Curves", "Accuracy"),
            ("Add layer", "114 params"),
            ("More settings", "batch norm"),
            ("moons, scaling", "samples"),
            ("Presets", "type to search"),
        ):
            await player.sees(words)
            await player.pilot.pause()
            y, line = next(row for row in enumerate(player.text.split("\n")) if words in row[1])
            await player.pilot.click(offset=(line.index(words), y))
            await player.sees(result)
