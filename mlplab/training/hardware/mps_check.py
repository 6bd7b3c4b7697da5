"""The MPS check: doing each part of a run once on a device and on the CPU, and comparing.

The layers write into strided views, and MPS kernels have often got those wrong without an error.
Strides depend on the numbers of rows and networks, so every part is done at the run's own sizes.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.nn.losses import loss_for
from mlplab.nn.network import Network
from mlplab.settings.edit import change
from mlplab.settings.schema import Settings
from mlplab.training.baselines import fit_baselines
from mlplab.training.evaluation import Predictor, Scorer, validation_predictor
from mlplab.training.examples import upload
from mlplab.training.probes import Prober
from mlplab.training.stack import Stack
from mlplab.training.step_chunk import StepChunk
from mlplab.training.stepper import Stepper

# Allowed error, as a share of a tensor's norm. A misplaced stride is wrong by about all of it.
_TOLERANCE = {torch.float32: 0.01, torch.bfloat16: 0.1}
_RATE = 0.01
# Steering can switch each of these on or off during a run, which changes the operations.
_SWITCHES = ("model.dropout", "optimizer.weight_decay", "optimizer.l1")

Result = tuple[str, list[Tensor]]  # what was computed, and tensors of a similar scale


def check_against_cpu(
    device: torch.device,
    members: Sequence[Settings],
    dataset: Dataset,
    dtype: torch.dtype = torch.float32,
) -> str:
    """Return what failed or differed from the CPU on this device, or "" if nothing did."""
    # Weights that are zero or that overflow would hide a fault.
    members = [change(member, {"model.init": "auto"}) for member in members]
    draws: list[Tensor] = []
    there = _results(device, dtype, members, dataset, draws)
    here = _results(torch.device("cpu"), dtype, members, dataset, draws)
    # The two take turns, and each result is compared before the next part overwrites it.
    try:
        with torch.inference_mode(), np.errstate(all="ignore"):
            for (what, found), (_, expected) in zip(there, here, strict=True):
                if not _agree(expected, found, _TOLERANCE[dtype]):
                    return f"in a test, its {what} did not match the CPU's."
    except (RuntimeError, TypeError, IndexError) as error:
        return str(error).partition("\n")[0]
    return ""


def _agree(expected: list[Tensor], found: list[Tensor], tolerance: float) -> bool:
    expected, found = ([t.cpu().float() for t in tensors] for tensors in (expected, found))
    # A tensor that should be zero holds rounding errors, on the scale of the largest beside it.
    noise = tolerance**2 * max(tensor.norm().item() for tensor in expected)
    return all(
        (here - there).norm() <= tolerance * here.norm() + noise
        for here, there in zip(expected, found, strict=True)
        if here.norm().isfinite()
    )


def _results(
    device: torch.device,
    dtype: torch.dtype,
    members: Sequence[Settings],
    dataset: Dataset,
    draws: list[Tensor],
) -> Iterator[Result]:
    """Yield the result of each part of a run on one device.

    Devices differ in their random numbers, so the first to reach a chunk leaves its own in `draws`
    for the other to take.
    """
    stack = Stack(members, dataset, device, dtype)
    stepper, start = Stepper(stack, notify=lambda message: None), stack.snapshot()
    yield from _evaluation(stack, dataset)
    for variant in _variants(members):
        stepper.steer(variant)
        # The range test takes its steps one to a chunk.
        for first, chunk in [*stepper.distinct_chunks(), (0, StepChunk(stack, 1, stepper.batch))]:
            stack.restore(start)
            stepper.load(chunk, first)
            # Shuffling repeats no row, whatever the random numbers.
            yield "shuffling", [torch.tensor([len(row.unique()) for row in chunk.chosen.cpu()])]
            drawn = [chunk.chosen, *_augmentation_draws(chunk)]
            if draws:
                for tensor in drawn:
                    tensor.copy_(draws.pop(0))
            else:
                draws += [tensor.cpu() for tensor in drawn]
            yield from _training(chunk)


def _variants(members: Sequence[Settings]) -> list[Sequence[Settings]]:
    """The settings as they are, and for a single run as steering could make them."""
    if len(members) > 1:
        return [members]
    steered = (change(members[0], dict.fromkeys(_SWITCHES, value)) for value in (0.0, 0.1))
    return [[settings] for settings in dict.fromkeys([members[0], *steered])]


def _augmentation_draws(chunk: StepChunk) -> list[Tensor]:
    augmentation = chunk.augmentation
    choices = [] if augmentation.moves is None else [augmentation.choices]
    return choices if augmentation.noise is None else [*choices, augmentation.noise]


def _training(chunk: StepChunk) -> Iterator[Result]:
    """Run a chunk. Only its last step moves the weights, so rounding errors are not amplified."""
    stack, parameters = chunk.stack, chunk.stack.network.parameters
    rates = np.zeros((len(chunk.steps), stack.network.networks))
    rates[-1] = _RATE
    chunk.load(chunk.chosen, np.arange(len(rates)), rates, generators=[])
    chunk.ends_epoch = True
    chunk.run()
    yield "batches", [chunk.inputs]
    yield "forward pass", [chunk.outputs]
    results = torch.cat([chunk.results.clone()], 1)  # as `Stepper.advance` gathers them
    yield "loss", [results[0]]
    yield "score", [results[1].mean() + 1]  # a near tie may fall either way
    yield "gradients", list(parameters.named(parameters.grads).values())
    for state in stack.optimizer.state:
        yield "optimizer state", list(parameters.named(state).values())
    if stack.network.running:  # together, since a mean may be zero but for rounding
        yield "batch norm statistics", list(stack.network.running.values())
    if stack.averaging:
        yield "weight average", list(parameters.named(stack.model.parameters.values).values())
    # Adam makes a whole step of a gradient that is only rounding, so those count for little.
    update = (parameters.values - stack.before_last_step).cpu() * parameters.grads.cpu()
    yield "weight update", list(parameters.named(update).values())


def _evaluation(stack: Stack, dataset: Dataset) -> Iterator[Result]:
    data, shared, network = stack.data, stack.members[0], stack.network
    device, dtype = network.device, network.dtype
    yield "first weights", list(stack.weights.values())
    runs = len(stack.members)
    for improved in ([run == 0 for run in range(runs)], [True] * runs):
        stack.keep_weights(improved)
        yield "best weights", list(stack.best.values())
    yield "checkpoint", list(stack.copy_of(runs - 1, stack.weights).values())
    layers = [layer for probe in Prober(stack)(0) for layer in probe.layers]
    for name in ("weight", "gradient", "backflow", "activation", "spread"):
        yield "probes", [torch.tensor([getattr(layer, name) for layer in layers])]
    yield "probes", [torch.tensor([[layer.dead, layer.saturated] for layer in layers]) + 1]

    # The best weights are scored in a network of their own.
    best = Network(shared.model, data.inputs, data.outputs, stack.folds, device, dtype)
    best.load(stack.copy_of(runs - 1, stack.best))
    loss = loss_for(data, shared.train, device, smoothed=False)
    validation = upload(dataset.validation, dataset, device, dtype)
    scored = [
        (validation_predictor(one, validation.inputs, dataset), validation)
        for one in (network, best)
    ]
    if dataset.test is not None:
        test = upload(dataset.test, dataset, device, dtype)
        scored.append((Predictor(best, test.inputs), test))
    for predict, examples in scored:
        outputs = predict()
        yield "predictions", [outputs, outputs[0].float()]
        for score in Scorer(loss, examples)(outputs):
            yield "validation scores", [torch.tensor([score.loss, score.score])]

    scorer = Scorer(loss, validation)
    baselines = fit_baselines(stack.train, validation, dataset, scorer)
    # Not the nearest neighbours: devices may choose differently among equally near rows.
    yield "baselines", [torch.tensor([baselines.trivial.loss, baselines.linear.loss])]
