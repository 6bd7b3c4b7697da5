"""Homes that lose files, lack locks or are shared, and machines that end a worker at logout."""

import errno
import fcntl
import os
import shutil
import time

import pytest

from mlplab import api
from mlplab.errors import InputError
from mlplab.runs import host, workers
from mlplab.runs.events import Ended, Notice
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import summaries
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from tests.support.commands import mlplab
from tests.support.faults import InThisProcess
from tests.support.runs import configured, wait_for, wait_until


@pytest.fixture
def worker_and_run():
    """Ask for it after whatever changes the machine."""
    with Worker() as worker:
        run = api.start_run(configured("train.epochs=100000"), "test", worker)
    try:
        assert run.status == "running"
        wait_for(run, lambda run: run.epochs)
        yield worker, run
    finally:
        worker.process.kill()
        worker.process.wait()


@pytest.fixture
def no_flock(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)


def assert_running_and_protected(run):
    assert [one.status for one in summaries()] == [Run(run.folder).status] == ["running"]
    assert mlplab("resume", run.id).exit_code == mlplab("delete", run.id).exit_code == 2


def test_a_run_whose_workers_files_are_removed_can_still_be_stopped(home, worker_and_run):
    _, run = worker_and_run
    shutil.rmtree(home / "workers")
    shutil.rmtree(home / "heartbeats")
    assert_running_and_protected(run)
    assert "is now stopped" in mlplab("stop", run.id).stdout


def test_without_flock_a_run_trains_and_its_kill_shows_at_once(no_flock, worker_and_run):
    worker, run = worker_and_run
    assert_running_and_protected(run)
    worker.process.kill()
    wait_for(run, lambda run: run.ended)  # though the process has not been reaped
    assert run.status == "interrupted"
    assert api.extend_run(run, 1, InThisProcess()).status == "finished"


def test_another_machine_goes_by_the_heartbeat(home, monkeypatch, worker_and_run):
    worker, run = worker_and_run
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)  # as NFS with local locks shows them
    monkeypatch.setattr(workers, "machine_id", lambda: "elsewhere")
    assert_running_and_protected(run)
    [heartbeat] = (home / "heartbeats").iterdir()
    os.utime(heartbeat, (0, 0))
    wait_until(lambda: summaries()[0].status == "running")
    worker.process.kill()
    worker.process.wait()
    assert_running_and_protected(run)
    os.utime(heartbeat, (time.time() - 61,) * 2)
    assert [one.status for one in summaries()] == ["interrupted"]


def test_a_process_that_has_taken_a_dead_workers_id_is_not_the_worker():
    assert not workers.is_alive(f"0123456789abcdef-{host.machine_id()}-{os.getpid()}")


def test_two_machines_cannot_both_resume_a_run_but_a_dead_ones_claim_expires(no_flock):
    run = Run(RunFolder.create(configured("train.epochs=1"), "test"))
    (claim := run.folder.path / ".reopening").touch()
    with pytest.raises(InputError, match="Another mlplab"):
        api.resume_run(run, InThisProcess())
    os.utime(claim, (0, 0))
    assert api.resume_run(run, InThisProcess()).status == "finished"


def test_news_is_read_though_stat_is_out_of_date(monkeypatch):
    folder = RunFolder.create(configured(), "test")
    folder.record(Notice(message="old"))
    run, _ = Run(folder, alive=True), summaries()
    cached, stat = folder.events_file.stat(), os.stat
    monkeypatch.setattr(
        os, "stat", lambda path, **how: cached if "events" in str(path) else stat(path, **how)
    )
    folder.record(Notice(message="new"), Ended(status="stopped"))
    run.refresh(alive=True)
    assert (run.notices, summaries()[0].status) == (["old", "new"], "stopped")


SESSION = "0::/user.slice/user-1000.slice/session-4.scope"
OWN_SCOPE = "0::/user.slice/user-1000.slice/user@1000.service/app.slice/run-1.scope"


@pytest.mark.parametrize(
    ("cgroup", "main", "drop_in", "ends"),
    [
        (SESSION, "#KillUserProcesses=no", "", False),
        (SESSION, "#KillUserProcesses=yes", "", True),
        (SESSION, "#KillUserProcesses=no\nKillUserProcesses=yes", "", True),
        (SESSION, "KillUserProcesses=yes", "KillUserProcesses=no", False),
        (SESSION, "KillExcludeUsers=ada", "KillUserProcesses=true\nKillExcludeUsers=bob", False),
        (SESSION, "KillOnlyUsers=bob ada", "", True),
        (OWN_SCOPE, "KillUserProcesses=yes", "", False),
    ],
)
def test_a_logout_that_will_end_the_worker_is_foreseen(
    monkeypatch, tmp_path, cgroup, main, drop_in, ends
):
    (tmp_path / "logind.conf.d").mkdir()
    files = {"cgroup": cgroup, "logind.conf": main, "logind.conf.d/site.conf": drop_in}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(host, "LOGIND_FOLDERS", [tmp_path])
    monkeypatch.setattr(host, "CGROUP_FILE", tmp_path / "cgroup")
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    assert ("when you log out" in host.logout_warning()) == ends


@pytest.mark.parametrize("command", [["run"], ["sweep", "--seeds", 2]], ids=["run", "sweep"])
def test_detaching_in_a_slurm_job_says_that_the_job_must_last(monkeypatch, command):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    detached = mlplab(*command, "xor", "--set", "train.epochs=1", "--detach")
    assert "Slurm ends the training" in detached.stderr
    assert mlplab("attach", detached.stdout.strip()).exit_code == 0
