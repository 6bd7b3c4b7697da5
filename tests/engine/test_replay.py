"""What a CUDA graph needs of a block, checked without a card, and then with one."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from mlplab.engine.epochs import Epochs
from mlplab.engine.replay import checked_replay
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


class Recording(TorchDispatchMode):
    """Keeps each operation with the very tensors and numbers it was given, as a graph does."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.calls.append((function, args, kwargs or {}, result))
        return result

    def outline(self):
        return [tree_map_only(torch.Tensor, lambda t: t.shape, call[:3]) for call in self.calls]

    def replay(self):
        for function, args, kwargs, result in self.calls:
            fresh = function(*args, **kwargs)
            for old, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def record(run):
    with Recording() as recording:
        run()
    return recording


def loaded_block(variant="", rates=(0.01,), device="cpu"):
    members = [configured(f"{EVERYTHING} {variant} optimizer.lr={rate}") for rate in rates]
    epochs = Epochs(stack_of(*members, device=device), pytest.fail)
    block, _ = next(one_epoch(epochs))
    return epochs, block


@pytest.mark.parametrize("rates", [(0.01,), (0.01, 0.02)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_block_has_fixed_shapes_and_reads_nothing_back(variant, rates):
    epochs, block = loaded_block(variant, rates)
    first = record(block.run)
    epoch_losses(epochs)
    assert record(block.run).outline() == first.outline()
    forbidden = {
        torch.Tag.data_dependent_output,
        torch.Tag.nondeterministic_seeded,
        torch.Tag.dynamic_output_shape,
    }
    assert [call[0] for call in first.calls if forbidden & set(call[0].tags)] == []
    assert torch.ops.aten.lift_fresh.default not in [call[0] for call in first.calls]


@pytest.mark.parametrize("variant", VARIANTS[:3])
def test_a_recorded_block_follows_new_rows_rates_and_masks(variant):
    (plain, _), (replayed, block) = loaded_block(variant), loaded_block(variant)
    replay = checked_replay(block, pytest.fail, lambda run: record(run).replay)
    assert replay != block.run
    replayed._runners[block, block.ends_epoch] = replay
    for _ in range(2):
        assert epoch_losses(replayed) == epoch_losses(plain)


def refuse(run):
    run()
    raise RuntimeError("operation not permitted when stream is capturing\nand more")


@pytest.mark.parametrize(
    ("capture", "reason"),
    [(lambda run: lambda: None, "did not match"), (refuse, "stream is capturing")],
)
def test_a_bad_replay_is_dropped_aloud_and_leaves_no_trace(capture, reason):
    _, block = loaded_block()
    before, notices = block.stack.snapshot(), []
    assert checked_replay(block, notices.append, capture) == block.run
    [notice] = notices
    assert "without a CUDA graph" in notice
    assert reason in notice
    assert all(map(torch.equal, block.stack.snapshot(), before))


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_cuda_replays_and_repeats_itself(variant, precision):
    line = f"{EVERYTHING} {variant} train.device=auto train.precision={precision}"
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
