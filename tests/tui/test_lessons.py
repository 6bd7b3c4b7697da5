from mlplab.lessons.collect import collect
from mlplab.lessons.course import opening_lesson
from mlplab.lessons.progress import Progress
from mlplab.lessons.record import lesson_fields
from mlplab.settings.lesson_steps import KEY_NAMES, TABS
from mlplab.settings.presets import find_preset
from mlplab.tui.lessons.keys import key_label
from mlplab.tui.results.view_area import VIEWS, ViewArea
from tests.support.lessons import HOMEWORK, QUICK, lesson_file
from tests.support.playground import clicks, playground

QUESTION = '[[step]]\ntext = "{}"\nchoices = ["Yes", "No"]\nanswer = "No"\n'


def test_every_key_and_tab_that_a_lesson_can_name_exists():
    assert all(map(key_label, KEY_NAMES))
    assert set(TABS) <= set(VIEWS)


async def test_a_newcomer_finishes_three_lessons_with_the_keys_that_they_name():
    async with playground(find_preset("welcome")) as player:
        for words, keys in [
            ("Press t to train it", "t"),
            ("l Next step", "l"),
            ("a layer of 1 unit ✗ (layers of 4 and 4)", "1t"),
            ("l Next lesson", "l"),
            ("Lesson: line", "t"),
            ("l Next step", "l"),
            ("l Answer", "l"),
            ("2  Only straight lines", "1"),
            ("✗ Not “Any curve”", "2"),
            ("l Next lesson", "l"),
            ("Lesson: xor", "t"),
            ("l Next step", "l"),
            ("Now press N", "Nt"),
        ]:
            await player.sees(words)
            await player.press(*keys)
        await player.sees("No straight line separates XOR")
        assert lesson_fields(player.run)["goals_met"] == [2]
        await player.press("p")
        for name in ("welcome", "line", "xor"):
            await player.sees(f"✓ {name} ")
        await player.press("escape", "j", "end", "up", "up", "enter", "enter")  # start again
        await player.sees("xor · step 1 of 2 ○○")
        await player.until(lambda: player.form.settings == find_preset("xor").settings)


async def test_the_answers_leave_the_question_and_the_picture_in_view():
    async with playground(find_preset("line")) as player:
        await player.press("j", "down", "enter")  # skip to the question
        await player.sees("l Answer")
        await player.press("l")
        await player.sees("3  Only circles")
        box = player.app.screen.query_one("#box").region
        for widget in (player.app.playground.lesson, player.app.playground.query_one(ViewArea)):
            assert not box.overlaps(widget.region)


async def test_a_failed_run_leaves_the_boundary_in_view_and_takes_no_credit_for_the_goal():
    async with playground(find_preset("xor")) as player:
        await player.press("t")
        await player.sees("✓ Goal met: accuracy")
        await player.press("N", "t")
        await player.sees("! No hidden layer")
        assert "✓ Goal met by an earlier run: accuracy" in player.text
        await player.send()
        views = player.app.playground.query_one(ViewArea).views
        assert all(views[name].display for name in ("Network", "Boundary", "Curves"))


async def test_a_student_works_through_a_folder_and_hands_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lesson_file(tmp_path, HOMEWORK)
    lesson_file(tmp_path, QUICK + QUESTION.format("Is there more?"), "week2")
    (tmp_path / "week3.toml").write_text("lock = ")
    async with playground(opening_lesson(tmp_path)) as player:
        await player.sees("Cannot read week3")
        await player.press("j", "down", "enter")  # skip the first step
        await player.sees("step 2 of 3")
        await player.press("j", "down", "enter", "t")  # the solution
        await player.sees("✓ Goal met: hidden layers = 0")
        await player.press("l", "l", "1")
        await player.sees("✗ Not “Yes”")
    async with playground(opening_lesson(tmp_path)) as player:
        await player.sees("step 3 of 3 ○✓○")
        await player.press("l", "2", "j", "end", "up", "enter")
        await player.sees("Your name")
        await player.press("end", "ctrl+u", *"Group 3", "enter")
        await player.until((tmp_path / "Group-3-week1.json").exists)
        await player.send(*clicks(*player.place_of("Next lesson")))
        await player.sees("Is there more?")
    [result] = collect([tmp_path / "Group-3-week1.json"], tmp_path / "week1.toml")
    assert (result.author, result.met, result.wrong_answers) == ("Group 3", [False, True, True], 1)
    assert Progress(opening_lesson(tmp_path)).position == 0  # the step that was skipped


async def test_locks_and_the_hidden_diagnosis_hold_until_the_goal_is_met(tmp_path):
    content = f"""{QUICK}
        [[step]]
        set.model.activation = "linear"
        text = "Mend it."
        goal = ["accuracy >= 90%", "finding = none"]
        lock = ["optimizer.lr", "model.hidden"]
        hide_diagnosis = true
    """
    async with playground(lesson_file(tmp_path, content), size=(120, 36)) as player:
        await player.until(lambda: player.form.settings.model.activation == "linear")
        before = player.form.settings
        await player.fill("optimizer.lr", "0.5")
        await player.press("n", "t")
        await player.sees("no fault ✗")
        assert player.run.settings == before
        await player.press("r")
        await player.sees("hides the diagnosis")
        assert "Diagnosis" not in player.text
        assert player.form.settings == before

        await player.press("j", "end", "enter")  # leave
        await player.sees("Diagnosis")
        assert "Mend it." not in player.text
        await player.fill("optimizer.lr", "0.5")
        assert player.form.settings.optimizer.lr == 0.5
        await player.press("l")
        await player.until(lambda: player.form.settings == before and "Mend it." in player.text)
        assert "Diagnosis" not in player.text

        await player.fill("model.activation", "")
        await player.press("enter", *"relu", "enter", "t")
        await player.sees("✓ Goal met")
        await player.sees("Diagnosis")


async def test_a_sweeps_runs_meet_a_goal_of_several_seeds(tmp_path):
    content = f'{QUICK}sweep.seeds = 3\n[[step]]\ntext = "Sweep."\ngoal = "layers = 1"\nseeds = 3'
    async with playground(lesson_file(tmp_path, content)) as player:
        await player.sees("0 of 3 seeds")
        await player.press("w", "enter")
        await player.sees("Leaderboard")
        await player.press("escape")  # before it has ended
        await player.sees("✓ Goal met")


async def test_a_long_text_with_markup_is_cut_and_can_be_read_in_full(tmp_path):
    words = "[/b] [red]x_{i} \\u001b[2J 訓練 " + "and so on " * 40 + "to the end."
    async with playground(lesson_file(tmp_path, QUICK + QUESTION.format(words))) as player:
        await player.sees("[/b] [red]x_{i} \ufffd[2J 訓練")
        assert "to the end." not in player.text
        await player.sees("l Read on")
        await player.press("l")
        await player.sees("to the end.")
        assert "2  No" in player.text
