"""Diagnosis by experiment, run in this process."""

import numpy as np
import pytest

from mlplab.diagnosis.comparison import Comparison
from mlplab.diagnosis.diagnose import root_fault
from mlplab.diagnosis.tested import current_findings
from mlplab.runs.commands import Stop
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import ExperimentRecord, diagnosis_folder, latest_diagnosis
from mlplab.search import experiments
from mlplab.settings.edit import change
from mlplab.settings.presets import find_preset
from mlplab.training.train import train
from tests.support.runs import configured, train_stack, trained
from tests.support.tables import hidden_product, normal, saved


def diagnosed(run):
    record = ExperimentRecord(settings=run.settings, epochs=len(run.epochs))
    diagnosis_folder(run.folder).begin(record)
    experiments.diagnose(str(run.folder.path))
    assert latest_diagnosis(run.folder).status == "finished"
    return current_findings(run)


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("data.source=peaks model.hidden=16,16 model.dropout=0.5 optimizer.lr=0.01", "dropout"),
        ("data.source=xor model.activation=sigmoid model.init=zeros optimizer.lr=0.03", "init"),
        ("data.source=peaks optimizer.lr=0.01 optimizer.weight_decay=0.05", "weight_decay"),
        ("data.source=peaks optimizer.lr=0.01 model.output_activation=relu", "output_activation"),
        ("data.source=spirals optimizer.lr=0.01 data.augment=noise model.hidden=3", "hidden"),
    ],
)
def test_the_cause_is_the_one_change_that_wins_most_of_the_gap(line, key):
    run = trained(line)
    finding = diagnosed(run)[0]
    [changed] = finding.remedies[0].changes
    assert (changed.partition(".")[2], finding.tested) == (key, True)
    assert finding.severity != "info"
    [again] = train_stack([change(run.settings, finding.remedies[0].changes)])
    assert again.best.val_score > run.best.val_score + 0.05
    assert f"Only {changed} " in finding.evidence


def test_where_no_single_change_helps_it_names_a_small_set():
    finding = diagnosed(trained("data.source=xor model.init=zeros optimizer.lr=1e-7"))[0]
    assert finding.tested
    assert set(finding.remedies[0].changes) == {"model.init", "optimizer.lr"}


def test_a_sound_run_costs_only_the_references_and_is_told_what_was_checked():
    run = trained("", find_preset("xor").settings)
    [note] = diagnosed(run)
    assert (note.code, note.severity) == ("reference", "info")
    record = latest_diagnosis(run.folder).record
    assert [trial.id for trial in record.trials] == record.references


def test_a_run_that_the_rules_pass_is_warned_of_if_the_reference_is_far_ahead(tmp_path):
    run = trained(hidden_product(tmp_path / "t.csv"))
    assert root_fault(run) is None
    finding = diagnosed(run)[0]
    assert (finding.code, finding.severity, finding.tested) == ("underfitting", "warning", True)


@pytest.mark.parametrize("classifies", [False, True])
def test_no_signal_is_told_from_a_network_that_failed_to_learn(classifies, tmp_path):
    def first_finding(y):
        path = saved(table.assign(y=y > 0 if classifies else y), tmp_path / "t.csv")
        return diagnosed(trained(f"data.source={path} data.target=y optimizer.lr=1e-7"))[0]

    table = normal(1500, 6)
    assert first_finding(normal(1500, 1, seed=1).x0).code == "no_signal"
    assert "optimizer.lr" in first_finding(table.x0 * table.x1).remedies[0].changes


def test_a_suspected_leak_shows_the_score_with_and_without_the_column(tmp_path):
    table = normal(500, 3).assign(y=normal(500, 1, seed=1).x0).assign(copy=lambda t: 2 * t.y + 1)
    path = saved(table, tmp_path / "t.csv")
    findings = diagnosed(trained(f"data.source={path} data.target=y optimizer.lr=0.01"))
    [leak] = [finding for finding in findings if finding.code == "target_leak"]
    assert "This network's validation R² is 0.99" in leak.evidence.replace("1.000", "0.99")
    assert not leak.tested  # only the user can know


@pytest.mark.parametrize(("threshold", "is_costly"), [(0.0001, True), (0.4, False)])
def test_a_threshold_that_costs_much_f1_gets_a_note(threshold, is_costly):
    run = trained(f"data.noise=0.25 optimizer.lr=0.01 train.epochs=10 train.threshold={threshold}")
    first = diagnosed(run)[0]
    assert (first.code == "decision_threshold") == is_costly
    if is_costly:
        assert f"gives F1 {run.metrics.f1:.3f}" in first.evidence
        assert first.remedies[0].changes == {"train.threshold": "auto"}


@pytest.mark.parametrize("metric", ["accuracy", "r2"])
def test_equally_good_models_are_seldom_told_apart(metric):
    """Two models share most of their errors, and differ at random in the rest."""
    random, examples, clear = np.random.default_rng(0), 300, 0
    for _ in range(400):
        shared, *own = random.normal(size=(3, examples))
        errors = [shared + 0.2 * one for one in own]
        if metric == "r2":
            scores = [1 - 0.3 * np.mean(one**2) for one in errors]
        else:
            scores = [np.mean(one < 0.85) for one in errors]
        clear += Comparison(*scores, metric, examples).is_clear
    assert 0 < clear / 400 < 0.08


def test_a_simple_model_that_beats_the_reference_is_the_score_to_reach(tmp_path):
    table = normal(200, 80).assign(y=lambda t: t.sum(axis=1) + 0.3 * normal(200, 1, seed=1).x0)
    path = saved(table, tmp_path / "t.csv")
    run = trained(
        f"data.source={path} data.target=y model.hidden= model.init=torch train.epochs=40"
    )
    assert run.best.val_score < run.baselines.linear.score - 0.2
    finding = diagnosed(run)[0]
    assert finding.severity != "info"
    assert "a linear model 0.99" in finding.evidence


def test_a_network_far_below_guessing_is_never_harmless(tmp_path):
    table = normal(600, 4).assign(y=lambda t: 0.3 * t.x0 + normal(600, 1, seed=5).x0)
    run = trained(f"data.source={saved(table, tmp_path / 't.csv')} data.target=y optimizer.lr=1e-7")
    assert run.best.val_score < -1
    assert diagnosed(run)[0].severity != "info"


def test_steering_is_blamed_for_its_own_harm():
    run = trained("data.source=peaks optimizer.lr=0.01 train.changes=8:optimizer.lr=1e-7")
    finding = diagnosed(run)[0]
    assert (finding.title.partition(":")[0], finding.tested) == ("Steering", True)
    assert finding.remedies[0].changes == {"train.changes": []}


def test_a_stopped_run_is_not_given_the_score_that_it_would_have_reached():
    settings = configured("data.source=spirals data.samples=600 optimizer.lr=0.01 train.epochs=150")
    folder = RunFolder.create(settings, "test")
    train([folder], until=2)
    folder.send(Stop())
    train([folder])
    finding = diagnosed(Run(folder))[0]
    assert finding.title.startswith("Stopped too soon")
    assert finding.severity == "warning"
