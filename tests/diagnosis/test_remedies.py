import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlplab.diagnosis.diagnose import diagnose, root_fault
from mlplab.settings.edit import change, differences
from mlplab.settings.presets import find_preset
from tests.support.findings import replayed
from tests.support.runs import configured, train_stack, trained


def remedy_keys(run):
    return {key for remedy in diagnose(run)[0].remedies for key in remedy.changes}


@pytest.mark.parametrize(
    ("preset", "line", "keys"),
    [
        ("broken-nan", "", "optimizer.lr model.batch_norm optimizer.clip_norm"),
        ("broken-oscillation", "", "optimizer.lr train.batch_size optimizer.schedule"),
        (
            "broken-oscillation",
            "optimizer.name=sgd model.activation=tanh model.hidden=8 optimizer.lr=0.2",
            "optimizer.momentum optimizer.name",
        ),
        (
            "broken-overfit",
            "",
            "model.dropout optimizer.weight_decay model.hidden data.augment train.patience",
        ),
        ("spirals", "data.samples=2000 train.epochs=9", "model.hidden train.epochs optimizer.lr"),
        ("broken-vanishing", "", "model.activation model.residual model.batch_norm"),
        ("broken-exploding", "", "model.init optimizer.clip_norm"),
    ],
)
def test_the_troubleshooting_table_is_reachable(preset, line, keys):
    assert remedy_keys(trained(line, find_preset(preset).settings)) >= set(keys.split())


def test_remedies_that_cannot_help_are_not_suggested():
    assert remedy_keys(trained("data.source=xor model.activation=linear")) == {"model.activation"}
    assert remedy_keys(trained("model.init=zeros")) == {"model.init"}
    linear = trained("data.source=sine model.hidden= optimizer.name=sgd optimizer.lr=50")
    assert remedy_keys(linear) == {"optimizer.lr", "optimizer.clip_norm"}


@st.composite
def odd_settings(draw):
    def one(*values):
        return draw(st.sampled_from(values))

    hidden = draw(st.lists(st.sampled_from([1, 4, 16]), max_size=5))
    return {
        "data.source": one("xor", "blobs", "sine"),
        "data.samples": one(10, 200),
        "data.noise": one(0.0, 0.3, 100.0),
        "data.normalize": one("auto", "none"),
        "data.train_size": one(None, None, 1, 20),
        "model.hidden": hidden,
        "model.activation": [one("relu", "sigmoid", "tanh", "linear", "prelu") for _ in hidden],
        "model.dropout": one(0.0, [one(0.0, 0.9) for _ in hidden]),
        "model.batch_norm": one(False, True),
        "model.residual": one(False, True),
        "model.init": one("auto", "torch", "normal", "zeros"),
        "model.init_std": one(1e-30, 0.01, 1e6),
        "optimizer.name": one("sgd", "adam", "adamw"),
        "optimizer.lr": one(1e-300, 1e-3, 0.3, 1e6),
        "optimizer.weight_decay": one(0.0, 0.0, 5.0),
        "train.batch_size": one(4, 1000),
        "train.epochs": one(1, 8),
        "train.patience": one(0, 2),
        "train.class_weights": one(False, True),
    }


@settings(max_examples=200)
@given(odd_settings())
def test_any_run_can_be_diagnosed_at_any_point_and_each_remedy_is_a_valid_change(values):
    [run] = train_stack([change(configured(), values)])
    for watched in replayed(run):
        findings = diagnose(watched)
    if run.blowup:
        assert "non_finite" in [finding.code for finding in (*findings, *findings[0].symptoms)]
    for finding in findings:
        assert finding.remedies or finding.severity == "info" or finding.code == "no_signal"
        for remedy in finding.remedies:
            assert differences(run.settings, change(run.settings, remedy.changes))
            assert " from " in remedy.title


@pytest.mark.parametrize("fault", ["nan", "exploding", "vanishing", "oscillation", "overfit"])
def test_the_first_remedy_leaves_a_broken_preset_with_no_fault(fault):
    run = trained("", find_preset(f"broken-{fault}").settings)
    [after] = train_stack([change(run.settings, root_fault(run).remedies[0].changes)])
    assert not root_fault(after)
