"""The model as a `torch.nn` module: source code for the script, and weights that fit it.

Each layer is a `nn.Sequential` of its operations, or the module itself if it has only one. So the
weights of operation j of layer i are named `layers.i.j.weight`, or `layers.i.weight`. With folds,
`networks.k` stands in place of `layers`.
"""

from collections.abc import Iterator
from typing import Any, assert_never

import numpy as np
import safetensors.numpy

from mlplab.data.rows import Array
from mlplab.data.steps import (
    AnyStep,
    Bins,
    Cycles,
    ExtraFeatures,
    FillGaps,
    GapCodes,
    GapFlags,
    Scale,
    SignedRoot,
    SoftClip,
)
from mlplab.export.model import TrainedModel
from mlplab.model.activations import ACTIVATIONS
from mlplab.model.architecture import (
    ActivationOp,
    Architecture,
    BatchNormOp,
    DropoutOp,
    LayerSpec,
    LinearOp,
    Operation,
)
from mlplab.model.inference import State


def layer_source(layer: LayerSpec) -> str:
    """Return the expression that builds a layer."""
    modules = ", ".join(map(_module_source, _operations(layer)))
    if len(layer.operations) == 1:
        return modules
    return f"Residual({modules})" if layer.residual else f"nn.Sequential({modules})"


def initialization_source(architecture: Architecture) -> Iterator[str]:
    """Yield the statements that draw the initial weights, where nn.Linear's own will not do."""
    for index, layer in enumerate(architecture):
        linear = layer.linear
        module = f"layers[{index}]" if len(layer.operations) == 1 else f"layers[{index}][0]"
        if linear.initializer.call:
            yield linear.initializer.call.format(weight=f"{module}.weight", scale=linear.init_scale)
        if linear.init_divisor > 1:
            yield f"{module}.weight.data /= {linear.init_divisor}  # the residual branches add up"
        if not linear.initializer.draws_bias:
            yield f"nn.init.zeros_({module}.bias)"


def preprocessing_source(model: TrainedModel) -> list[str]:
    """Return the statements that take x, a batch of encoded rows, through the steps."""
    return [statement for step in _steps(model) for statement in _step_source(step)]


def buffers(model: TrainedModel) -> dict[str, Array]:
    """Return the constants of the preprocessing and any threshold, by their names in the script."""
    constants: dict[str, Any] = {}
    for step in _steps(model):
        constants |= step.model_dump(exclude={"kind"})
    if not model.preprocessing.classes:
        scaling = model.preprocessing.target_scaling
        constants |= {"target_offset": [scaling.offset], "target_spread": [scaling.spread]}
    if threshold := model.threshold:
        constants |= {"threshold": threshold.value, "majority_class": threshold.majority}
    return {name: np.atleast_1d(values) for name, values in constants.items()}


def safetensors_file(model: TrainedModel) -> bytes:
    """Return the content of a file that the module's `load_state_dict` accepts."""
    tensors = buffers(model)
    for fold, state in enumerate(model.states):
        network = "layers" if len(model.states) == 1 else f"networks.{fold}"
        for index, layer in enumerate(model.architecture):
            for place, operation in enumerate(_operations(layer)):
                module = f"{network}.{index}" + (f".{place}" if len(layer.operations) > 1 else "")
                for name, values in _state_dict(operation, state).items():
                    tensors[f"{module}.{name}"] = np.ascontiguousarray(values)
    return safetensors.numpy.save(tensors, {"preprocessing": model.preprocessing.model_dump_json()})


def _steps(model: TrainedModel) -> list[AnyStep]:
    """Only a table has gaps, and the script's `with_features` makes the extra inputs."""
    steps = model.preprocessing.steps
    if model.settings.data.is_table:
        return steps
    return [step for step in steps if not isinstance(step, FillGaps | ExtraFeatures)]


def _step_source(step: AnyStep) -> list[str]:
    match step:
        case GapCodes():
            return [
                "for column, code in zip(self.coded, self.codes):  # codes that mean a gap",
                "    x[x[:, column] == code, column] = torch.nan",
            ]
        case GapFlags():
            return ["x = torch.cat([x, x[:, self.flagged].isnan()], 1)  # a flag for each gap"]
        case Cycles():
            return [
                "angles = x[:, self.cyclic] / self.period * (2 * torch.pi)  # cycles of the dates",
                "x = torch.cat([x, angles.sin(), angles.cos()], 1)",
            ]
        case Bins():
            return [
                "ramps = (x[:, self.binned] - self.bin_start) / self.bin_width  # quantile bins",
                "x = torch.cat([x, ramps.clamp(0, 1)], 1)",
            ]
        case SoftClip():
            return ["x = x / (1 + (x / self.limit).square()).sqrt()  # a soft clip"]
        case FillGaps():
            return ["x = x.where(~x.isnan(), self.fill)"]
        case ExtraFeatures():
            return []
        case SignedRoot():
            return ["x = x.sign() * x.abs().sqrt()"]
        case Scale():
            return ["x = (x - self.offset) / self.spread"]
        case _:
            assert_never(step)


def _operations(layer: LayerSpec) -> list[Operation]:
    return [operation for operation in layer.operations if operation != DropoutOp(0)]


def _module_source(operation: Operation) -> str:
    match operation:
        case LinearOp():
            kind = "ScaledLinear" if operation.input_scale else "nn.Linear"
            return f"{kind}({operation.inputs}, {operation.outputs})"
        case BatchNormOp():
            return f"nn.BatchNorm1d({operation.gain.shape[0]})"
        case ActivationOp():
            return ACTIVATIONS[operation.name].module
        case DropoutOp():
            return f"nn.Dropout({operation.rate})"
        case _:
            assert_never(operation)


def _state_dict(operation: Operation, state: State) -> dict[str, Array]:
    match operation:
        case LinearOp():
            both = state[operation.weights.name]
            tensors = {"weight": both[:-1].T, "bias": both[-1]}
            if operation.input_scale:
                tensors["scale"] = state[operation.input_scale.name].ravel()
            return tensors
        case BatchNormOp():
            names = ("weight", "bias", "running_mean", "running_var")
            return {
                name: state[tensor.name].ravel()
                for name, tensor in zip(names, operation, strict=True)
            }
        case ActivationOp():
            return {"weight": state[operation.slope.name].ravel()} if operation.slope else {}
        case DropoutOp():
            return {}
        case _:
            assert_never(operation)
