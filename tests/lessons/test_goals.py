import json

import pytest

from mlplab.errors import InputError
from mlplab.lessons.course import next_lesson, opening_lesson
from mlplab.lessons.goals import GoalChecker
from mlplab.lessons.progress import Progress
from mlplab.lessons.record import is_evidence, record_goals, record_lesson
from mlplab.runs.events import Ended
from mlplab.settings.conditions import MEASURES, parse_condition
from mlplab.views.lessons import run_goals
from tests.support.commands import mlplab, mlplab_json
from tests.support.lessons import HOMEWORK, QUICK, lesson_file
from tests.support.runs import trained


def one_step(folder, keys, name="week1"):
    return lesson_file(folder, f'{QUICK}[[step]]\ntext = "Train."\n{keys}', name)


def meets(lesson, line=""):
    return GoalChecker(trained(line, lesson.settings)).meets(lesson.lesson.steps[0])


def test_each_measure_is_the_runs_own_number(tmp_path):
    base = lesson_file(tmp_path, QUICK).settings
    classes, numbers = trained("model.hidden=8,4", base), trained("data.source=sine", base)

    def found(run):
        texts = [f"{name} = {(*one.choices, 0)[0]}" for name, one in MEASURES.items()]
        checks = [GoalChecker(run).check(parse_condition(text)) for text in texts]
        return {check.condition.name: check.found for check in checks if check.found is not None}

    last, measured = classes.epochs[-1], found(classes)
    assert measured.keys() | found(numbers).keys() == MEASURES.keys()
    assert not {"r2", "rmse"} & measured.keys()
    assert "accuracy" not in found(numbers)
    expected = {
        "accuracy": classes.best.val_score,
        "gap": last.val_loss - last.train_loss,
        "auc": classes.metrics.auc,
        "parameters": 24 + 36 + 10,
        "layers": 2,
        "units": 12,
        "epochs": 5,
        "status": "finished",
    }
    assert {name: measured[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("keys", "line", "met"),
    [
        ('goal = "accuracy >= 90%"', "", True),
        ('goal = "accuracy >= 90%"', "model.hidden=[]", False),
        ('goal = "accuracy >= 90%"', "data.source=blobs", False),
        ('goal = ["accuracy >= 90%", "data.source = blobs"]', "data.source=blobs", True),
        ('goal = "r2 != 0"', "", False),
        ('goal = "model.activation = relu"', "model.hidden=4,4 model.activation=relu,tanh", False),
        ('goal = "model.activation = relu"', "model.hidden=[] model.activation=relu", False),
        ('goal = "model.hidden <= 4"', "model.hidden=4,3", True),
        ('goal = "optimizer.lr < 0.1"', "train.changes=5:optimizer.lr=0.2", False),
        ('goal = "layers > 0"\nlock = "optimizer"', "train.changes=5:optimizer.lr=0.2", False),
        ('goal = "layers > 0"\nlock = "model.activation"', "model.hidden=4,4", True),
        ('goal = "layers > 0"\nlock = "model.activation"', "model.activation=tanh", False),
        ('goal = "finding = none"', "", True),
        ('goal = "finding = none"', "optimizer.name=sgd optimizer.lr=1e6", False),
    ],
)
def test_a_run_meets_a_goal_only_on_the_lessons_data_and_within_its_locks(
    tmp_path, keys, line, met
):
    assert meets(one_step(tmp_path, keys), line) == met


def test_a_stopped_run_meets_no_goal(tmp_path):
    lesson = one_step(tmp_path, 'goal = "layers = 1"')
    run = trained("", lesson.settings)
    run.apply(Ended(status="stopped"))
    assert not GoalChecker(run).meets(lesson.lesson.steps[0])


def test_seeds_count_only_if_they_differ_and_nothing_else_does(tmp_path):
    lesson = one_step(tmp_path, 'goal = "status = finished"\nseeds = 2')
    progress = Progress(lesson)
    for line in ("", "", "train.seed=1 optimizer.lr=0.01"):
        progress.credit([trained(line, lesson.settings)])
        assert not progress.is_met(0)
    progress.credit([trained("train.seed=1", lesson.settings)])
    assert progress.is_met(0)


def test_progress_outlasts_a_rewording_but_not_a_new_goal(tmp_path, home):
    lesson = one_step(tmp_path, 'goal = "accuracy >= 90%"')
    Progress(lesson).credit([trained("", lesson.settings)])
    assert Progress(one_step(tmp_path, 'goal = "accuracy>=0.9"\nexplanation = "So."')).finished
    assert not Progress(one_step(tmp_path, 'goal = "accuracy >= 91%"')).finished
    [file] = (home / "lessons").iterdir()
    file.write_text("{")
    assert not Progress(lesson).finished


def test_steps_in_a_row_hide_the_diagnosis_until_the_last_is_met(tmp_path):
    step = '[[step]]\ntext = "So?"\nchoices = [1, 2]\nanswer = {}\nhide_diagnosis = {}\n'
    content = step.format(1, "true") + step.format(2, "true") + step.format(1, "false")
    progress = Progress(lesson_file(tmp_path, content))
    progress.answer(0, "1")
    progress.answer(1, "1")
    assert progress.hides_diagnosis
    assert not progress.is_met(2)  # a like question is not the same one
    progress.answer(1, "2")
    assert not progress.hides_diagnosis


def test_a_run_records_its_lesson_its_author_and_its_goals(tmp_path, monkeypatch):
    monkeypatch.setenv("MLPLAB_AUTHOR", "Student A")
    lesson = lesson_file(tmp_path, HOMEWORK)
    good, poor = (trained(line, lesson.settings) for line in ("", "data.noise=0"))
    for run in (good, poor):
        record_lesson(run, lesson)
        record_goals(run)
    stored = json.loads(good.folder.lesson_file.read_text())
    assert (stored["name"], stored["author"], stored["goals_met"]) == ("week1", "Student A", [1])
    assert (is_evidence(good), is_evidence(poor)) == (True, False)
    assert "noise must stay 0.05" in run_goals(poor).plain


def test_a_headless_run_is_checked_against_the_file_and_not_its_own_changes(tmp_path):
    path = lesson_file(tmp_path, HOMEWORK).path
    assert "✓ Step 2" in mlplab("run", path, "--set", "model.hidden=[]").stdout
    assert mlplab_json("show", "last")["lesson"]["goals_met"] == [2]
    assert "noise must stay" in mlplab("run", path, "--set", "data.noise=0").stdout
    assert Progress(lesson_file(tmp_path, HOMEWORK)).met_count == 1


def test_a_folder_opens_on_the_first_unfinished_lesson_and_leads_to_the_next(tmp_path):
    folder = tmp_path / "class"
    folder.mkdir()
    with pytest.raises(InputError, match="holds no lessons"):
        opening_lesson(folder)
    (folder / "week2.toml").write_text("lock = 3")
    with pytest.raises(InputError, match=r"week2\.toml"):
        opening_lesson(folder)
    for name in ("week1", "week3"):
        one_step(folder, 'choices = ["A", "B"]\nanswer = "B"', name)
    first = opening_lesson(folder)
    assert (first.name, next_lesson(first).name) == ("week1", "week3")
    assert next_lesson(next_lesson(first)) is None
    Progress(first).answer(0, "B")
    assert opening_lesson(folder).name == "week3"
    listing = mlplab("presets", folder)
    assert (listing.exit_code, listing.stdout.split()) == (2, ["week1", "week3"])
    assert "week2.toml" in listing.stderr
