"""Rules for the faults that probes measure inside the layers."""

import math

from mlplab.diagnosis import remedies
from mlplab.diagnosis.causes import data, network, training
from mlplab.diagnosis.causes.cause import CERTAIN, LIKELY, Cause, Harm
from mlplab.diagnosis.context import EpochState, gradient_gain, ratio
from mlplab.diagnosis.findings import Remedy, Severity
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import against_guessing, fraction
from mlplab.formatting import figure


def _error_until_overcome(state: EpochState) -> Severity:
    """Return an error, or a warning once the network has won half of a baseline's gain."""
    context = state.context
    halfway = (context.trivial_loss + context.baseline_loss) / 2
    learning = state.epoch and context.baselines and state.loss < halfway
    return "warning" if learning and not context.run.blowup else "error"


class ExplodingGradients(Rule):
    """From the start, the gradient grows on its way to layer 1, or the outputs are huge."""

    code = "exploding_gradients"
    effect = "exploding gradients"
    harm = Harm.INSTABILITY
    usual_causes = (network.large_weights, data.unscaled_data)
    in_general = "many layers, and large initial weights"

    GAIN = 30  # sound networks stay under 3, and no one rate suits layers this far apart
    OUTPUT = 20  # times the targets' size: softmax is then all or nothing
    LOSS = 3  # times guessing: the large start has not been worked off

    def strength(self, state: EpochState) -> float:
        context, summary = state.context, state.context.data
        if any(layer.saturated > SaturatedUnits.FRACTION for layer in context.first_probe.layers):
            return 0  # the same large sums, but here they cut the gradient off
        # Gradients that only grow later are the work of the steps, which is divergence.
        gain = min(gradient_gain(context, context.first_probe), gradient_gain(context, state.probe))
        target_size = max(1, math.hypot(summary.target_mean or 0, summary.target_std or 0))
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

    def severity(self, state: EpochState) -> Severity:
        return _error_until_overcome(state)

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        return [remedies.clipping(state.context), remedies.batch_norm(state.context)]


class VanishingGradients(Rule):
    """From the start, almost none of the gradient reaches layer 1."""

    code = "vanishing_gradients"
    effect = "vanishing gradients"
    harm = Harm.POOR_FIT
    usual_causes = (network.stacked_sigmoids, network.zero_weights, network.small_weights)
    in_general = "many layers, small initial weights, and an activation that saturates"

    GAIN = 0.005  # the first layer then needs 200 epochs for what the last does in one
    SEVERE_GAIN = 0.0002  # a start this low is still to blame after the gradient has recovered

    def strength(self, state: EpochState) -> float:
        context = state.context
        # A gradient that only fades later was cut off by something else, such as dead units.
        start = gradient_gain(context, context.first_probe)
        vanishing = min(
            ratio(self.GAIN, max(start, gradient_gain(context, state.probe))), state.harm
        )
        severe = state.epoch and start < self.SEVERE_GAIN and not training.is_rate_high(context)
        return max(vanishing, state.behind(0.3) if severe else 0)

    def evidence(self, state: EpochState) -> str:
        start, latest = (
            gradient_gain(state.context, p) for p in (state.context.first_probe, state.probe)
        )
        return (
            f"Of the gradient at the output, {fraction(start)} reached layer 1 at the start, and"
            f" {fraction(latest)} at epoch {state.probe.epoch}. {against_guessing(state)}"
        )

    def severity(self, state: EpochState) -> Severity:
        return _error_until_overcome(state)

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        context = state.context
        return [
            remedies.relu_throughout(context),
            remedies.suited_weights(context),
            remedies.batch_norm(context),
            remedies.residual(context),
            remedies.adam(context),
            remedies.shallower(context, 2),
        ]


def _highest(values: list[float]) -> tuple[float, int]:
    """Return the highest value and its index."""
    return max(values), values.index(max(values))


class IdenticalUnits(Rule):
    """A layer's units started alike and, though they learn, have stayed alike."""

    code = "identical_units"
    effect = "identical units"
    harm = Harm.POOR_FIT
    usual_causes = (network.zero_weights,)
    in_general = "initial weights that are all the same"

    ALIKE = 0.9  # units drawn at random have one part in their number in common

    def strength(self, state: EpochState) -> float:
        if not state.epoch:
            return 0
        return min(self._worst(state)[0] / self.ALIKE, state.harm)

    def _worst(self, state: EpochState) -> tuple[float, int]:
        """Return how alike the units of the worst hidden layer are, and its index."""
        context = state.context
        layers = zip(context.layers, context.first_probe.layers, state.probe.layers, strict=False)
        # Weights that never leave zero get no gradient at all, which is another fault.
        alike = [
            now.alike if layer.width > 1 and first.alike == 1 and now.weight else 0
            for layer, first, now in layers
        ]
        return _highest(alike or [0.0])

    def evidence(self, state: EpochState) -> str:
        alike, index = self._worst(state)
        return (
            f"The {state.context.widths[index]:,} units of layer {index + 1} started with the same"
            f" weights, and still have {alike:.0%} of them in common. {against_guessing(state)}"
        )

    def severity(self, state: EpochState) -> Severity:
        return _error_until_overcome(state)

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        return [remedies.suited_weights(state.context)]


class DeadUnits(Rule):
    """Most of a layer's units output zero for every example."""

    code = "dead_units"
    effect = "dead units"
    harm = Harm.INSTABILITY | Harm.POOR_FIT
    usual_causes = (
        training.high_rate,
        data.unscaled_data,
        network.large_weights,
        network.zero_weights,
        network.narrow_layer,
    )
    in_general = "a few large steps, after which a ReLU's input stays below zero"

    FRACTION = 0.75  # sound ReLU networks lose up to half of a layer and never miss it

    def strength(self, state: EpochState) -> float:
        regularizers = (training.heavy_decay(state), network.heavy_dropout(state))
        heavy = any(cause and cause.weight == CERTAIN for cause in regularizers)
        if heavy and not training.is_rate_high(state.context):
            return 0  # regularization switched off the units, which underfitting reports
        affected = self._worst(state)[0]
        if affected < 1 and not (state.had_time or training.is_rate_high(state.context)):
            return 0  # at a usual rate, the survivors often pull the others back
        # Measured from half, so that the finding clears before the fraction is an ordinary one.
        return min((affected - 0.5) / (self.FRACTION - 0.5), state.harm)

    def causes(self, state: EpochState) -> list[Cause]:
        """Leave out the merely possible causes of a poor fit, most of which cannot kill a unit."""
        found = super().causes(state)
        return [one for one in found if one.weight >= LIKELY or one.harm & Harm.INSTABILITY]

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

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        leaky = remedies.activation(state.context, remedies.DYING, "leaky_relu")
        return [leaky, remedies.scaled_rate(state.context, 0.1), remedies.batch_norm(state.context)]


class SaturatedUnits(Rule):
    """Most of a layer's outputs lie in the flat ends of its activation."""

    code = "saturated_units"
    effect = "saturated units"
    harm = Harm.INSTABILITY | Harm.POOR_FIT
    usual_causes = (network.large_weights, data.unscaled_data, training.high_rate)
    in_general = "large weighted sums, since sigmoid and tanh are flat except near zero"

    FRACTION = 0.7  # sound sigmoid layers reach about 0.4 as they grow confident
    AT_START = 0.4  # and begin near 0

    def strength(self, state: EpochState) -> float:
        return min(self._worst(state)[0] / self.FRACTION, state.harm)

    def _worst(self, state: EpochState) -> tuple[float, int]:
        """Return the worst layer's affected fraction, and its index."""
        # A layer that is too small saturates by degrees, as the best it can do. The fault is to
        # start that way, or to be pushed there by a high learning rate.
        high_rate = training.is_rate_high(state.context)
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

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        return [remedies.batch_norm(state.context), remedies.relu_throughout(state.context)]
