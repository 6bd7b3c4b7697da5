"""Rules for a loss that diverges, overflows or oscillates."""

import math

from mlplab.diagnosis import remedies
from mlplab.diagnosis.causes import data, network, training
from mlplab.diagnosis.causes.cause import CERTAIN, Harm
from mlplab.diagnosis.context import EpochState, ratio
from mlplab.diagnosis.findings import Remedy, Severity
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import against_guessing
from mlplab.formatting import figure, number


class Diverging(Rule):
    """Both losses are far above those of guessing and of the untrained network."""

    code = "diverging"
    effect = "diverging loss"
    harm = Harm.INSTABILITY
    usual_causes = (training.high_rate, data.unscaled_data, network.large_weights)
    in_general = "a learning rate too high, unscaled inputs or outliers, and large layer outputs"

    RISE = 2  # times both guessing and the untrained network, which no slow learner ever is

    def strength(self, state: EpochState) -> float:
        worst_start = max(state.context.train_trivial_loss, state.context.first_probe.loss)
        # Both losses, as dropout or a rough first few steps raise only the training loss.
        return ratio(min(state.train_loss, state.val_loss), self.RISE * worst_start)

    def evidence(self, state: EpochState) -> str:
        return f"{against_guessing(state)} It began at {figure(state.context.first_probe.loss)}."

    def severity(self, state: EpochState) -> Severity:
        return "error"

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        context = state.context
        cuts = [remedies.scaled_rate(context, 0.01), remedies.scaled_rate(context, 0.1)]
        return [*cuts, remedies.clipping(context), remedies.batch_norm(context)]


class NonFinite(Diverging):
    """The loss is NaN or infinite. Its causes and remedies are those of divergence."""

    code = "non_finite"
    effect = "NaN loss"

    def strength(self, state: EpochState) -> float:
        run = state.context.run
        return math.inf if run.blowup and state.epoch == len(run.epochs) else 0

    def evidence(self, state: EpochState) -> str:
        blowup = state.context.run.blowup
        assert blowup
        losses = " → ".join(map(figure, blowup.losses))
        return (
            f"The loss became NaN (not a number) or infinite at step {blowup.step:,}. Its last"
            f" values were {losses}."
        )


class Oscillation(Rule):
    """The validation loss goes up and down between epochs, and is behind a baseline's."""

    code = "oscillation"
    effect = "oscillating loss"
    harm = Harm.INSTABILITY
    usual_causes = (
        training.high_rate,
        training.small_batches,
        data.unscaled_data,
        data.long_tails,
        network.batch_norm_on_tiny_batches,
    )
    in_general = "a learning rate that is somewhat high, and small batches"

    LEAST_EPOCHS = 5  # enough to tell oscillation from one spike
    AMPLITUDE = 0.03  # of the guessing loss, per epoch: sound runs jitter by about 0.01
    HIGH_RATE_AMPLITUDE = 0.015  # less is enough when the rate is far above the usual
    OF_SHORTFALL = 0.25  # at a usual rate, less is jitter on a fit that is poor for another reason
    HARM = 0.05  # oscillation around a good fit costs nothing, since the best weights are kept

    def strength(self, state: EpochState) -> float:
        if state.epoch < self.LEAST_EPOCHS or (harm := state.behind(self.HARM)) <= 0:
            return 0
        # A linear model's poor fit is not the rate's doing.
        linear = network.linear_model(state)
        high_rate = training.is_rate_high(state.context) and not (
            linear and linear.weight == CERTAIN
        )
        if not (state.had_time or high_rate):
            return 0  # at a usual rate, a rough start tends to settle
        context = state.context
        least = self.HIGH_RATE_AMPLITUDE * context.trivial_loss
        if not high_rate:
            shortfall = state.val_loss - context.baseline_loss
            least = max(self.AMPLITUDE * context.trivial_loss, self.OF_SHORTFALL * shortfall)
        return min(ratio(state.oscillation, least), harm)

    def evidence(self, state: EpochState) -> str:
        losses = state.recent_losses
        return (
            f"From epoch {state.epoch - len(losses) + 1} to {state.epoch} the validation loss went"
            f" up and down by {figure(state.oscillation)} an epoch, between {number(min(losses))}"
            f" and {number(max(losses))}. A simple model reaches"
            f" {number(state.context.baseline_loss)}."
        )

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        context = state.context
        return [
            remedies.scaled_rate(context, 0.1),
            remedies.larger_batches(context),
            remedies.falling_rate(context),
            remedies.momentum(context, rate_factor=0.03),
            remedies.adam(context),
        ]
