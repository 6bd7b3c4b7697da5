from statistics import pstdev

import pytest

from mlplab.lessons.record import goals_met
from mlplab.settings.presets import BUILT_IN, find_preset
from mlplab.settings.sweep_plan import trials
from tests.support.findings import alarms, history
from tests.support.runs import configured, train_stack, trained

SOUND = {
    "line": 0.98,
    "xor": 0.97,
    "circles": 0.98,
    "sine": 0.98,
    "activations": 0.98,
    "spirals": 0.95,
    "peaks": 0.96,
    "luck": 0.97,
    "sweep-rate": 0.95,
}
FAULTS = {
    "xor-linear": "underfitting",
    "broken-nan": "non_finite",
    "broken-oscillation": "oscillation",
    "broken-overfit": "overfitting",
    "broken-underfit": "underfitting",
    "broken-vanishing": "vanishing_gradients",
    "broken-exploding": "exploding_gradients",
    "dead-relu": "dead_units",
    "mystery-1": "vanishing_gradients",
    "mystery-2": "overfitting",
}


def run_of(name, line=""):
    return trained(line, find_preset(name).settings)


@pytest.mark.parametrize("name", sorted(path.stem for path in BUILT_IN.glob("*.toml")))
def test_each_preset_loads_and_says_what_to_look_for(name):
    preset = find_preset(name)
    assert preset.name == name
    assert preset.description
    assert preset.lesson.as_keys().keys() >= {"chapter", "order", "watch", "try"}


@pytest.mark.parametrize(("name", "least"), SOUND.items())
def test_a_sound_preset_scores_well_and_is_never_warned_about(name, least):
    run = run_of(name)
    assert run.epochs[-1].val_score >= least
    assert history(run) == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "code"), FAULTS.items())
def test_a_broken_preset_raises_its_finding(name, code, seed):
    assert alarms(run_of(name, f"data.seed={seed} train.seed={seed}"))[0].code == code


@pytest.mark.parametrize(
    ("name", "line", "low", "high"),
    [
        ("line", "data.source=xor", 0.3, 0.7),
        ("xor-linear", "model.activation=relu", 0.97, 1),
        ("circles", "model.hidden=2", 0.8, 0.86),
        ("activations", "model.init=normal model.init_std=10", 0.4, 0.7),
        ("broken-underfit", "model.hidden=64,64 model.activation=relu", 0.97, 1),
        ("broken-vanishing", "model.activation=relu", 0.97, 1),
        ("broken-exploding", "model.init=kaiming", 0.97, 1),
    ],
)
def test_the_thing_to_try_does_what_its_lesson_says(name, line, low, high):
    assert low <= run_of(name, line).epochs[-1].val_score <= high


def test_lowering_the_rate_part_way_quiets_the_oscillation():
    epochs = run_of("broken-oscillation", "train.changes=3000:optimizer.lr=0.005").epochs
    before, after = (pstdev(e.val_loss for e in part) for part in (epochs[5:15], epochs[-10:]))
    assert after < before / 3


def test_luck_decides_a_narrow_network_and_not_a_wide_one():
    def solved(line):
        luck = find_preset("luck")
        [trial] = trials(configured(line, luck.settings), luck.sweep)
        return sum(run.best.val_score > 0.97 for run in train_stack(trial.runs))

    assert 4 <= solved("") <= 12
    assert solved("model.hidden=16") == 16


@pytest.mark.fashion
def test_the_baseline_recipe_reaches_its_score():
    run = run_of("fashion")
    assert run.ended.test.score >= 0.86
    assert goals_met(find_preset("fashion"), run) == [1]
    question, classes = find_preset("fashion").lesson.steps[1], run.started.data.classes
    right = {classes[actual]: rows for actual, said, rows in run.errors.counts if actual == said}
    assert min(question.choices, key=right.get) == question.answer
    assert history(run) == []


@pytest.mark.fashion
def test_the_textbook_network_matches_pytorch():
    run = run_of("textbook-256")
    assert run.epochs[-1].train_loss == pytest.approx(0.369, abs=0.01)
    assert goals_met(find_preset("textbook-256"), run) == [1]
    assert history(run) == []


@pytest.mark.fashion
def test_the_five_layer_textbook_network_is_blamed_on_its_weights():
    run = run_of("textbook-5x256", "train.epochs=1")
    assert run.epochs[-1].val_score == pytest.approx(0.1)
    assert goals_met(find_preset("textbook-5x256"), run) == [1]
    [finding] = alarms(run)
    assert finding.code == "vanishing_gradients"
    assert finding.remedies[0].changes["model.init"] == "kaiming"


@pytest.mark.fashion
def test_the_fast_recipe_passes_ninety_per_cent():
    run = run_of("fashion-fast")
    assert run.ended.test.score >= 0.9
    assert goals_met(find_preset("fashion-fast"), run) == [1]
    assert history(run) == []
