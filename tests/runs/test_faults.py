"""Real faults. Each must end in a clear message and a usable history."""

import random
import resource
import shutil
import subprocess
import sys

import psutil
import pytest

from mlplab.runs.folder import RunFolder
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from tests.support.commands import MLPLAB, mlplab, spawn
from tests.support.faults import kill_and_resume
from tests.support.runs import (
    configured,
    curve,
    run_folders,
    train_stack,
    trained,
    wait_for,
    wait_until,
)
from tests.support.stacks import EVERYTHING
from tests.support.terminal import Terminal, is_gone


def test_a_run_killed_at_random_moments_resumes_to_the_same_losses():
    line, dice = f"{EVERYTHING} train.epochs=150", random.Random(0)
    run = Run(RunFolder.create(configured(line), "test"))
    for _ in range(3):
        if run.resumable:
            run = kill_and_resume(run.id, dice, within=0.5)
    if run.resumable:
        assert mlplab("resume", run.id).exit_code == 0
    assert curve(Run(run.folder)) == curve(trained(line))


def test_a_run_outlives_a_killed_playground_and_ends_with_the_same_losses():
    with Terminal("xor", "--set", "train.device=cpu", "--set", "train.epochs=12") as terminal:
        terminal.wait_for("F5 Train")
        terminal.press("f5")
        terminal.wait_until(lambda: any(Run(folder).epochs for folder in run_folders()))
        [worker] = terminal.process.children()
        terminal.process.kill()
    wait_until(lambda: is_gone(worker))
    run = Run(find_run("last"))
    assert run.status == "finished"
    assert curve(run) == pytest.approx(curve(train_stack([run.settings])[0]), rel=1e-6)


def in_small_disk(folder, script):
    """Runs a shell script with a 200 kB file system on `folder`, and "$@" for mlplab."""
    folder.mkdir()
    mount = f"mount -t tmpfs -o size=200k tmpfs '{folder}'"
    private = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*private, mount]).returncode:
        pytest.skip("needs a mount namespace")
    command = [*private, f"{mount}\n{script}", "-", *MLPLAB]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_full_disk_is_named_and_the_run_resumes_once_there_is_room(home):
    done = in_small_disk(
        home,
        """
        "$@" run xor --set train.epochs=1000 --set train.device=cpu | tail -n 20
        "$@" runs
        mount -o remount,size=20m "$MLPLAB_HOME"
        "$@" resume last | grep Finished
        """,
    )
    assert "Traceback" not in done.stderr
    assert "is full. Make room" in done.stdout
    assert "\tinterrupted\t" in done.stdout
    assert "Finished: 1,000 epochs" in done.stdout


def test_a_full_disk_refuses_new_work_and_leaves_the_history_as_it_was(home):
    done = in_small_disk(
        home,
        """
        "$@" run xor --set train.epochs=2 --set train.device=cpu > /dev/null
        cat /dev/zero > "$MLPLAB_HOME/filling" 2> /dev/null
        "$@" resume last --epochs 2; "$@" run xor; "$@" sweep xor --seeds 3
        "$@" runs; ls -Ap "$MLPLAB_HOME/runs" | grep -c /
        """,
    )
    assert done.stderr.count("No space left on device") == 3
    listed, folders = done.stdout.splitlines()
    assert ("\tfinished\t" in listed, folders) == (True, "1")


def test_a_read_only_home_is_named(home):
    script = 'mount -o remount,ro "$MLPLAB_HOME"; "$@" presets > /dev/null && "$@" run xor'
    done = in_small_disk(home, script)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: Cannot use {home}")
    assert "Read-only file system" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's memory")
def test_running_out_of_memory_is_named_and_the_worker_lives_on():
    with Worker() as worker:
        small = Run.start(configured("train.epochs=1"), "small", worker)
        wait_for(small, lambda run: run.ended)
        process = psutil.Process(worker.process.pid)
        process.rlimit(resource.RLIMIT_AS, (process.memory_info().vms + 100_000_000, -1))
        large = Run.start(configured("model.hidden=4000,4000"), "large", worker)
        after = Run.start(configured("train.epochs=1"), "after", worker)
        wait_for(after, lambda run: run.ended)
    assert Run(large.folder).ended.message.startswith("Ran out of memory")
    assert after.status == "finished"


def test_two_mlplabs_on_one_home_cannot_both_resume_a_run():
    folder = RunFolder.create(configured("train.epochs=100000"), "test")
    with spawn("resume", folder.id) as first, spawn("resume", folder.id) as second:
        wait_until(lambda: first.poll() or second.poll())
        Run(folder).stop()
        errors = first.communicate()[1] + second.communicate()[1]
    assert {first.returncode, second.returncode} == {2, 130}
    assert "running" in errors
