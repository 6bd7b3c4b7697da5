"""The last step of backpropagation in numbers: what the optimizer would do to each weight."""

import math
from typing import NamedTuple

from mlplab.pictures.protocol import Change, Part, Trace
from mlplab.pictures.render.formulas import Explanation, Row, factor, parameter_names, plus
from mlplab.pictures.render.marks import brief
from mlplab.pictures.render.scene import Outline

WEIGHT_DIGITS = 5  # enough to see a small step
_ADAM_BETA1, _RMSPROP_ALPHA, _EPSILON = 0.9, 0.99, 1e-8  # torch.optim's defaults, as in the engine


class Worked(NamedTuple):
    """One weight's update: the numbers that lead to it, and the direction that it steps against."""

    lines: list[tuple[str, str, float]]  # each a name, its arithmetic and its result
    direction: str


def explain_update(trace: Trace, outline: Outline) -> Explanation:
    """Return the update rule, with a row for each listed weight and bias of every layer."""
    optimizer = trace.settings.optimizer
    spec = optimizer.spec
    shrunk = f"×{brief(1 - trace.rate * optimizer.weight_decay, 7)}" * _decoupled(trace)
    rows = [
        Row(
            part,
            name,
            f"{brief(change.before, WEIGHT_DIGITS)}{shrunk} − {brief(trace.rate)}×"
            + _worked(trace, change).direction,
            change.after,
        )
        for layer in range(outline.last, 0, -1)
        for unit in trace.layers[layer].units
        for (part, name), change in zip(
            parameter_names(outline, layer, unit), unit.changes, strict=True
        )
    ]
    direction = "m′/√v′" if spec.has_beta2 else "g/√v" if spec.adaptive else "g"
    direction = "velocity" if spec.has_momentum and optimizer.momentum else direction
    formula = f"W ← W{'·(1 − lr·decay)' * _decoupled(trace)} − lr·{direction}"
    note = f"Step {trace.step:,}, if it were on this example alone. The run is not changed."
    if not trace.example.training:
        note = "Evaluation never updates. This is the step that its gradient would give."
    return Explanation(f"Update: {spec.torch_name}", formula, note, rows)


def working(trace: Trace, part: Part) -> list[Row]:
    """Return the numbers that lead to one weight's update, or to that of its unit's bias."""
    unit = next(one for one in trace.layers[part.layer].units if one.unit == part.unit)
    place = [*(term.unit for term in unit.terms), None].index(part.source)
    return [Row(part, *line) for line in _worked(trace, unit.changes[place]).lines]


def _decoupled(trace: Trace) -> bool:
    optimizer = trace.settings.optimizer
    return bool(optimizer.spec.decoupled_decay and optimizer.weight_decay)


def _worked(trace: Trace, change: Change) -> Worked:
    optimizer = trace.settings.optimizer
    gradient, arithmetic = _gradient(trace, change)
    lines = [("g", arithmetic, gradient)]
    before, after = change.state_before, change.state_after

    def running_mean(name: str, slot: int, keep: float, power: str = "") -> None:
        new = f"{1 - keep:.3g}×{factor(gradient)}{power}"
        lines.append((name, f"{keep:g}×{factor(before[slot])} + {new}", after[slot]))

    if optimizer.spec.has_beta2:
        running_mean("m", 0, _ADAM_BETA1)
        running_mean("v", 1, optimizer.beta2, "²")
        # Both start at zero, and are corrected for that.
        first, second = (1 - beta**trace.step for beta in (_ADAM_BETA1, optimizer.beta2))
        mean, size = after[0] / first, math.sqrt(after[1] / second) + _EPSILON
        lines.append(("m′", f"{brief(after[0])}/{brief(first)} [bias correction]", mean))
        lines.append(("√v′", f"√({brief(after[1])}/{brief(second)}) + 1e-8", size))
        return Worked(lines, f"{factor(mean)}/{brief(size)}")
    direction = factor(gradient)
    if optimizer.spec.adaptive:
        running_mean("v", 0, _RMSPROP_ALPHA, "²")
        direction += f"/{brief(math.sqrt(after[0]) + _EPSILON)}"
    if optimizer.momentum:
        lines.append(
            ("velocity", f"{optimizer.momentum:g}×{factor(before[-1])} + {direction}", after[-1])
        )
        direction = factor(after[-1])
    return Worked(lines, direction)


def _gradient(trace: Trace, change: Change) -> tuple[float, str]:
    """Return the gradient after clipping and the penalties, with its arithmetic if there is any."""
    optimizer = trace.settings.optimizer
    gradient = change.gradient * trace.clipping
    additions = f"×{brief(trace.clipping)} [clipping]" * (trace.clipping < 1)
    decay = 0 if optimizer.spec.decoupled_decay else optimizer.weight_decay
    sign = (change.before > 0) - (change.before < 0)
    for name, penalty in (("L1", optimizer.l1 * sign), ("decay", decay * change.before)):
        if penalty:
            gradient += penalty
            additions += f"{plus(penalty)} [{name}]"
    return gradient, additions and brief(change.gradient) + additions
