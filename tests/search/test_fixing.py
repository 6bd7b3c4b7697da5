"""The searches behind `fix` and `find-lr`, run in this process."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from mlplab.data.dataset import load_dataset
from mlplab.diagnosis.comparison import is_worse
from mlplab.diagnosis.diagnose import root_fault
from mlplab.diagnosis.tested import training_fault
from mlplab.runs.searches import (
    FixRecord,
    RateRecord,
    Search,
    SearchFolder,
    fix_folder,
    kept_run,
    latest_fix,
)
from mlplab.search.fixing import fix
from mlplab.search.range_test import losses_by_rate
from mlplab.search.rates import find_rate
from mlplab.search.trials import FULL_RUN, TrialRunner
from mlplab.settings.edit import change, differences
from mlplab.settings.presets import find_preset
from mlplab.training.step_chunk import StepChunk
from mlplab.views.searches import fix_verdict, rate_chart, rate_verdict
from tests.diagnosis.test_remedies import odd_settings
from tests.support.runs import configured, curve, run_folders, train_stack, trained
from tests.support.tables import hidden_product, normal, saved


def searched(faulty, before=lambda folder: None):
    folder = fix_folder(faulty.folder)
    folder.begin(FixRecord(settings=faulty.settings, epochs=len(faulty.epochs)))
    before(folder)
    fix(str(faulty.folder.path))
    return latest_fix(faulty.folder)


def changed(faulty, search):
    return set(differences(faulty.settings, kept_run(search).settings))


def table(path, scrambled=()):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 2))
    y = x[:, 0] * x[:, 1]
    y[list(scrambled)] = 5
    np.savetxt(path, np.c_[x, y], delimiter=",", header="a,b,y", comments="")
    return f"data.source={path} data.target=y optimizer.lr=1e-7 train.epochs=20"


@pytest.mark.parametrize(
    ("preset", "cause"),
    [
        ("broken-nan", "optimizer.lr"),
        ("broken-exploding", "model.init"),
        ("broken-vanishing", "model.activation"),
        ("broken-oscillation", "optimizer.lr"),
        ("broken-overfit", "train.patience model.dropout"),
        ("broken-underfit", "model.hidden"),
        ("xor-linear", "model.activation"),
    ],
)
def test_each_fault_is_cured_by_a_small_change_to_its_cause(preset, cause):
    line = "model.hidden=16,16 model.activation=linear" if preset == "xor-linear" else ""
    faulty = trained(line, find_preset(preset).settings)
    search = searched(faulty)
    fixed = kept_run(search)
    assert search.record.outcome == "cured"
    assert fixed.status == "finished"
    assert not root_fault(fixed)
    assert changed(faulty, search) & set(cause.split())  # overfitting has two sound cures
    assert len(changed(faulty, search)) <= 3
    assert {folder.id for folder in run_folders()} == {faulty.id, fixed.id}
    assert not search.folder.trials.exists()


def test_the_winner_is_the_run_that_its_settings_give_and_the_record_says_why_it_won():
    faulty = trained("", find_preset("broken-nan").settings)
    search = searched(faulty)
    fixed = kept_run(search)
    assert search.record.reasons[0].startswith("Only optimizer.lr 2.0 → ")
    assert search.record.reasons[0] in fix_verdict(search, faulty, fixed).plain
    again = trained("", fixed.settings)
    assert curve(fixed) == pytest.approx(curve(again), rel=0.05)
    assert fixed.ended.test.score == pytest.approx(again.ended.test.score, abs=0.01)


def test_a_fault_that_was_hidden_behind_another_is_cured_too():
    faulty = trained("data.source=xor model.init=zeros optimizer.lr=1e-7")
    assert root_fault(faulty).code == "vanishing_gradients"
    search = searched(faulty)
    assert search.record.outcome == "cured"
    assert changed(faulty, search) >= {"model.init", "optimizer.lr"}


def test_a_trial_that_only_needs_longer_goes_on_from_its_parent():
    short = trained("train.epochs=4")
    fix_folder(short.folder).begin(FixRecord(settings=short.settings, epochs=4))
    runner = TrialRunner(fix_folder(short.folder), FixRecord)
    parent = runner.add("", {})
    runner.advance([parent], FULL_RUN)
    longer = runner.add("", {"train.epochs": 12}, parent)
    runner.advance([longer], FULL_RUN)
    assert curve(longer.run) == curve(trained("train.epochs=12"))
    assert longer.spent == 2 * parent.spent


def test_trials_share_baselines_only_under_the_same_loss(tmp_path):
    settings = configured("data.source=peaks train.loss=mae train.epochs=1")
    folder = SearchFolder(tmp_path / "search")
    folder.begin(RateRecord(settings=settings))
    runner = TrialRunner(folder, RateRecord)
    for changes in ({"train.loss": "mse"}, {}, {"data.augment": ["noise"]}):
        trial = runner.add("", changes)
        runner.advance([trial], FULL_RUN)
        assert trial.run.baselines == trained("", trial.run.settings).baselines


def rare_class(path):
    table = normal(1500, 3).assign(y=lambda t: t.x0 + 2 * normal(1500, 1, seed=1).x0 > 3.3)
    return f"data.source={saved(table, path)} data.target=y data.validation=0.4 train.epochs=8"


def test_a_threshold_is_tried_without_training_again_and_is_judged_by_f1(tmp_path):
    given = trained(f"{rare_class(tmp_path / 't.csv')} optimizer.lr=0.03 model.hidden=8")
    assert root_fault(given).code == "majority_class"
    search = searched(given)
    fixed = kept_run(search)
    assert changed(given, search) == {"train.threshold"}
    assert fixed.epochs.column("seconds") == given.epochs.column("seconds")
    assert fixed.metrics == trained("", fixed.settings).metrics
    gain = f"{given.metrics.f1:.3f} → {fixed.metrics.f1:.3f}"
    assert f"F1 {gain}" in search.record.reasons[0]
    assert f"F1 at the decision threshold: {gain}" in fix_verdict(search, given, fixed).plain


def test_a_model_is_worse_if_it_loses_f1_at_its_threshold():
    line = "data.noise=0.25 optimizer.lr=0.01 train.epochs=5 train.threshold="
    sound, timid = trained(f"{line}0.5"), trained(f"{line}0.999")
    assert timid.best.val_score == sound.best.val_score
    assert is_worse(sound, timid)
    assert not is_worse(timid, sound)


@pytest.mark.parametrize("watching", ["", "data.validation=test"])
def test_the_test_rows_play_no_part(tmp_path, watching):
    line = f"{table(tmp_path / 'a.csv')} data.normalize=none"
    test = load_dataset(trained(line).settings.data, lambda event: None).test
    rows = np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1).astype(np.float32)
    held = np.flatnonzero(np.isin(rows[:, 2], test.y.astype(np.float32).ravel()))
    assert len(held) == 40

    def decisions(scrambled):
        faulty = trained(f"{table(tmp_path / 'a.csv', scrambled)} {watching}")
        record = searched(faulty).record
        assert record.held_out == bool(watching)
        trials = [t for t in record.trials if "data.validation" not in t.changes]
        return [(t.changes, t.epochs, t.val_loss, t.id == record.chosen) for t in trials]

    assert decisions(()) == decisions(held[:1]) != []


@pytest.mark.parametrize("seed", range(3))
def test_a_winner_that_blows_up_when_trained_again_is_not_kept(seed):
    """With seed 1, a rate that was sound on nine tenths of the rows overflows on all of them."""
    faulty = trained(f"data.validation=test train.seed={seed}", find_preset("broken-nan").settings)
    search = searched(faulty)
    fixed = kept_run(search)
    assert (search.record.outcome, fixed.status, root_fault(fixed)) == ("cured", "finished", None)


def test_shuffled_labels_are_not_cured_and_nothing_is_kept(tmp_path):
    labels = np.random.default_rng(1).choice(list("abc"), 600)
    path = saved(normal(600, 8).assign(y=labels), tmp_path / "t.csv")
    faulty = trained(f"data.source={path} data.target=y")
    search = searched(faulty)
    assert (search.status, search.record.outcome) == ("finished", "unhelped")
    assert "No signal" in fix_verdict(search, faulty, None).plain
    assert len(run_folders()) == 1


@pytest.mark.parametrize("rate", [0.01, 1e-6])
def test_a_column_is_never_dropped_on_suspicion(rate, tmp_path):
    table = normal(400, 3).assign(y=lambda t: t.x0 + 0.01 * t.x1)
    path = saved(table, tmp_path / "t.csv")
    given = trained(f"data.source={path} data.target=y optimizer.lr={rate}")
    fixed = kept_run(searched(given)) or given
    assert fixed.settings.data.ignore == ()
    assert fixed.best.val_score > 0.98


def test_it_tries_on_a_run_that_no_rule_flagged(tmp_path):
    given = trained(hidden_product(tmp_path / "t.csv"))
    assert root_fault(given) is None
    search = searched(given)
    assert kept_run(search).best.val_score > given.best.val_score + 0.1


def test_a_stopped_search_keeps_nothing():
    faulty = trained("model.init=zeros")
    search = searched(faulty, lambda folder: folder.stop_file.touch())
    assert (search.status, search.record.result) == ("stopped", None)


def test_a_table_that_has_changed_or_gone_is_refused(tmp_path):
    faulty = trained(table(tmp_path / "a.csv"))
    table(tmp_path / "a.csv", range(50))
    assert "has changed" in searched(faulty).record.ended.message
    (tmp_path / "a.csv").unlink()
    ended = searched(faulty).record.ended
    assert ended.refused
    assert "a.csv" in ended.message


def test_the_range_test_draws_new_dropout_masks_at_each_step(monkeypatch):
    masks, run = [], StepChunk.run

    def noting_the_mask(chunk):
        run(chunk)
        masks.append(next(iter(chunk.masks.values())).values[0].numpy().tobytes())

    monkeypatch.setattr(StepChunk, "run", noting_the_mask)
    dropping = configured("model.dropout=0.5")
    with torch.inference_mode():
        next(losses_by_rate(dropping, load_dataset(dropping.data), torch.device("cpu")))
    assert len(set(masks)) == len(masks) > 1


@settings(max_examples=6)
@given(odd_settings())
def test_any_run_gets_an_answer_from_both_searches(values):
    [run] = train_stack([change(configured(), values)])
    search = searched(run)
    assert search.status == "finished", search.record.ended
    if fixed := kept_run(search):
        assert not is_worse(run, fixed)
        assert search.record.outcome == "improved" or not training_fault(fixed)
    assert fix_verdict(search, run, fixed)

    search.folder.begin(RateRecord(settings=run.settings))
    find_rate(str(search.folder.path))
    test = Search(search.folder, search.folder.read(RateRecord))
    assert test.status == "finished" or test.record.ended.refused, test.record.ended
    assert rate_verdict(test)
    assert rate_chart(test, 60, 10)
