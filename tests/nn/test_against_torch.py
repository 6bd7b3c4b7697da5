"""Random architectures, beside torch.nn, autograd and torch.optim, in double precision."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from mlplab.model.losses import LOSSES
from mlplab.model.optimizers import OPTIMIZERS
from mlplab.settings.edit import change
from mlplab.training.evaluation import Predictor
from mlplab.training.probes import Prober
from mlplab.training.stepper import Stepper
from tests.support.oracle import (
    HIDDEN_ACTIVATIONS,
    OUTPUT_ACTIVATIONS,
    Oracle,
    torch_loss,
    torch_optimizer,
)
from tests.support.runs import configured
from tests.support.stacks import EVERYTHING, epoch_losses, one_epoch, stack_of

CLOSE = {"rtol": 1e-5, "atol": 1e-6}


@pytest.fixture
def doubles():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@st.composite
def stacks(draw):
    def one_of(*values):
        return draw(st.sampled_from(values))

    hidden = draw(st.lists(st.sampled_from([3, 7, 7, 64, 64]), max_size=4))
    source = one_of("blobs", "moons", "peaks")
    losses = [name for name, loss in LOSSES.items() if source != "peaks" or not loss.takes_logits]
    shared = {
        "data.source": source,
        "train.loss": one_of("auto", *losses),
        "model.output_activation": one_of("linear", "linear", *OUTPUT_ACTIVATIONS),
        "data.train_size": one_of(13, 25),
        "data.features": one_of([], ["squares", "product", "sines"]),
        "model.hidden": hidden,
        "model.activation": [one_of(*HIDDEN_ACTIVATIONS) for _ in hidden],
        "model.input_scale": one_of(False, True),
        "optimizer.beta2": one_of(0.999, 0.9),
        "model.batch_norm": one_of(False, True),
        "model.residual": one_of(False, True),
        "optimizer.name": one_of(*OPTIMIZERS),
        "optimizer.schedule": one_of("constant", "cosine"),
        "train.batch_size": one_of(6, 8, 100),
        "train.epochs": 2,
        "train.label_smoothing": one_of(0.0, 0.1),
        "train.class_weights": one_of(False, True),
    }
    members = []
    for seed in range(one_of(1, 3)):
        own = {
            "train.seed": seed,
            "model.init": "torch",
            "model.dropout": [one_of(0.0, 0.3) for _ in hidden],
            "optimizer.lr": one_of(0.01, 0.03),
            "optimizer.warmup": one_of(0.0, 0.5),
            "optimizer.momentum": one_of(0.0, 0.9),
            "optimizer.weight_decay": one_of(0.0, 0.1),
            "optimizer.l1": one_of(0.0, 0.02),
            "optimizer.input_l1": one_of(0.0, 0.05),
            "optimizer.clip_norm": one_of(0.0, 0.2),
        }
        members.append(change(configured("data.samples=60"), shared | own))
    return members


def unsettled(members):
    """Gains of 1 would hide a missing factor, and Adam turns a shift of 0 into amplified noise."""
    stack, random = stack_of(*members), torch.Generator().manual_seed(0)
    for name, tensor in stack.network.state().items():
        if name.endswith(("gain", "shift", "scale")):
            tensor.uniform_(0.3, 1.5, generator=random)
    return stack


def oracle_steps(oracle, optimizer, stack, member, chunk, rates):
    """Train the oracle on the rows and the dropout masks that the chunk has just used."""
    own, losses = stack.members[member], []
    for step, rows in enumerate(chunk.chosen[member].split(chunk.rows)):
        masks = {layer: masks.of_step(step)[member].T for layer, masks in chunk.masks.items()}
        outputs = oracle(stack.train.gather(rows)[:, :-1], masks)
        assert_close(chunk.outputs[step, member].T, outputs, **CLOSE)
        loss = torch_loss(outputs, stack.train.labels[rows], own.train, stack.data)
        optimizer.zero_grad()
        loss.backward()
        if own.optimizer.clip_norm:
            torch.nn.utils.clip_grad_norm_(oracle.parameters(), own.optimizer.clip_norm)
        (own.optimizer.l1 * sum(weights.abs().sum() for weights in oracle.parameters())).backward()
        if oracle.scale is not None:
            (own.optimizer.input_l1 * oracle.scale.abs().sum()).backward()
        optimizer.param_groups[0]["lr"] = rates[step]
        optimizer.step()
        losses.append(loss.item())
    return losses


@pytest.mark.usefixtures("doubles")
@settings(max_examples=150)
@given(stacks())
def test_training_matches_step_for_step(members):
    stack = unsettled(members)
    oracles = [Oracle(stack, index) for index in range(len(members))]
    optimizers = [
        torch_optimizer(member.optimizer, oracle.parameters())
        for member, oracle in zip(members, oracles, strict=True)
    ]
    stepper = Stepper(stack, pytest.fail)
    for _ in range(2):
        for chunk, done in one_epoch(stepper):
            for index, pair in enumerate(zip(oracles, optimizers, strict=True)):
                losses = oracle_steps(*pair, stack, index, chunk, done.rates[:, index])
                assert done.losses[:, index] == pytest.approx(losses, rel=1e-5)

    predictions, state = (
        Predictor(stack.network, stack.train.head(len(stack.train.labels)))(),
        stack.network.state(),
    )
    for index, oracle in enumerate(oracles):
        for name, expected in oracle.in_engine_layout().items():
            assert_close(state[name][index], expected, **CLOSE)
        assert_close(
            predictions[index].T,
            oracle.eval()(stack.train.head(len(stack.train.labels))[:, :-1]),
            **CLOSE,
        )


@pytest.mark.usefixtures("doubles")
@given(stacks())
def test_gradients_match_autograd(members):
    check_gradients(members)


def check_gradients(members):
    stack = unsettled(members)
    probes = Prober(stack)(0)
    parameters = stack.network.parameters
    for index, member in enumerate(members):
        oracle = Oracle(stack, index)
        outputs = oracle(stack.train.head(len(stack.train.labels))[:, :-1])
        torch_loss(outputs, stack.train.labels, member.train, stack.data).backward()
        for name, expected in oracle.in_engine_layout(lambda parameter: parameter.grad).items():
            assert_close(parameters.named(parameters.grads)[name][index], expected, **CLOSE)
        sizes = [linear.weight.grad.square().mean().sqrt().item() for linear in oracle.linears]
        assert [layer.gradient for layer in probes[index].layers] == pytest.approx(sizes, rel=1e-4)
        counts = member.model.parameter_counts(stack.data.inputs, stack.data.outputs)
        assert sum(counts) == sum(parameter.numel() for parameter in oracle.parameters())


@pytest.mark.parametrize("task", ["data.source=blobs", "data.source=peaks"])
def test_bf16_follows_fp32_and_keeps_full_weights(task):
    results = []
    for dtype in (torch.float32, torch.bfloat16):
        line = f"{EVERYTHING} {task} data.augment=[] optimizer.name=sgd optimizer.lr=0.02"
        stack = stack_of(configured(line), dtype=dtype)
        stepper, parameters = Stepper(stack, pytest.fail), stack.network.parameters
        Prober(stack)(0)
        first_gradient = parameters.grads.clone()
        losses = [np.mean(epoch_losses(stepper)) for _ in range(3)]
        results.append((first_gradient, losses))
        assert parameters.values.dtype == torch.float32
    (exact, exact_losses), (rough, rough_losses) = results
    assert 0 < (rough - exact).norm() / exact.norm() < 0.1
    assert rough_losses == pytest.approx(exact_losses, rel=0.02)
    assert exact_losses[-1] < 0.9 * exact_losses[0]


@pytest.mark.parametrize("activation", HIDDEN_ACTIVATIONS)
def test_single_precision_kernels_agree_too(activation):
    """torch picks other kernels for floats, and a stack hands them strided tensors."""
    line = f"model.hidden=40,70,70 model.activation={activation} data.train_size=100 train.seed="
    check_gradients([configured(f"{line}{seed}") for seed in (0, 1)])


@pytest.mark.usefixtures("doubles")
def test_the_moving_average_matches_torchs():
    member = configured(
        "data.samples=60 train.batch_size=8 optimizer.lr=0.05 optimizer.averaging=0.4"
    )
    stack = stack_of(member)
    oracle = Oracle(stack, 0)
    optimizer = torch_optimizer(member.optimizer, oracle.parameters())
    average = torch.optim.swa_utils.AveragedModel(
        oracle, avg_fn=lambda old, new, steps: old.lerp(new, 1 / (1 + 0.4 * steps))
    )
    optimizer.register_step_post_hook(lambda *_: average.update_parameters(oracle))
    for chunk, done in one_epoch(Stepper(stack, pytest.fail)):
        oracle_steps(oracle, optimizer, stack, 0, chunk, done.rates[:, 0])

    for name, expected in average.module.in_engine_layout().items():
        assert_close(stack.weights[name][0], expected, **CLOSE)
        assert (stack.state[name][0] - expected).abs().max() > 1e-3
