"""What each step of the forward and backward pass says: its formula, and that formula in numbers.

Every result is the engine's own. The arithmetic before it is written out for the reader, and the
tests work it through.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mlplab.formatting import counted
from mlplab.model.tasks import loss_name
from mlplab.pictures.protocol import Part, Term, Trace, UnitTrace, Vector
from mlplab.pictures.render.marks import brief
from mlplab.pictures.render.scene import Outline
from mlplab.pictures.render.steps import Step

_LETTERS = {"sums": "Z", "batch norm": "N", "activation": "A", "dropout": "D", "skip": "H"}
_FLAT = 0.02  # a derivative under this passes almost nothing
_LARGEST_POWER = 20  # beyond it, softmax's denominator is written as an exponent
# Each loss of one error, and its derivative. Any other is called by a general name.
_PENALTIES = {
    "mse": ("({})²", "2×({})"),
    "mae": ("|{}|", "sign({})"),
    "huber": ("huber({})", "clip({})"),
}


class Row(NamedTuple):
    """One number of a step: name = arithmetic = result."""

    part: Part
    name: str
    arithmetic: str  # words in square brackets say what the number before them is
    result: float
    remark: str = ""


class Explanation(NamedTuple):
    """A step in words, in symbols, and in numbers."""

    title: str
    formula: str
    note: str
    rows: Sequence[Row]


def factor(value: float, digits: int = 3) -> str:
    """Write a number that follows an operator: in brackets, if it is negative."""
    return f"({brief(value, digits)})" if value < 0 else brief(value, digits)


def plus(value: float) -> str:
    """Write a number that is added, with its sign as the operator."""
    return f" {'−' if value < 0 else '+'} {brief(abs(value))}"


class Formulas:
    """Explains one step of a trace. Sums are written out as far as `room` columns allow."""

    def __init__(self, trace: Trace, outline: Outline, step: Step, room: int) -> None:
        self.trace, self.outline, self.step, self.room = trace, outline, step, room
        self.layer, self.stages = step.layer, trace.layers[step.layer].stages
        self.stage = self.stages[step.stage]
        self.result = self._symbol(step.layer, step.stage)
        # What the operation reads: the stage before it, or the outputs of the layer before.
        before = (step.layer, step.stage - 1) if step.stage > 0 else (max(step.layer - 1, 0), -1)
        self.source, self.before = self._symbol(*before), trace.layers[before[0]].stages[before[1]]

    def explain(self) -> Explanation:
        """Return the step's explanation. The update has its own module."""
        methods = {
            "example": self._example,
            "sums": self._sums,
            "batch norm": self._batch_norm,
            "activation": self._activation,
            "dropout": self._dropout,
            "skip": self._skip,
            "softmax": self._softmax,
            "loss": self._loss,
            "output gradient": self._output_gradient,
            "back skip": self._back_skip,
            "back dropout": self._back_dropout,
            "back activation": self._back_activation,
            "back batch norm": self._back_batch_norm,
            "weight gradient": self._weight_gradient,
            "back sums": self._back_sums,
        }
        return methods[self.step.kind]()

    # Forward

    def _example(self) -> Explanation:
        trace, scaled = self.trace, "before scaling and the learnt input scale"
        values = ", ".join(f"{name} = {value}" for name, value in trace.raw)
        how = scaled if trace.settings.model.input_scale else "before scaling"
        note = f"Its values {how}: {values}." if values else "Each pixel is an input, scaled."
        rows = self._rows("X", self.stage.values, lambda n, unit: ("", ""))
        return Explanation("The example", "X = the inputs", note, rows)

    def _sums(self) -> Explanation:
        def arithmetic(n: int, unit: UnitTrace) -> tuple[str, str]:
            bias = unit.changes[-1].before
            total, count = self.stage.values.listed[n] - bias, self.outline.widths[self.layer - 1]
            return self._sum(unit.terms, total, count, plus(bias)), ""

        formula = f"{self.result} = {self.source}·W{self.layer}ᵀ + b{self.layer}"
        note = "Each unit adds up weight × input over the layer before, and then its bias."
        rows = self._rows(self.result, self.stage.values, arithmetic)
        return Explanation("weighted sums", formula, note, rows)

    def _batch_norm(self) -> Explanation:
        def arithmetic(n: int, unit: UnitTrace) -> tuple[str, str]:
            assert unit.norm
            mean, deviation, gain, shift = unit.norm
            centred = f"({brief(self.before.values.listed[n])}{plus(-mean)})"
            return f"{brief(gain)}×{centred}/{brief(deviation)}{plus(shift)}", ""

        note = "μ and σ are the running statistics, kept from training."
        if self.trace.batch > 1:
            note = f"In training, μ and σ are the batch's, of {self.trace.batch} examples."
        rows = self._rows(self.result, self.stage.values, arithmetic)
        return Explanation("batch norm", f"{self.result} = γ({self.source} − μ)/σ + β", note, rows)

    def _activation(self) -> Explanation:
        name = self._activation_name

        def arithmetic(n: int, unit: UnitTrace) -> tuple[str, str]:
            remark = self._flatness(n, "off", "flat")
            return f"{name}({brief(self.before.values.listed[n])})", remark

        note = "Without this non-linearity, all the layers would add up to one linear layer."
        if name == "linear":
            note = "This leaves the sums as they are."
        elif self.layer == self.outline.last:
            note = "It bounds the outputs."
        rows = self._rows(self.result, self.stage.values, arithmetic)
        return Explanation("activation", f"{self.result} = {name}({self.source})", note, rows)

    def _dropout(self) -> Explanation:
        rate = self.outline.hidden[self.layer - 1].dropout
        note = "In evaluation nothing is dropped: the mask is all ones."
        if self.trace.example.training:
            note = f"In training, {rate:.0%} are dropped at random, and the rest are scaled up."
        rows = self._rows(self.result, self.stage.values, self._times_factor(self.before.values))
        return Explanation("dropout", f"{self.result} = {self.source} ⊙ mask", note, rows)

    def _skip(self) -> Explanation:
        def arithmetic(n: int, unit: UnitTrace) -> tuple[str, str]:
            own = self.before.values.listed[n]
            return brief(own) + plus(self.stage.values.listed[n] - own), ""

        formula = f"{self.result} = {self.source} + {self._symbol(self.layer - 1, -1)}"
        rows = self._rows(self.result, self.stage.values, arithmetic)
        return Explanation(
            "skip connection", formula, "The layer's input is added to its output.", rows
        )

    def _softmax(self) -> Explanation:
        assert self.trace.probabilities
        total = self._log_total

        def arithmetic(n: int, unit: UnitTrace) -> tuple[str, str]:
            score = brief(self.stage.values.listed[n], 4)
            if abs(total) > _LARGEST_POWER:
                score = brief(self.stage.values.listed[n] - total, 4)
                return f"exp({score})", self._role(unit)
            return f"exp({score})/{brief(math.exp(total))}", self._role(unit)

        note = "The outputs become probabilities. This is part of the loss, not of the network."
        rows = self._rows("Ŷ", self.trace.probabilities, arithmetic)
        return Explanation("Softmax", f"Ŷ = exp({self.result}) / Σ exp({self.result})", note, rows)

    def _loss(self) -> Explanation:
        trace, loss, rows = self.trace, self.outline.loss, []
        assert loss
        outputs, targets = self.stage.values.listed, trace.targets.listed
        for n, unit in enumerate(trace.layers[-1].units):
            if loss.penalty:
                arithmetic = self._penalties[0].format(brief(outputs[n]) + plus(-targets[n]))
                share = loss.penalty(outputs[n] - targets[n])
            else:
                logarithm = outputs[n] - self._log_total
                chance = math.exp(logarithm)
                # Near 1, a probability needs more digits for its logarithm to have any.
                digits = 3 if chance < 0.5 else min(3 - int(math.log10(1 - chance + 1e-9)), 8)
                written = f"ln({brief(chance, digits)})" if chance > 1e-30 else factor(logarithm)
                arithmetic, share = f"−{brief(targets[n])}×{written}", -targets[n] * logarithm
            if loss.penalty or targets[n]:
                name = f"L[{self.outline.unit_name(self.layer, unit.unit)}]"
                rows.append(
                    Row(Part(self.layer, unit.unit), name, arithmetic, share, self._role(unit))
                )
        formula, note = "−Σ Y·ln(Ŷ)", "The less probable the true class, the larger the loss."
        if loss.penalty:
            formula = f"mean {self._penalties[0].format(f'{self.result} − Y')}"
            note = "Y is 1 for the true class, and 0 for the others."
            note = note if trace.data.classes else "Y is the target, scaled as in training."
        return Explanation(
            f"Loss: {loss.title}", f"L = {formula} = {brief(trace.loss)}", note, rows
        )

    # Backward

    def _output_gradient(self) -> Explanation:
        trace, count = self.trace, self.outline.widths[-1]
        mean = f"/{count}" if count > 1 else ""

        def arithmetic(n: int, unit: UnitTrace) -> tuple[str, str]:
            target = plus(-trace.targets.listed[n])
            if not trace.probabilities:
                error = brief(self.stage.values.listed[n], 4) + target
                return self._penalties[1].format(error) + mean, self._role(unit)
            weight = f"×{brief(trace.target_sum)}" if abs(trace.target_sum - 1) > 1e-4 else ""
            return brief(trace.probabilities.listed[n], 4) + weight + target, self._role(unit)

        formula, note = "Ŷ − Y", "Softmax and the logarithm cancel, which leaves the error itself."
        if not trace.probabilities:
            formula = self._penalties[1].format(f"{self.result} − Y") + mean
            note = "The backward pass starts from the slope of the loss."
        rows = self._rows(f"∂L/∂{self.result}", self.stage.gradients, arithmetic)
        return Explanation("Gradient of the loss", f"∂L/∂{self.result} = {formula}", note, rows)

    def _back(
        self,
        title: str,
        by: str,
        note: str,
        arithmetic: Callable[[int, UnitTrace], tuple[str, str]],
    ) -> Explanation:
        """Explain a step from the gradient of an operation's result to that of what it read."""
        rows = self._rows(f"∂L/∂{self.source}", self.before.gradients, arithmetic)
        formula = f"∂L/∂{self.source} = ∂L/∂{self.result}{by}"
        return Explanation(f"back through {title}", formula, note, rows)

    def _back_skip(self) -> Explanation:
        note = "The gradient takes both ways whole: through the layer, and around it."
        return self._back("the skip connection", "", note, lambda n, unit: ("", ""))

    def _back_dropout(self) -> Explanation:
        note = "The same mask again: a dropped unit had no effect, so it gets no gradient."
        note = note if self.trace.example.training else "In evaluation, the mask is all ones."
        return self._back("dropout", " ⊙ mask", note, self._times_factor(self.stage.gradients))

    def _back_activation(self) -> Explanation:
        name = self._activation_name

        def of_softmax(n: int, unit: UnitTrace) -> tuple[str, str]:
            gradient, value = self.stage.gradients.listed[n], self.stage.values.listed[n]
            rest = self.before.gradients.listed[n] - gradient * value
            return f"{brief(gradient)}×{brief(value)}{plus(rest)} [all outputs]", ""

        if name == "softmax":
            return self._back(name, " · softmax′", "Each output depends on every sum.", of_softmax)
        note = f"Times the derivative at each unit's sum. {self._share(self.before.gradients)}"
        arithmetic = self._times_factor(self.stage.gradients)
        return self._back(name, f" ⊙ {name}′({self.source})", note, arithmetic)

    def _back_batch_norm(self) -> Explanation:
        def arithmetic(n: int, unit: UnitTrace) -> tuple[str, str]:
            assert unit.norm
            gradient, (_, deviation, gain, _) = self.stage.gradients.listed[n], unit.norm
            own = f"{brief(gradient)}×{factor(gain)}/{brief(deviation)}"
            rest = self.before.gradients.listed[n] - gradient * gain / deviation
            return own + f"{plus(rest)} [via μ, σ]" * (self.trace.batch > 1), ""

        if self.trace.batch == 1:
            return self._back("batch norm", " ⊙ γ/σ", "μ and σ are constants here.", arithmetic)
        note = "The example also moved the batch's μ and σ, and that has a gradient too."
        return self._back("batch norm", " ⊙ γ/σ + …", note, arithmetic)

    def _weight_gradient(self) -> Explanation:
        rows = []
        for n, unit in enumerate(self.trace.layers[self.layer].units):
            gradient = self.stage.gradients.listed[n]
            inputs = [*(term.value for term in unit.terms), 1]
            named = parameter_names(self.outline, self.layer, unit)
            for (part, name), value, change in zip(named, inputs, unit.changes, strict=True):
                arithmetic = f"{brief(gradient)}×{factor(value)}"
                if self.trace.batch > 1:
                    arithmetic += f"{plus(change.gradient - gradient * value)} [batch]"
                rows.append(Row(part, f"∂L/∂{name}", arithmetic, change.gradient))
        size = brief(self.trace.layers[self.layer].weight_gradient, 2)
        note = f"A weight's gradient is its unit's gradient × its input. Norm: {size}."
        formula = f"∂L/∂W{self.layer} = (∂L/∂{self.result})ᵀ·{self.source}"
        return Explanation("weight gradients", formula, note, self._largest_first(rows))

    def _back_sums(self) -> Explanation:
        skip = self.outline.has_skip(self.layer)

        def arithmetic(n: int, unit: UnitTrace) -> tuple[str, str]:
            total, count = self.before.gradients.listed[n], self.outline.widths[self.layer]
            return self._sum(unit.back_terms, total, count, also="skip" * skip), ""

        around = f" + ∂L/∂{self._symbol(self.layer, -1)}" * skip
        formula = f"∂L/∂{self.source} = ∂L/∂{self.result}·W{self.layer}{around}"
        note = "Each unit before adds up weight × gradient over the units that it feeds."
        rows = self._rows(f"∂L/∂{self.source}", self.before.gradients, arithmetic, self.layer - 1)
        return Explanation("back through the weights", formula, note, rows)

    # What the steps share

    def _symbol(self, layer: int, stage: int) -> str:
        operation = self.trace.layers[layer].stages[stage].operation
        return f"{_LETTERS[operation]}{layer}" if layer else "X"

    def _rows(
        self,
        symbol: str,
        results: Vector,
        arithmetic: Callable[[int, UnitTrace], tuple[str, str]],
        layer: int | None = None,
    ) -> list[Row]:
        """Return a row for each listed unit. `arithmetic` also gives its remark."""
        layer, rows = self.layer if layer is None else layer, []
        for n, unit in enumerate(self.trace.layers[layer].units):
            name, (written, remark) = self.outline.unit_name(layer, unit.unit), arithmetic(n, unit)
            rows.append(
                Row(Part(layer, unit.unit), f"{symbol}[{name}]", written, results.listed[n], remark)
            )
        return self._largest_first(rows)

    def _largest_first(self, rows: list[Row]) -> list[Row]:
        """Sort the rows of a layer that is too wide to list whole."""
        layer = rows[0].part.layer
        is_whole = len(self.trace.layers[layer].units) == self.outline.widths[layer]
        return rows if is_whole else sorted(rows, key=lambda row: -abs(row.result))

    def _sum(
        self, terms: list[Term], total: float, count: int, end: str = "", also: str = ""
    ) -> str:
        """Write a sum of `count` products: the largest that fit, and the rest as one number."""
        by_size = sorted(terms, key=lambda term: -abs(term.weight * term.value))
        for kept in range(len(terms), 0, -1):
            shown = [term for term in terms if term in by_size[:kept]]
            text = "".join(f"{plus(term.weight)}×{factor(term.value)}" for term in shown)
            text = text[3:] if shown[0].weight >= 0 else f"−{text[3:]}"
            if others := [f"{count - kept:,} more"] * (kept < count) + [also] * bool(also):
                rest = total - sum(term.weight * term.value for term in shown)
                text += f"{plus(rest)} [{', '.join(others)}]"
            if len(text + end) <= self.room:
                break
        return text + end

    def _times_factor(self, numbers: Vector) -> Callable[[int, UnitTrace], tuple[str, str]]:
        """Return the arithmetic of multiplying by dropout's mask or the activation's derivative."""
        factors = self.stage.factors
        assert factors

        def arithmetic(n: int, unit: UnitTrace) -> tuple[str, str]:
            remark = self._flatness(n, "stopped: the unit is off", "almost stopped")
            if self.stage.operation == "dropout":
                remark = "" if factors.listed[n] else "dropped"
            return f"{brief(numbers.listed[n])}×{factor(factors.listed[n])}", remark

        return arithmetic

    def _flatness(self, n: int, if_zero: str, if_small: str) -> str:
        if not self.stage.factors or self._activation_name == "softmax":
            return ""
        slope = abs(self.stage.factors.listed[n])
        if slope == 0 and self.before.values.listed[n] <= 0:
            return if_zero
        return if_small if slope < _FLAT else ""

    def _share(self, gradients: Vector) -> str:
        """Say how much of the gradient at the outputs has come this far."""
        start = self.trace.layers[-1].stages[-1].gradients.norm
        stopped = f", and 0 in {counted(gradients.zeros, 'unit')}" * bool(gradients.zeros)
        share = brief(gradients.norm / (start or 1), 2)
        return f"The gradient is now {share}× the outputs'{stopped}." if start else ""

    def _role(self, unit: UnitTrace) -> str:
        return "true class" if self.trace.data.classes and unit.unit == self.trace.label else ""

    @property
    def _activation_name(self) -> str:
        if self.layer == self.outline.last:
            return self.trace.settings.model.output_activation
        return self.outline.hidden[self.layer - 1].activation

    @property
    def _penalties(self) -> tuple[str, str]:
        name = loss_name(self.trace.data.task, self.trace.settings.train.loss)
        return _PENALTIES.get(name, ("loss({})", "loss′({})"))

    @property
    def _log_total(self) -> float:
        """The logarithm of softmax's denominator."""
        assert self.trace.probabilities
        chance, score = max(
            zip(self.trace.probabilities.listed, self.stage.values.listed, strict=True)
        )
        return score - math.log(chance)


def parameter_names(outline: Outline, layer: int, unit: UnitTrace) -> Iterator[tuple[Part, str]]:
    """Yield the part and the symbol of each of a unit's listed weights, and then of its bias."""
    name = outline.unit_name(layer, unit.unit)
    for term in unit.terms:
        source = outline.unit_name(layer - 1, term.unit)
        yield Part(layer, unit.unit, term.unit), f"W{layer}[{source}→{name}]"
    yield Part(layer, unit.unit), f"b{layer}[{name}]"
