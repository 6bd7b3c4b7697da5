"""The initial weights. Each network draws its own, on the CPU, so every device starts alike."""

import numpy as np
import torch
from numpy.random import Generator

from mlplab.data.pixels import patches
from mlplab.data.rows import Array
from mlplab.model.architecture import LinearOp
from mlplab.nn.network import Network
from mlplab.runs.events import DataSummary
from mlplab.settings.schema import Settings


def initialize(network: Network, member: int, settings: Settings, data: DataSummary) -> None:
    """Set the parameters of one network of the stack, from its own settings and seed."""
    model, rng = settings.model, np.random.default_rng(settings.train.seed)
    architecture, state = model.architecture(data.inputs, data.outputs), network.state()
    for layer in architecture:
        for tensor in layer.tensors:
            if tensor.initial is None:
                state[tensor.name][member] = torch.from_numpy(_draw(layer.linear, rng))
            else:
                state[tensor.name][member] = tensor.initial
    if model.patches and model.hidden and data.image_shape:
        local = model.patches * patches(model.hidden[0], *data.image_shape, rng)
        first = state[architecture[0].linear.weights.name]
        first[member, :-1] += torch.from_numpy(local.T).to(network.device)
    network.parameters.publish_values()


def _draw(linear: LinearOp, rng: Generator) -> Array:
    """Return [inputs + 1, outputs]: the weights above the bias."""
    drawn = np.zeros(linear.weights.shape, np.float32)
    random_part = drawn if linear.initializer.draws_bias else drawn[:-1]
    scale = linear.init_scale / linear.init_divisor
    if linear.initializer.distribution == "uniform":
        random_part[:] = rng.uniform(-scale, scale, random_part.shape)
    else:
        random_part[:] = rng.standard_normal(random_part.shape, np.float32) * scale
    return drawn
