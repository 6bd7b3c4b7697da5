"""The check of an Apple GPU against the CPU, on a fake one with planted faults."""

import pytest
import torch

from mlplab.data.dataset import load_dataset
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.training.hardware import devices
from mlplab.training.hardware.mps_check import check_against_cpu
from mlplab.training.train import train
from tests.support.card_faults import SMALL
from tests.support.fake_card import fake_card, tensors_in, written
from tests.support.runs import configured, curve, train_stack, trained
from tests.support.stacks import EVERYTHING

MPS = torch.device("mps")
# Batches of 80 and a last one of 25, around layers both narrower and wider than a batch.
WIDE = "data.samples=400 data.train_size=185 model.hidden=70,100 train.batch_size=80 train.epochs=2"


def layout(func, args, kwargs):
    return func, *((t.dtype, t.shape, t.stride()) for t in tensors_in(args, kwargs))


def layouts_used(members, monkeypatch):
    """By the check, and by the run that follows it."""
    checked, used = set(), set()

    def check(*args):
        problem = check_against_cpu(*args)
        checked.update(used)
        used.clear()
        return problem

    with fake_card("mps") as card, monkeypatch.context() as patch:
        patch.setattr(devices, "check_against_cpu", check)
        card.watchers.append(lambda *call: used.add(layout(*call)))
        runs = train_stack(members)
    assert {(run.status, run.started.device) for run in runs} == {("finished", "mps")}
    return checked, {one for one in used if not one[0].is_view and "empty" not in one[0].name()}


@pytest.mark.parametrize(
    ("line", "networks"),
    [
        (f"{WIDE} train.changes=2:model.dropout=0.3", 1),
        (f"{WIDE} data.source=peaks optimizer.name=sgd optimizer.momentum=0.9", 2),
        (f"{EVERYTHING} data.samples=60 train.epochs=1 train.precision=bf16", 2),
    ],
)
def test_the_check_covers_every_layout_of_the_run(line, networks, monkeypatch):
    line += " train.device=mps"
    members = [configured(f"{line} optimizer.lr={0.01 * (n + 1)}") for n in range(networks)]
    checked, used = layouts_used(members, monkeypatch)
    assert len(used) > 100
    assert used - checked == set()


def ignores_strides(name, rows):
    """A kernel that writes as if its output were contiguous, for batches of one size only."""

    def watcher(func, args, kwargs):
        outs = written(func, args, kwargs)
        if name in func.name() and outs and outs[0].shape[-1] == rows:
            result = func(*args, **kwargs)
            outs[0].copy_(outs[0].mT.reshape(outs[0].shape).clone())
            return result
        return None

    return watcher


@pytest.mark.parametrize(
    "fault",
    [
        ignores_strides("threshold_backward", 80),  # whole batches
        ignores_strides("threshold_backward", 25),  # the last batch
        ignores_strides("threshold_backward", 185),  # the probes
        ignores_strides("clamp_min", 54),  # validation
        ignores_strides("clamp_min", 40),  # the test set
    ],
    ids=["batch", "last batch", "probes", "validation", "test"],
)
def test_a_planted_fault_sends_the_run_to_the_cpu_aloud(fault):
    line = f"{WIDE} model.activation=relu data.validation=0.15"
    with fake_card("mps") as card:
        card.watchers.append(fault)
        run = trained(f"{line} train.device=mps")
    assert (run.status, run.started.device) == ("finished", "cpu")
    assert "not the Apple GPU" in run.notices[0] and "did not match" in run.notices[0]
    assert curve(run) == curve(trained(line))


def test_an_optimizer_that_leaves_the_weights_alone_is_found():
    def lose_the_weights(func, args, kwargs):
        if "fused_adam" in func.name():
            args[0][0] = args[0][0].clone()

    settings = configured(WIDE)
    with fake_card("mps") as card:
        card.watchers.append(lose_the_weights)
        assert "weight update" in check_against_cpu(MPS, [settings], load_dataset(settings.data))


@pytest.mark.parametrize(
    "line",
    [
        f"{EVERYTHING} data.samples=60",
        f"{WIDE} model.batch_norm=true model.activation=linear",
        f"{SMALL} model.init=zeros data.source=sine",
        f"{SMALL} model.hidden=[]",
        pytest.param(
            f"{SMALL} data.source=fashion-mnist data.train_size=50 data.augment=flip,shift",
            marks=pytest.mark.fashion,
        ),
    ],
)
def test_rounding_errors_alone_pass(line):
    def round_differently(func, args, kwargs):
        if "bmm" in func.name():
            result = func(*args, **kwargs)
            noise = torch.randn(result.shape, generator=random)
            return result.mul_(1 + 1e-6 * noise) if "out" in kwargs else None
        return None

    settings, random = configured(line), torch.Generator().manual_seed(0)
    with fake_card("mps") as card:
        card.watchers.append(round_differently)
        assert check_against_cpu(MPS, [settings], load_dataset(settings.data)) == ""


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs an MPS that fails")
def test_an_apple_gpu_that_raises_gives_way_to_the_cpu_aloud():
    folder = RunFolder.create(configured(WIDE), "apple")
    train([folder], devices.Place(MPS))
    run = Run(folder)
    assert (run.status, run.started.device) == ("finished", "cpu")
    assert "not the Apple GPU" in run.notices[0]
