import signal
from pathlib import Path

import psutil
import pytest
import torch

from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.search import local
from mlplab.search.stacks import LatestData, groups
from mlplab.settings.sweep_plan import Plan, parse_axes, trials
from mlplab.sweeps.ranking import standings
from mlplab.sweeps.store import Sweep, find_sweep, sweep_ids
from mlplab.training.hardware import devices
from mlplab.training.train import train
from mlplab.views.sweep_charts import band_chart, heat_map
from tests.support.card_faults import ILLEGAL_ADDRESS, NO_KERNEL, OUT_OF_MEMORY, SMALL, fail_kernels
from tests.support.commands import mlplab, mlplab_json, spawn
from tests.support.fake_card import fake_card
from tests.support.runs import configured, curve, train_stack, wait_for, wait_until


def planned(line, *axes, seeds=1):
    return trials(configured(line), Plan(parse_axes(axes), seeds))


def folders(*args, **kwargs):
    return [
        RunFolder.create(run, "test") for trial in planned(*args, **kwargs) for run in trial.runs
    ]


def test_a_sweep_is_ordinary_runs_each_as_it_would_be_alone():
    axes = ("--over", "optimizer.lr=0.01,0.03", "--over", "model.hidden=[4],[8,8]")
    record = mlplab_json("sweep", "xor", *axes, "--seeds", 2, "--set", "train.epochs=3")
    assert (record["status"], len(record["runs"])) == ("finished", 8)
    means = [row["val_score"]["mean"] for row in record["leaderboard"]]
    assert means == sorted(means, reverse=True)
    assert mlplab_json("show", record["runs"][5]["id"]) == record["runs"][5]

    sweep = find_sweep("sweep")
    for run in sweep.runs:
        assert curve(run) == pytest.approx(curve(train_stack([run.settings])[0]), rel=1e-4)
    ranked = standings(sweep.entries)
    assert f"{means[0]:.1%}*" in heat_map(sweep, ranked, 60).plain
    assert "·" in band_chart(list(enumerate(ranked, 1)), 80, 30).plain
    assert "Welch" in mlplab("show", sweep.id).stdout
    assert mlplab("delete", sweep.id).exit_code == 0
    assert not any(run.folder.path.exists() for run in sweep.runs)
    assert mlplab_json("sweeps") == []


def test_runs_of_one_shape_share_a_stack_and_bad_data_ends_only_its_own():
    axes = ("optimizer.lr=0.1,0.2", "model.init=auto,torch", "model.hidden=4,8")
    good, bad = folders("", *axes, seeds=3), folders("data.samples=10 data.validation=0.99")
    assert [len(group.folders) for group in groups(bad + good, LatestData())] == [12, 12]
    assert Run(bad[0]).ended.refused


def test_a_sweep_is_shared_among_the_cards_without_opening_one():
    [group] = groups(folders("", seeds=30), LatestData())
    with fake_card(count=3) as card:
        card.touch = pytest.fail
        for name, cards, sizes in [("cuda", [0, 1, 2], [10] * 3), ("cuda:1", [1], [30])]:
            places, stacks = local.schedule(torch.device(name), [group])
            assert [place.device.index for place in places] == cards
            assert [len(stack.folders) for stack in stacks] == sizes


def help_on_a_fake_card(*args):
    """Stands in for `local._child_main` in a new process, which may open no card but its own."""
    with fake_card(count=2) as card:
        card.touch = lambda device: device.index == 1 or pytest.fail(f"opened {device}")
        local._child_main(*args)


def test_a_process_with_a_bad_card_leaves_the_stacks_to_the_others(monkeypatch):
    monkeypatch.setattr(local, "_child_main", help_on_a_fake_card)
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    runs = folders(f"{SMALL} train.device=cuda", "model.hidden=3,4,5")
    with fake_card(count=2) as card:
        fail_kernels(card, NO_KERNEL, index=0)
        local.train_many(runs)
    runs = [Run(folder) for folder in runs]
    assert [(run.status, run.started.device) for run in runs] == [("finished", "cuda:1")] * 3
    [passed_over] = [run for run in runs if run.notices]
    assert "Not training on cuda:0" in passed_over.notices[0]


@pytest.mark.parametrize("error", [ILLEGAL_ADDRESS, OUT_OF_MEMORY])
def test_a_sweep_finishes_though_its_only_card_fails_halfway(error):
    runs = folders(f"{SMALL} train.device=cuda", "model.hidden=3,4", seeds=2)
    with fake_card() as card:
        fail_kernels(card, error, when=lambda: Run(runs[0], alive=True).epochs)
        local.train_many(runs)
    for run in map(Run, runs):
        assert (run.status, run.started.device) == ("finished", "cpu")
        assert [epoch.epoch for epoch in run.epochs] == [1, 2, 3]
        assert "Not training on cuda:0" in run.notices[0]


def test_stacks_are_cut_to_fit_the_card():
    runs = folders(f"{SMALL} train.device=cuda train.epochs=1", seeds=4)
    [group] = groups(runs, LatestData())
    with fake_card(free=5 * group.bytes_each) as card:
        local.train_many(runs)
    assert {(Run(run).status, Run(run).started.device) for run in runs} == {("finished", "cuda:0")}
    assert card.counts["captures"] == 2  # one block for each of two stacks


def test_the_members_of_a_resumed_sweep_keep_their_kind_of_device():
    runs = folders(f"{SMALL} train.device=auto", seeds=2)
    with fake_card():
        for folder, device in zip(runs, ("cpu", "cuda"), strict=True):
            train([folder], devices.Place(torch.device(device)), until=1)
        local.train_many(runs)
    assert [(Run(run).status, Run(run).started.device) for run in runs] == [
        ("finished", "cpu"),
        ("finished", "cuda:0"),
    ]


def test_a_second_process_takes_its_share(monkeypatch):
    monkeypatch.setattr(devices, "CORES", 2)
    monkeypatch.setattr(local, "_WORK_PER_PROCESS", 1)
    endless, short = (folders(f"train.epochs={epochs}")[0] for epochs in (100_000, 2))

    def hold_on_until_the_other_is_done(*args):
        wait_until(lambda: Run(short, alive=True).ended)
        Run(endless).stop()
        train(*args)

    monkeypatch.setattr(local, "train", hold_on_until_the_other_is_done)
    local.train_many([endless, short])
    assert (Run(endless).status, Run(short).status) == ("stopped", "finished")


def test_a_killed_sweep_resumes_and_skips_what_had_finished():
    with Worker() as worker:
        plan = planned("data.samples=100", "train.epochs=2,1500,3", seeds=2)
        sweep = Sweep.start(plan, "test", worker)
        wait_for(sweep, lambda sweep: sweep.runs[2].epochs)
        worker.process.kill()
        worker.process.wait()
    assert Sweep(sweep.id).status == "interrupted"
    logs = [run.folder.events_file.read_bytes() for run in sweep.runs[:2]]
    record = mlplab_json("resume", sweep.id)
    assert [len(run["epochs"]) for run in record["runs"]] == [2, 2, 1500, 1500, 3, 3]
    assert [run.folder.events_file.read_bytes() for run in sweep.runs[:2]] == logs


def test_a_sweep_outlives_a_hang_up_and_can_be_stopped():
    with spawn("sweep", "xor", "--over", "model.hidden=3,4", "--set", "train.epochs=100000") as cli:
        sweep = Sweep(wait_until(sweep_ids)[0])
        wait_for(sweep, lambda sweep: sweep.runs[0].epochs)
        cli.send_signal(signal.SIGHUP)
        cli.communicate()
    try:
        sweep.refresh()
        seen = len(sweep.runs[0].epochs)
        wait_for(sweep, lambda sweep: len(sweep.runs[0].epochs) > seen)
    finally:
        mlplab("stop", sweep.id)
    assert [run.status for run in Sweep(sweep.id).runs] == ["stopped", "stopped"]


@pytest.mark.skipif(psutil.cpu_count(logical=False) < 2, reason="needs a core for a second process")
@pytest.mark.parametrize("killed", ["helper", "worker"])
def test_the_runs_of_a_killed_process_show_as_interrupted_at_once(monkeypatch, killed):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with Worker() as worker:
        plan = planned("train.epochs=100000 data.samples=20000", "model.hidden=3,4")
        sweep = Sweep.start(plan, "test", worker)
    try:
        wait_for(sweep, lambda sweep: all(run.epochs for run in sweep.runs))
        main = psutil.Process(worker.process.pid)
        [helper] = [child for child in main.children() if "spawn_main" in str(child.cmdline())]
        {"helper": helper, "worker": main}[killed].kill()
        other = "running" if killed == "helper" else "interrupted"
        wait_for(
            sweep, lambda sweep: sorted(r.status for r in sweep.runs) == ["interrupted", other]
        )
    finally:
        sweep.stop()
    worker.process.wait(60)


def test_a_damaged_run_hides_no_other_in_its_sweep():
    with Worker() as worker:
        sweep = Sweep.start(planned("train.epochs=2", seeds=4), "test", worker)
    worker.process.wait(60)
    first, second, third, _ = (run.folder for run in sweep.runs)
    first.header_file.write_text("{")
    second.worker_file.write_bytes(b"\0\xff")
    third.events_file.unlink()
    third.events_file.mkdir()
    assert [run["status"] for run in mlplab_json("show", sweep.id)["runs"]] == ["finished"] * 2
    for run in sweep.runs:
        run.folder.delete()
    assert mlplab("show", sweep.id).exit_code == 0
    assert mlplab("delete", sweep.id).exit_code == 0
