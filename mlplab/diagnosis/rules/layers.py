"""Faults that the probes see inside the layers."""

import math

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.causes import Cause
from mlplab.diagnosis.context import EpochState, backflow_gain, ratio
from mlplab.diagnosis.remedies import Offer
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import against_guessing, fraction
from mlplab.formatting import figure


class ExplodingGradients(Rule):
    code = "exploding_gradients"
    severity = "error"
    effect = "the gradients explode"
    suspects = (causes.raw_data, causes.large_weights, causes.high_rate)

    GAIN = 30  # sound networks stay under 3, and no one rate suits layers this far apart
    OUTPUT = 20  # times the answers' size: softmax is then all or nothing
    LOSS = 3  # times guessing: the large start has not been worked off

    def strength(self, now: EpochState) -> float:
        case, data = now.case, now.case.data
        if any(layer.saturated > SaturatedUnits.SHARE for layer in case.first_probe.layers):
            return 0  # the same large sums, but here they cut the gradient off
        # Gradients that only grow later are the work of the steps, which is divergence.
        gain = min(backflow_gain(case, case.first_probe), backflow_gain(case, now.probe))
        answers = max(1, math.hypot(data.target_mean or 0, data.target_std or 0))
        loud = min(
            case.first_probe.layers[-1].activation / (self.OUTPUT * answers),
            ratio(now.train, self.LOSS * case.train_guess),
        )
        return min(max(gain / self.GAIN, loud), now.struggling)

    def evidence(self, now: EpochState) -> str:
        first = now.case.first_probe
        return (
            f"Before any step, layer 1's gradient was {figure(first.layers[0].gradient)} per weight"
            f" and the outputs were about {figure(first.layers[-1].activation)}; both should be"
            f" near 1 or below. The first loss was {figure(first.loss)}, where guessing gives"
            f" {figure(now.case.train_guess)}."
        )

    def usual_cause(self, now: EpochState) -> Cause:
        return causes.depth(now)

    def offers(self, now: EpochState) -> list[Offer]:
        return [remedies.clipping(now.case), remedies.batch_norm(now.case)]


class VanishingGradients(Rule):
    code = "vanishing_gradients"
    severity = "error"
    effect = "the gradients vanish"
    suspects = (causes.stacked_sigmoids, causes.small_weights, causes.masked_rate)

    GAIN = 0.005  # the first layer then needs 200 epochs for what the last does in one
    CRIPPLING = 0.0002  # a start this faint is still to blame after the gradient has crept back

    def strength(self, now: EpochState) -> float:
        case = now.case
        # A gradient that only fades later was cut off by something else, such as dead units.
        start = backflow_gain(case, case.first_probe)
        faint = min(ratio(self.GAIN, max(start, backflow_gain(case, now.probe))), now.struggling)
        crippled = now.epoch and start < self.CRIPPLING and not causes.is_fast(case)
        return max(faint, now.behind(0.3) if crippled else 0)

    def evidence(self, now: EpochState) -> str:
        start, latest = (backflow_gain(now.case, p) for p in (now.case.first_probe, now.probe))
        return (
            f"Of the gradient at the output, {fraction(start)} reached layer 1 at the start, and"
            f" {fraction(latest)} does now. {against_guessing(now)}"
        )

    def usual_cause(self, now: EpochState) -> Cause:
        return causes.depth(now)

    def offers(self, now: EpochState) -> list[Offer]:
        case = now.case
        offers = [remedies.relu_throughout(case), remedies.suited_weights(case)]
        if any(layer.weight for layer in case.first_probe.layers):  # nothing else mends zeros
            offers += [remedies.batch_norm(case), remedies.residual(case), remedies.adam(case)]
            offers += [remedies.shallower(case, 2)]
        return offers


def _highest(shares: list[float]) -> tuple[float, int]:
    return max(shares), shares.index(max(shares))


class DeadUnits(Rule):
    code = "dead_units"
    effect = "units have died"
    suspects = (
        causes.raw_data,
        causes.high_rate,
        causes.large_weights,
    )

    SHARE = 0.75  # sound ReLU networks lose up to half of a layer and never miss it

    def strength(self, now: EpochState) -> float:
        if not causes.is_fast(now.case) and (causes.heavy_decay(now) or causes.heavy_dropout(now)):
            return 0  # the units have only withered, and underfitting tells that story
        share = self._worst(now)[0]
        if share < 1 and not (now.had_time or causes.is_fast(now.case)):
            return 0  # at a usual rate, the survivors often pull the others back
        # Measured from half, so that the finding clears before the share is an ordinary one.
        return min((share - 0.5) / (self.SHARE - 0.5), now.struggling)

    def _worst(self, now: EpochState) -> tuple[float, int]:
        return _highest([layer.dead for layer in now.probe.layers])

    def evidence(self, now: EpochState) -> str:
        share, index = self._worst(now)
        width, before = now.case.widths[index], now.case.first_probe.layers[index].dead
        return (
            f"In layer {index + 1}, {round(share * width)} of {width} units are never active, so"
            f" they get no gradient; at the start it was {round(before * width)}."
            f" {against_guessing(now)}"
        )

    def usual_cause(self, now: EpochState) -> Cause:
        return causes.narrow_layer(now) or causes.long_steps(now)

    def offers(self, now: EpochState) -> list[Offer]:
        leaky = remedies.activation(now.case, remedies.DYING, "leaky_relu")
        return [leaky, remedies.scaled_rate(now.case, 0.1), remedies.batch_norm(now.case)]


class SaturatedUnits(Rule):
    code = "saturated_units"
    effect = "units are saturated"
    suspects = (causes.raw_data, causes.large_weights, causes.high_rate)

    SHARE = 0.7  # sound sigmoid layers reach about 0.4 as they grow confident
    AT_START = 0.4  # and begin near 0

    def strength(self, now: EpochState) -> float:
        return min(self._worst(now)[0] / self.SHARE, now.struggling)

    def _worst(self, now: EpochState) -> tuple[float, int]:
        # A layer that is too small saturates by degrees, as the best it can do. The fault is to
        # start that way, or to be thrown there.
        thrown = causes.is_fast(now.case)
        pairs = zip(now.case.first_probe.layers, now.probe.layers, strict=True)
        return _highest(
            [
                layer.saturated if thrown or first.saturated > self.AT_START else 0
                for first, layer in pairs
            ]
        )

    def evidence(self, now: EpochState) -> str:
        share, index = self._worst(now)
        return (
            f"{share:.0%} of layer {index + 1}'s outputs lie in the flat ends of"
            f" {now.case.layers[index].activation}, where almost no gradient passes; at the start"
            f" it was {now.case.first_probe.layers[index].saturated:.0%}."
        )

    def usual_cause(self, now: EpochState) -> Cause:
        why = "Sigmoid and tanh only respond to sums within a few units of zero."
        return Cause("Large sums", why, (remedies.batch_norm(now.case),))

    def offers(self, now: EpochState) -> list[Offer]:
        return [remedies.batch_norm(now.case), remedies.relu_throughout(now.case)]
