"""Rules for overfitting and underfitting."""

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.causes import Cause
from mlplab.diagnosis.context import EpochState, ratio
from mlplab.diagnosis.findings import Remedy
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import score
from mlplab.formatting import figure


class Overfitting(Rule):
    """The validation loss has risen from its minimum, while the training loss has not."""

    code = "overfitting"
    effect = "overfitting"

    # A gap alone is harmless. The validation loss must have risen by all of these:
    RISE = 0.15  # of its lowest value
    FLOOR = 0.03  # of the guessing loss, so that a rise from next to nothing does not count
    ROWS = 4  # the guessing loss of so many rows, which is what one confident mistake costs
    GAP = 0.3  # and the training loss is this far under it, or both are simply getting worse
    LEAST_EPOCHS = 5  # from here on the losses are smoothed
    PATIENCE = 5  # early stopping this prompt already deals with it

    def strength(self, state: EpochState) -> float:
        context, best = state.context, state.best
        if state.epoch < self.LEAST_EPOCHS or 0 < context.settings.train.patience <= self.PATIENCE:
            return 0
        slack = context.trivial_loss * (self.FLOOR + self.ROWS / context.data.validation_rows)
        rise = ratio(state.val_loss - best.val_loss, self.RISE * best.val_loss + slack)
        gap = 1 - ratio(state.loss, state.val_loss)
        # If the training loss has risen too, the steps are to blame.
        return min(rise, gap / self.GAP, ratio(best.train_loss, state.train_loss) ** 2)

    def evidence(self, state: EpochState) -> str:
        best = state.context.run.best_within(state.epoch)
        return (
            f"Since epoch {best.epoch} the validation loss has risen from {figure(best.val_loss)}"
            f" to {figure(state.val_loss)}, while the training loss went from"
            f" {figure(best.train_loss)} to {figure(state.train_loss)}."
        )

    def default_cause(self, state: EpochState) -> Cause:
        context, data = state.context, state.context.data
        parameters = sum(context.settings.model.parameter_counts(data.inputs, data.outputs))
        dropout = remedies.more_dropout(context)
        halved = remedies.shallower(context, max(len(context.layers) // 2, 1))
        return Cause(
            "Too few examples for this network",
            f"With {parameters:,} parameters for {data.train_rows:,} training examples, the network"
            " memorises their noise, which does not generalise. More data helps most.",
            # Either half alone tends only to put the climb off. Stopping early ends it, but cannot
            # better the best weights, which are kept anyway.
            (
                remedies.combined(dropout, halved),
                remedies.early_stopping(context, state.best.epoch),
                dropout,
                halved,
            ),
        )

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        return [
            remedies.more_decay(state.context),
            remedies.narrower(state.context),
            remedies.augment(state.context),
        ]


class Underfitting(Rule):
    """Both losses are well behind a baseline's, and are not falling fast enough to catch up."""

    code = "underfitting"
    effect = "underfitting"
    cause_checks = (
        causes.unscaled_data,
        causes.wrong_output_activation,
        causes.wrong_loss,
        causes.linear_model,
        causes.heavy_decay,
        causes.heavy_dropout,
        causes.heavy_smoothing,
        causes.low_rate,
        causes.tight_clipping,
        causes.narrow_layer,
        causes.large_weights,
        causes.stacked_sigmoids,
        causes.unstable_rate,
    )

    MISSED = 0.2  # of a simple model's gain: sound networks end level with it or ahead
    MISSED_IF_ACCURATE = 1 / 3  # when the score is as good, and only confidence is lacking

    def strength(self, state: EpochState) -> float:
        if not ((baselines := state.context.baselines) and state.had_time):
            return 0
        best_score = max(baselines.linear.score, baselines.neighbours.score)
        level = best_score - state.latest.val_score < (best_score - baselines.trivial.score) / 10
        missed = self.MISSED_IF_ACCURATE if level else self.MISSED
        # Where it may yet end: at twice the pace, since leaving a plateau gathers speed.
        projected = state.loss - 2 * max(state.pace, 0) * state.epochs_left
        # The projection delays the finding, but only a better loss clears it.
        return max(state.behind(missed, projected), min(state.behind(missed), 0.99))

    def evidence(self, state: EpochState) -> str:
        context, baselines = state.context, state.context.baselines
        assert baselines
        name, baseline = ("A linear model", baselines.linear)
        if baselines.neighbours.loss < baseline.loss:
            name, baseline = ("k-nearest neighbours", baselines.neighbours)
        return (
            f"The training loss is {figure(state.train_loss)} and the validation loss"
            f" {figure(state.val_loss)} ({score(context, state.latest.val_score)}). {name} reaches"
            f" {figure(baseline.loss)} ({score(context, baseline.score)}), so there is more"
            " to learn."
        )

    def default_cause(self, state: EpochState) -> Cause:
        context = state.context
        if state.improving:
            if cause := causes.small_network(state):
                return cause
            why = f"The loss is still falling, by {figure(state.pace)} an epoch."
            candidates = (remedies.longer(context), remedies.faster_rate(context))
            return Cause("Too little training", why, candidates)
        return causes.small_weights(state) or Cause(
            "Network too simple",
            "The loss has reached a plateau, so more of the same training would add little.",
            (remedies.relu_throughout(context), remedies.deeper(context), remedies.wider(context)),
        )

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        context = state.context
        if causes.linear_model(state):
            return []  # no training or size makes a linear model non-linear
        candidates = []
        if not causes.narrow_layer(state) or state.improving:
            candidates += [
                remedies.faster_rate(context),
                remedies.longer(context),
                remedies.adam(context),
            ]
            candidates += [remedies.smaller_batches(context), remedies.standardize(context)]
        if not causes.low_rate(state):
            candidates += [remedies.wider(context), remedies.deeper(context)]
        return candidates
