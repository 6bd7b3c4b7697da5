"""A loss that overflows, climbs or swings."""

import math

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.causes import Cause, CauseCheck
from mlplab.diagnosis.context import EpochState, ratio
from mlplab.diagnosis.remedies import Offer
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import against_guessing
from mlplab.formatting import figure


class Diverging(Rule):
    code = "diverging"
    severity = "error"
    effect = "the loss is climbing"
    suspects: tuple[CauseCheck, ...] = (causes.raw_data, causes.large_weights, causes.high_rate)

    RISE = 2  # times both guessing and the untrained network, which no slow learner ever is

    def strength(self, now: EpochState) -> float:
        worst_start = max(now.case.train_guess, now.case.first_probe.loss)
        # Both losses, as dropout or a rough first few steps raise only the training loss.
        return ratio(min(now.train, now.validation), self.RISE * worst_start)

    def evidence(self, now: EpochState) -> str:
        return f"{against_guessing(now)} It began at {figure(now.case.first_probe.loss)}."

    def usual_cause(self, now: EpochState) -> Cause:
        return causes.outliers(now) or causes.long_steps(now)

    def offers(self, now: EpochState) -> list[Offer]:
        case = now.case
        cuts = [remedies.scaled_rate(case, 0.01), remedies.scaled_rate(case, 0.1)]
        return [*cuts, remedies.clipping(case), remedies.batch_norm(case)]


class NonFinite(Diverging):
    code = "non_finite"
    effect = "the loss is no longer a number"

    def strength(self, now: EpochState) -> float:
        run = now.case.run
        return math.inf if run.blowup and now.epoch == len(run.epochs) else 0

    def evidence(self, now: EpochState) -> str:
        blowup = now.case.run.blowup
        assert blowup
        losses = " → ".join(map(figure, blowup.losses))
        return f"The loss overflowed at step {blowup.step:,}. Its last values were {losses}."


class Oscillation(Rule):
    code = "oscillation"
    effect = "the loss swings"
    suspects = (causes.raw_data, causes.swinging_rate, causes.small_batches)

    LEAST_EPOCHS = 5  # enough to tell swings from one bump
    SWING = 0.03  # of the guessing loss, per epoch: sound runs jitter by about 0.01
    FAST_SWING = 0.015  # less is enough when the rate is far above the usual
    HARM = 0.05  # swings around a good fit cost nothing, since the best weights are kept

    def strength(self, now: EpochState) -> float:
        if now.epoch < self.LEAST_EPOCHS or (harm := now.behind(self.HARM)) <= 0:
            return 0
        # A straight line's poor fit is not the rate's doing.
        fast = causes.is_fast(now.case) and not causes.straight_model(now)
        if not (now.had_time or fast):
            return 0  # at a usual rate, a rough start tends to settle
        swing = self.FAST_SWING if fast else self.SWING
        return min(ratio(now.swing, swing * now.case.guess), harm)

    def evidence(self, now: EpochState) -> str:
        losses = now.recent_losses
        return (
            f"Over the last {len(losses)} epochs the validation loss went up and down by"
            f" {figure(now.swing)} an epoch, between {figure(min(losses))} and"
            f" {figure(max(losses))}. A simple model reaches {figure(now.case.target)}."
        )

    def usual_cause(self, now: EpochState) -> Cause:
        return causes.outliers(now) or causes.long_steps(now)

    def offers(self, now: EpochState) -> list[Offer]:
        case = now.case
        return [
            remedies.scaled_rate(case, 0.1),
            remedies.larger_batches(case),
            remedies.falling_rate(case),
            remedies.momentum(case, rate_factor=0.03),
            remedies.adam(case),
        ]
