"""Rules for the faults that probes measure inside the layers."""

import math

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.causes import Cause
from mlplab.diagnosis.context import EpochState, gradient_gain, ratio
from mlplab.diagnosis.findings import Remedy
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import against_guessing, fraction
from mlplab.formatting import figure


class ExplodingGradients(Rule):
    """From the start, the gradient grows on its way to layer 1, or the outputs are huge."""

    code = "exploding_gradients"
    severity = "error"
    effect = "exploding gradients"
    cause_checks = (causes.unscaled_data, causes.large_weights, causes.high_rate)

    GAIN = 30  # sound networks stay under 3, and no one rate suits layers this far apart
    OUTPUT = 20  # times the targets' size: softmax is then all or nothing
    LOSS = 3  # times guessing: the large start has not been worked off

    def strength(self, state: EpochState) -> float:
        context, data = state.context, state.context.data
        if any(layer.saturated > SaturatedUnits.FRACTION for layer in context.first_probe.layers):
            return 0  # the same large sums, but here they cut the gradient off
        # Gradients that only grow later are the work of the steps, which is divergence.
        gain = min(gradient_gain(context, context.first_probe), gradient_gain(context, state.probe))
        target_size = max(1, math.hypot(data.target_mean or 0, data.target_std or 0))
        large_outputs = min(
            context.first_probe.layers[-1].activation / (self.OUTPUT * target_size),
            ratio(state.train_loss, self.LOSS * context.train_trivial_loss),
        )
        return min(max(gain / self.GAIN, large_outputs), state.harm)

    def evidence(self, state: EpochState) -> str:
        first = state.context.first_probe
        return (
            f"Before any step, layer 1's gradient was {figure(first.layers[0].gradient)} per weight"
            f" and the outputs were about {figure(first.layers[-1].activation)}; both should be"
            f" near 1 or below. The first loss was {figure(first.loss)}, where guessing gives"
            f" {figure(state.context.train_trivial_loss)}."
        )

    def default_cause(self, state: EpochState) -> Cause:
        return causes.depth(state)

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        return [remedies.clipping(state.context), remedies.batch_norm(state.context)]


class VanishingGradients(Rule):
    """From the start, almost none of the gradient reaches layer 1."""

    code = "vanishing_gradients"
    severity = "error"
    effect = "vanishing gradients"
    cause_checks = (causes.stacked_sigmoids, causes.small_weights, causes.masked_rate)

    GAIN = 0.005  # the first layer then needs 200 epochs for what the last does in one
    SEVERE_GAIN = 0.0002  # a start this low is still to blame after the gradient has recovered

    def strength(self, state: EpochState) -> float:
        context = state.context
        # A gradient that only fades later was cut off by something else, such as dead units.
        start = gradient_gain(context, context.first_probe)
        vanishing = min(
            ratio(self.GAIN, max(start, gradient_gain(context, state.probe))), state.harm
        )
        severe = state.epoch and start < self.SEVERE_GAIN and not causes.is_rate_high(context)
        return max(vanishing, state.behind(0.3) if severe else 0)

    def evidence(self, state: EpochState) -> str:
        start, latest = (
            gradient_gain(state.context, p) for p in (state.context.first_probe, state.probe)
        )
        return (
            f"Of the gradient at the output, {fraction(start)} reached layer 1 at the start, and"
            f" {fraction(latest)} does now. {against_guessing(state)}"
        )

    def default_cause(self, state: EpochState) -> Cause:
        return causes.depth(state)

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        context = state.context
        candidates = [remedies.relu_throughout(context), remedies.suited_weights(context)]
        if any(layer.weight for layer in context.first_probe.layers):  # nothing else mends zeros
            candidates += [
                remedies.batch_norm(context),
                remedies.residual(context),
                remedies.adam(context),
            ]
            candidates += [remedies.shallower(context, 2)]
        return candidates


def _highest(values: list[float]) -> tuple[float, int]:
    """Return the highest value and its index."""
    return max(values), values.index(max(values))


class DeadUnits(Rule):
    """Most of a layer's units output zero for every example."""

    code = "dead_units"
    effect = "dead units"
    cause_checks = (
        causes.unscaled_data,
        causes.high_rate,
        causes.large_weights,
    )

    FRACTION = 0.75  # sound ReLU networks lose up to half of a layer and never miss it

    def strength(self, state: EpochState) -> float:
        if not causes.is_rate_high(state.context) and (
            causes.heavy_decay(state) or causes.heavy_dropout(state)
        ):
            return 0  # regularization switched off the units, which underfitting reports
        affected = self._worst(state)[0]
        if affected < 1 and not (state.had_time or causes.is_rate_high(state.context)):
            return 0  # at a usual rate, the survivors often pull the others back
        # Measured from half, so that the finding clears before the fraction is an ordinary one.
        return min((affected - 0.5) / (self.FRACTION - 0.5), state.harm)

    def _worst(self, state: EpochState) -> tuple[float, int]:
        """Return the worst layer's affected fraction, and its index."""
        return _highest([layer.dead for layer in state.probe.layers])

    def evidence(self, state: EpochState) -> str:
        affected, index = self._worst(state)
        width, before = state.context.widths[index], state.context.first_probe.layers[index].dead
        return (
            f"In layer {index + 1}, {round(affected * width)} of {width} units are never active, so"
            f" they get no gradient; at the start it was {round(before * width)}."
            f" {against_guessing(state)}"
        )

    def default_cause(self, state: EpochState) -> Cause:
        return causes.narrow_layer(state) or causes.blame_high_rate(state)

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        leaky = remedies.activation(state.context, remedies.DYING, "leaky_relu")
        return [leaky, remedies.scaled_rate(state.context, 0.1), remedies.batch_norm(state.context)]


class SaturatedUnits(Rule):
    """Most of a layer's outputs lie in the flat ends of its activation."""

    code = "saturated_units"
    effect = "saturated units"
    cause_checks = (causes.unscaled_data, causes.large_weights, causes.high_rate)

    FRACTION = 0.7  # sound sigmoid layers reach about 0.4 as they grow confident
    AT_START = 0.4  # and begin near 0

    def strength(self, state: EpochState) -> float:
        return min(self._worst(state)[0] / self.FRACTION, state.harm)

    def _worst(self, state: EpochState) -> tuple[float, int]:
        """Return the worst layer's affected fraction, and its index."""
        # A layer that is too small saturates by degrees, as the best it can do. The fault is to
        # start that way, or to be pushed there by a high learning rate.
        high_rate = causes.is_rate_high(state.context)
        pairs = zip(state.context.first_probe.layers, state.probe.layers, strict=True)
        return _highest(
            [
                layer.saturated if high_rate or first.saturated > self.AT_START else 0
                for first, layer in pairs
            ]
        )

    def evidence(self, state: EpochState) -> str:
        affected, index = self._worst(state)
        return (
            f"{affected:.0%} of layer {index + 1}'s outputs lie in the flat ends of"
            f" {state.context.layers[index].activation}, where almost no gradient passes; at the"
            f" start it was {state.context.first_probe.layers[index].saturated:.0%}."
        )

    def default_cause(self, state: EpochState) -> Cause:
        why = "Sigmoid and tanh are flat unless the pre-activation (the weighted sum) is near zero."
        return Cause("Large pre-activations", why, (remedies.batch_norm(state.context),))

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        return [remedies.batch_norm(state.context), remedies.relu_throughout(state.context)]
