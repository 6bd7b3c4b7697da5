"""Every record in `mlplab.model`, through the engine, `predict`, ONNX and the exported script.

A new activation, optimizer, loss or initialiser is tested here without a line being added.
"""

import runpy

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch

from mlplab.data.dataset import load_dataset
from mlplab.export.model import TrainedModel
from mlplab.model.activations import ACTIVATIONS
from mlplab.model.initializers import INITIALIZERS
from mlplab.model.losses import LOSSES
from mlplab.model.optimizers import OPTIMIZERS
from mlplab.nn.activations import KERNELS
from mlplab.nn.losses import LOSS_CLASSES
from mlplab.nn.optimizers import OPTIMIZER_CLASSES
from tests.support.commands import exported
from tests.support.oracle import HIDDEN_ACTIVATIONS, OUTPUT_ACTIVATIONS, torch_activation
from tests.support.runs import configured, trained
from tests.support.stacks import stack_of

CHOICES = [
    *(f"model.activation={name}" for name in HIDDEN_ACTIVATIONS),
    *(f"model.output_activation={name}" for name in OUTPUT_ACTIVATIONS),
    *(f"optimizer.name={name} optimizer.momentum=0.5" for name in OPTIMIZERS),
    *(f"train.loss={name} train.class_weights=true train.label_smoothing=0.1" for name in LOSSES),
    *(f"train.loss={name} data.source=peaks" for name, loss in LOSSES.items() if loss.penalty),
    *(f"model.init={name}" for name in INITIALIZERS),
    "optimizer.schedule=step optimizer.step_size=1 optimizer.gamma=0.5",
]


def test_the_engine_has_the_mathematics_of_every_record_and_no_other():
    with_layers_of_their_own = {name for name, spec in ACTIVATIONS.items() if spec.learnt_slope}
    assert KERNELS.keys() == ACTIVATIONS.keys() - with_layers_of_their_own
    assert OPTIMIZER_CLASSES.keys() == OPTIMIZERS.keys()
    assert LOSS_CLASSES.keys() == LOSSES.keys()


@pytest.mark.parametrize("choice", CHOICES)
def test_every_back_end_agrees(choice, tmp_path):
    small = "data.source=blobs data.samples=300 model.hidden=7,7 model.residual=true train.epochs=2"
    run = trained(f"{small} optimizer.lr=0.02 {choice}")
    validation = load_dataset(run.settings.data).validation
    predicted = TrainedModel.load(run.folder).predict(validation.x).squeeze()

    session = onnxruntime.InferenceSession(exported(run, "onnx", tmp_path / "model.onnx"))
    np.testing.assert_allclose(
        session.run(None, {"numbers": validation.x})[-1], predicted, atol=1e-5
    )

    script = runpy.run_path(exported(run, "script", tmp_path / "train.py"))
    module = script["main"]()
    assert sum(weights.numel() for weights in module.parameters()) == run.started.parameters
    weights = safetensors.torch.load_file(exported(run, "safetensors", tmp_path / "weights"))
    module.load_state_dict(weights)
    np.testing.assert_allclose(module.predict(validation.x), predicted, atol=1e-5)

    # With the run's weights, the script measures what the engine did.
    x, y = script["prepare"](module, *script["load_data"]()["validation"], "cpu")
    class_weights = (
        [1 / torch.tensor(run.started.data.class_shares)] if "class_weights" in choice else []
    )
    loss = script["criterion"](module.layers(x), y, *class_weights).item()
    assert loss == pytest.approx(run.best.val_loss, rel=1e-4)


@pytest.mark.parametrize("name", HIDDEN_ACTIVATIONS)
def test_what_the_diagnosis_believes_of_an_activation(name):
    z = torch.linspace(-20, 20, 401, requires_grad=True)
    torch_activation(name)(z).sum().backward()
    flat_below, flat_above = z.grad[[0, -1]].abs() < 1e-4
    spec = ACTIVATIONS[name]
    assert spec.can_die == (flat_below and not flat_above)
    peak = z.grad.max().item() if flat_below and flat_above else None
    assert spec.peak_slope == pytest.approx(peak)


@pytest.mark.parametrize("name", [name for name, loss in LOSSES.items() if loss.penalty])
@pytest.mark.parametrize("error", [-3.0, -0.4, 0.0, 0.7, 1.5])
def test_what_the_diagnosis_believes_of_a_loss(name, error):
    expected = getattr(torch.nn, LOSSES[name].torch_name)()(torch.tensor(error), torch.tensor(0.0))
    assert LOSSES[name].penalty(error) == pytest.approx(expected.item())


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_what_the_memory_estimate_believes_of_an_optimizer(name):
    stack = stack_of(configured(f"optimizer.name={name} optimizer.momentum=0.9"))
    assert len(stack.optimizer.state) == OPTIMIZERS[name].state_copies


@pytest.mark.parametrize("name", ["auto", *INITIALIZERS])
def test_the_engine_draws_initial_weights_as_torch_does(name, tmp_path):
    line = "model.hidden=200,200,200 model.residual=true model.init_std=0.3 data.samples=50"
    run = trained(f"{line} model.init={name} train.epochs=1")
    torch.manual_seed(0)
    theirs = runpy.run_path(exported(run, "script", tmp_path / "train.py"))["MLP"]().layers[1][0]
    ours = stack_of(run.settings).network.state()["1.linear"][0]

    shares = torch.tensor([0.01, 0.25, 0.75, 0.99])
    expected = theirs.weight.detach().quantile(shares)
    torch.testing.assert_close(ours[:-1].quantile(shares), expected, rtol=0.05, atol=0)
    assert ours[-1].any() == theirs.bias.any()
