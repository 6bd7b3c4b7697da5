"""Whenever a run is killed, the scores shown are those of the weights that `predict` loads."""

import numpy as np
import pytest
import safetensors.numpy

from mlplab.data.dataset import load_dataset
from mlplab.export.model import TrainedModel
from mlplab.runs.events import Ended
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import summaries
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.training import trainer as loop
from mlplab.training.member import Member
from mlplab.training.train import train
from tests.support.commands import mlplab, mlplab_json
from tests.support.faults import InThisProcess, states_after_each_write
from tests.support.runs import configured, wait_for

IMPROVING = configured("data.source=sine optimizer.lr=0.001 train.epochs=6")


def r2_of_predict(run):
    rows = load_dataset(run.settings.data).validation
    predicted = TrainedModel.load(run.folder).predict(rows.x).ravel()
    return pytest.approx(1 - np.square(predicted - rows.y).mean() / rows.y.var(), abs=1e-4)


def restored(files):
    folder = RunFolder.create(IMPROVING, "killed")
    folder.unpack(files)
    return Run(folder)


def assert_scores_are_of_the_weights(states):
    runs = [restored(files) for files in states]
    listed = {summary.id: summary.val_score for summary in summaries()}
    for run in runs:
        if not run.folder.weights_file.exists():
            assert (run.best, listed[run.id], run.errors) == (None, None, None)
        elif run.best:
            assert listed[run.id] == run.best.val_score == r2_of_predict(run)
            assert not run.errors or run.errors.r2 == r2_of_predict(run)
            assert not run.ended.test or run.ended.best_epoch == run.best.epoch
    return runs


def checkpoint_only_at(monkeypatch, checkpoint_epoch):
    original = loop.Trainer._close_epoch

    def close_epoch(self, tally, started):
        self.next_checkpoint = 0 if tally.epoch == checkpoint_epoch else float("inf")
        original(self, tally, started)

    monkeypatch.setattr(loop.Trainer, "_close_epoch", close_epoch)


def training_states():
    folder = RunFolder.create(IMPROVING, "test")
    with states_after_each_write(folder) as states:
        train([folder])
    return states


def in_epoch_six(states):
    return next(files for files in states[::-1] if len(restored(files).epochs) == 5)


@pytest.mark.parametrize("share", [1e-9, 1e9], ids=["seldom saved", "often saved"])
def test_after_a_kill_at_any_moment_of_a_run_or_of_its_resume(monkeypatch, share):
    monkeypatch.setattr(loop, "_SAVING_SHARE", share)
    checkpoint_only_at(monkeypatch, 3)
    states = training_states()
    runs = assert_scores_are_of_the_weights(states)
    assert any(run.best and run.best.epoch < len(run.epochs) for run in runs)
    assert all(run.best for run in runs if len(run.epochs) > 1)

    killed = restored(in_epoch_six(states))
    with states_after_each_write(killed.folder) as states:
        killed.resume(InThisProcess()).extend(2, InThisProcess())
    runs = assert_scores_are_of_the_weights(states)
    assert all(run.best for run in runs)
    assert (runs[-1].status, runs[-1].best.epoch) == ("finished", 8)


def test_after_a_kill_of_a_run_that_is_trained_again_from_its_seed():
    killed = restored(in_epoch_six(training_states()))
    killed.folder.checkpoint_file.unlink(missing_ok=True)
    with states_after_each_write(killed.folder) as states:
        killed.resume(InThisProcess())
    assert assert_scores_are_of_the_weights(states)[-1].best.epoch == 6


def test_for_weights_that_name_no_epoch_as_in_the_first_release(monkeypatch):
    monkeypatch.setattr(loop.Trainer, "_save_weights", lambda self: None)
    checkpoint_only_at(monkeypatch, 3)
    states = training_states()
    for files in states:
        if weights := files.get("weights.safetensors"):
            files["weights.safetensors"] = safetensors.numpy.save(safetensors.numpy.load(weights))
    assert restored(in_epoch_six(states)).best.epoch == 3
    assert_scores_are_of_the_weights([one for one in states if len(restored(one).epochs) < 6])


@pytest.mark.parametrize("saved", [True, False])
def test_every_command_shows_the_saved_score_or_none(monkeypatch, tmp_path, saved):
    monkeypatch.setattr(loop.Trainer, "_save_weights", lambda self: None)
    checkpoint_only_at(monkeypatch, 3 if saved else None)
    states = training_states()
    run, other = restored(in_epoch_six(states)), restored(states[-1])
    expected = r2_of_predict(run) if saved else None
    assert mlplab_json("show", run.id)["val_score"] == expected
    assert mlplab_json("compare", run.id, other.id)["runs"][0]["val_score"] == expected
    assert ("best epoch saved (3)" if saved else "no score") in mlplab("show", run.id).stdout
    assert mlplab("report", run.id, "-o", tmp_path / "report.html").exit_code == 0


def test_after_a_fault_that_the_worker_lives_through(monkeypatch):
    def judge(self, epoch):
        if epoch.epoch == 5:
            raise MemoryError
        original(self, epoch)

    original, folder = Member.judge, RunFolder.create(IMPROVING, "test")
    monkeypatch.setattr(Member, "judge", judge)
    monkeypatch.setattr(loop, "_SAVING_SHARE", 1e-9)
    train([folder])
    run = Run(folder)
    assert (run.status, len(run.epochs), run.best.val_score) == ("failed", 4, r2_of_predict(run))


def test_a_reader_that_watches_a_real_kill_goes_back_to_the_saved_weights():
    with Worker() as worker:
        slow = configured("optimizer.lr=1e-5 train.epochs=100000", IMPROVING)
        run = Run.start(slow, "test", worker)
        wait_for(run, lambda run: len(run.epochs) > 20)
        worker.process.kill()
    worker.process.wait()
    assert Ended in run.refresh()
    assert run.best.val_score == r2_of_predict(run)
