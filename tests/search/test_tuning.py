"""Tuning. Most of these end at a number of trials, so that none depends on the machine's speed."""

import json
import multiprocessing
import signal
import time

import numpy as np
import pytest

from mlplab.runs.run import Run
from mlplab.runs.searches import Search, SearchFolder, TuneRecord, kept_run, tunings
from mlplab.search import final_run, pools
from mlplab.search import tuning as tuning_module
from mlplab.search.pools import LocalPool
from mlplab.search.sampling import KEYS_VARIED, Sampler
from mlplab.search.space import search_space
from mlplab.search.stacks import groups
from mlplab.search.trials import Trial, TrialRunner
from mlplab.settings.edit import change
from mlplab.settings.presets import find_preset, preset_paths
from mlplab.settings.schema import TRAITS
from mlplab.training.hardware.devices import CPU, Place
from mlplab.views.tuning import tuning_verdict
from tests.support.commands import mlplab, mlplab_json, spawn
from tests.support.runs import configured, curve, run_folders, train_stack, wait_until

SMALL = "data.source=moons data.samples=200 model.hidden=8 train.epochs=6"


@pytest.fixture
def begin(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning_module, "MOST_TRIALS", 8)

    def begin(assignments, seconds=3600, **fields):
        folder = SearchFolder(tmp_path / "tuning")
        deadline = time.time() + seconds
        settings = configured(assignments)
        folder.begin(
            TuneRecord(settings=settings, name="test", minutes=1, deadline=deadline, **fields)
        )
        return folder

    return begin


@pytest.fixture
def tuned(begin):
    def tuned(assignments, **fields):
        folder = begin(assignments, **fields)
        tuning_module.tune(str(folder.path))
        return Search(folder, folder.read(TuneRecord))

    return tuned


@pytest.fixture
def table(tmp_path):
    rows = np.random.default_rng(0).normal(size=(120, 2))
    path = tmp_path / "table.csv"
    path.write_text("a,b,y\n" + "".join(f"{a:.3f},{b:.3f},{a * b + a:.3f}\n" for a, b in rows))
    return f"data.source={path} data.target=y model.hidden=8 train.epochs=6"


@pytest.mark.parametrize("name", preset_paths())
def test_the_space_of_every_preset_holds_its_start_and_only_valid_values(name):
    settings = find_preset(name).settings
    for key, values in search_space(settings, ()).items():
        assert settings.flat()[key] in values
        for value in values:
            change(settings, {key: value})


def test_a_draw_beside_another_differs_only_in_stackable_settings():
    sampler = Sampler(search_space(configured(SMALL), ()), seed=0)
    first = sampler.ask_at({})
    others = [sampler.ask_beside(first).changes for _ in range(5)]
    differing = {key for one in others for key in _differing(one, first.changes)}
    assert differing
    assert all(TRAITS[key].stackable for key in differing)


def test_early_draws_vary_a_few_keys_of_the_best_point():
    sampler = Sampler(search_space(configured(SMALL), ()), seed=0)
    start, best = sampler.ask_at(configured(SMALL).flat()), sampler.ask_at({})
    sampler.tell(start, 1.0)
    sampler.tell(best, 0.5)
    varied = [len(_differing(sampler.ask(start).changes, best.changes)) for _ in range(10)]
    assert max(varied) == KEYS_VARIED


def _differing(one, other):
    return {key for key in one if one[key] != other[key]}


def test_the_winner_is_the_only_run_left_and_its_settings_give_it_again(tuned):
    tuning = tuned(f"{SMALL} optimizer.lr=0.0003")
    record, kept = tuning.record, kept_run(tuning)
    assert (tuning.status, kept.status, kept.name) == ("finished", "finished", "test tuned")
    assert run_folders() == [kept.folder]
    assert list(tuning.folder.path.iterdir()) == [tuning.folder.record_file]
    [baseline] = [trial for trial in record.trials if trial.id == record.baseline]
    assert (baseline.changes, baseline.epochs) == ({}, 6)
    assert kept.best.val_loss < baseline.val_loss
    assert kept.ended.test
    assert curve(train_stack([kept.settings])[0]) == pytest.approx(curve(kept), rel=1e-3)


def test_trials_that_trail_are_dropped_early(tuned, monkeypatch):
    monkeypatch.setattr(tuning_module, "MOST_TRIALS", 24)
    trials = tuned(SMALL, pinned=["train.epochs"]).record.trials
    assert {trial.epochs for trial in trials} == {2, 6}


def test_the_start_is_kept_unless_a_trial_is_clearly_better(tuned, monkeypatch):
    monkeypatch.setattr(tuning_module, "CLEAR_GAIN", 1)
    tuning = tuned(SMALL, pinned=["train.epochs", "model.hidden"])
    assert kept_run(tuning).settings == configured(SMALL)
    assert "No trial was clearly better" in tuning_verdict(tuning, kept_run(tuning)).plain


def test_pinned_settings_are_left_alone(tuned, table):
    pinned = ["optimizer.lr", "model.hidden", "train.epochs", "data.folds"]
    tuning = tuned(f"{table} data.folds=3", pinned=pinned)
    changed = {key for trial in tuning.record.trials for key in trial.changes}
    assert changed
    assert changed.isdisjoint(pinned)


def test_the_final_run_has_more_folds_than_the_trials(tuned, table, monkeypatch):
    monkeypatch.setattr(tuning_module, "WANTED_TRIALS", 10**9)
    tuning = tuned(f"{table} data.folds=5 optimizer.lr=0.01")
    *trials, final = tuning.record.trials
    assert {trial.changes["data.folds"] for trial in trials} == {3}
    assert tuning.record.winner == final.id
    assert kept_run(tuning).started.data.folds == 5


@pytest.mark.parametrize(
    ("training", "expected"),
    [
        ("optimizer.lr=0.001", ((16,), 15)),
        ("optimizer.lr=0.3 train.epochs=200 train.patience=2", ((8,), 200)),
    ],
)
def test_only_a_leader_that_was_still_improving_grows(
    training, expected, tuned, table, monkeypatch
):
    monkeypatch.setattr(tuning_module, "MOST_TRIALS", 2)
    monkeypatch.setattr(tuning_module, "CLEAR_GAIN", 1)
    kept = kept_run(tuned(f"{table} data.folds=3 {training}")).settings
    assert (kept.model.hidden, kept.train.epochs) == expected


def test_settings_that_watch_the_test_set_are_tuned_on_other_rows(tuned):
    tuning = tuned(f"{SMALL} data.validation=test")
    *trials, final = tuning.record.trials
    assert tuning.record.held_out
    assert not any("data.validation" in trial.changes for trial in trials)
    assert final.changes["data.validation"] == kept_run(tuning).settings.data.validation == "test"


def test_a_start_that_diverges_is_replaced_or_explained(tuned, monkeypatch):
    diverging = "data.source=sine data.samples=200 optimizer.name=sgd optimizer.lr=1000"
    tuning = tuned(f"{diverging} train.epochs=4", pinned=["optimizer.lr"])
    assert "diverging" in tuning.record.ended.message
    assert run_folders() == []
    monkeypatch.setattr(tuning_module, "MOST_TRIALS", 24)
    assert kept_run(tuned(f"{diverging} train.epochs=4")).status == "finished"


def test_a_time_too_short_for_one_epoch_is_refused_and_leaves_no_run(tuned):
    ended = tuned(SMALL, seconds=0).record.ended
    assert ended.refused
    assert "too short" in ended.message
    assert run_folders() == []


def test_a_late_run_is_steered_to_fewer_epochs_and_still_finishes(begin, monkeypatch):
    runner = TrialRunner(begin(f"{SMALL} train.epochs=100"), TuneRecord)
    tuner = tuning_module.Tuner(runner, LocalPool(runner.load))
    monkeypatch.setattr(Trial, "seconds_per_epoch", 300)
    monkeypatch.setattr(final_run, "RESTART_SHARE", 0)
    tuner.run()
    tuner.pool.close()
    kept = Run(run_folders()[0])
    assert (kept.status, len(kept.epochs)) == ("finished", 5 + 11)
    assert kept.settings.train.changes == (f"{5 * kept.steps_per_epoch}:train.epochs=16",)


def test_a_pool_trains_in_two_processes_and_goes_on_when_one_is_killed(begin, monkeypatch):
    monkeypatch.setattr(pools, "choose_places", lambda device, wanted: [Place(CPU, 1)] * 2)
    runner = TrialRunner(begin(SMALL), TuneRecord)
    trials = [runner.add("", {"train.seed": seed}) for seed in range(4)]
    [group] = groups([trials[0].run.folder], runner.load)
    pool, others = LocalPool(runner.load), set(multiprocessing.active_children())

    def train_together(pair):
        for trial in pair:
            wait_until(lambda: pool.has_room)
            runner.submit(pool, [trial], 1, group.data)
        while runner.training:
            runner.collect(pool)
        return [trial.run.status for trial in pair]

    pool.open(group, 4)
    try:
        assert train_together(trials[:2]) == ["finished", "finished"]
        [child] = set(multiprocessing.active_children()) - others
        child.kill()
        assert train_together(trials[2:]) == ["finished", "interrupted"]
        assert (pool.size, pool.has_room) == (1, True)
    finally:
        pool.close()


@pytest.mark.parametrize("minutes", ["0", "-1", "nan", "inf"])
def test_a_time_that_makes_no_sense_is_refused(minutes):
    result = mlplab("tune", "xor", "--minutes", minutes)
    assert result.exit_code == 2
    assert "minutes must be above 0" in result.stderr


def test_a_tuning_survives_a_hang_up_and_a_stop_keeps_the_best_so_far():
    def has_finished_trials():
        trials = [trial for tuning in tunings() for trial in tuning.record.trials]
        return sum(trial.epochs == trial.planned_epochs for trial in trials) >= 3

    with spawn("tune", "xor", "--minutes", 30, "--set", "train.epochs=20") as command:
        try:
            assert "mlplab attach tune-" in command.stderr.readline()
            command.send_signal(signal.SIGHUP)
            command.wait()
            wait_until(has_finished_trials)
            assert mlplab_json("runs") == []
        finally:
            stopped = mlplab("stop", "tune")
    last = mlplab_json("show", "last")
    assert f"is now stopped. It kept run {last['id']}." in stopped.stdout
    assert (last["status"], last["epochs_done"]) == ("finished", 20)
    assert "Stopped, keeping the best so far" in mlplab("attach", "tune").stdout
    attached = json.loads(mlplab("attach", tunings()[0].id, "--json").stdout)
    assert (attached["id"], attached["tune"]["status"]) == (last["id"], "stopped")
