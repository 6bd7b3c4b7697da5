import pytest

from mlplab.settings.presets import BUILT_IN, find_preset
from tests.support.findings import alarms, history
from tests.support.runs import trained

FAULTS = {
    "xor-linear": "underfitting",
    "broken-nan": "non_finite",
    "broken-oscillation": "oscillation",
    "broken-overfit": "overfitting",
    "broken-underfit": "underfitting",
    "broken-vanishing": "vanishing_gradients",
    "broken-exploding": "exploding_gradients",
}


def run_of(name, line=""):
    return trained(line, find_preset(name).settings)


@pytest.mark.parametrize("name", sorted(path.stem for path in BUILT_IN.glob("*.toml")))
def test_each_preset_loads_and_says_what_to_look_for(name):
    preset = find_preset(name)
    assert preset.name == name
    assert preset.description


@pytest.mark.parametrize(("name", "least"), [("xor", 0.97), ("spirals", 0.95), ("sine", 0.98)])
def test_a_sound_preset_scores_well_and_is_never_warned_about(name, least):
    run = run_of(name)
    assert run.epochs[-1].val_score >= least
    assert history(run) == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "code"), FAULTS.items())
def test_a_broken_preset_raises_its_finding(name, code, seed):
    assert alarms(run_of(name, f"data.seed={seed} train.seed={seed}"))[0].code == code


@pytest.mark.fashion
def test_the_baseline_recipe_reaches_its_score():
    run = run_of("fashion")
    assert run.ended.test.score >= 0.86
    assert history(run) == []


@pytest.mark.fashion
def test_the_textbook_network_matches_pytorch():
    run = run_of("textbook-256")
    assert run.epochs[-1].train_loss == pytest.approx(0.369, abs=0.01)
    assert history(run) == []


@pytest.mark.fashion
def test_the_five_layer_textbook_network_is_blamed_on_its_weights():
    run = run_of("textbook-5x256", "train.epochs=1")
    assert run.epochs[-1].val_score == pytest.approx(0.1)
    [finding] = alarms(run)
    assert finding.code == "vanishing_gradients"
    assert finding.remedies[0].changes["model.init"] == "kaiming"
