"""The weights under the names that the exported script's module gives them."""

import numpy as np
import safetensors.numpy

from mlplab.data.rows import Array
from mlplab.export.model import TrainedModel

_BATCH_NORM = {"weight": "gain", "bias": "shift", "running_mean": "mean", "running_var": "variance"}


def safetensors_file(model: TrainedModel) -> bytes:
    preprocessing, design = model.preprocessing, model.settings.model
    inputs = len(model.linear(0)[0])
    state: dict[str, Array] = {
        "offset": np.broadcast_to(preprocessing.input_scaling.offset, inputs),
        "spread": np.broadcast_to(preprocessing.input_scaling.spread, inputs),
    }
    if not preprocessing.classes:
        state["target_offset"] = np.array(preprocessing.target_scaling.offset)
        state["target_spread"] = np.array(preprocessing.target_scaling.spread)
    for index in range(len(design.hidden) + 1):
        hidden = index < len(design.hidden)
        block = f"layers.{index}"
        linear = f"{block}.0" if hidden else block
        weights, state[f"{linear}.bias"] = model.linear(index)
        state[f"{linear}.weight"] = weights.T
        if hidden and design.batch_norm:
            for theirs, ours in _BATCH_NORM.items():
                state[f"{block}.1.{theirs}"] = model.state[f"{index}.{ours}"].ravel()
        if (slope := model.state.get(f"{index}.slope")) is not None:
            state[f"{block}.{1 + design.batch_norm}.weight"] = slope.ravel()
    tensors = {name: np.ascontiguousarray(array, np.float32) for name, array in state.items()}
    return safetensors.numpy.save(tensors, {"preprocessing": preprocessing.model_dump_json()})
