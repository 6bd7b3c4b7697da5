"""Sharing the cores in time slices, through real locks."""

import fcntl
import os
import runpy
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from mlplab.runs.commands import Pause, Play
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.training.hardware import cpu_slots, devices
from mlplab.training.hardware.cpu_slots import CpuSlots
from tests.support.runs import configured, wait_for, wait_until

ALL = max(2, os.cpu_count())


@pytest.fixture
def locks(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"mlplab-cores-{os.getuid()}"


def held(locks, pattern="*.0"):
    for path in locks.glob(pattern):
        with path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
    return False


def test_a_run_whose_time_slice_is_up_lets_a_waiting_one_go_first(locks, monkeypatch):
    monkeypatch.setattr(cpu_slots, "_TIME_SLICE_SECONDS", 0)
    monkeypatch.setattr(cpu_slots, "_TIMEOUT_SECONDS", 60)
    first, second, order = CpuSlots(ALL), CpuSlots(ALL), []

    def take_a_turn(name, run):
        run.acquire()
        order.append(name)
        run.release()

    first.acquire()
    monkeypatch.setenv("MLPLAB_HOME", str(locks.parent / "another home"))
    with ThreadPoolExecutor() as pool:
        pool.submit(take_a_turn, "second", second)
        wait_until(lambda: held(locks, "?" * 16))
        assert order == []
        take_a_turn("first", first)
    assert order == ["second", "first"]
    assert not held(locks)


def test_a_frozen_run_holds_up_no_other_for_ever(locks, monkeypatch):
    monkeypatch.setattr(cpu_slots, "_TIMEOUT_SECONDS", 0.05)
    frozen, other = CpuSlots(ALL), CpuSlots(ALL)
    frozen.acquire()
    other.acquire()
    other.release()
    assert held(locks)
    frozen.release()
    assert not held(locks)


@pytest.mark.parametrize("kind", ["open folder", "link", "file"])
def test_locks_that_others_could_reach_are_not_used(locks, tmp_path, kind):
    if kind == "open folder":
        locks.mkdir()
        locks.chmod(0o777)
    elif kind == "link":
        locks.symlink_to(tempfile.mkdtemp())
    else:
        locks.touch()
    before = set(tmp_path.rglob("*"))
    CpuSlots(ALL).acquire()
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.skipif(os.cpu_count() < 2, reason="one thread needs no slot")
def test_a_run_holds_the_cores_only_while_it_trains(locks, monkeypatch, request):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with Worker() as worker:
        request.addfinalizer(worker.process.kill)
        line = "model.hidden=256,256 train.epochs=10000 train.device=cpu"
        run = Run.start(configured(line), "wide", worker)
        wait_until(lambda: held(locks))
        run.folder.send(Pause())
        wait_for(run, lambda run: run.paused_at is not None)
        wait_until(lambda: not held(locks))
        run.folder.send(Play())
        wait_until(lambda: held(locks))
        run.stop()
        wait_for(run, lambda run: run.ended)
        wait_until(lambda: not held(locks))
        assert worker.alive


def test_threads_processes_and_slots_follow_a_cpu_quota(monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 64)
    monkeypatch.setattr("mlplab.data.memory.cpu_quota", lambda: 4)
    loaded_afresh = runpy.run_path(devices.__file__)
    assert (loaded_afresh["CORES"], loaded_afresh["THREADS"]) == (4, 4)
    monkeypatch.setattr(cpu_slots, "_usable_cores", lambda: list(range(64)))
    monkeypatch.setattr(cpu_slots, "cpu_quota", lambda: 4)
    assert CpuSlots(4)._slots == 1
