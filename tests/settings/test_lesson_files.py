from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlplab.diagnosis.diagnose import FAULTS, NOTES
from mlplab.errors import InputError
from mlplab.settings.conditions import FINDING_CODES, Condition, parse_condition
from mlplab.settings.presets import course, lessons_in, read_preset, save_preset
from tests.support.lessons import lesson_file
from tests.support.runs import configured

STEP = '[[step]]\ntext = "Train."\n'
GOAL = STEP + 'goal = "accuracy >= 90%"\n'
QUESTION = STEP + 'choices = ["Yes", "No"]\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("accuracy >= 97.3%", ("accuracy", ">=", 0.973)),
        ("  Accuracy\u00a0≥\u00a097.3\u202f% ", ("accuracy", ">=", 0.973)),
        ("val_loss<1e-2", ("val_loss", "<", 0.01)),
        ("gap < −0.5", ("gap", "<", -0.5)),
        ("finding == 'Overfitting'", ("finding", "=", "overfitting")),
        ("model.hidden = 4, 4", ("model.hidden", "=", [4, 4])),
        ("model.activation ≠ ReLU", ("model.activation", "!=", "relu")),
        ("data.augment has shift", ("data.augment", "has", "shift")),
        ("data.train_size = none", ("data.train_size", "=", None)),
        ("data.source = tables/a.csv", ("data.source", "=", "a.csv")),
    ],
)
def test_a_condition_reads_as_people_type_it(text, expected):
    assert parse_condition(text) == Condition(*expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("acuracy > 0.9", "Did you mean accuracy?"),
        ("lr < 0.1", "Did you mean optimizer.lr?"),
        ("optimiser.lr < 0.1", "Did you mean optimizer.lr?"),
        ("accuracy >= 95", "from 0% to 100%"),
        ("accuracy >= 0,95", "0,95 is not a number"),
        ("val_loss < nan", "not a number"),
        ("accuracy => 0.9", "a name, one of"),
        ("layers = 1 and units < 4", "its own quotes"),
        ("finding = overfit", "Did you mean overfitting?"),
        ("finding > none", "= or !="),
        ("model.activation = rellu", "Did you mean relu?"),
        ("model.activation > 1", "not a number"),
        ("optimizer.lr has 1", "not a list"),
        ("__import__('os').getcwd()", "a name, one of"),
    ],
)
def test_a_bad_condition_is_refused_with_its_cause(text, words):
    with pytest.raises(InputError) as caught:
        parse_condition(text)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (STEP, "either a goal"),
        ('[[step]]\ngoal = "layers = 1"', "needs a text"),
        (STEP + 'goals = "layers = 1"', "Did you mean goal?"),
        (STEP + 'goal = "acuracy > 0.9"', 'in the goal "acuracy > 0.9"'),
        (STEP + "goal = { accuracy = 0.9 }", "goal must be text"),
        (QUESTION + 'answer = "yes"', "Did you mean Yes?"),
        (QUESTION + "answer = 1", "written out"),
        (STEP + 'choices = ["A", "A"]\nanswer = "A"', "two or more that differ"),
        (GOAL + 'lock = ["model.hiden"]', "in lock: model.hiden is not a setting. Did you mean"),
        (GOAL + "set = { optimizer.lr = -1 }", "set: optimizer.lr cannot be -1"),
        (GOAL + 'solution = "relu"', "solution holds settings"),
        (GOAL + 'lock = "model"\nsolution.model.hidden = [2]', "solution changes model.hidden"),
        (STEP + 'goal = "optimizer.lr > 1"\nlock = "all"', "optimizer.lr, which it locks"),
        (GOAL + 'seeds = 3\nlock = "train"', "locks them"),
        (GOAL + "seeds = 0", "from 1 to 20"),
        (GOAL + 'hide_diagnosis = "yes"', "true or false"),
        (GOAL + 'tab = "Curve"', "Did you mean Curves?"),
        (GOAL + 'explanation = "Press {key:trian}."', "Did you mean train?"),
        (GOAL + "order = 2", "above the first [[step]]"),
    ],
)
def test_a_bad_step_is_named_by_its_file_and_number(tmp_path, step, words):
    with pytest.raises(InputError, match=r"week1\.toml: step 2: ") as caught:
        lesson_file(tmp_path, GOAL + step)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (GOAL.replace("[[step]]", "[step]"), "two pairs of brackets"),
        (GOAL.replace("[[step]]", "[[steps]]"), "not [[steps]]"),
        (GOAL.replace("[[step]]", "[[Step]]"), "not [[Step]]"),
        ('lock = "data"', "Add a [[step]]"),
        ('lock = "date"\n' + GOAL, "toml: in lock"),
        ('[model]\nlock = "data"\n' + GOAL, "above the first [section]"),
        (GOAL * 51, "at most 50 steps"),
    ],
)
def test_a_mistake_around_the_steps_is_explained(tmp_path, content, words):
    with pytest.raises(InputError, match=r"week1\.toml") as caught:
        lesson_file(tmp_path, content)
    assert words in str(caught.value)


def test_locks_and_starting_settings_pass_from_the_lesson_to_its_steps(tmp_path):
    content = f"""
        lock = "all"
        unlock = ["optimizer", "train.seed"]
        model.hidden = [3]
        {GOAL} set.model.hidden = [5]
        {GOAL} lock = "data.noise"
        {GOAL} set = {{}}
    """
    steps = lesson_file(tmp_path, content).lesson.steps
    assert [step.settings.model.hidden for step in steps] == [(5,), (5,), (3,)]
    assert [step.resets_form for step in steps] == [True, False, True]
    assert {"data.source", "train.epochs"} <= set(steps[0].locked)
    assert not {"optimizer.lr", "train.seed", "train.device"} & set(steps[0].locked)
    assert steps[1].locked == ("data.noise",)


def test_a_saved_lesson_keeps_its_steps_and_one_that_they_no_longer_suit_is_refused(tmp_path):
    content = f'lock = "data"\n{GOAL}solution.model.dropout = [0.1, 0.2]\n{QUESTION}answer = "No"'
    lesson = lesson_file(tmp_path, content)
    assert read_preset(save_preset(lesson)).lesson.steps == lesson.lesson.steps
    with pytest.raises(InputError, match="step 1: solution"):
        save_preset(replace(lesson, settings=configured("model.hidden=4")), overwrite=True)
    assert course()["week1"].lesson.steps == lesson.lesson.steps


def test_a_folder_is_in_the_order_that_people_count_and_leads_the_course(tmp_path):
    for name in ("week10.toml", "week2.TOML", "._week2.toml", "xor.toml", "notes.txt"):
        (tmp_path / name).write_text(GOAL)
    assert list(lessons_in(tmp_path)) == ["week2", "week10", "xor"]
    listed = course(tmp_path)
    assert list(listed)[:3] == ["week2", "week10", "xor"]
    assert listed["xor"].path == tmp_path / "xor.toml"
    assert "circles" in listed


def test_a_goal_can_name_every_rule():
    assert {rule.code for rule in (*FAULTS, *NOTES)} <= set(FINDING_CODES)


KEYS = "text goal seeds choices answer explanation set solution tab lock unlock hide_diagnosis"
VALUES = [
    *["2", "-1", "nan", "true", "1979-05-27", "{}", "{a=1}", "[]", "[[1]]", "[1,2]", "'all'", "''"],
    *["{model.hidden=[]}", "{data.source='a.csv'}", "'{key:'", "9" * 400, "'layers = 1e999'"],
    *["'model.dropout = [[1]]'", "'model.hidden has []'", "'data.validation > 0'", "'r2 = 1'"],
]


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(KEYS.split()), st.sampled_from(VALUES), max_size=2))
def test_any_step_gives_a_message_or_a_lesson_that_can_be_saved(tmp_path_factory, keys):
    table = {"text": "'Train.'", "goal": "'layers = 2'"} | keys
    content = "[[step]]\n" + "".join(f"{key} = {value}\n" for key, value in table.items())
    try:
        lesson = lesson_file(tmp_path_factory.getbasetemp(), content)
    except InputError as error:
        assert "step 1: " in str(error)
    else:
        assert read_preset(save_preset(lesson, overwrite=True)).lesson == lesson.lesson
