"""Runs and sweeps join the history whole, or not at all."""

import resource
import signal
import subprocess

import pytest

from tests.support.commands import MLPLAB, mlplab, mlplab_json
from tests.support.faults import run_in_every_python
from tests.support.runs import trained

SIGNAL_AT_CALL = """
import itertools, os, signal, sys
if "mlplab.worker" in sys.orig_argv:
    os._exit(0)
def signalling(call, calls=itertools.count(1)):
    def call_or_signal(*args, **kwargs):
        if next(calls) == {count}:
            signal.raise_signal({signal})
        return call(*args, **kwargs)
    return call_or_signal
os.{call} = signalling(os.{call})
"""


def signalled(tmp_path, arguments, call, count, number=signal.SIGKILL):
    run_in_every_python(SIGNAL_AT_CALL.format(call=call, count=count, signal=int(number)), tmp_path)
    return subprocess.run([*MLPLAB, *arguments.split()], capture_output=True).returncode


def folders(home):
    return {path.name for path in home.glob("runs/*") if path.is_dir()}


@pytest.mark.parametrize(
    ("command", "count"),
    [("run xor", 1), ("sweep xor --seeds 5", 3), ("sweep xor --seeds 5", 6)],
    ids=["a run", "among a sweep's runs", "at a sweep's file"],
)
def test_a_kill_while_they_are_written_leaves_nothing(home, tmp_path, command, count):
    assert signalled(tmp_path, command, "replace", count) == -signal.SIGKILL
    assert (mlplab_json("runs"), mlplab_json("sweeps"), folders(home)) == ([], [], set())


def test_an_interrupted_sweep_is_removed_at_once(home, tmp_path):
    assert signalled(tmp_path, "sweep xor --seeds 5", "replace", 3, signal.SIGTERM) == 130
    assert (folders(home), mlplab_json("sweeps")) == (set(), [])


def test_a_kill_while_they_are_moved_into_place_leaves_the_whole_sweep(home, tmp_path):
    assert signalled(tmp_path, "sweep xor --seeds 5", "rename", 3) == -signal.SIGKILL
    runs = mlplab_json("show", "sweep")["runs"]
    assert (len(runs), {run["id"] for run in runs}) == (5, folders(home))


def test_a_run_that_is_half_deleted_is_still_listed(home, tmp_path):
    run = trained("train.epochs=1")
    assert signalled(tmp_path, "delete last", "unlink", 4) == -signal.SIGKILL
    assert [(one["id"], one["val_score"]) for one in mlplab_json("runs")] == [(run.id, None)]
    assert (mlplab("delete", run.id).exit_code, folders(home)) == (0, set())


@pytest.mark.parametrize(
    ("command", "limit"),
    [("run xor", 0), ("run xor", 100), ("sweep xor --seeds 400", 4000), ("find-lr xor", 100)],
)
def test_a_disk_that_takes_no_more_is_named_and_left_clean(home, tmp_path, command, limit):
    run_in_every_python(SIGNAL_AT_CALL.format(call="rename", count=0, signal=0), tmp_path)
    done = subprocess.run(
        [*MLPLAB, *command.split()],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (done.returncode, done.stderr.startswith("Error: Cannot use")) == (1, True)
    assert not [*home.glob("runs/*"), *home.glob("sweeps/*"), *home.glob("rate-tests/*")]
