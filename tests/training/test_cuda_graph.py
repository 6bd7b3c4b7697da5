"""CUDA graphs: on the fake card, which holds a capture to CUDA's rules, and on a real one."""

from contextlib import contextmanager

import pytest
import torch

from mlplab.training.hardware.cuda_graph import checked_replay
from mlplab.training.stepper import Stepper
from tests.support.fake_card import fake_card
from tests.support.runs import configured, train_stack, trained
from tests.support.stacks import EVERYTHING, epoch_losses, one_epoch, stack_of

VARIANTS = [
    "optimizer.name=adam",
    "optimizer.name=adamw model.activation=tanh,silu,leaky_relu",
    "optimizer.name=sgd optimizer.momentum=0.9 data.source=peaks model.activation=sigmoid",
    pytest.param(
        "data.source=fashion-mnist data.train_size=100 data.augment=flip,shift,rotate",
        marks=pytest.mark.fashion,
    ),
]


def stepper_on(device, variant="", rates=(0.01,)):
    line = f"{EVERYTHING} data.samples=100 train.batch_size=32 {variant}"
    members = [configured(f"{line} optimizer.lr={rate}") for rate in rates]
    return Stepper(stack_of(*members, device=device), pytest.fail)


@pytest.mark.parametrize("rates", [(0.01,), (0.01, 0.02)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_graph_follows_new_rows_rates_and_masks(variant, rates, monkeypatch):
    with fake_card() as card, torch.inference_mode():
        replayed = stepper_on("cuda", variant, rates)
        losses = [epoch_losses(replayed) for _ in range(2)]
        assert card.counts["replays"] > 2 * card.counts["captures"] > 0
        monkeypatch.setattr("mlplab.training.stepper.checked_replay", lambda chunk, _: chunk.run)
        plain = stepper_on("cuda", variant, rates)
        assert losses == [epoch_losses(plain) for _ in range(2)]


@contextmanager
def refuse(graph, stream):
    yield
    raise RuntimeError("operation not permitted when stream is capturing\nand more")


@pytest.mark.parametrize(
    ("part", "fault", "reason"),
    [
        ("torch.cuda.CUDAGraph.replay", lambda graph: None, "did not match"),
        ("torch.cuda.graph", refuse, "stream is capturing"),
    ],
)
def test_a_bad_replay_is_dropped_aloud_and_leaves_no_trace(part, fault, reason):
    with fake_card(), torch.inference_mode(), pytest.MonkeyPatch.context() as patch:
        chunk, _ = next(one_epoch(stepper_on("cuda")))
        before, notices = chunk.stack.snapshot(), []
        patch.setattr(part, fault)
        assert checked_replay(chunk, notices.append) == chunk.run
        assert all(map(torch.equal, chunk.stack.snapshot(), before))
    [notice] = notices
    assert "without a CUDA graph" in notice
    assert reason in notice


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_cuda_replays_and_repeats_itself(variant, precision):
    line = f"{EVERYTHING} {variant} train.device=cuda train.precision={precision}"
    first, second = trained(line), trained(line)
    assert (first.status, first.started.device) == ("finished", "cuda:0")
    assert not [notice for notice in first.notices if "graph" in notice]
    assert [e.val_loss for e in first.epochs] == [e.val_loss for e in second.epochs]


@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
def test_cuda_agrees_with_the_cpu(optimizer):
    # One batch an epoch and no dropout, because the two devices draw different random numbers.
    line = f"optimizer.name={optimizer} optimizer.schedule=cosine train.batch_size=9999"
    curves = {}
    for device in ("cpu", "cuda"):
        members = [
            configured(f"{line} optimizer.lr={r} train.device={device}") for r in (0.01, 0.02)
        ]
        curves[device] = [e.val_loss for run in train_stack(members) for e in run.epochs]
    assert len(curves["cpu"]) == 60
    assert curves["cuda"] == pytest.approx(curves["cpu"], rel=1e-2)
