"""Two real processes on gloo, over the loopback interface."""

import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest
import torch

from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.settings.presets import Preset, save_preset
from mlplab.training.distributed import train_distributed
from tests.support.runs import configured, curve, trained, wait_for
from tests.support.stacks import EVERYTHING

# Batches of 15 do not halve evenly, and the last batch is one row.
LINE = f"{EVERYTHING} optimizer.name=sgd optimizer.lr=0.05 train.batch_size=15 data.train_size=151"


def test_two_processes_match_one_and_a_killed_one_ends_the_run():
    with Worker() as worker:
        shared = Run.start(configured(f"{LINE} train.devices=2"), "shared", worker)
        wait_for(shared, lambda run: run.ended)
        assert (shared.status, shared.started.device_name) == ("finished", "2 × CPU, 1 thread")
        assert curve(shared) == pytest.approx(curve(trained(LINE)), rel=1e-4)

        doomed = Run.start(configured("train.devices=2 train.epochs=100000"), "doomed", worker)
        wait_for(doomed, lambda run: run.epochs)
        children = psutil.Process(worker.process.pid).children()
        ranks = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        listening = {c.laddr.ip for rank in ranks for c in rank.net_connections()}
        ranks[1].kill()
        wait_for(doomed, lambda run: run.ended)
    assert listening == {"127.0.0.1"}
    assert doomed.status == "failed"
    assert "of 2 was ended by SIGKILL" in doomed.ended.message
    assert worker.process.wait(60) == 0
    assert not ranks[0].is_running()


def test_torchrun_makes_one_run(monkeypatch):
    # torchrun's store listens on every interface, so it gets a network with only a loopback.
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs a network namespace")
    save_preset(Preset("mine", "", configured(LINE)))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", "--master-port=29500"]
    command = [*isolated, *torchrun, *address, "-m", "mlplab", "run", "mine", "--json"]
    run = json.loads(subprocess.check_output(command, timeout=120))
    assert run["settings"]["train"]["devices"] == 2
    losses = [epoch[name] for epoch in run["epochs"] for name in ("train_loss", "val_loss")]
    assert losses == pytest.approx(curve(trained(LINE)), rel=1e-4)


def test_processes_that_cannot_meet_end_the_run(monkeypatch):
    def refuse(*_):
        raise torch.distributed.DistBackendError("NCCL error: unhandled system error")

    def in_this_process(function, arguments, count):
        for rank in range(count):
            function(rank, *arguments)

    monkeypatch.setattr(torch.distributed, "init_process_group", refuse)
    monkeypatch.setattr(torch, "set_flush_denormal", bool)
    monkeypatch.setattr("os.environ", os.environ.copy())
    monkeypatch.setattr("mlplab.training.distributed.start_processes", in_this_process)
    folder = RunFolder.create(configured("train.devices=2"), "apart")
    train_distributed(folder)
    run = Run(folder, alive=True)
    assert run.status == "failed"
    assert "unhandled system error" in run.ended.message
