"""Initialisation, schedules, dropout and augmentation, against their definitions."""

import math

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

from mlplab.data.pixels import pixel_moves
from mlplab.nn.schedules import learning_rates
from mlplab.training.stepper import Stepper
from tests.support.runs import configured
from tests.support.stacks import one_epoch, stack_of


@pytest.mark.parametrize(
    ("line", "std"),
    [
        ("model.init=torch", math.sqrt(1 / 3 / 300)),
        ("model.init=kaiming", math.sqrt(2 / 300)),
        ("model.init=xavier", math.sqrt(2 / 500)),
        ("model.init=normal model.init_std=0.5", 0.5),
        ("model.init=uniform model.init_std=0.5", 0.5),
        ("model.init=zeros", 0),
        ("model.init=auto model.activation=swish", math.sqrt(2 / 300)),
        ("model.init=auto model.activation=tanh", math.sqrt(2 / 500)),
    ],
)
def test_first_weights(line, std):
    matrix = stack_of(configured(f"model.hidden=300,200 {line}")).network.state()["1.linear"][0]
    assert matrix[:-1].std().item() == pytest.approx(std, rel=0.02)
    assert matrix[-1].any() == ("torch" in line)


@pytest.mark.parametrize(
    ("kind", "scheduler"),
    [
        ("cosine", lambda sgd: lr_scheduler.CosineAnnealingLR(sgd, 100)),
        ("step", lambda sgd: lr_scheduler.MultiStepLR(sgd, [50, 75])),
        ("step optimizer.gamma=0.3", lambda sgd: lr_scheduler.MultiStepLR(sgd, [50, 75], 0.3)),
        ("step optimizer.step_size=6", lambda sgd: lr_scheduler.StepLR(sgd, 6 * 4)),
        (
            "step optimizer.step_size=1 optimizer.gamma=0.5",
            lambda sgd: lr_scheduler.StepLR(sgd, 4, 0.5),
        ),
    ],
)
def test_schedules_match_torch(kind, scheduler):
    """Over 25 epochs of 4 steps."""
    sgd = torch.optim.SGD([torch.zeros(1)], lr=0.001)
    theirs, expected = scheduler(sgd), []
    for _ in range(100):
        expected += theirs.get_last_lr()
        sgd.step()
        theirs.step()
    ours = learning_rates(configured(f"optimizer.schedule={kind}").optimizer, 25, 4, np.arange(100))
    assert ours == pytest.approx(expected, abs=1e-18)


def test_warmup_rises_to_the_rate_and_hands_over_to_the_schedule():
    optimizer = configured(
        "optimizer.lr=1 optimizer.warmup=0.2 optimizer.schedule=cosine"
    ).optimizer
    rates = learning_rates(optimizer, 5, 4, np.array([0, 1, 3, 4, 12]))
    assert rates == pytest.approx([0.25, 0.5, 1, 1, 0.5])


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.93])
def test_dropout_meets_its_rate_keeps_the_mean_and_is_fresh_each_step(rate):
    stepper = Stepper(
        stack_of(configured(f"model.hidden=333,333 model.dropout={rate}")), pytest.fail
    )
    chunk, _ = next(one_epoch(stepper))
    masks = chunk.masks[0].values[0]
    assert (masks == 0).float().mean().item() == pytest.approx(rate, abs=0.003)
    assert masks.mean().item() == pytest.approx(1, abs=0.02)
    between_steps = torch.corrcoef(masks.flatten(1)).fill_diagonal_(0)
    assert between_steps.abs().mean() < masks[0].numel() ** -0.5  # as for independent draws
    for lines in (masks.permute(1, 0, 2).flatten(1), masks.permute(2, 0, 1).flatten(1)):
        between_units_or_examples = torch.corrcoef(lines).fill_diagonal_(0)
        assert between_units_or_examples.abs().mean() < lines.shape[1] ** -0.5
    assert not torch.equal(masks, chunk.masks[1].values[0])
    assert not torch.equal(masks.clone(), next(one_epoch(stepper))[0].masks[0].values[0])


def test_an_epoch_visits_every_row_once_in_a_new_order():
    stepper = Stepper(stack_of(configured("data.train_size=1000 train.batch_size=3")), pytest.fail)
    first, second = (
        [row for chunk, _ in one_epoch(stepper) for row in chunk.chosen[0].tolist()]
        for _ in range(2)
    )
    assert sorted(first) == sorted(second) == list(range(1000))
    assert first != second


def moved(kind, image):
    return image.flatten()[pixel_moves([kind], 28, 28)].view(-1, 28, 28)


def test_flips_shifts_and_rotations_move_pixels_as_named():
    dot = torch.zeros(28, 28)
    dot[2, 13] = 1

    def places(kind):
        return {tuple(place) for place in moved(kind, dot).nonzero()[:, 1:].tolist()}

    assert places("flip") == {(2, 13), (2, 14)}
    assert places("shift") == {(y, x) for y in (1, 2, 3) for x in (12, 13, 14)}
    assert places("rotate") == {(2, x) for x in range(11, 16)}


@pytest.mark.fashion
def test_augmentation_changes_the_batch_and_not_the_data():
    line = "data.source=fashion-mnist data.train_size=256 data.augment=flip data.normalize=unit"
    stack = stack_of(configured(line))
    before, stepper = stack.train.head(256), Stepper(stack, pytest.fail)
    chunk, _ = next(one_epoch(stepper))
    originals = before[chunk.chosen[0], :-1].view(-1, 28, 28)
    seen = chunk.inputs[..., :-1].reshape(-1, 28, 28)
    flipped = (seen == originals.flip(2)).flatten(1).all(1)
    assert (flipped | (seen == originals).flatten(1).all(1)).all()
    assert (chunk.inputs[..., -1] == 1).all()
    assert 0.35 < flipped.float().mean() < 0.65
    assert torch.equal(stack.train.head(256), before)


@pytest.mark.fashion
def test_patches_add_small_balanced_spots_to_the_first_layer_alone():
    line = "data.source=fashion-mnist data.train_size=10 model.hidden=200,8 model.patches="
    state = stack_of(configured(f"{line}0"), configured(f"{line}5")).network.state()
    assert torch.equal(*state["1.linear"])
    added = (state["0.linear"][1] - state["0.linear"][0]).T
    assert not added[:, -1].any()
    assert added.norm(dim=1) == pytest.approx([5] * 200, rel=1e-4)
    assert added.sum(1) == pytest.approx([0] * 200, abs=1e-3)
    strong = added[:, :-1].view(-1, 28, 28).abs() > 0.1
    assert strong.any(1).sum(1).max() <= 10
    assert strong.any(2).sum(1).max() <= 10
    assert strong.any(0).float().mean() > 0.95
