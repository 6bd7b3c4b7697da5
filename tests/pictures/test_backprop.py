"""The steps of backpropagation: their numbers against autograd, and their written arithmetic."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mlplab.data.dataset import load_dataset
from mlplab.model.optimizers import OPTIMIZERS
from mlplab.pictures.compute.backprop import draw_trace, dropout_masks
from mlplab.pictures.compute.snapshot import NetworkSnapshot
from mlplab.pictures.fit import sample_of
from mlplab.pictures.protocol import Example, PendingPicture, PictureRequest
from mlplab.pictures.render.backprop import explanation
from mlplab.pictures.render.scene import Outline
from mlplab.pictures.render.steps import step_scene, steps_of
from mlplab.pictures.render.update import working
from mlplab.runs.checkpoints import read_checkpoint
from mlplab.runs.commands import Pause
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from tests.support.oracle import (
    HIDDEN_ACTIVATIONS,
    Oracle,
    torch_activation,
    torch_loss,
    torch_optimizer,
)
from tests.support.runs import configured, trained, wait_for, wait_until
from tests.support.stacks import EVERYTHING

CASES = [
    EVERYTHING,
    f"model.hidden={','.join('3' * len(HIDDEN_ACTIVATIONS))}"
    f" model.activation={','.join(HIDDEN_ACTIVATIONS)}",
    "model.hidden=40,40,5 model.residual=true model.dropout=0.5 optimizer.averaging=0.3",
    "model.hidden=[] data.source=sine model.input_scale=true optimizer.l1=0.01",
    "data.source=peaks train.loss=huber model.batch_norm=true optimizer.name=sgd",
    "data.source=peaks train.loss=mae model.output_activation=tanh optimizer.name=rmsprop",
    "data.source=blobs train.loss=mse model.output_activation=softmax",
    *(
        f"optimizer.name={name} optimizer.weight_decay=0.1 optimizer.clip_norm=0.01"
        + " optimizer.momentum=0.8" * spec.has_momentum
        for name, spec in OPTIMIZERS.items()
    ),
]


def snapshot_of(assignments):
    """A network after two epochs, so that its optimizer and its batch norm have some state."""
    run = trained(
        f"model.hidden=4,3 optimizer.lr=0.01 {assignments} data.samples=200 train.epochs=2"
    )
    snapshot = NetworkSnapshot(run.settings, sample_of(load_dataset(run.settings.data)))
    snapshot.load(read_checkpoint(run.folder).current, run.folder, 2)
    return run, snapshot


def traced(snapshot, **example):
    return draw_trace(snapshot, PictureRequest(subject="backprop", example=Example(**example)))


def autograd_pass(snapshot, trace):
    """Take the trace's example through torch.nn, and return each stage's tensor by layer."""
    settings, train, number = trace.settings, snapshot.dataset.train, trace.example.number
    network = SimpleNamespace(state=lambda: {n: t[None] for n, t in snapshot.state.items()})
    oracle = Oracle(SimpleNamespace(members=[settings], network=network), 0)
    for index, norm in enumerate(oracle.norms if settings.model.batch_norm else []):
        norm.running_mean = snapshot.state[f"{index}.mean"][:, 0].clone()
        norm.running_var = snapshot.state[f"{index}.variance"][:, 0].clone()
    for index, activation in enumerate(oracle.activations):
        if f"{index}.slope" in snapshot.state:
            activation.weight.data = snapshot.state[f"{index}.slope"][0].clone()
    oracle.train(trace.example.training)
    batch = [number, *(n for n in range(trace.batch + 1) if n != number)][: trace.batch]
    x = torch.from_numpy(snapshot.dataset.preprocessing.inputs(train.x[batch]))
    masks = dropout_masks(snapshot.network, settings, trace.example, trace.batch)

    layers, x = [], x if oracle.scale is None else x * oracle.scale
    for index, layer in enumerate(oracle.hidden):
        stages = {"sums": (y := oracle.linears[index](x))}
        if settings.model.batch_norm:
            stages["batch norm"] = y = oracle.norms[index](y)
        stages["activation"] = y = oracle.activations[index](y).clone()
        if layer.dropout:
            stages["dropout"] = y = y * masks[index][0].T if oracle.training else y.clone()
        if layer.residual:
            stages["skip"] = y = x + y
        layers, x = [*layers, stages], y
    layers.append({"sums": (y := oracle.linears[-1](x))})
    if settings.model.output_activation != "linear":
        layers[-1]["activation"] = y = oracle.output_activation(y)
    for stages in layers:
        for tensor in stages.values():
            tensor.retain_grad()
    label = snapshot.labels(train.y[number : number + 1]).flatten()
    loss = torch_loss(y[:1], label, settings.train, trace.data)
    loss.backward()
    return oracle, layers, loss


def step_with_torch(oracle, snapshot, trace):
    """Take torch.optim's step, from the run's own optimizer state."""
    settings = trace.settings.optimizer
    if settings.clip_norm:
        torch.nn.utils.clip_grad_norm_(oracle.parameters(), settings.clip_norm)
    optimizer = torch_optimizer(
        settings.model_copy(update={"lr": trace.rate}), oracle.linears.parameters()
    )
    slots = {"sgd": [], "rmsprop": ["square_avg"]}.get(settings.name, ["exp_avg", "exp_avg_sq"])
    for index, linear in enumerate(oracle.linears):
        for parameter, part in (
            (linear.weight, lambda t: t[:-1].T),
            (linear.bias, lambda t: t[-1]),
        ):
            parameter.grad += settings.l1 * parameter.detach().sign()
            optimizer.state[parameter] = {"step": torch.tensor(trace.step - 1.0)} | {
                name: part(snapshot.state[f"optimizer.{slot}.{index}.linear"]).clone()
                for slot, name in enumerate(slots + ["momentum_buffer"] * bool(settings.momentum))
            }
    optimizer.step()


def assert_close(actual, expected):
    expected = np.array(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-6 * max(abs(expected).max(), 1))


def worked_out(arithmetic, slope=0.0):
    """Evaluate a row's arithmetic. Returns its value, and the largest number that it is made of."""
    text = re.sub(r" \[.*?\]", "", arithmetic).translate(str.maketrans("−×", "-*"))
    text = re.sub(r"\|(.*)\|", r"abs(\1)", text.replace("²", "**2").replace("√", "sqrt"))
    functions = {
        name: lambda z, name=name: torch_activation(name)(torch.tensor([float(z)])).item()
        for name in HIDDEN_ACTIVATIONS
    } | {
        "prelu": lambda z: z if z > 0 else slope * z,
        "huber": lambda e: e * e / 2 if abs(e) < 1 else abs(e) - 0.5,
        "clip": lambda e: min(max(e, -1), 1),
        "sign": np.sign,
        "exp": math.exp,
        "ln": math.log,
        "sqrt": math.sqrt,
    }
    # Rounding each number to three digits moves the result by no more than this.
    value, slack = eval(text, functions), 0
    for number in re.finditer(r"(?<!\*\*)\b\d[\d.]*(e-?\d+)?", text):
        nudged = f"{text[: number.start()]}({number[0]}*1.005){text[number.end() :]}"
        slack += abs(eval(nudged, functions) - value)
    return value, slack


@pytest.mark.parametrize("assignments", CASES)
def test_every_number_is_autograds_and_every_formula_adds_up(assignments):
    run, snapshot = snapshot_of(assignments)
    for training in (True, False):
        trace = traced(snapshot, number=3, training=training)
        assert trace == traced(snapshot, number=3, training=training)  # it left nothing changed
        oracle, expected, loss = autograd_pass(snapshot, trace)
        assert_close(trace.loss, loss.item())
        assert (trace.step, trace.rate) == (2 * run.steps_per_epoch + 1, run.epochs[-1].lr)
        gradients = oracle.in_engine_layout(lambda one: one.grad.clone())
        step_with_torch(oracle, snapshot, trace)
        after = oracle.in_engine_layout()
        for index, (layer, tensors) in enumerate(zip(trace.layers[1:], expected, strict=True)):
            units, name = [one.unit for one in layer.units], f"{index}.linear"
            assert [stage.operation for stage in layer.stages] == list(tensors)
            for stage, tensor in zip(layer.stages, tensors.values(), strict=True):
                assert_close(stage.values.listed, tensor[0, units].tolist())
                assert_close(stage.gradients.listed, tensor.grad[0, units].tolist())
                assert_close(stage.gradients.norm, tensor.grad[0].norm().item())
            for unit in layer.units:
                place = [*(term.unit for term in unit.terms), -1], unit.unit
                assert_close(
                    [one.gradient for one in unit.changes], gradients[name][place].tolist()
                )
                moved = after[name][place] - snapshot.state[name][place]
                assert_close([one.after - one.before for one in unit.changes], moved.tolist())

        outline = Outline(trace.settings, trace.data)
        for step, width in zip(steps_of(trace), [60, 130] * 99, strict=False):
            rows = list(explanation(trace, outline, step, width).rows)
            if step.kind == "update":
                rows += [line for row in rows for line in working(trace, row.part)]
            if step.kind == "loss":
                total = sum(row.result for row in rows)
                assert_close(total / (1 if trace.probabilities else len(rows)), trace.loss)
            slope = snapshot.state.get(f"{step.layer - 1}.slope", torch.zeros(1)).item()
            for row in rows:
                if row.arithmetic and "softmax" not in row.arithmetic:
                    value, slack = worked_out(row.arithmetic, slope)
                    assert abs(value - row.result) <= slack + 1e-7, (step, row)


@pytest.mark.parametrize("source", ["blobs", "sine"])
def test_the_hardest_example_has_the_highest_loss(source):
    snapshot = snapshot_of(f"data.source={source} data.train_size=12")[1]
    losses = [traced(snapshot, number=number).loss for number in range(12)]
    assert traced(snapshot, hardest=True).example.number == np.argmax(losses)


def test_dropout_drops_in_training_alone_and_a_new_mask_drops_others():
    snapshot = snapshot_of("model.hidden=100 model.dropout=0.25")[1]
    first, second, evaluated = (
        traced(snapshot, **example).layers[1].stages[-1].factors
        for example in ({}, {"mask": 1}, {"training": False})
    )
    assert sorted(set(first.sampled)) == pytest.approx([0, 4 / 3])
    assert 10 < first.zeros < 40 and first.sampled != second.sampled
    assert set(evaluated.sampled) == {1}


def test_a_gradient_fades_through_five_sigmoids_and_stops_at_a_relu_that_is_off():
    trace = traced(snapshot_of("model.hidden=4,4,4,4,4 model.activation=sigmoid")[1])
    outline, step = Outline(trace.settings, trace.data), steps_of(trace)[-2]
    part = explanation(trace, outline, step, 80).rows[0].part
    health = step_scene(trace, outline, step, part).health
    assert all(health[layer].gradient < health[layer + 1].gradient / 2 for layer in range(1, 6))

    trace = traced(snapshot_of("model.hidden=8")[1])
    step = next(step for step in steps_of(trace) if step.kind == "back activation")
    rows = explanation(trace, Outline(trace.settings, trace.data), step, 80).rows
    is_off = [z <= 0 for z in trace.layers[1].stages[0].values.listed]
    assert any(is_off) and not all(is_off)
    assert [row.result == 0 for row in rows] == ["stopped" in row.remark for row in rows] == is_off


def test_the_update_shown_for_a_paused_run_is_the_one_that_it_then_takes():
    settings = configured(
        "model.hidden=3 data.train_size=1 data.source=peaks data.normalize=none train.epochs=60"
        " optimizer.lr=0.1 optimizer.schedule=plateau optimizer.averaging=0.2"
        " train.changes=5:optimizer.weight_decay=0.1"
    )
    with Worker() as worker:
        run, traces = Run.start(settings, "paused", worker, Pause(steps=20)), []
        for step in (20, 21):
            wait_for(run, lambda run, step=step: run.paused_at == step)
            pending = PendingPicture(run.folder, PictureRequest(subject="backprop"))
            traces.append(wait_until(pending.collect).content)
            run.folder.send(Pause(steps=1))
        run.stop()
    shown, then = (
        [change for layer in trace.layers for unit in layer.units for change in unit.changes]
        for trace in traces
    )
    assert traces[0].rate == run.epochs[20].lr < 0.1
    assert [one.after for one in shown] == pytest.approx([one.before for one in then], abs=1e-7)
    assert max(abs(one.after - one.before) for one in shown) > 1e-4
