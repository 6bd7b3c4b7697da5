"""A real Dask scheduler and two worker processes, on 127.0.0.1 with no dashboard."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from distributed import Client, LocalCluster

from mlplab.runs.events import EVENT, Ended
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import SearchFolder, TuneRecord
from mlplab.runs.workers import Worker
from mlplab.search import cluster as cluster_module
from mlplab.search import pools, tuning
from mlplab.search.cluster import train_on_cluster
from mlplab.settings.sweep_plan import Plan, parse_axes, trials
from mlplab.sweeps.store import Sweep
from tests.support.commands import mlplab, mlplab_json
from tests.support.runs import configured, curve, train_stack, wait_for, wait_until


@pytest.fixture
def client(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("MLPLAB_HOME", str(tmp_path / "elsewhere"))
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path / "dask",
            silence_logs=100,
        )
    with cluster, Client(cluster) as client:
        yield client


def test_every_run_arrives_once_though_a_worker_is_killed(client, tmp_path):
    def a_busy_worker():
        tasks = client.processing().items()
        return next((address for address, keys in tasks if "train_packed" in str(keys)), None)

    table = tmp_path / "only-here.csv"
    table.write_text("x,y\n" + "".join(f"{n % 17}.5,{n % 17 * 3}.1\n" for n in range(200)))
    base = configured(f"data.source={table} data.target=y train.epochs=100")
    plan = trials(base, Plan(parse_axes(["model.hidden=3,4,5,6"]), seeds=2))
    [alone] = train_stack([plan[1].runs[1]])
    pids = client.run(os.getpid)
    with Worker() as worker:
        sweep = Sweep.start(plan, "test", worker, client.scheduler.address)
        os.kill(pids[wait_until(a_busy_worker)], signal.SIGKILL)
        table.unlink()  # the workers must not need it
        wait_for(sweep, lambda sweep: sweep.status != "running")
    for run in sweep.runs:
        events = map(EVENT.validate_json, run.folder.events_file.read_bytes().splitlines())
        assert [event.status for event in events if isinstance(event, Ended)] == ["finished"]
        assert [epoch.epoch for epoch in run.epochs] == list(range(1, 101))
        assert run.folder.weights_file.exists()
    assert curve(sweep.runs[3])[:10] == pytest.approx(curve(alone)[:10], rel=1e-3)
    assert not (tmp_path / "elsewhere").exists()


def test_a_bad_address_is_an_error_and_leaves_nothing():
    result = mlplab("sweep", "xor", "--seeds", 2, "--cluster", "nonsense://127.0.0.1:1")
    assert result.exit_code == 2
    assert "No Dask scheduler answers" in result.stderr
    assert mlplab_json("runs") == []


def test_losing_the_scheduler_ends_the_runs_clearly():
    with (
        LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=100,
        ) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        folder = RunFolder.create(configured(), "lost")
        collecting = pool.submit(train_on_cluster, [folder], cluster.scheduler_address)
        wait_until(lambda: "train_packed" in str(list(cluster.scheduler.tasks)))
        cluster.close()
        collecting.result(timeout=60)
    run = Run(folder, alive=True)
    assert run.status == "failed"
    assert run.ended.message.startswith("The cluster could not train it")


@pytest.mark.parametrize(
    ("large", "cards", "expected"),
    [(True, 1, [(4, "cuda")]), (True, 0, [(1, "cuda")] * 4), (False, 1, [(1, "cpu")] * 4)],
)
def test_auto_sizes_stacks_for_the_device_that_will_train_them(monkeypatch, large, cards, expected):
    def note(folders, place, load, until, may_move):
        stacks.append((len(folders), place.device.type))

    stacks = []
    monkeypatch.setattr(cluster_module, "train", note)
    monkeypatch.setattr(torch, "set_flush_denormal", bool)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    line = f"train.device=auto model.hidden=400,400 train.epochs={1000 if large else 1}"
    folders = [RunFolder.create(configured(f"{line} train.seed={n}"), "wide") for n in range(4)]
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=100,
    ) as cluster:
        train_on_cluster(folders, cluster.scheduler_address)
    assert stacks == expected


def test_a_tuning_trains_its_trials_on_the_cluster(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_TRIALS", 6)
    monkeypatch.setattr(pools, "train", None)  # so that nothing can train here
    folder = SearchFolder(tmp_path / "tuning")
    settings = configured("data.source=moons data.samples=200 model.hidden=8 train.epochs=6")
    times = {"minutes": 60, "deadline": time.time() + 3600}
    folder.begin(TuneRecord(settings=settings, name="t", cluster=client.scheduler.address, **times))
    tuning.tune(str(folder.path))
    record = folder.read(TuneRecord)
    assert record.ended.status == "finished"
    assert len(record.trials) >= 6
    assert Run(RunFolder.of(record.result)).status == "finished"
