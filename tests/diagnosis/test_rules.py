import numpy as np
import pytest

from mlplab.diagnosis.diagnose import diagnose
from mlplab.settings.edit import change
from tests.support.findings import alarms, history
from tests.support.runs import configured, train_stack, trained
from tests.support.tables import houses, saved, trained_on

SGD = "optimizer.name=sgd optimizer.lr=0.03"
DEEP = "model.hidden=32,32,32,32,32,32"
BIG = "model.init=normal model.init_std"
OVERFIT = "data.noise=0.3 data.train_size=60 model.hidden=128,128 train.epochs=200"

FAULT_CASES = [
    (f"data.source=sine {SGD} optimizer.lr=3", "non_finite", "rate too high"),
    (f"{SGD} {DEEP} {BIG}=2", "exploding_gradients", "Large initial"),
    (f"{SGD} {DEEP} model.init=normal", "vanishing_gradients", "Tiny initial"),
    (f"{SGD} {DEEP} model.activation=sigmoid model.init=torch", "vanishing_gradients", "sigmoid"),
    ("model.init=zeros", "vanishing_gradients", "zero"),
    ("data.source=peaks optimizer.lr=1", "dead_units", "rate too high"),
    (f"data.source=peaks {SGD} model.activation=tanh {BIG}=8", "saturated_units", "Large initial"),
    ("data.source=peaks model.activation=leaky_relu optimizer.lr=10", "diverging", "rate too high"),
    (
        "data.source=peaks model.hidden=32 model.activation=leaky_relu optimizer.lr=0.15"
        " train.batch_size=8",
        "oscillation",
        "rate too high",
    ),
    (OVERFIT, "overfitting", "Too few examples"),
    ("data.source=xor optimizer.lr=1e-6", "underfitting", "rate too low"),
    ("data.source=xor model.activation=linear", "underfitting", "No activation"),
    ("data.source=xor model.hidden=", "underfitting", "No hidden layer"),
    ("data.source=xor model.hidden=1 model.activation=tanh", "underfitting", "too small"),
    ("data.source=peaks model.hidden=8 optimizer.lr=0.01", "underfitting", "too small"),
    ("data.source=xor optimizer.weight_decay=0.8", "underfitting", "decay"),
    ("data.source=xor model.dropout=0.97", "underfitting", "Dropout"),
    ("data.source=xor train.label_smoothing=0.5", "underfitting", "Label smoothing"),
    (f"data.source=xor {SGD} optimizer.clip_norm=1e-4", "underfitting", "clipping"),
    ("data.source=xor train.epochs=1 model.hidden=16,16", "underfitting", "little training"),
]


@pytest.mark.parametrize(("line", "code", "cause"), FAULT_CASES)
def test_a_fault_is_named_with_its_cause_and_the_first_remedy_helps(line, code, cause):
    run = trained(line)
    [finding] = diagnose(run)
    assert finding.code == code
    assert cause in finding.title
    [remedied] = train_stack([change(run.settings, finding.remedies[0].changes)])
    assert finding.title not in [after.title for after in alarms(remedied)]
    assert run.blowup or remedied.epochs[-1].val_loss < run.epochs[-1].val_loss


@pytest.mark.parametrize(
    "line",
    [
        "data.source=moons data.noise=0.6",  # a low ceiling
        "data.source=blobs data.samples=200",  # a noisy validation set
        "data.source=xor data.train_size=40 train.epochs=60",  # a gap, but still improving
        f"data.source=circles {DEEP} model.init=torch",
        f"data.source=peaks {DEEP} model.residual=true model.batch_norm=true",
        "data.source=xor train.label_smoothing=0.3",
    ],
)
def test_a_sound_run_is_never_warned_about(line):
    assert history(trained(line)) == []


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("data.source=circles model.dropout=0.4", "validation_ahead"),
        ("data.source=blobs model.activation=linear", "linear_stack"),
        ("data.source=sine data.noise=2.5", "weak_features"),
    ],
)
def test_a_harmless_surprise_is_explained(line, code):
    assert [(f.code, f.severity) for f in diagnose(trained(line))] == [(code, "info")]


def test_raw_columns_are_blamed_for_an_overflow(tmp_path):
    area = np.random.default_rng(0).uniform(500, 5000, 400)
    table = np.c_[area, 300 * area + 20_000 * np.sin(area)]
    np.savetxt(tmp_path / "homes.csv", table, delimiter=",", header="area,price", comments="")
    run = trained(f"data.source={tmp_path}/homes.csv data.target=price data.normalize=none {SGD}")
    [finding] = diagnose(run)
    assert finding.code == "non_finite"
    assert finding.title.startswith("Unscaled inputs and targets")
    assert finding.remedies[0].changes == {"data.normalize": "standard"}


def test_symptoms_fold_under_the_root():
    [finding] = diagnose(trained("model.init=zeros"))
    assert [symptom.code for symptom in finding.symptoms] == ["dead_units", "underfitting"]


def test_a_symptom_keeps_the_capitals_of_its_standard_term():
    [finding] = diagnose(trained(f"data.source=sine {SGD} {DEEP} {BIG}=2"))
    assert finding.title == "Large initial weights: exploding gradients"
    assert finding.symptoms[0].title == "NaN loss"


def test_gradient_faults_come_in_the_first_epoch_and_stay():
    assert history(trained(f"{SGD} {DEEP} model.init=normal")) == [(1, "vanishing_gradients")]
    assert history(trained(f"{SGD} {DEEP} {BIG}=2")) == [(0, "exploding_gradients")]


def test_a_finding_keeps_the_epoch_at_which_it_was_raised():
    run = trained(OVERFIT)
    [(raised, _)] = history(run)
    assert run.best.epoch < raised == diagnose(run)[0].epoch


def test_a_finding_clears_when_the_run_recovers():
    slow = configured("data.source=xor optimizer.lr=1e-6")
    [run] = train_stack([change(slow, {"train.changes": ["400:optimizer.lr=0.003"]})])
    assert [code for _, code in history(run)] == ["underfitting", None]


def test_a_remedy_for_a_steered_run_undoes_the_steering():
    calm = configured(f"data.source=sine {SGD}")
    [run] = train_stack([change(calm, {"train.changes": ["50:optimizer.lr=5"]})])
    remedy = diagnose(run)[0].remedies[0]
    assert "from 5 to" in remedy.title
    assert train_stack([change(run.settings, remedy.changes)])[0].status == "finished"


@pytest.mark.parametrize("seed", range(3))
def test_neither_a_tables_rate_nor_its_epochs_are_blamed_for_unscaled_data(seed, tmp_path):
    table = saved(houses(), tmp_path / "houses.csv")
    run = trained_on(table, "price", f"data.normalize=none train.seed={seed}")
    assert alarms(run)[0].remedies[0].changes == {"data.normalize": "standard"}


@pytest.mark.parametrize(
    ("mistake", "cause", "remedy"),
    [
        ("data.source=blobs model.output_activation=softmax", "Softmax applied twice", "linear"),
        (
            "data.source=peaks model.output_activation=sigmoid",
            "Output limited by sigmoid",
            "linear",
        ),
        ("data.source=peaks model.output_activation=relu", "Output limited by relu", "linear"),
    ],
)
def test_a_wrong_output_activation_is_named(mistake, cause, remedy):
    [finding] = diagnose(trained(f"train.epochs=15 optimizer.lr=0.003 {mistake}"))
    assert finding.title.startswith(cause)
    assert finding.remedies[0].changes == {"model.output_activation": remedy}


@pytest.mark.parametrize(
    "sound",
    [
        "data.source=moons train.loss=mse",
        "data.source=blobs train.loss=mse model.output_activation=softmax",
        "data.source=peaks train.loss=mae",
        "data.source=peaks train.loss=huber model.activation=elu",
        "data.source=moons optimizer.name=rmsprop",
    ],
)
def test_other_losses_and_optimizers_that_train_well_raise_no_alarm(sound):
    assert diagnose(trained(f"optimizer.lr=0.003 {sound}")) == []
