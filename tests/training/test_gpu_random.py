"""The random numbers of a run on CUDA: their quality, and what they do not depend on."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from mlplab.nn.counter_random import hashed, random_bits, random_int16, random_normal, seed_keys
from mlplab.settings.edit import change
from mlplab.training import sizes
from mlplab.training.stepper import Stepper
from tests.support.fake_card import fake_card
from tests.support.runs import configured
from tests.support.stacks import epoch_losses, stack_of

CPU = torch.device("cpu")
LINE = (
    "data.source=blobs data.samples=60 data.augment=noise model.hidden=5,3 model.dropout=0.3"
    " optimizer.schedule=cosine optimizer.lr=0.02 train.batch_size=5"
)
IMAGES = "data.source=fashion-mnist data.train_size=23 data.augment=flip,shift"


@pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.gpu)])
def card(request, monkeypatch):
    monkeypatch.setattr(sizes, "_CARD_CHUNK_STEPS", 3)
    with fake_card() if request.param == "fake" else nullcontext(), torch.inference_mode():
        yield


def stepper_of(*lines):
    return Stepper(stack_of(*map(configured, lines), device="cuda"), pytest.fail)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_hash_wraps_around_as_unsigned_integers_do(device):
    def expected(key, counter):
        bits = (key + counter * 0x9E3779B97F4A7C15) % 2**64
        for _ in range(2):
            bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93 % 2**64
        return bits ^ bits >> 32

    keys = [0, -1, 2**63 - 1, 123456789]
    found = random_bits(torch.tensor(keys, device=device), 100).cpu().numpy().view(np.uint64)
    assert found.tolist() == [[expected(key, counter) for counter in range(100)] for key in keys]


def test_neighbouring_seeds_uses_steps_and_units_are_uniform_and_uncorrelated():
    keys = hashed(seed_keys([0, 1, 2**32], 1, CPU), torch.arange(3))
    levels = random_int16(keys, 40_001).flatten(0, 2)
    kept = (levels >= 0).float()
    series = torch.cat([kept[:, shift : shift + 39_000] for shift in (0, 1, 4)])
    assert (series.corrcoef() - torch.eye(len(series))).abs().max() < 5 / 39_000**0.5
    for byte in (levels & 255, levels >> 8 & 255):
        counts = byte.flatten().bincount().double()
        chi_square = ((counts - counts.mean()) ** 2 / counts.mean()).sum()
        assert 165 < chi_square < 345  # four deviations from its mean of 255


def test_noise_is_normal():
    noise = random_normal(seed_keys([0], 0, CPU), 100_000).flatten()
    moments = [noise.pow(power).mean().item() for power in (1, 2, 4)]
    assert moments == pytest.approx([0, 1, 3], rel=0.02, abs=0.01)


@pytest.mark.usefixtures("card")
@pytest.mark.parametrize(
    "variant", ["data.folds=3", pytest.param(IMAGES, marks=pytest.mark.fashion)]
)
def test_a_member_gets_the_numbers_it_would_get_alone_in_chunks_of_any_size(variant, monkeypatch):
    line = f"{LINE} {variant} train.seed="
    stacked = stepper_of(f"{line}0 model.dropout=0", f"{line}1", f"{line}2")
    losses = np.reshape(epoch_losses(stacked), (-1, 3))
    monkeypatch.setattr(sizes, "_CARD_CHUNK_STEPS", 2)
    assert epoch_losses(stepper_of(f"{line}1")) == pytest.approx(losses[:, 1], rel=1e-4)


@pytest.mark.usefixtures("card")
def test_stepping_steering_and_resuming_within_a_chunk_change_nothing():
    whole, stepped = stepper_of(LINE), stepper_of(LINE)
    expected = epoch_losses(whole)
    losses = [*stepped.advance(1).losses[:, 0], *stepped.advance(4).losses[:, 0]]
    stepped.steer([change(stepped.stack.members[0], {"train.patience": 7})])
    losses += [*stepped.advance().losses[:, 0]]
    assert losses == pytest.approx(expected, rel=1e-5)

    resumed = stepper_of(LINE)
    resumed.stack.restore(stepped.stack.snapshot())
    resumed.step = stepped.step
    assert epoch_losses(resumed) == epoch_losses(whole)


@pytest.mark.usefixtures("card")
def test_each_epoch_shuffles_each_folds_own_rows_anew():
    stepper = stepper_of(*(f"{LINE} data.folds=3 train.batch_size=1 train.seed={s}" for s in "01"))
    orders = []
    for epoch in range(2):
        stepper._shuffle(epoch)
        orders += stepper._orders.tolist()
    assert len({tuple(order) for order in orders}) == 12
    for order, rows in zip(orders, stepper.stack.fold_rows * 4, strict=True):
        assert len(set(order)) == len(order) and set(order) <= set(rows.tolist())


@pytest.mark.usefixtures("card")
def test_masks_meet_their_rate_and_differ_by_step_layer_and_chunk():
    stepper = stepper_of(f"{LINE} model.hidden=333,333")
    chunk, masks = stepper.chunk_at(0)[1], []
    for first in (0, 3):
        stepper.load(chunk, first)
        chunk.fetch()
        masks += [step.cpu() for layer in chunk.masks.values() for step in layer.values[0]]
    kept = torch.stack(masks).flatten(1)
    assert (kept == 0).float().mean().item() == pytest.approx(0.3, abs=0.01)
    assert (kept.corrcoef() - torch.eye(12)).abs().max() < 0.1
