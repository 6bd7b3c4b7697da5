"""Rules for a loss that diverges, overflows or oscillates."""

import math

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.causes import Cause, CauseCheck
from mlplab.diagnosis.context import EpochState, ratio
from mlplab.diagnosis.findings import Remedy
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import against_guessing
from mlplab.formatting import figure


class Diverging(Rule):
    """Both losses are far above those of guessing and of the untrained network."""

    code = "diverging"
    severity = "error"
    effect = "diverging loss"
    cause_checks: tuple[CauseCheck, ...] = (
        causes.unscaled_data,
        causes.large_weights,
        causes.high_rate,
    )

    RISE = 2  # times both guessing and the untrained network, which no slow learner ever is

    def strength(self, state: EpochState) -> float:
        worst_start = max(state.context.train_trivial_loss, state.context.first_probe.loss)
        # Both losses, as dropout or a rough first few steps raise only the training loss.
        return ratio(min(state.train_loss, state.val_loss), self.RISE * worst_start)

    def evidence(self, state: EpochState) -> str:
        return f"{against_guessing(state)} It began at {figure(state.context.first_probe.loss)}."

    def default_cause(self, state: EpochState) -> Cause:
        return causes.outliers(state) or causes.blame_high_rate(state)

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
    cause_checks = (causes.unscaled_data, causes.oscillating_rate, causes.small_batches)

    LEAST_EPOCHS = 5  # enough to tell oscillation from one spike
    AMPLITUDE = 0.03  # of the guessing loss, per epoch: sound runs jitter by about 0.01
    HIGH_RATE_AMPLITUDE = 0.015  # less is enough when the rate is far above the usual
    HARM = 0.05  # oscillation around a good fit costs nothing, since the best weights are kept

    def strength(self, state: EpochState) -> float:
        if state.epoch < self.LEAST_EPOCHS or (harm := state.behind(self.HARM)) <= 0:
            return 0
        # A linear model's poor fit is not the rate's doing.
        high_rate = causes.is_rate_high(state.context) and not causes.linear_model(state)
        if not (state.had_time or high_rate):
            return 0  # at a usual rate, a rough start tends to settle
        threshold = self.HIGH_RATE_AMPLITUDE if high_rate else self.AMPLITUDE
        return min(ratio(state.oscillation, threshold * state.context.trivial_loss), harm)

    def evidence(self, state: EpochState) -> str:
        losses = state.recent_losses
        return (
            f"Over the last {len(losses)} epochs the validation loss went up and down by"
            f" {figure(state.oscillation)} an epoch, between {figure(min(losses))} and"
            f" {figure(max(losses))}. A baseline model reaches"
            f" {figure(state.context.baseline_loss)}."
        )

    def default_cause(self, state: EpochState) -> Cause:
        return causes.outliers(state) or causes.blame_high_rate(state)

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        context = state.context
        return [
            remedies.scaled_rate(context, 0.1),
            remedies.larger_batches(context),
            remedies.falling_rate(context),
            remedies.momentum(context, rate_factor=0.03),
            remedies.adam(context),
        ]
