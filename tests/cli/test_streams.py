import os
import subprocess

import pexpect
import pytest

from mlplab.runs.labels import Label, write_label
from tests.support.commands import MLPLAB, mlplab, mlplab_json
from tests.support.runs import trained
from tests.support.tables import houses, saved, trained_on

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
LATIN = {"PYTHONIOENCODING": "latin-1"}


def called(*args, env=None, redirect=""):
    command = ["sh", "-c", f'exec "$@" {redirect}', "sh", *MLPLAB, *map(str, args)]
    result = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, timeout=120)
    assert b"Traceback" not in result.stdout + result.stderr
    return result


@pytest.mark.parametrize(
    ("env", "shown"), [(ASCII, "größe 訓".encode()), (LATIN, b"gr\xf6\xdfe \\u8a13")]
)
def test_any_encoding_trains_shows_and_predicts_the_same(env, shown, tmp_path):
    table = houses(60).replace({"house": "訓練", "flat": "é→"}).rename(columns={"kind": "größe"})
    path = saved(table, tmp_path / "größe 訓.csv")
    run = called("run", path, "--target", "größe", "--set", "train.epochs=1", env=env)
    assert run.returncode == 0, run.stderr
    assert shown in called("show", "last", env=env).stdout
    predictions = called("predict", "last", path, env=env).stdout
    assert predictions == mlplab("predict", "last", path).stdout_bytes
    assert "訓練".encode() in predictions


def test_a_latin_terminal_gets_charts_and_the_playground():
    run = trained("data.source=xor train.epochs=3")
    write_label(run.folder.path, Label("é訓", ""))
    env = os.environ | LATIN | {"TERM": "xterm"}
    with pexpect.spawn(MLPLAB[0], [*MLPLAB[1:], "show", "last"], env=env, timeout=90) as shown:
        output = shown.read()
    assert shown.exitstatus == 0
    assert b"\xe9??" in output
    assert b"2 > " in output
    with pexpect.spawn(MLPLAB[0], [*MLPLAB[1:], "xor"], env=env, timeout=90) as playground:
        playground.expect("(?i)learning rate|epochs")
        playground.send("\x11")
        output = playground.before + playground.read()
    assert playground.exitstatus == 0
    assert b"\\u2" not in output


def test_a_run_trains_with_every_stream_closed():
    assert called("run", "xor", "--set", "train.epochs=2", redirect="<&- >&- 2>&-").returncode == 0
    assert mlplab_json("show", "last")["status"] == "finished"
    assert called("runs", redirect=">&-").returncode == 0
    assert called("show", "nothing", redirect="2>&-").stdout == b""


def test_data_is_not_dropped_silently_on_a_closed_stream(tmp_path):
    path = saved(houses(60), tmp_path / "a.csv")
    trained_on(path, "kind", "train.epochs=1")
    for args in (("predict", "last", path), ("export", "last", "--format", "csv", "-o", "-")):
        result = called(*args, redirect=">&-")
        assert result.returncode == 2
        assert b"standard output, which is closed" in result.stderr
    assert called("predict", "last", "-", redirect="<&-").returncode == 2
    unheard = called("predict", "last", path, redirect="2>&-")
    assert unheard.stdout == mlplab("predict", "last", path).stdout_bytes
