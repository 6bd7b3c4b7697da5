"""What can be checked of CUDA and MPS without either."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mlplab.data.dataset import load_dataset
from mlplab.engine.activations import ACTIVATIONS
from mlplab.engine.baselines import fit_baselines
from mlplab.engine.block import Block
from mlplab.engine.devices import Place
from mlplab.engine.evaluation import Predictor, Scorer
from mlplab.engine.probes import Prober
from mlplab.engine.rehearsal import trouble_on
from mlplab.engine.training import ending, train
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from tests.support.runs import configured, curve, trained
from tests.support.stacks import EVERYTHING, stack_of

CPU = torch.device("cpu")


class LikeAGpu(TorchDispatchMode):
    """Holds the meta device to a GPU's rules: one device an operation and, as on MPS, no doubles.

    Meta tensors have no values, so what is read back is ones.
    """

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        assert len({tensor.device for tensor in tensors}) <= 1, function
        assert not any(t.is_meta and t.dtype == torch.float64 for t in tensors), function
        if tensors and tensors[0].is_meta:
            if function == torch.ops.aten._local_scalar_dense.default:
                return 1.0
            if kwargs.get("device") == CPU:
                return torch.ones(args[0].shape, dtype=args[0].dtype)
            if "fused_adam" in function.name():
                return None
        return function(*args, **kwargs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "variant",
    [
        "optimizer.name=adamw optimizer.l1=0.001 model.activation=tanh,silu,leaky_relu",
        "optimizer.name=sgd optimizer.momentum=0.9 data.source=peaks",
    ],
)
def test_nothing_is_left_behind_on_the_cpu(variant, dtype):
    members = [configured(f"{EVERYTHING} {variant} optimizer.lr={lr}") for lr in (0.01, 0.02)]
    stack = stack_of(*members, device="meta", dtype=dtype)
    block = Block(stack, 1, 16)
    with LikeAGpu():
        block.run()
        scorer = Scorer(stack.objective, stack.train, stack.data.outputs)
        assert len(scorer(Predictor(stack.network, stack.train.inputs)())) == 2
        assert len(Prober(stack)(1)) == 2
        fit_baselines(stack.train, stack.train, stack.data, scorer)


@pytest.mark.parametrize("line", [EVERYTHING, "model.init=zeros", "data.source=sine"])
def test_a_sound_device_passes_its_rehearsal(line):
    members = [configured(f"{line} train.seed={seed}") for seed in (1, 2)]
    assert trouble_on(CPU, members, load_dataset(members[0].data)) == ""


def test_a_kernel_that_ignores_its_output_fails_the_rehearsal(monkeypatch):
    relu = ACTIVATIONS["relu"]
    forwards = iter([relu.forward, lambda z, a: z.relu()])  # the CPU's turn, then the device's
    flaky = relu._replace(forward=lambda z, a: next(forwards)(z, a))
    monkeypatch.setitem(ACTIVATIONS, "relu", flaky)
    settings = configured("model.hidden=8 model.activation=relu")
    assert "did not match" in trouble_on(CPU, [settings], load_dataset(settings.data))


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs an MPS that fails")
def test_a_failing_apple_gpu_gives_way_to_the_cpu_aloud():
    folder = RunFolder.create(configured(EVERYTHING), "apple")
    train([folder], Place(torch.device("mps")))
    run = Run(folder)
    assert (run.status, run.started.device) == ("finished", "cpu")
    assert "not the Apple GPU" in run.notices[0]
    assert curve(run) == curve(trained(EVERYTHING))


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GiB)"),
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    ],
)
def test_each_allocator_is_understood(error):
    assert ending(error).message.startswith("Ran out of memory")
