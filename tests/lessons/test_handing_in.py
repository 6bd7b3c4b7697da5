import copy
import csv
import io
import json
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mlplab.lessons.collect import collect
from mlplab.lessons.hand_in import MAX_BYTES
from mlplab.lessons.progress import Progress
from mlplab.lessons.record import record_goals, record_lesson
from mlplab.views.class_results import result_rows, results_csv
from tests.support.commands import mlplab, mlplab_json
from tests.support.lessons import HOMEWORK, lesson_file
from tests.support.runs import trained


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("lessons", "in"):
        (tmp_path / name).mkdir()


def work(lesson, *lines):
    runs = [trained(line, lesson.settings) for line in lines]
    for run in runs:
        record_lesson(run, lesson)
        record_goals(run)
    return runs


@pytest.fixture
def lesson(tmp_path):
    return lesson_file(tmp_path / "lessons", HOMEWORK)


@pytest.fixture
def document(tmp_path, lesson):
    """A finished lesson's file, which is in/a.json, with one wrong answer."""
    work(lesson, "", "model.hidden=[]")
    for choice in ("Yes", "No"):
        Progress(lesson).answer(2, choice)
    assert "3 of 3 goals" in mlplab("hand-in", "--author", "A", "-o", "in/a.json").stderr
    return json.loads((tmp_path / "in/a.json").read_text())


def checked(tmp_path, document, *options):
    (tmp_path / "edited.json").write_text(json.dumps(document))
    [result] = mlplab_json("collect", "edited.json", *options)
    return result


def test_a_class_is_collected_on_another_machine(tmp_path, lesson, document, monkeypatch):
    monkeypatch.setenv("MLPLAB_HOME", str(tmp_path / "b"))
    monkeypatch.setenv("MLPLAB_AUTHOR", "Étudiante B")
    work(lesson, "", "optimizer.name=sgd optimizer.lr=1e6")
    assert "Not yet: step 2, 3." in mlplab("hand-in", "last").stderr
    (tmp_path / "in/b").mkdir()
    (tmp_path / "Étudiante-B-week1.json").rename(tmp_path / "in/b/work.json")

    monkeypatch.setenv("MLPLAB_HOME", str(tmp_path / "teacher"))
    result = mlplab("collect", "in", "in/a.json", "--lessons", "lessons", "-o", "marks.csv")
    assert result.exit_code == 0
    assert [line.split("\t")[:4] for line in result.stdout.splitlines()[1:]] == [
        ["A", "week1", "3 of 3", "✓✓✓"],
        ["Étudiante B", "week1", "1 of 3", "✓.."],
    ]
    a, b = csv.DictReader(io.StringIO((tmp_path / "marks.csv").read_text(encoding="utf-8")))
    assert (a["goals_met"], a["wrong_answers"], a["notes"]) == ("3", "1", "")
    assert "model.hidden=[]" in a["changes"]
    assert (b["status"], b["step_1"], b["step_2"]) == ("diverged", "1", "0")
    assert not (tmp_path / "teacher").exists()


def test_a_claim_is_not_believed(tmp_path, document):
    del document["runs"][1]
    document["steps"][2]["answers"] = ["Yes"]
    result = checked(tmp_path, document, "--lessons", "lessons")
    assert result["steps"] == [False, True, False]
    assert result["notes"] == ["It claims step 1, 3, which its data does not meet."]


def test_an_easier_copy_of_the_lesson_does_not_pass_the_teachers(tmp_path, lesson):
    easier = lesson_file(tmp_path, HOMEWORK.replace('lock = "data"', ""))
    work(easier, "data.noise=0")
    mlplab("hand-in", "--author", "A", "-o", "in/a.json")
    [own] = mlplab_json("collect", "in")
    assert (own["goals_met"], own["notes"]) == (1, ["Checked against its own copy of the lesson."])
    [teachers] = mlplab_json("collect", "in", "--lessons", lesson.path)
    assert (teachers["goals_met"], teachers["checked_against"]) == (0, str(lesson.path))
    assert "differs from yours" in teachers["notes"][0]


def test_a_renamed_lesson_is_known_by_its_goals_and_another_is_refused(tmp_path, document):
    document["lesson"]["name"] = "week1 (1)"
    assert checked(tmp_path, document, "--lessons", "lessons")["lesson"] == "week1"
    del document["lesson"]["step"][0]
    assert "not one of yours" in checked(tmp_path, document, "--lessons", "lessons")["error"]


def test_a_copied_file_is_pointed_out(tmp_path, document):
    (tmp_path / "in/b.json").write_text(json.dumps(document | {"author": "B"}))
    notes = [one["notes"] for one in mlplab_json("collect", "in", "--lessons", "lessons")]
    assert notes == [["It shares a run with B."], ["It shares a run with A."]]


def test_bad_files_are_each_refused_and_stop_no_other(tmp_path, document):
    run = document["runs"][0]
    steered = {"kind": "steered", "step": 1, "changes": {"optimizer.lr": 0.1}}
    bad = {
        "cut": (json.dumps(document)[:900], "cut short"),
        "deep": ("[" * 100_000, "not made by"),
        "large": (" " * (MAX_BYTES + 1), "over 16,000,000 bytes"),
        "newer": (document | {"mlplab_hand_in": 2}, "newer mlplab"),
        "escape": (document | {"runs": [run | {"id": "../../x"}]}, "at runs.0.id"),
        "header": (document | {"runs": [run | {"header": {}}]}, f"run {run['id']} is damaged"),
        "many": (document | {"runs": [run] * 101}, "at most 100"),
        "slow": (document | {"runs": [run | {"events": [steered] * 1001}]}, "1,001 times"),
        "lesson": (document | {"lesson": {"step": 1}}, "Its copy of the lesson"),
    }
    for name, (content, _) in bad.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / f"in/{name}.json").write_text(text)
    (tmp_path / "in/link.json").symlink_to(tmp_path / "in/a.json")
    os.mkfifo(tmp_path / "in/pipe.json")
    causes = {name: words for name, (_, words) in bad.items()}
    causes |= {"link": "a link", "pipe": "not an ordinary file", "lost": "No such file"}

    result = mlplab("collect", "in", "in/lost.json", "-o", "-")
    assert result.exit_code == 1
    first, *refused = csv.DictReader(io.StringIO(result.stdout))
    assert (first["author"], first["goals_met"]) == ("A", "3")
    assert len(refused) == len(causes) == result.stderr.count("Skipped")
    errors = {row["file"]: row["error"] for row in refused}
    assert [name for name, words in causes.items() if words not in errors[f"in/{name}.json"]] == []


@pytest.mark.parametrize(
    "text", ["=1+1", " \t@SUM(A1)", "-2+3", "a;=1+1", "\r=1", "\x1b]0;x\x07\x1b[2J[/b][red]\u202e"]
)
def test_a_students_text_stays_text(tmp_path, document, text):
    document["author"] = document["lesson"]["name"] = text
    document["runs"][0]["header"]["settings"]["data"]["target"] = text
    (tmp_path / "in/a.json").write_text(json.dumps(document))
    (tmp_path / f"in/{text.replace('/', '')}.json").write_text("")
    shown, table = mlplab("collect", "in"), mlplab("collect", "in", "-o", "-").stdout
    assert " of 3" in shown.stdout
    assert not set("\x1b\x07\r\u202e") & set(shown.output + table)
    for separator in ",;":
        cells = [
            cell for row in csv.reader(io.StringIO(table), delimiter=separator) for cell in row
        ]
        assert [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))] == []


def test_no_path_that_a_file_names_is_opened(tmp_path, document):
    private = tmp_path / "private.csv"
    private.write_text("a,b\n1,2\n")
    for data in (document["lesson"]["data"], document["runs"][0]["header"]["settings"]["data"]):
        data |= {"source": str(private), "test_file": str(private), "folder": str(private)}
    document["lesson"]["step"][0]["goal"] = "finding != dead_units"
    (tmp_path / "in/a.json").write_text(json.dumps(document))
    watched = (
        "import sys; from mlplab.cli.main import main;"
        "sys.addaudithook(lambda e, a: e == 'open' and print(a[0], file=sys.stderr));"
        "main(['collect', 'in'])"
    )
    done = subprocess.run([sys.executable, "-c", watched], capture_output=True, text=True)
    assert "3 of 3" in done.stdout
    assert "a.json" in done.stderr
    assert "private" not in done.stderr
    assert "/pyarrow/" not in done.stderr  # which could read it unseen
    assert "/torch/" not in done.stderr


ODD = st.sampled_from([None, -1, 0, 1e308, float("nan"), 10**400, "", "\ud800", [], [[]], {}, True])


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_any_edit_gives_a_row_or_a_refusal(tmp_path, lesson, document, data):
    edited = part = copy.deepcopy(document)
    while True:
        key = data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        if not (part[key] and isinstance(part[key], dict | list) and data.draw(st.integers(0, 5))):
            break
        part = part[key]
    part[key] = data.draw(ODD)
    (tmp_path / "in/a.json").write_text(json.dumps(edited))
    [result] = results = collect([tmp_path / "in"], lesson.path)
    assert bool(result.error) != bool(result_rows(results))
    assert len(results_csv(results).splitlines()) == 2


def test_what_cannot_be_handed_in_is_refused_and_nothing_is_overwritten(tmp_path, lesson, document):
    def refusal(*arguments):
        result = mlplab(*arguments)
        assert result.exit_code == 2
        return result.stderr

    before = (tmp_path / "in/a.json").read_bytes()
    assert "exists" in refusal("hand-in", "--author", "B", "-o", "in/a.json")
    assert "author's name" in refusal("hand-in", "--author", " ")
    assert "one of the files" in refusal("collect", "in", "-o", "in/a.json", "--force")
    assert "no .json file" in refusal("collect", "lessons")
    assert "Cannot read" in refusal("collect", "in", "--lessons", "lost.toml")
    assert (tmp_path / "in/a.json").read_bytes() == before
    assert mlplab("hand-in", "--author", "A", "-o", "in/a.json").exit_code == 0
    assert "not made in a lesson" in refusal("hand-in", trained("", lesson.settings).id)


def test_a_goal_whose_run_was_deleted_is_not_claimed(lesson):
    first, _ = work(lesson, "", "model.hidden=[]")
    first.folder.delete()
    assert "Not yet: step 1, 3." in mlplab("hand-in", "--author", "A").stderr
