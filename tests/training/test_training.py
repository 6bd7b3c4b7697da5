"""Whole runs, through the real trainer and real folders."""

import gc

import pytest
import safetensors.torch
import torch

from mlplab.data.dataset import load_dataset
from mlplab.settings.edit import change
from mlplab.settings.schema import TRAITS
from mlplab.training.examples import upload
from mlplab.training.hardware.devices import has_bf16
from mlplab.training.stack import Stack
from tests.support.oracle import Oracle
from tests.support.runs import configured, curve, train_stack, trained
from tests.support.stacks import EVERYTHING, stack_of

OVERFITS = (
    "data.noise=0.4 data.train_size=40 model.hidden=128,128 optimizer.lr=0.01 train.epochs=80"
)


@pytest.mark.parametrize(("source", "least"), [("moons", 0.99), ("blobs", 0.95), ("peaks", 0.9)])
def test_the_defaults_train_well(source, least):
    run = trained(f"data.source={source}")
    assert run.status == "finished"
    assert run.ended.test.score > least


def test_a_seed_gives_the_same_run_and_another_seed_does_not():
    first, again, other = (trained(f"{EVERYTHING} train.seed={seed}") for seed in (1, 1, 2))
    assert len(first.epochs) == 3
    assert curve(first) == curve(again)
    assert first.probes == again.probes
    assert curve(first) != curve(other)


def test_probing_leaves_training_untouched(monkeypatch):
    line = f"{EVERYTHING} train.epochs=7"
    seldom = trained(line)
    monkeypatch.setattr("mlplab.training.trainer.is_probed", lambda *_: True)
    often = trained(line)
    assert [probe.epoch for probe in seldom.probes] == [0, 1, 2, 4, 7]
    assert len(often.probes) == 8
    assert curve(often) == curve(seldom)


def test_each_member_of_a_stack_matches_the_same_run_alone():
    own = {
        "model.dropout": 0.0,
        "model.init": "normal",
        "model.init_std": 0.3,
        "model.patches": 1.0,
        "optimizer.lr": 0.02,
        "optimizer.momentum": 0.5,
        "optimizer.weight_decay": 0.0,
        "optimizer.l1": 0.001,
        "optimizer.input_l1": 0.01,
        "optimizer.clip_norm": 0.0,
        "optimizer.warmup": 0.3,
        "train.seed": 7,
        "train.patience": 1,
        "train.stop_rise": 0.1,
        "train.threshold": 0.3,
    }
    assert set(own) == {key for key, traits in TRAITS.items() if traits.stackable}
    line = "optimizer.name=sgd optimizer.lr=0.05 model.input_scale=true train.epochs=6"
    base = configured(f"{EVERYTHING} {line}")
    members = [base, change(base, own)]
    for stacked, member in zip(train_stack(members), members, strict=True):
        [alone] = train_stack([member])
        assert curve(stacked) == pytest.approx(curve(alone), rel=1e-4)
        assert stacked.ended.test.loss == pytest.approx(alone.ended.test.loss, rel=1e-4)


def test_a_diverged_run_stops_at_once_keeps_evidence_and_spares_its_stack():
    line = "data.source=sine optimizer.name=sgd train.epochs=5 optimizer.lr="
    blown, sound = train_stack([configured(f"{line}50"), configured(f"{line}0.01")])
    assert (blown.status, len(blown.epochs), blown.ended.test) == ("diverged", 0, None)
    assert blown.blowup.losses[0] < blown.blowup.losses[-2] < float("inf")
    assert not blown.blowup.losses[-1] < float("inf")
    assert blown.probes[0].epoch == 0
    assert curve(sound) == pytest.approx(curve(trained(f"{line}0.01")), rel=1e-4)


@pytest.mark.parametrize("rows_and_batch", ["33 train.batch_size=16", "20 train.batch_size=5000"])
def test_a_one_row_last_batch_and_a_batch_larger_than_the_data_train(rows_and_batch):
    run = trained(f"model.batch_norm=true optimizer.lr=0.01 data.train_size={rows_and_batch}")
    assert run.status == "finished"
    assert run.best.val_score > 0.85


def test_a_clear_rise_ends_a_run_before_its_patience_does():
    run = trained(f"{OVERFITS} train.patience=100 train.stop_rise=0.1")
    later = [e.val_loss / run.best.val_loss for e in run.epochs if e.epoch >= run.best.epoch + 5]
    assert run.ended.message.startswith("Stopped early")
    assert later[-1] > 1.1 >= max(later[:-1], default=0)


def test_early_stopping_and_the_test_score_use_the_best_epoch():
    run = trained(f"{OVERFITS} train.patience=10")
    assert (run.status, len(run.epochs)) == ("finished", run.best.epoch + 10)
    assert run.ended.best_epoch == run.best.epoch
    assert run.epochs[-1].val_loss > 1.05 * run.best.val_loss

    stack, dataset = stack_of(run.settings), load_dataset(run.settings.data)
    stack.network.load(safetensors.torch.load_file(run.folder.weights_file))
    oracle = Oracle(stack, 0).eval()
    reported = [
        (run.best.val_loss, run.best.val_score),
        (run.ended.test.loss, run.ended.test.score),
    ]
    for rows, expected in zip((dataset.validation, dataset.test), reported, strict=True):
        inputs, labels, *_ = upload(rows, dataset, torch.device("cpu"), torch.float32)
        outputs = oracle(inputs[:, :-1])
        loss = torch.nn.functional.cross_entropy(outputs, labels).item()
        accuracy = (outputs.argmax(1) == labels).float().mean().item()
        assert (loss, accuracy) == pytest.approx(expected, rel=1e-4)


def test_a_watched_test_set_gives_no_test_score():
    run = trained("data.validation=test train.epochs=1")
    assert (run.ended.test, run.started.data.validation_rows) == (None, 200)


def test_plateau_halves_the_rate_when_validation_stalls():
    run = trained(f"{OVERFITS} optimizer.schedule=plateau")
    rates = [epoch.lr for epoch in run.epochs[run.best.epoch - 1 :]]
    assert [rate / rates[0] for rate in rates[:8]] == [1, 1, 1, 1, 0.5, 0.5, 0.5, 0.25]


def test_tied_outputs_score_as_a_guess():
    run = trained("data.source=blobs model.init=zeros train.epochs=1 train.batch_size=9999")
    assert run.epochs[0].train_score == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("line", "key", "words"),
    [
        ("model.hidden=1000000,1000000", "model.hidden", "1,000,006,000,002 parameters"),
        ("train.device=cuda:99", "train.device", "Allowed here: auto"),
        ("data.samples=10 data.validation=0.99", "data.validation", "none of 9 rows"),
    ],
)
def test_an_impossible_run_is_refused_before_training(line, key, words):
    run = trained(line)
    assert (run.ended.refused, run.ended.key, run.started) == (True, key, None)
    assert words in run.ended.message


def test_bf16_trains_or_says_that_it_cannot():
    run = trained("train.precision=bf16 train.epochs=10")
    assert run.best.val_score > 0.95
    assert bool(run.notices) != has_bf16(torch.device("cpu"))


def test_a_run_frees_its_tensors_as_it_ends():
    def stacks():
        return sum(type(thing) is Stack for thing in gc.get_objects())

    gc.disable()  # in a worker, a full collection may be many runs away
    try:
        before = stacks()
        assert trained(EVERYTHING).status == "finished"
        assert stacks() == before
    finally:
        gc.enable()
