"""The rules on made-up curves. Nothing here trains."""

import math

import numpy as np
import pytest

from mlplab.diagnosis.diagnose import diagnose, root_fault, suspects
from mlplab.formatting import number, score
from mlplab.runs.events import Blowup
from mlplab.settings.edit import change
from mlplab.views.findings import findings_text
from mlplab.views.summary import scores
from tests.support.curves import GUESSING, made_up_run, ramp, scored

POOR = {"train": ramp(GUESSING, 0.5)}
FLAT = {"train": np.full(30, GUESSING), "val": np.full(30, GUESSING)}
ZIGZAG = {"train": ramp(GUESSING, 0.4), "val": 0.45 + 0.1 * (-1) ** np.arange(30)}
CLIMBING = {"train": np.linspace(1, 9, 30)}
RISE = {"train": ramp(GUESSING, 0.01), "val": ramp(GUESSING, 0.1) + np.linspace(0, 0.4, 30)}
# The validation loss never rises, but the scores end at 100% and 84%.
GAP = {"train": ramp(GUESSING, 0), "val": ramp(GUESSING, 0.22)}
MEMORISED = {"train": ramp(GUESSING, 0.1), "val": np.linspace(GUESSING, 1.5, 30)}
NAN = {"more": [Blowup(epoch=31, step=1900, losses=[1, 1e9, math.nan])]}
USELESS = {"linear": scored(0.7), "neighbours": scored(0.75)}
NO_PATTERN = {"baselines": USELESS | {"signal_p_value": 0.6}}


def codes(run):
    return [finding.code for finding in diagnose(run)]


def first_changes(run):
    return root_fault(run).remedies[0].changes


def test_a_sound_run_has_no_findings():
    assert diagnose(made_up_run()) == []


@pytest.mark.parametrize(
    ("code", "shape"),
    [
        ("exploding_gradients", POOR | {"first_layer": {"backflow": 100}}),
        ("non_finite", NAN),
        ("diverging", CLIMBING),
        ("identical_units", POOR | {"first_layer": {"alike": 1}}),
        ("saturated_units", POOR | {"first_layer": {"saturated": 0.9}}),
        ("vanishing_gradients", FLAT | {"first_layer": {"backflow": 1e-6}}),
        ("dead_units", POOR | {"later_layer": {"dead": 0.95}}),
        ("oscillation", ZIGZAG),
        ("overfitting", RISE),
        ("overfitting", GAP),
        ("underfitting", POOR),
        ("no_signal", FLAT | NO_PATTERN),
    ],
)
def test_each_symptom_is_raised_by_its_shape(code, shape):
    assert codes(made_up_run(**shape)) == [code]


@pytest.mark.parametrize("layer", [{"dead": 0.95}, {"saturated": 0.9}, {"backflow": 1e-6}])
def test_a_poor_layer_is_no_fault_in_a_network_that_learns(layer):
    assert diagnose(made_up_run(first_layer=layer)) == []


@pytest.mark.parametrize(
    ("line", "cause", "changes"),
    [
        ("train.loss=mse", "A regression loss on classes", {"train.loss": "auto"}),
        (
            "model.output_activation=softmax",
            "Softmax applied twice",
            {"model.output_activation": "linear"},
        ),
        (
            "model.batch_norm=true train.batch_size=2",
            "Batch norm on tiny batches",
            {"model.batch_norm": False},
        ),
        ("model.dropout=0.8", "Dropout too strong", {"model.dropout": 0.2}),
        ("optimizer.weight_decay=0.1", "Weight decay too strong", {"optimizer.weight_decay": 1e-4}),
        ("optimizer.l1=0.01", "L1 regularization too strong", {"optimizer.l1": 1e-4}),
        ("optimizer.lr=1e-5", "Learning rate too low", {"optimizer.lr": 0.003}),
        ("train.batch_size=4000", "Batch size too large", {"train.batch_size": 64}),
        ("model.hidden=64,1", "Network too small", {"model.hidden": [64, 64]}),
        ("model.activation=linear", "No activation function", {"model.activation": "relu"}),
    ],
)
def test_a_setting_is_blamed_only_when_the_network_does_badly(line, cause, changes):
    finding = root_fault(made_up_run(line, **POOR))
    assert finding.title == f"{cause}: underfitting"
    assert finding.remedies[0].changes == changes
    # The remedies are this cause's, and not the whole troubleshooting table.
    assert len(finding.remedies) <= 4
    coping = made_up_run(line, ramp(GUESSING, 0.05))
    assert root_fault(coping) is None
    assert cause in [suspect.name for suspect in suspects(coping)]


def test_long_tails_are_blamed_where_ranks_help_a_baseline():
    run = made_up_run(**POOR, baselines={"neighbours": scored(0.5), "ranked": scored(0.1)})
    assert root_fault(run).title == "Long tails in the inputs: underfitting"
    assert "data.normalize" in first_changes(run)


def test_zero_weights_are_blamed_ahead_of_a_high_rate():
    line = "model.init=zeros model.activation=sigmoid optimizer.name=sgd optimizer.lr=0.5"
    finding = root_fault(made_up_run(line, **ZIGZAG, later_layer={"weight": 0.1}))
    assert finding.title == "Initial weights of zero: identical units"
    assert finding.remedies[0].changes["model.init"] == "xavier"


@pytest.mark.parametrize("shape", [POOR, ZIGZAG, CLIMBING, POOR | {"later_layer": {"dead": 1}}])
def test_a_cause_is_weighed_whatever_the_symptom(shape):
    raw = {"input_rms": 300, "input_max": 900, "input_std": 300}
    run = made_up_run("data.normalize=none", **shape, data=raw)
    assert root_fault(run).title.startswith("Unscaled inputs")


def test_no_cause_is_stated_without_evidence():
    assert root_fault(made_up_run(**POOR)).title == "Cause not found: underfitting"
    assert root_fault(made_up_run(**POOR)).remedies
    assert root_fault(made_up_run(**ZIGZAG)).title.startswith("Learning rate too high (possibly)")


def test_two_faults_get_one_remedy():
    run = made_up_run("model.dropout=0.8 optimizer.lr=1e-5", **POOR)
    assert first_changes(run).keys() == {"model.dropout", "optimizer.lr"}


def test_trailing_a_simple_model_in_score_is_underfitting_unless_it_is_noise():
    def run(rows):
        behind = {"train_scores": ramp(0.5, 0.76), "val_scores": ramp(0.5, 0.75)}
        return made_up_run(train=ramp(GUESSING, 0.26), data={"validation_rows": rows}, **behind)

    assert codes(run(1000)) == ["underfitting"]
    assert "84.1% accuracy" in root_fault(run(1000)).evidence
    assert codes(run(40)) == []


def test_a_few_examples_behind_a_nearly_perfect_baseline_is_luck():
    few = {"data": {"validation_rows": 80}, "baselines": {"neighbours": scored(0.22, 79 / 80)}}
    assert codes(made_up_run(val_scores=np.full(30, 74 / 80), **few)) == []
    assert codes(made_up_run(val_scores=np.full(30, 68 / 80), **few)) == ["underfitting"]


def test_a_low_loss_does_not_excuse_poor_accuracy_unless_classes_are_weighted():
    wrong = {"train_scores": np.full(30, 0.55), "val_scores": np.full(30, 0.55)}
    assert codes(made_up_run("train.loss=mae", **wrong)) == ["underfitting"]
    assert codes(made_up_run("train.class_weights=true", **wrong)) == []


def test_a_schedule_that_ends_learning_early_is_blamed():
    line = "optimizer.schedule=step optimizer.step_size=1"
    run = made_up_run(line, **POOR, rates=0.003 * 0.1 ** np.arange(30))
    assert first_changes(run) == {"optimizer.schedule": "constant"}


def test_underfitting_waits_for_a_third_of_the_run():
    assert codes(made_up_run(**POOR, planned=200)) == []
    assert codes(made_up_run(**POOR, planned=60)) == ["underfitting"]


def test_a_gap_that_noise_could_explain_is_not_overfitting():
    assert codes(made_up_run(**GAP, data={"validation_rows": 20})) == []


def test_a_faulty_setting_is_blamed_for_overfitting_that_a_simple_model_avoids():
    line = "model.batch_norm=true train.batch_size=2"
    run = made_up_run(line, ramp(GUESSING, 0.1), ramp(GUESSING, 0.5))
    assert root_fault(run).title == "Batch norm on tiny batches: overfitting"


def test_more_data_is_offered_only_where_the_cap_binds():
    def offered(cap):
        finding = root_fault(made_up_run(f"data.train_size={cap}", **GAP))
        return {one.changes.get("data.train_size") for one in finding.remedies} - {None}

    assert offered(4000) == {40_000}
    assert offered(50_000) == set()


def test_larger_batches_keep_the_number_of_steps():
    run = made_up_run("train.batch_size=2", **ZIGZAG)
    after = change(run.settings, first_changes(run)).train
    assert after.batch_size > 2
    assert after.epochs * 4000 / after.batch_size == pytest.approx(30 * 4000 / 2, rel=0.01)


def test_a_fault_that_is_overcome_stops_being_an_error():
    def severity(**shape):
        return root_fault(made_up_run(first_layer={"backflow": 1e-6}, **shape)).severity

    assert severity(**FLAT) == "error"
    assert severity(train=ramp(GUESSING, 0.35)) == "warning"
    [note] = diagnose(made_up_run("train.patience=3", **GAP))
    assert (note.code, note.severity) == ("overfitting", "info")


@pytest.mark.parametrize("shape", [POOR, RISE, GAP, FLAT | NO_PATTERN])
def test_the_figures_of_a_finding_are_those_of_one_epoch(shape):
    run = made_up_run(**shape | {"train": shape["train"] + np.linspace(0.02, 0, 30)})
    last, evidence = run.epochs[-1], root_fault(run).evidence
    figures = [number(last.train_loss), number(last.val_loss), "epoch 30"]
    figures += [score(last.train_score, "accuracy"), score(last.val_score, "accuracy")]
    assert [one for one in figures if one not in evidence] == []


def test_no_signal_explains_the_memorising_of_shuffled_labels():
    [finding] = diagnose(made_up_run(**MEMORISED, **NO_PATTERN))
    assert finding.code == "no_signal"
    assert [symptom.code for symptom in finding.symptoms] == ["overfitting"]


@pytest.mark.parametrize(
    ("line", "shape", "expected"),
    [
        ("", FLAT | {"baselines": USELESS | {"signal_p_value": 1e-30}}, ["underfitting"]),
        ("optimizer.lr=1e-7", FLAT | NO_PATTERN, ["underfitting"]),  # it had no chance
        ("", NO_PATTERN, []),  # the network learnt what the baselines could not
        ("", FLAT | NO_PATTERN | {"planned": 200}, []),  # it may be on a plateau
        ("", CLIMBING | NO_PATTERN, ["diverging"]),
    ],
)
def test_no_signal_is_not_claimed_where_a_model_has_merely_failed(line, shape, expected):
    assert codes(made_up_run(line, **shape)) == expected


def test_the_all_clear_says_what_was_checked():
    def all_clear(**shape):
        run = made_up_run(**shape)
        return findings_text(diagnose(run), run).plain

    assert "an oscillating loss, overfitting" in all_clear()
    short = all_clear(train=[0.3, 0.2], data={"validation_rows": 30})
    assert "an oscillating loss, overfitting" not in short
    assert "too few epochs" in short
    assert "30 validation examples" in short


def test_the_summary_has_the_training_score_beside_the_validation_score():
    line = scores(made_up_run(**GAP))[0].plain
    assert "Validation accuracy 84.1%" in line
    assert "training accuracy 100.0%" in line


def test_the_headline_is_not_a_lucky_epoch_of_a_network_that_never_learnt():
    val, val_scores = np.full(30, GUESSING), np.full(30, 0.5)
    val[6], val_scores[6] = GUESSING - 0.003, 0.62
    run = made_up_run(train=FLAT["train"], val=val, val_scores=val_scores)
    assert (run.best.epoch, run.headline.epoch) == (7, 30)
    text = " ".join(line.plain for line in scores(run))
    assert "62.0%" not in text
    assert "Validation accuracy 50.0%" in text
    learnt = made_up_run(**RISE)
    assert learnt.headline == learnt.best != learnt.epochs[-1]
