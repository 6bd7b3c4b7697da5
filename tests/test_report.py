import base64
import html
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

from mlplab.runs.folder import RunFolder
from mlplab.runs.labels import Label, write_label
from mlplab.runs.workers import Worker
from mlplab.settings.edit import change
from mlplab.views.summary import heading, outcome
from tests.support.commands import mlplab, mlplab_json
from tests.support.runs import configured, curve, train_stack, trained, wait_for
from tests.support.tables import houses, saved, trained_on

HOSTILE = "<script>$\\x$ 訓練"


def report(tmp_path, *runs):
    result = mlplab("report", *(run.id for run in runs), "-o", tmp_path / "report.html")
    assert result.exit_code == 0, result.output
    return (tmp_path / "report.html").read_text()


def figure_texts(page):
    """The words in each figure."""
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    trees = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    return [{node.text for node in tree.iterfind(".//{*}text")} for tree in trees]


def repeated(page):
    """The losses that the page's command gives, when pasted into a shell."""
    [command] = re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL)
    define = f'mlplab() {{ "{sys.executable}" -m mlplab "$@" --json; }}; '
    output = subprocess.check_output(["sh", "-c", define + html.unescape(command)])
    epochs = json.loads(output)["epochs"]
    return [epoch[loss] for epoch in epochs for loss in ("train_loss", "val_loss")]


def test_the_command_repeats_a_run_that_was_steered_and_then_extended(tmp_path):
    steering = {"train.changes": ["30:optimizer.lr=0.05", "40:model.dropout=[0.1, 0.2]"]}
    settings = configured("data.source=xor train.epochs=3 train.seed=7 optimizer.schedule=cosine")
    [run] = train_stack([change(settings, steering)])
    with Worker() as worker:
        run = run.extend(2, worker)
    wait_for(run, lambda run: run.ended)
    page = report(tmp_path, run)
    assert len(run.epochs) == 5
    assert repeated(page) == curve(run)
    assert "steered" in figure_texts(page)[0]
    assert "Decision boundary" in page


def test_a_tables_words_stay_text_and_its_command_repeats_it(tmp_path):
    table, target = tmp_path / "it's $HOME.csv", "'kind' $x"
    classes = (HOSTILE, "_$5 & $6")
    rows = [f"{row % 17},{row % 13 / 7},{classes[row % 17 > 8]}" for row in range(200)]
    table.write_text("\n".join([f"$a^$,<b>,{target}", *rows]))
    changes = {"data.source": str(table), "data.target": target}
    [run] = train_stack([change(configured("train.epochs=2"), changes)])
    write_label(run.folder.path, Label(HOSTILE, "</p><img src=x>\x1b"))
    page = report(tmp_path, run)
    assert {*classes, "$a^$", "<b>"} <= figure_texts(page)[1]
    assert not re.search("<script|<img src=x|\x1b|https?:", page)
    assert f"<title>{html.escape(HOSTILE)}</title>" in page
    assert repeated(page) == curve(run)


def test_runs_of_every_shape_and_fate_share_a_page(tmp_path):
    lines = ["data.source=sine", "data.source=peaks", "data.source=blobs data.samples=10"]
    lines += ["data.source=sine optimizer.name=sgd optimizer.lr=5", "data.source=/gone.csv"]
    runs = [trained(f"train.epochs=2 {line}") for line in lines]
    runs[2].folder.weights_file.unlink()
    page = report(tmp_path, *runs)
    assert [run.status for run in runs[3:]] == ["diverged", "failed"]
    assert {f"{number} test" for number in range(1, 6)} <= figure_texts(page)[0]
    for words in ("fitted curve", "fitted surface", "No picture could be", "not like for like"):
        assert words in page
    assert '<div class="finding error">' in page


def test_a_table_that_has_changed_is_not_drawn(tmp_path):
    frame = houses(90).select_dtypes("number").iloc[:, :3]
    path = saved(frame, tmp_path / "a.csv")
    run = trained_on(path, frame.columns[-1], "train.epochs=1")
    assert "No picture" not in report(tmp_path, run)
    saved(frame[1:], path)
    assert re.search("No picture could be drawn.* has changed", report(tmp_path, run))


def test_only_a_report_is_replaced_unasked(tmp_path):
    trained("data.source=/gone.csv")
    essay = tmp_path / "essay.html"
    essay.write_text("<!doctype html>my essay")
    refused = mlplab("report", "last", "-o", essay)
    assert (refused.exit_code, essay.read_text()) == (2, "<!doctype html>my essay")
    assert mlplab("report", "last", "-o", essay, "--force").exit_code == 0
    assert mlplab("report", "last", "-o", essay).exit_code == 0
    for place in (tmp_path, tmp_path / "no" / "page.html"):
        assert mlplab("report", "last", "-o", place, "--force").exit_code == 2


def test_compare_gives_only_the_settings_that_differ():
    runs = [trained(f"train.epochs=2 optimizer.lr={lr}") for lr in (0.1, 0.01)]
    ids = [run.id for run in runs]
    compared = mlplab_json("compare", *ids, "last")
    assert compared["differences"] == {"optimizer.lr": [0.1, 0.01]}
    assert [run["id"] for run in compared["runs"]] == ids
    result = mlplab("compare", *ids)
    assert "optimizer.lr\t0.1\t0.01\n" in result.stdout
    assert f"Val loss\t{runs[0].best.val_loss:.4f}\t{runs[1].best.val_loss:.4f}\n" in result.stdout
    assert not result.stderr


def test_copies_of_a_table_are_the_same_rows_and_a_changed_table_is_not(tmp_path):
    def trained_with(rows, name):
        return trained_on(saved(houses(rows), tmp_path / name), "kind", "train.epochs=1").id

    mine, copy, grown = (
        trained_with(90, "a.csv"),
        trained_with(90, "b.csv"),
        trained_with(99, "a.csv"),
    )
    assert mlplab_json("compare", mine, copy)["differences"] == {}
    assert not mlplab("compare", mine, copy).stderr
    assert "the table changed" in mlplab("compare", mine, grown).stderr
    assert "(data.source)" in mlplab("compare", copy, grown).stderr


def test_more_than_eight_runs_are_refused():
    ids = [RunFolder.create(configured(), "run").id for _ in range(9)]
    assert mlplab("compare", *ids[:8]).exit_code == 0
    assert "At most 8" in mlplab("compare", *ids).stderr


def test_the_page_states_the_same_facts_as_the_terminal(tmp_path):
    lines = ["data.source=blobs data.features=product", "data.source=/gone.csv"]
    lines += ["data.source=sine optimizer.name=sgd optimizer.lr=5 model.hidden=8,4"]
    runs = [trained(f"train.epochs=2 {line}") for line in lines]
    page = html.unescape(report(tmp_path, *runs))
    for run in runs:
        for line in [*heading(run).plain.splitlines()[1:], *outcome(run).plain.splitlines()]:
            assert re.search(f">{re.escape(line)}\\s*<", page), line
