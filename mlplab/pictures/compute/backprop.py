"""One example's forward pass, backward pass and update, recorded from the engine's own layers.

It all happens on the snapshot's copy of the network, so the run never notices.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlplab.data.rows import Rows
from mlplab.formatting import figure
from mlplab.model.architecture import INPUT_SCALE
from mlplab.nn.counter_random import Keys, seed_keys
from mlplab.nn.dropout import masks_by_layer
from mlplab.nn.layers import (
    Activate,
    BatchNorm,
    Dropout,
    Layer,
    Linear,
    PReLU,
    Residual,
    ScaledLinear,
)
from mlplab.nn.losses import CrossEntropy, loss_for
from mlplab.nn.network import ForwardBackward, Network, Workspace
from mlplab.nn.optimizers import OPTIMIZER_CLASSES, StepState
from mlplab.nn.schedules import learning_rates, plateau_halvings
from mlplab.pictures.compute.signals import value_and_slope
from mlplab.pictures.compute.snapshot import NetworkSnapshot, NotFinite
from mlplab.pictures.compute.tiles import example_images
from mlplab.pictures.protocol import (
    MOST_NODES,
    Change,
    Example,
    LayerTrace,
    PictureRequest,
    Stage,
    Term,
    Trace,
    UnitTrace,
    Vector,
    sampled_units,
)
from mlplab.runs.run import Run
from mlplab.settings.schema import Settings
from mlplab.settings.steering import settings_at

_STRONGEST = 4  # of a wide layer's units at each stage, and of the terms of a long sum
_MOST_BATCH = 256  # for batch norm's statistics
_MOST_COLUMNS = 16  # of the example's own values


class Recorded(NamedTuple):
    """What one operation gave for the example, and the gradient that came back: each [units]."""

    operation: Literal["input", "sums", "batch norm", "activation", "dropout", "skip"]
    values: Tensor
    gradients: Tensor
    factors: Tensor | None = None
    norm: Tensor | None = None  # as `UnitTrace.norm`, [units, 4]


class Recorder:
    """Stands in for a layer, and copies the first example's numbers before they are overwritten."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self.x, self.y = layer, layer.x, layer.y

    def forward(self) -> None:
        """Run the layer forward, and keep its input and its output."""
        self._inputs = self.x.value[0, :, 0].clone()
        self.layer.forward()
        self._outputs = self.y.value[0, :, 0].clone()

    def backward(self) -> None:
        """Keep the gradient of the layer's output, and run the layer backward."""
        self._gradients = self.y.grad[0, :, 0].clone()
        self.layer.backward()

    @property
    def recorded(self) -> Recorded:
        """The numbers of both passes."""
        layer, passes = self.layer, (self._outputs, self._gradients)
        match layer:
            case Linear() | ScaledLinear():
                return Recorded("sums", *passes)
            case BatchNorm():
                used = layer.mean, 1 / layer.inverse_std, layer.gain.value, layer.shift.value
                return Recorded("batch norm", *passes, norm=torch.cat(used, 2)[0])
            case Activate() | PReLU():
                return Recorded("activation", *passes, value_and_slope(layer, self._inputs)[1])
            case Dropout():
                return Recorded("dropout", *passes, layer.mask[0, :, 0])
            case _:
                return Recorded("skip", *passes)


class NextStep(NamedTuple):
    """The step that the run would take next."""

    settings: Settings
    number: int  # from 1
    rate: float


def draw_trace(snapshot: NetworkSnapshot, request: PictureRequest) -> Trace:
    """Take the requested example forward and back, and work out the update that would follow."""
    network, dataset, step = snapshot.network, snapshot.dataset, _next_step(snapshot)
    data, settings = dataset.summary, step.settings
    rows = dataset.validation if request.example.validation else dataset.train
    network.load(snapshot.state)  # the weights that are trained, and not their moving average
    number = _hardest(snapshot, rows) if request.example.hardest else request.example.number
    example = request.example.model_copy(update={"number": number % len(rows)})
    raw, label = rows.x[example.number][None], rows.y[example.number][None]

    # The other examples only give batch norm its statistics. The loss is the first one's alone.
    others = dataset.train.x[:0]
    if example.training and settings.model.batch_norm and settings.model.hidden:
        others = np.delete(dataset.train.x, [] if example.validation else [example.number], 0)
        others = others[: min(settings.train.batch_size, _MOST_BATCH) - 1]
    inputs = snapshot.inputs(np.concatenate([raw, others]))
    batch = 1 + len(others)
    masks = dropout_masks(network, settings, example, batch)
    passes = ForwardBackward(Workspace(network, batch), inputs, None, masks, example.training)
    recorders = _record(passes.layers)

    outputs = passes.forward()[..., :1].clone()
    if not outputs.isfinite().all():
        raise NotFinite
    loss, labels = loss_for(data, settings.train, network.device), snapshot.labels(label)
    prepared, row_weights = loss.prepared(labels)
    loss.gradient(outputs, prepared, row_weights, out=passes.output.grad.zero_()[..., :1])
    passes.backward()

    x = inputs[0, :-1, 0]
    if settings.model.input_scale:
        x = x * network.parameters[INPUT_SCALE].value.flatten()
    layers = [[Recorded("input", x, torch.zeros_like(x))]]
    for recorded in (recorder.recorded for recorder in recorders):
        if recorded.operation == "sums":
            layers.append([])
        layers[-1].append(recorded)
    tables, clipping = _update(snapshot, step)
    targets = loss.targets(labels)[0, :, 0]
    traces = [_layer_trace(layers, layer, tables, targets) for layer in range(len(layers))]

    listed, scores = [one.unit for one in traces[-1].units], outputs[0, :, 0]
    takes_logits = isinstance(loss, CrossEntropy)
    predicted = (
        scores.argmax()
        if data.classes
        else dataset.preprocessing.target_scaling.undo(scores.numpy())
    )
    side = request.columns if data.image_shape else 0
    return Trace(
        data=data,
        input_names=snapshot.input_names,
        settings=settings,
        example=example,
        examples=len(rows),
        raw=[] if data.image_shape else _raw_values(snapshot, rows, example.number),
        image=example_images(snapshot, raw, side)[0].tolist() if side else [],
        label=label.item(),
        prediction=predicted.item(),
        batch=batch,
        layers=traces,
        targets=_vector(targets, listed),
        probabilities=_vector(scores.softmax(0), listed) if takes_logits else None,
        target_sum=targets.sum().item(),
        loss=loss.value(outputs, labels, prepared).item(),
        step=step.number,
        rate=step.rate,
        clipping=clipping,
    )


def dropout_masks(
    network: Network, settings: Settings, example: Example, rows: int
) -> dict[int, Tensor]:
    """Return each layer's mask as training draws them, or in evaluation mode masks of ones."""
    masks = masks_by_layer(network, [settings.model], steps=1, rows=rows)
    seed = example.mask * 2**32 + example.number
    keys = Keys.split(seed_keys([seed], len(settings.model.hidden), network.device)[:, :, None])
    for layer, mask in masks.items():
        mask.draw(keys.dropout[layer])
        if not example.training:
            mask.values.fill_(1)
    return {layer: mask.of_step(0) for layer, mask in masks.items()}


def _hardest(snapshot: NetworkSnapshot, rows: Rows) -> int:
    """Return the number of the example with the highest loss, in evaluation mode."""
    loss = loss_for(snapshot.dataset.summary, snapshot.settings.train, snapshot.network.device)
    outputs = snapshot.outputs(rows.x).T[..., None]  # each example is a batch of its own
    labels = snapshot.labels(rows.y).view(-1, 1, 1)
    return int(loss.value(outputs, labels, loss.prepared(labels)[0]).argmax())


def _next_step(snapshot: NetworkSnapshot) -> NextStep:
    """Return the next step. After a run's last, the rate is that of the last."""
    settings, data, halvings = snapshot.settings, snapshot.dataset.summary, 0
    per_epoch = math.ceil(data.train_rows / settings.train.batch_size)
    if snapshot.folder:
        run = Run(snapshot.folder, alive=True)
        settings, per_epoch = run.settings, run.steps_per_epoch
        losses = run.epochs.column("val_loss")[: int(snapshot.epoch)]
        halvings = plateau_halvings(settings.optimizer, losses)
    done = round(snapshot.epoch * per_epoch)
    settings = settings_at(settings, done)
    epochs = settings.train.epochs
    place = np.array([min(done, epochs * per_epoch - 1)])
    rate = learning_rates(settings.optimizer, epochs, per_epoch, place).item() * 0.5**halvings
    return NextStep(settings, done + 1, rate)


def _record(layers: list[Layer]) -> list[Recorder]:
    """Put a recorder in the place of each layer, and return them all in the order of the pass."""
    recorders = []
    for place, layer in enumerate(layers):
        if isinstance(layer, Residual):
            recorders += _record(layer.branch)
        layers[place] = recorder = Recorder(layer)
        recorders.append(recorder)
    return recorders


def _update(snapshot: NetworkSnapshot, step: NextStep) -> tuple[list[list[Tensor]], float]:
    """Take the optimizer's step, and put the weights back.

    Returns the factor of gradient clipping, after a table for each layer. A table lists tensors
    shaped like the weights: the gradient, the weights before and after, and then the optimizer's
    buffers before and after.
    """
    network, parameters = snapshot.network, snapshot.network.parameters
    optimizer = OPTIMIZER_CLASSES[step.settings.optimizer.name](
        parameters, [step.settings.optimizer]
    )
    for slot, buffer in enumerate(optimizer.state):
        for name, view in parameters.named(buffer).items():
            if (saved := snapshot.state.get(f"optimizer.{slot}.{name}")) is not None:
                view.copy_(saved)
    gradients, before, *state = (
        flat.clone() for flat in (parameters.grads, parameters.values, *optimizer.state)
    )
    rates = torch.tensor([[step.rate]])
    optimizer.step(StepState(torch.tensor(float(step.number)), rates, rates[0, 0]))
    flats = [gradients, before, parameters.values.clone(), *state, *optimizer.state]
    network.load(snapshot.state)
    named = list(map(parameters.named, flats))
    tables = [
        [each[spec.linear.weights.name][0] for each in named] for spec in network.architecture
    ]
    limit = step.settings.optimizer.clip_norm or math.inf
    return tables, min(limit / (gradients.norm().item() + 1e-6), 1)


def _layer_trace(
    layers: list[list[Recorded]], layer: int, tables: list[list[Tensor]], targets: Tensor
) -> LayerTrace:
    """Cut one layer's records down to what can be shown. Layer 0 is the inputs."""
    stages, is_output = layers[layer], layer == len(layers) - 1
    telling = [numbers for stage in stages for numbers in (stage.values, stage.gradients)]
    telling += [targets, stages[-1].values.softmax(0)] if is_output else []
    units = sorted({unit for numbers in telling for unit in _strongest(numbers)})
    norm = next((stage.norm for stage in stages if stage.norm is not None), None)
    traces = []
    for unit in units:
        terms, back_terms, changes = [], [], []
        if layer:
            table = tables[layer - 1]
            terms = _terms(table[1][:-1, unit], layers[layer - 1][-1].values)
            rows = [*(term.unit for term in terms), -1]  # the bias is the last row
            for gradient, before, after, *state in zip(
                *(each[rows, unit].tolist() for each in table), strict=True
            ):
                half = len(state) // 2
                changes.append(Change(gradient, before, after, state[:half], state[half:]))
        if layer and not is_output:
            back_terms = _terms(tables[layer][1][unit], layers[layer + 1][0].gradients)
        traces.append(
            UnitTrace(
                unit=unit,
                terms=terms,
                changes=changes,
                back_terms=back_terms,
                norm=None if norm is None else tuple(norm[unit].tolist()),
            )
        )
    return LayerTrace(
        units=traces,
        stages=[
            Stage(
                operation=stage.operation,
                values=_vector(stage.values, units),
                gradients=_vector(stage.gradients, units),
                factors=None if stage.factors is None else _vector(stage.factors, units),
            )
            for stage in stages
        ],
        weight_gradient=_norm(tables[layer - 1][0][:-1]) if layer else 0,
    )


def _strongest(numbers: Tensor) -> list[int]:
    """Return the places of all of a few numbers, or of the largest of many."""
    if len(numbers) <= MOST_NODES:
        return list(range(len(numbers)))
    return numbers.abs().topk(_STRONGEST).indices.tolist()


def _terms(weights: Tensor, values: Tensor) -> list[Term]:
    units = _strongest(weights * values)
    return list(map(Term, units, weights[units].tolist(), values[units].tolist()))


def _vector(numbers: Tensor, listed: list[int]) -> Vector:
    return Vector(
        listed=numbers[listed].tolist(),
        sampled=numbers[sampled_units(len(numbers))].tolist(),
        norm=_norm(numbers),
        zeros=int((numbers == 0).sum()),
    )


def _norm(numbers: Tensor) -> float:
    """Doubles, since the square of a vanishing gradient is too small for a float."""
    return float(numbers.double().norm())


def _raw_values(snapshot: NetworkSnapshot, rows: Rows, number: int) -> list[tuple[str, str]]:
    """Return the example's first columns as its source has them."""
    values = []
    columns = snapshot.dataset.preprocessing.columns[:_MOST_COLUMNS]
    for column, value in zip(columns, rows.x[number].tolist(), strict=False):
        if math.isnan(value):
            text = ""
        elif column.categories:
            text = column.categories[int(value)] if value >= 0 else "other"
        else:
            text = str(np.datetime64(int(value), "D")) if column.kind == "date" else figure(value)
        values.append((column.name, text or "missing"))
    return values
