import json
import signal
import subprocess
import sys

import pexpect
import pytest

from mlplab.runs.folder import RunFolder
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from tests.support.commands import MLPLAB, mlplab, mlplab_json, spawn
from tests.support.runs import configured, trained, wait_for

ENDLESS = ("xor", "--set", "train.epochs=100000")


def test_json_is_one_object_with_the_documented_fields():
    result = mlplab("run", "xor", "--set", "train.epochs=3", "--set", "train.device=cpu", "--json")
    run = json.loads(result.stdout)
    assert result.exit_code == 0
    assert (run["status"], run["device"], run["metric"]) == ("finished", "cpu", "accuracy")
    assert list(run["settings"]) == ["data", "model", "optimizer", "train"]
    assert [epoch["epoch"] for epoch in run["epochs"]] == [1, 2, 3]
    assert {"train_loss", "train_score", "val_loss", "val_score", "seconds"} < set(run["epochs"][0])
    assert set(run["test"]) == {"loss", "score", "interval", "metrics"}
    assert mlplab_json("show", run["id"][:4]) == run


def test_a_diverged_run_exits_3_in_plain_lines_and_keeps_its_finding():
    result = mlplab("run", "broken-nan")
    assert result.exit_code == 3
    assert "Diverged" in result.stdout
    assert "--set" in result.stdout
    assert "\x1b" not in result.output
    finding = mlplab_json("show", "last")["findings"][0]
    assert (finding["code"], finding["severity"]) == ("non_finite", "error")
    assert finding["remedies"][0]["set"]


def test_a_terminal_gets_progress_a_table_and_charts():
    arguments = [*MLPLAB[1:], "run", "spirals"]
    output, status = pexpect.run(
        " ".join([MLPLAB[0], *arguments]), withexitstatus=True, encoding="utf-8", timeout=90
    )
    assert status == 0
    for expected in ("Loading torch", "Val accuracy", "best", "Test accuracy", "No problems"):
        assert expected in output
    assert any("\u2801" <= character <= "\u28ff" for character in output)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("run", "xor", "--set", "optimizer.name=adan"), "optimizer.name cannot be"),
        (("run", "xor", "--set", "lr"), "KEY=VALUE"),
        (("run", "xro"), "Did you mean xor?"),
        (("run", "xor", "--detach", "--set", "model.hidden=1000000,1000000"), "GB of memory"),
        (("show", "last"), "no runs yet"),
        (("attahc",), "Did you mean attach?"),
        (("xor",), "needs a terminal"),
    ],
)
def test_bad_input_exits_2_with_a_message_and_leaves_no_run(args, words):
    result = mlplab(*args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert mlplab_json("runs") == []


def test_detach_attach_stop_and_delete():
    run_id = mlplab("run", *ENDLESS, "--detach").stdout.strip()
    try:
        with spawn("attach", run_id) as left:
            assert run_id in left.stdout.readline()
            left.send_signal(signal.SIGINT)
            left.communicate()
        assert left.returncode == 130
        assert [run["status"] for run in mlplab_json("runs")] == ["running"]
        assert mlplab("delete", run_id).exit_code == 2
    finally:
        assert "stopped" in mlplab("stop", run_id).stdout
    attached = mlplab("attach", run_id)
    assert (attached.exit_code, attached.stdout.count("epoch 1 ")) == (130, 1)
    assert mlplab("delete", run_id).exit_code == 0
    assert mlplab_json("runs") == []


@pytest.mark.parametrize(
    ("sent", "code", "status"),
    [(signal.SIGINT, 130, "stopped"), (signal.SIGHUP, -signal.SIGHUP, "running")],
)
def test_ctrl_c_stops_a_run_and_a_hang_up_does_not(sent, code, status):
    with spawn("run", *ENDLESS) as process:
        next(line for line in process.stdout if line.startswith("epoch 1 "))
        process.send_signal(sent)
        _, errors = process.communicate()
    run = Run(find_run("last"))
    try:
        assert (process.returncode, errors, run.status) == (code, "", status)
    finally:
        run.stop()
    wait_for(run, lambda run: run.ended)
    assert run.folder.weights_file.exists()


def test_a_damaged_run_or_preset_hides_no_other(home):
    good, bad = trained("train.epochs=1"), RunFolder.create(configured(), "bad")
    bad.header_file.write_text("{")
    assert [(run["id"], run["status"]) for run in mlplab_json("runs")] == [
        (good.id, "finished"),
        (bad.id, "failed"),
    ]
    assert mlplab("delete", bad.id).exit_code == 0
    (home / "presets").mkdir()
    (home / "presets" / "torn.toml").write_text("[")
    result = mlplab("presets")
    assert "torn.toml" in result.stderr
    assert "textbook-5x256\t" in result.stdout


def test_a_name_stays_text():
    RunFolder.create(configured(), "[/x] [bold]\x1b]0;title\x07")
    for args in (("runs",), ("show", "last")):
        assert "[/x] [bold]\ufffd]0;title\ufffd" in mlplab(*args).stdout


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from mlplab.cli.main import main; main(['--help'], standalone_mode=False);"
        "print({'torch', 'numpy', 'pandas', 'textual'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
