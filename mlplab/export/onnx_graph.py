"""The model as an ONNX graph, from raw values to a label or a number."""

import json
from typing import Any, assert_never

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from mlplab.data.preprocessing import Column, Preprocessing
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
    BATCH_NORM_EPSILON,
    ActivationOp,
    Architecture,
    BatchNormOp,
    DropoutOp,
    LinearOp,
    Operation,
)
from mlplab.model.inference import State, learnt_slopes, weights_and_bias
from mlplab.model.losses import LossSpec
from mlplab.model.threshold import Threshold

_OPSETS = {"": 20, "ai.onnx.ml": 1}  # 20 is the first with Gelu
_IR_VERSION = 9


class _Graph:
    """The parts of an ONNX graph, gathered as it is built."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[ValueInfoProto] = []
        self.outputs: list[ValueInfoProto] = []

    def input(self, name: str, kind: int, width: int) -> str:
        """Declare an input of [rows, width], and return its name."""
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
        return name

    def output(self, name: str, value: str, kind: int, *shape: int) -> None:
        """Declare the result named `value` as an output of [rows, *shape]."""
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add a node, and return its result's name. Operands are such names, or constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in operands]
        result = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def onnx_file(model: TrainedModel) -> bytes:
    """Return the content of an .onnx file. docs/export.md lists its inputs and outputs."""
    graph, preprocessing = _Graph(), model.preprocessing
    numbers = [column for column in preprocessing.columns if not column.categories]
    categories = [column for column in preprocessing.columns if column.categories]
    x = _network_inputs(graph, preprocessing, numbers, categories)
    outputs = [_forward(graph, model.architecture, state, x) for state in model.states]

    if classes := preprocessing.classes:
        probabilities = graph("Mean", *(_probabilities(graph, one, model.loss) for one in outputs))
        chosen = _decide(graph, probabilities, len(classes), model.threshold)
        graph.output(
            "prediction", graph("Gather", np.array(classes, object), chosen), TensorProto.STRING
        )
        graph.output("probabilities", probabilities, TensorProto.FLOAT, len(classes))
    else:
        scaling = preprocessing.target_scaling
        x = graph("Cast", graph("Squeeze", graph("Mean", *outputs), [1]), to=TensorProto.DOUBLE)
        value = graph("Add", graph("Mul", x, scaling.spread), scaling.offset)
        graph.output(
            "prediction", graph("Exp", value) if scaling.log else value, TensorProto.DOUBLE
        )

    proto = helper.make_model(
        helper.make_graph(graph.nodes, "mlp", graph.inputs, graph.outputs, graph.constants),
        producer_name="mlplab",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
    )
    described = {
        "numbers": json.dumps([column.name for column in numbers]),
        "categories": json.dumps([column.name for column in categories]),
        "classes": json.dumps(classes),
        "preprocessing": preprocessing.model_dump_json(),
    }
    helper.set_model_props(proto, described)
    return bytes(proto.SerializeToString())


def _network_inputs(
    graph: _Graph, preprocessing: Preprocessing, numbers: list[Column], categories: list[Column]
) -> str:
    parts = []
    if numbers:
        parts.append(graph.input("numbers", TensorProto.DOUBLE, len(numbers)))
    if categories:
        raw = graph.input("categories", TensorProto.STRING, len(categories))
        for place, column in enumerate(categories):
            words = graph("Gather", raw, place, axis=1)
            one_hot = graph(
                "OneHotEncoder", words, domain="ai.onnx.ml", cats_strings=column.categories, zeros=1
            )
            parts.append(graph("Cast", one_hot, to=TensorProto.DOUBLE))
    # The parts come with the numbers first, and the network has its inputs in the table's order.
    columns = preprocessing.columns
    is_category = np.repeat([bool(c.categories) for c in columns], [c.width for c in columns])
    order = np.argsort(np.argsort(is_category, kind="stable"))
    x = graph("Gather", graph("Concat", *parts, axis=1), order, axis=1)
    for step in preprocessing.steps:
        x = _preprocess(graph, step, x, len(order))
    return graph("Cast", x, to=TensorProto.FLOAT)


def _preprocess(graph: _Graph, step: AnyStep, x: str, encoded_width: int) -> str:
    def columns(places: list[int]) -> str:
        return graph("Gather", x, places, axis=1)

    match step:
        case GapCodes():
            for place, code in zip(step.coded, step.codes, strict=True):
                codes = np.where(np.arange(encoded_width) == place, code, np.nan)
                x = graph("Where", graph("Equal", x, codes), np.nan, x)
            return x
        case GapFlags():
            flags = graph("Cast", graph("IsNaN", columns(step.flagged)), to=TensorProto.DOUBLE)
            return graph("Concat", x, flags, axis=1)
        case Cycles():
            angles = graph("Mul", graph("Div", columns(step.cyclic), step.period), 2 * np.pi)
            # Older ONNX Runtimes have Sin for doubles, but not Cos.
            cosines = graph("Sin", graph("Add", angles, np.pi / 2))
            return graph("Concat", x, graph("Sin", angles), cosines, axis=1)
        case Bins():
            ramps = graph("Div", graph("Sub", columns(step.binned), step.bin_start), step.bin_width)
            return graph("Concat", x, graph("Clip", ramps, 0.0, 1.0), axis=1)
        case SoftClip():
            ratio = graph("Div", x, step.limit)
            return graph("Div", x, graph("Sqrt", graph("Add", graph("Mul", ratio, ratio), 1.0)))
        case FillGaps():
            return graph("Where", graph("IsNaN", x), step.fill, x)
        case ExtraFeatures():
            return _with_features(graph, x, step.features)
        case SignedRoot():
            return graph("Mul", graph("Sign", x), graph("Sqrt", graph("Abs", x)))
        case Scale():
            return graph("Div", graph("Sub", x, step.offset), step.spread)
        case _:
            assert_never(step)


def _with_features(graph: _Graph, x: str, features: tuple[str, ...]) -> str:
    parts = [x]
    if "squares" in features:
        parts.append(graph("Mul", x, x))
    if "product" in features:
        parts.append(graph("Mul", *(graph("Gather", x, [place], axis=1) for place in (0, 1))))
    if "sines" in features:
        parts.append(graph("Sin", graph("Mul", x, 2 * np.pi)))
    return graph("Concat", *parts, axis=1)


def _forward(graph: _Graph, architecture: Architecture, state: State, x: str) -> str:
    for layer in architecture:
        y = x
        for operation in layer.operations:
            y = _apply(graph, operation, state, y)
        x = graph("Add", x, y) if layer.residual else y
    return x


def _apply(graph: _Graph, operation: Operation, state: State, x: str) -> str:
    match operation:
        case LinearOp():
            return graph("Gemm", x, *weights_and_bias(operation, state))
        case BatchNormOp():
            tensors = (state[tensor.name].ravel() for tensor in operation)
            return graph("BatchNormalization", x, *tensors, epsilon=BATCH_NORM_EPSILON)
        case ActivationOp():
            return ACTIVATIONS[operation.name].onnx(graph, x, *learnt_slopes(operation, state))
        case DropoutOp():
            return x
        case _:
            assert_never(operation)


def _decide(graph: _Graph, probabilities: str, classes: int, threshold: Threshold | None) -> str:
    """As `mlplab.model.threshold.decide`."""
    if threshold is None:
        return graph("ArgMax", probabilities, axis=1, keepdims=0)
    labels = np.delete(np.arange(classes), threshold.majority)
    rarer = graph("Gather", probabilities, labels, axis=1)
    likeliest = graph("Gather", labels, graph("ArgMax", rarer, axis=1, keepdims=0))
    total = graph("ReduceSum", graph("Cast", rarer, to=TensorProto.DOUBLE), [1], keepdims=0)
    reached = graph("GreaterOrEqual", total, threshold.value)
    return graph("Where", reached, likeliest, threshold.majority)


def _probabilities(graph: _Graph, outputs: str, loss: LossSpec) -> str:
    """As `mlplab.model.inference.probabilities`."""
    if loss.takes_logits:
        return graph("Softmax", outputs)
    largest = graph("ReduceMax", outputs, [1])
    is_largest = graph("Cast", graph("Equal", outputs, largest), to=TensorProto.FLOAT)
    any_positive = graph("Greater", largest, np.float32(0))
    kept = graph("Where", any_positive, graph("Relu", outputs), is_largest)
    return graph("Div", kept, graph("ReduceSum", kept, [1]))
