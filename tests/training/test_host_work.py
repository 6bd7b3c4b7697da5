"""What the host does for a GPU, counted on the fake card: launches, waits, captures and replays."""

import math

import pytest
import torch

from mlplab.data.dataset import load_dataset
from mlplab.settings.edit import change
from mlplab.settings.presets import find_preset
from mlplab.training import sizes, trainer
from mlplab.training.stepper import Stepper
from tests.support.fake_card import fake_card
from tests.support.runs import configured, train_stack
from tests.support.stacks import epoch_losses, stack_of

# 18 steps an epoch, the last with a short batch, and every kind of random number but pixel moves.
RANDOM = (
    "data.source=blobs data.samples=150 data.train_size=70 data.augment=noise"
    " model.hidden=5 model.dropout=0.2 optimizer.lr=0.02 train.batch_size=4 train.epochs=3"
)


@pytest.fixture
def short_chunks(monkeypatch):
    """The fake card is slow, so an epoch of several chunks must have few steps."""
    monkeypatch.setattr(sizes, "_CARD_CHUNK_STEPS", 4)


def stepper_of(*lines):
    return Stepper(stack_of(*map(configured, lines), device="cuda"), pytest.fail)


def counts_of_epoch(card, stepper):
    card.counts.clear()
    epoch_losses(stepper)
    return card.counts.copy()


@pytest.mark.usefixtures("short_chunks")
def test_an_epoch_waits_only_to_send_its_rates_and_to_read_its_results():
    with fake_card() as card, torch.inference_mode():
        stepper = stepper_of(f"{RANDOM} optimizer.averaging=0.1 optimizer.schedule=cosine")
        counts_of_epoch(card, stepper)
        counts = counts_of_epoch(card, stepper)
    assert (counts["replays"], counts["sync"], counts["captures"]) == (6, 2, 0)
    assert counts["launched"] <= 4 * counts["replays"] + 20  # the rest is the shuffle


@pytest.mark.usefixtures("short_chunks")
def test_a_long_epoch_is_read_back_in_parts_so_that_it_can_be_stopped(monkeypatch):
    monkeypatch.setattr(sizes, "_CARD_QUEUE_LAYERS", 2 * 8)
    with fake_card(), torch.inference_mode():
        stepper = stepper_of(RANDOM)
        rows = [stepper.advance().rows.tolist() for _ in range(3)]
    assert rows == [[4] * 8, [4] * 8, [4, 2]]


@pytest.mark.usefixtures("short_chunks")
def test_a_whole_epoch_of_a_stack_costs_the_host_no_more_calls_than_one_run(monkeypatch):
    # Saving files goes by the clock, and takes a fixed share of the time.
    monkeypatch.setattr(trainer.Trainer, "_save_weights", lambda self: None)
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", math.inf)
    train_epoch = trainer.Trainer._train_epoch

    def counts_of_a_stack(members):
        starts = []
        with fake_card() as card:

            def counted(self, epoch):
                starts.append(card.counts.copy())
                return train_epoch(self, epoch)

            monkeypatch.setattr(trainer.Trainer, "_train_epoch", counted)
            line = f"{RANDOM} train.device=cuda train.seed="
            runs = train_stack([configured(f"{line}{seed}") for seed in range(members)])
        assert all(run.epochs[1].val_loss < run.epochs[0].val_loss for run in runs)
        return starts[2] - starts[1], starts[2]["captured"]

    assert counts_of_a_stack(8) == counts_of_a_stack(1)


@pytest.mark.usefixtures("short_chunks")
def test_steering_the_rate_keeps_the_graphs_and_steering_the_decay_does_not():
    with fake_card() as card, torch.inference_mode():
        stepper = stepper_of(RANDOM)
        values = stepper.stack.network.parameters.values

        def after(changes):
            before = values.clone()
            stepper.steer([change(stepper.stack.members[0], changes)])
            return counts_of_epoch(card, stepper)["captures"], (values - before).abs().max().item()

        captures, moved = after({})
        assert captures == 3 and moved > 0.01
        captures, moved = after({"optimizer.lr": 1e-6})
        assert captures == 0 and 0 < moved < 1e-4
        assert after({"optimizer.weight_decay": 0.1})[0] == 3


@pytest.mark.fashion
def test_a_wide_network_gets_long_chunks_and_one_read_back_an_epoch():
    settings = find_preset("fashion-best").settings
    data = load_dataset(settings.data).summary
    assert sizes.card_chunk_steps(settings, data, 1) >= 10
    assert sizes.card_queue_steps(settings, data, 1) * settings.train.batch_size > data.train_rows
