"""`mlplab.train` and `mlplab.load`, with real workers."""

import io
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import mlplab
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from tests.support import commands
from tests.support.runs import run_folders, trained, wait_for, wait_until
from tests.support.tables import houses, saved, trained_on


def test_a_dataframe_is_trained_on_resumed_and_deleted_with_its_last_run(home, capsys):
    frame = houses().assign(mixed=[1, "a", None, 2.5] * 50).rename(columns={"tax": 7})
    settings = {"train.epochs": np.int64(30), "model.hidden": np.array([32])}
    run = mlplab.train(frame, target="price", settings=settings, progress=True)

    assert (run.status, run.name, run.settings["model.hidden"]) == ("finished", "DataFrame", [32])
    assert run.epochs.epoch.tolist() == list(range(1, 31))
    assert run.val_score > 0.8
    assert "Validation R²" in repr(run)
    assert "\r" in capsys.readouterr().err

    assert commands.mlplab_json("resume", run.id, "--epochs", 1)["epochs_done"] == 31
    [copy] = home.glob("tables/*")
    other = trained_on(copy, assignments="train.epochs=1")
    commands.mlplab("delete", run.id)
    assert copy.exists()
    commands.mlplab("delete", other.id)
    assert not copy.exists()


@pytest.mark.parametrize("target", ["price", "kind", "large", "grade"])
def test_predict_gives_the_commands_columns_with_the_frames_index_and_labels(target, tmp_path):
    frame = houses().assign(large=lambda t: t.area > 90, grade=lambda t: (t.area // 70).astype(int))
    path = saved(frame, tmp_path / "t.csv")
    run = mlplab.load(trained_on(path, target, "train.epochs=2").id)
    expected = pd.read_csv(io.StringIO(commands.mlplab("predict", run.id, path).stdout))

    with pytest.warns(UserWarning, match="slope"):
        found = run.predict(frame[::-1])
    # A product's last bit depends on the row's place, which can turn the sixth decimal.
    pd.testing.assert_frame_equal(found, expected[::-1], check_dtype=False, atol=1.5e-6)
    with pytest.warns(UserWarning, match="slope"):
        pd.testing.assert_frame_equal(run.predict(path), expected, check_dtype=False)


def test_findings_come_with_remedies_that_train_accepts():
    run = mlplab.load(trained("optimizer.name=sgd optimizer.lr=1e5 data.source=sine").id)
    assert (run.status, run.findings[0].severity) == ("diverged", "error")
    mended = mlplab.train("sine", settings=run.settings | run.findings[0].remedies[0].changes)
    assert mended.status == "finished"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((houses(), "cost"), "no column"),
        ((houses(), "price", {"optimizer.rate": 1}), "not a setting"),
        ((houses()[:0], "price"), "no rows"),
        ((houses()[["area", "area", "price"]], "price"), "name of its own"),
        (("xor", "y"), "for tables"),
        (("no-such-preset",), "neither a file nor a preset"),
    ],
)
def test_bad_input_raises_and_leaves_nothing(arguments, words, home):
    with pytest.raises(mlplab.InputError, match=words):
        mlplab.train(*arguments)
    assert run_folders() == list(home.glob("tables/*")) == []


def test_an_interrupt_stops_the_run():
    code = "import mlplab; mlplab.train('xor', settings={'train.epochs': 100_000})"
    with subprocess.Popen(
        [sys.executable, "-c", code], stderr=subprocess.PIPE, text=True
    ) as caller:
        run = Run(wait_until(run_folders)[0])
        wait_for(run, lambda run: run.epochs)
        caller.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in caller.communicate()[1]
    wait_for(run, lambda run: run.ended)
    assert run.status == "stopped"


def test_an_interrupt_just_after_the_job_is_sent_stops_the_run(monkeypatch):
    submit = Worker.submit

    def interrupted(*args, **kwargs):
        submit(*args, **kwargs)
        raise KeyboardInterrupt

    monkeypatch.setattr(Worker, "submit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        mlplab.train("xor")
    run = Run(run_folders()[0])
    wait_for(run, lambda run: run.ended)
    assert run.status == "stopped"
