"""The first weights. Each network draws its own, on the CPU, so any device starts alike."""

import math

import numpy as np
import torch
from numpy.random import Generator

from mlplab.data.pixels import patches
from mlplab.data.rows import Array
from mlplab.engine.activations import PRELU_FIRST_SLOPE
from mlplab.engine.network import Network
from mlplab.runs.events import DataSummary
from mlplab.settings.schema import HiddenLayer, Model, Settings


def initialize(network: Network, member: int, settings: Settings, data: DataSummary) -> None:
    model, random = settings.model, np.random.default_rng(settings.train.seed)
    named = network.parameters.named(network.parameters.values)
    for name, stacked in named.items():
        index, kind = name.split(".")
        if kind == "linear":
            inputs, outputs = stacked.shape[1] - 1, stacked.shape[2]
            drawn = _linear(model, network.hidden, int(index), inputs, outputs, random)
            stacked[member] = torch.from_numpy(drawn)
        else:
            stacked[member] = {"gain": 1.0, "shift": 0.0, "slope": PRELU_FIRST_SLOPE}[kind]
    if model.patches and model.hidden and data.image_shape:
        local = model.patches * patches(model.hidden[0], *data.image_shape, random)
        named["0.linear"][member, :-1] += torch.from_numpy(local.T).to(network.device)
    network.parameters.publish_values()


def _linear(
    model: Model,
    hidden: list[HiddenLayer],
    index: int,
    inputs: int,
    outputs: int,
    random: Generator,
) -> Array:
    """[inputs + 1, outputs]: the weights above the biases."""
    if model.init == "torch":
        bound = 1 / math.sqrt(inputs)
        return random.uniform(-bound, bound, (inputs + 1, outputs)).astype(np.float32)
    layer = hidden[index] if index < len(hidden) else None
    suited = _suited_to(layer.activation if layer else "linear")
    std = {
        "kaiming": math.sqrt(2 / inputs),  # ReLU discards half the variance, so double it
        "xavier": math.sqrt(2 / (inputs + outputs)),  # a compromise between the two directions
        "normal": model.init_std,
        "zeros": 0.0,
    }[suited if model.init == "auto" else model.init]
    if model.init == "auto" and layer and layer.residual:
        std /= sum(each.residual for each in hidden)  # the branches add up, so each starts small
    return np.pad(random.standard_normal((inputs, outputs), np.float32) * std, ((0, 1), (0, 0)))


def _suited_to(activation: str) -> str:
    return "xavier" if activation in ("sigmoid", "tanh", "linear") else "kaiming"
