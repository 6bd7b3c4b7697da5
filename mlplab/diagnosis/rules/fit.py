"""A network that learns too much of its training rows, or too little."""

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.causes import Cause
from mlplab.diagnosis.context import EpochState, ratio
from mlplab.diagnosis.remedies import Offer
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import score
from mlplab.formatting import figure


class Overfitting(Rule):
    code = "overfitting"
    effect = "overfitting"

    # A gap alone is harmless. The validation loss must have turned, and risen by all of these:
    RISE = 0.15  # of its lowest value
    FLOOR = 0.03  # of the guessing loss, so that a rise from next to nothing does not count
    ROWS = 4  # the guessing loss of so many rows, which is what one confident mistake costs
    GAP = 0.3  # and the training loss is this far under it, or both are simply getting worse
    LEAST_EPOCHS = 5  # from here on the losses are smoothed
    PATIENCE = 5  # early stopping this prompt already deals with it

    def strength(self, now: EpochState) -> float:
        case, best = now.case, now.best
        if now.epoch < self.LEAST_EPOCHS or 0 < case.settings.train.patience <= self.PATIENCE:
            return 0
        slack = case.guess * (self.FLOOR + self.ROWS / case.data.validation_rows)
        rise = ratio(now.validation - best.validation, self.RISE * best.validation + slack)
        gap = 1 - ratio(now.loss, now.validation)
        # If the training loss has risen too, the steps are to blame.
        return min(rise, gap / self.GAP, ratio(best.train, now.train) ** 2)

    def evidence(self, now: EpochState) -> str:
        best = now.case.run.best_within(now.epoch)
        return (
            f"Since epoch {best.epoch} the validation loss has risen from {figure(best.val_loss)}"
            f" to {figure(now.validation)}, while the training loss went from"
            f" {figure(best.train_loss)} to {figure(now.train)}."
        )

    def usual_cause(self, now: EpochState) -> Cause:
        case, data = now.case, now.case.data
        parameters = sum(case.settings.model.parameter_counts(data.inputs, data.outputs))
        dropout = remedies.more_dropout(case)
        halved = remedies.shallower(case, max(len(case.layers) // 2, 1))
        return Cause(
            "Too few rows for this network",
            f"With {parameters:,} parameters for {data.train_rows:,} training rows, the network"
            " memorises their noise, which says nothing about new rows. More data helps most.",
            # Either half alone tends only to put the climb off. Stopping early ends it, but cannot
            # better the best weights, which are kept anyway.
            (
                remedies.combined(dropout, halved),
                remedies.early_stopping(case, now.best.epoch),
                dropout,
                halved,
            ),
        )

    def offers(self, now: EpochState) -> list[Offer]:
        return [
            remedies.more_decay(now.case),
            remedies.narrower(now.case),
            remedies.augment(now.case),
        ]


class Underfitting(Rule):
    code = "underfitting"
    effect = "underfitting"
    suspects = (
        causes.raw_data,
        causes.wrong_output_activation,
        causes.wrong_loss,
        causes.straight_model,
        causes.heavy_decay,
        causes.heavy_dropout,
        causes.low_rate,
        causes.tight_clipping,
        causes.narrow_layer,
        causes.large_weights,
        causes.stacked_sigmoids,
        causes.restless_rate,
    )

    MISSED = 0.2  # of a simple model's gain: sound networks end level with it or ahead
    TIMID = 1 / 3  # allowed instead when the score is as good, and only confidence is lacking

    def strength(self, now: EpochState) -> float:
        if not ((simple := now.case.baselines) and now.had_time):
            return 0
        best_score = max(simple.linear.score, simple.neighbours.score)
        level = best_score - now.latest.val_score < (best_score - simple.trivial.score) / 10
        missed = self.TIMID if level else self.MISSED
        # Where it may yet end: at twice the pace, since leaving a plateau gathers speed.
        hoped = now.loss - 2 * max(now.pace, 0) * now.epochs_left
        # Hope delays the finding, but only a better loss clears it.
        return max(now.behind(missed, hoped), min(now.behind(missed), 0.99))

    def evidence(self, now: EpochState) -> str:
        case, simple = now.case, now.case.baselines
        assert simple
        name, rival = ("A linear model", simple.linear)
        if simple.neighbours.loss < rival.loss:
            name, rival = ("A vote of the nearest rows", simple.neighbours)
        return (
            f"The loss is {figure(now.train)} on training rows and {figure(now.validation)} on"
            f" validation ({score(case, now.latest.val_score)}). {name} reaches"
            f" {figure(rival.loss)} ({score(case, rival.score)}), so there is more to learn."
        )

    def usual_cause(self, now: EpochState) -> Cause:
        case = now.case
        if now.improving:
            if cause := causes.slim_network(now):
                return cause
            why = f"The loss is still falling, by {figure(now.pace)} an epoch."
            offers = (remedies.longer(case), remedies.faster_rate(case))
            return Cause("Too little training", why, offers)
        return causes.small_weights(now) or Cause(
            "Network too simple",
            "The loss has all but levelled off, so more of the same training would add little.",
            (remedies.relu_throughout(case), remedies.deeper(case), remedies.wider(case)),
        )

    def offers(self, now: EpochState) -> list[Offer]:
        case = now.case
        if causes.straight_model(now):
            return []  # no amount of training or size bends a line
        offers = []
        if not causes.narrow_layer(now) or now.improving:
            offers += [remedies.faster_rate(case), remedies.longer(case), remedies.adam(case)]
            offers += [remedies.smaller_batches(case), remedies.standardize(case)]
        if not causes.low_rate(now):
            offers += [remedies.wider(case), remedies.deeper(case)]
        return offers
