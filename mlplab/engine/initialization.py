"""The first weights. Each network draws its own, on the CPU, so any device starts alike."""

import math

import numpy as np
import torch

from mlplab.engine.activations import PRELU_FIRST_SLOPE
from mlplab.engine.network import Network
from mlplab.settings.schema import Model


def initialize(network: Network, member: int, model: Model, seed: int) -> None:
    random = np.random.default_rng(seed)
    hidden = model.layers
    residual_layers = sum(layer.residual for layer in hidden)
    for name, stacked in network.parameters.named(network.parameters.values).items():
        index, kind = int(name.split(".")[0]), name.split(".")[1]
        tensor = stacked[member]
        if kind != "linear":
            tensor.fill_({"gain": 1.0, "shift": 0.0, "slope": PRELU_FIRST_SLOPE}[kind])
            continue
        inputs, outputs = tensor.shape[0] - 1, tensor.shape[1]
        layer = hidden[index] if index < len(hidden) else None
        scheme = _suited_to(layer.activation if layer else "linear")
        scheme = scheme if model.init == "auto" else model.init
        if scheme == "torch":
            bound = 1 / math.sqrt(inputs)
            tensor.copy_(
                torch.from_numpy(random.uniform(-bound, bound, tuple(tensor.shape))).float()
            )
            continue
        std = {
            "kaiming": math.sqrt(2 / inputs),  # ReLU discards half the variance, so double it
            "xavier": math.sqrt(2 / (inputs + outputs)),  # a compromise between the two directions
            "normal": model.init_std,
            "zeros": 0.0,
        }[scheme]
        if model.init == "auto" and layer and layer.residual:
            std /= residual_layers  # the branches add up, so each must start small
        tensor[:-1] = torch.from_numpy(random.standard_normal((inputs, outputs), np.float32)) * std
        tensor[-1] = 0
    network.parameters.publish_values()


def _suited_to(activation: str) -> str:
    return "xavier" if activation in ("sigmoid", "tanh", "linear") else "kaiming"
