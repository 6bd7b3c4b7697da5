"""The steps of one example's forward and backward pass, and the diagram at each."""

from typing import NamedTuple

from mlplab.pictures.protocol import (
    MOST_NODES,
    Grid,
    LayerTrace,
    Part,
    Trace,
    Vector,
    sampled_units,
)
from mlplab.pictures.render.scene import Health, Outline, Scene

# What a step highlights, where that is not the operation in its own name.
_LIT_OPERATIONS = {
    "weight gradient": "sums",
    "update": "sums",
    "output gradient": "softmax loss",
    "back sums": "none",
}


class Step(NamedTuple):
    """One step. Its kind is an operation, "back" and an operation, or one of the few others."""

    kind: str
    layer: int
    stage: int = -1  # among the layer's stages: the operation's

    @property
    def is_backward(self) -> bool:
        """Whether it comes after the loss."""
        return self.kind.startswith("back") or self.kind.endswith(("gradient", "update"))


def steps_of(trace: Trace) -> list[Step]:
    """Return every step, from the example to the optimizer's update."""
    last = len(trace.layers) - 1
    forward = [
        Step(stage.operation, layer, place)
        for layer in range(1, last + 1)
        for place, stage in enumerate(trace.layers[layer].stages)
    ]
    steps = [Step("example", 0), *forward]
    steps += [Step("softmax", last)] if trace.probabilities else []
    steps += [Step("loss", last), Step("output gradient", last)]
    for step in reversed(forward):
        if step.kind == "sums":
            steps.append(step._replace(kind="weight gradient"))
        if step[:2] != ("sums", 1):  # nothing needs the gradient of the data
            steps.append(step._replace(kind=f"back {step.kind}"))
    return [*steps, Step("update", last)]


def step_scene(trace: Trace, outline: Outline, step: Step, selected: Part) -> Scene:
    """Return the diagram at a step: values as far as they have come, and then gradients.

    Values are shaded against their own layer's largest. Gradients are shaded against the largest
    in the network, so that they can be seen to fade.
    """
    values = {
        layer: one.stages[step.stage if layer == step.layer else -1].values
        for layer, one in enumerate(trace.layers[: step.layer + 1])
    }
    if step.kind in ("softmax", "loss") and trace.probabilities:
        values[step.layer] = trace.probabilities
    gradients = _gradients(trace, step)
    shades = {layer: _shades(one, max(map(abs, one.sampled))) for layer, one in values.items()}
    if gradients:
        every = (stage.gradients.sampled for one in trace.layers for stage in one.stages)
        largest = max(abs(value) for sampled in every for value in sampled)
        shades = {layer: _shades(one, largest) for layer, one in gradients.items()}

    edge_layer = selected.layer if step.kind == "update" else step.layer
    edges = _edges(trace, edge_layer, step.kind)
    return Scene(
        outline,
        edges={edge_layer: edges} if edges else {},
        limit=max((abs(value) for row in edges for value in row), default=0) or 1,
        shades=shades,
        numbers={layer: one.sampled for layer, one in (values | gradients).items()},
        off={
            layer: _dropped(trace.layers[layer], outline.widths[layer])
            for layer in _past(trace, step)
        },
        health={layer: Health(one.norm) for layer, one in gradients.items()},
        selected=selected,
        lit=_LIT_OPERATIONS.get(step.kind, step.kind.removeprefix("back ")),
        all_edges=step.kind in ("weight gradient", "update"),
        backward=step.kind == "back sums",
    )


def _gradients(trace: Trace, step: Step) -> dict[int, Vector]:
    """Return the latest gradient of each layer that the backward pass has reached."""
    if not step.is_backward:
        return {}
    first = 1 if step.kind == "update" else step.layer
    reached = {n: trace.layers[n].stages[0].gradients for n in range(first, len(trace.layers))}
    if step.kind == "back sums":
        reached[first - 1] = trace.layers[first - 1].stages[-1].gradients
    elif step.kind.startswith("back") or step.kind == "output gradient":
        stage = step.stage - 1 if step.stage > 0 else -1
        reached[first] = trace.layers[first].stages[stage].gradients
    return reached


def _past(trace: Trace, step: Step) -> range:
    """Return the layers whose dropout has been applied by this step."""
    if step.is_backward:
        return range(len(trace.layers))
    return range(step.layer + (step.kind in ("dropout", "skip")))


def _dropped(layer: LayerTrace, width: int) -> list[int]:
    masks = (one.factors for one in layer.stages if one.operation == "dropout" and one.factors)
    return [
        unit
        for mask in masks
        for unit, factor in zip(sampled_units(width), mask.sampled, strict=True)
        if not factor
    ]


def _shades(vector: Vector, largest: float) -> list[float]:
    return [value / largest if largest else 0 for value in vector.sampled]


def _edges(trace: Trace, layer: int, kind: str) -> Grid:
    """Return what a step's edges show, [units, inputs]: weights, gradients or changes."""
    pair = trace.layers[layer - 1 : layer + 1] if layer else []
    if not pair or any(len(one.stages[0].values.sampled) > MOST_NODES for one in pair):
        return []
    changes = [unit.changes[:-1] for unit in trace.layers[layer].units]
    if kind == "weight gradient":
        return [[one.gradient for one in row] for row in changes]
    if kind == "update":
        return [[one.after - one.before for one in row] for row in changes]
    return [[one.before for one in row] for row in changes] if kind.endswith("sums") else []
