"""Rules for overfitting and underfitting."""

from mlplab.diagnosis import remedies
from mlplab.diagnosis.causes import data, has_likely_cause, weighed
from mlplab.diagnosis.causes.cause import CERTAIN, LIKELY, Cause, Harm
from mlplab.diagnosis.context import EpochState, RunContext, ratio
from mlplab.diagnosis.findings import Remedy, Severity
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import against_baseline, both_scores
from mlplab.formatting import number

TRAIL = 0.04  # of accuracy or R², behind a simple model: sound networks end level with it or ahead
TRAIL_EXAMPLES = 7  # the best of several baselines gets a few more right by luck alone


def trailing(state: EpochState) -> float:
    """Return how far the validation score is behind a simple model's, where 1 is the threshold."""
    context = state.context
    if not (context.best_baseline and state.epoch and state.had_time):
        return 0
    if context.baseline_loss > context.trivial_loss - context.noise:
        return 0  # the baseline's score is luck
    baseline = context.best_baseline[1]
    # Class weights, or a few outliers in a regression, cost score while the loss is sound.
    loss_is_sound = min(state.best.val_loss, state.latest.val_loss) <= context.baseline_loss
    if loss_is_sound and (context.settings.train.class_weights or not context.data.classes):
        return 0
    reached = max(state.best.val_score, state.val_score, state.latest.val_score)
    # One that fits its training set better than the baseline may just have had a rough last step.
    fits = loss_is_sound or (state.loss < context.baseline_loss and not state.memorises)
    margin = max(1.5 * TRAIL if fits else TRAIL, 2 * context.score_noise(reached, baseline.score))
    if context.data.classes:
        margin = max(margin, TRAIL_EXAMPLES / context.data.validation_rows)
    strength = (baseline.score - reached) / margin
    # Half the evidence is enough where a setting is likely to do harm.
    if 0.3 < strength < 1 and has_likely_cause(state, CERTAIN if fits else LIKELY):
        strength *= 2
    may_catch_up = _projected_loss(state, state.val_loss) <= context.baseline_loss
    return min(strength, 0.99) if may_catch_up and state.epochs_left else strength


def _projected_loss(state: EpochState, loss: float) -> float:
    """Return where a loss may yet end, at twice its pace, since it falls faster after a plateau.

    The projection delays a finding, but only a better loss clears it.
    """
    return loss - 2 * max(state.pace, 0) * state.epochs_left


class Overfitting(Rule):
    """The network does far better on its training examples than on the validation set."""

    code = "overfitting"
    effect = "overfitting"
    harm = Harm.MEMORISING
    usual_causes = (data.few_examples,)
    in_general = "a large network, too little data, and no regularization"

    LEAST_EPOCHS = 5  # from here on the curves are smoothed
    PATIENCE = 5  # early stopping this prompt already deals with it

    # A rise of the validation loss must be all of these:
    RISE = 0.15  # of its lowest value
    FLOOR = 0.03  # of the guessing loss, so that a rise from next to nothing does not count
    ROWS = 4  # the guessing loss of so many rows, which is what one confident mistake costs
    LOSS_GAP = 0.3  # and the training loss is this far under it, or both are simply getting worse

    # A gap between the scores must be both of these, beyond the noise of the validation set:
    GAP = {"accuracy": 0.1, "r2": 0.15}  # noqa: RUF012 (never changed)
    ERRORS = 2  # times as many errors in validation as in training

    def strength(self, state: EpochState) -> float:
        if state.epoch < self.LEAST_EPOCHS:
            return self._trailing(state)
        if self._stops_early(state.context):  # what came after the kept weights does no harm
            return max(self._gap(state.best), self._trailing(state))
        return max(self._rise(state), self._gap(state), self._trailing(state))

    def _rise(self, state: EpochState) -> float:
        context, best = state.context, state.best
        slack = context.trivial_loss * (self.FLOOR + self.ROWS / context.data.validation_rows)
        rise = ratio(state.val_loss - best.val_loss, self.RISE * best.val_loss + slack)
        gap = 1 - ratio(state.loss, state.val_loss)
        # If the training loss has risen too, the steps are to blame.
        return min(rise, gap / self.LOSS_GAP, ratio(best.train_loss, state.train_loss) ** 2)

    def _gap(self, state: EpochState) -> float:
        context, train = state.context, state.train_score
        if not state.memorises:
            return 0
        validation = max(state.val_score, state.latest.val_score)
        least = self.GAP[context.run.metric] + context.score_noise(validation, validation)
        return min((train - validation) / least, ratio(1 - validation, self.ERRORS * (1 - train)))

    def _trailing(self, state: EpochState) -> float:
        return trailing(state) if state.memorises else 0

    def causes(self, state: EpochState) -> list[Cause]:
        """Put a faulty setting first if the run trails a simple model with as few examples."""
        faulty = [cause for cause in weighed(state) if cause.weight == CERTAIN]
        first = faulty if trailing(state) >= 1 else []
        return first + [cause for cause in super().causes(state) if cause not in first]

    def severity(self, state: EpochState) -> Severity:
        """Return a note under early stopping, unless even the weights that it keeps are poor."""
        overcome = self._stops_early(state.context) and trailing(state) < 1
        return "info" if overcome else "warning"

    def _stops_early(self, context: RunContext) -> bool:
        run, train = context.run, context.settings.train
        stopped = run.status == "finished" and len(run.epochs) < run.planned_epochs
        return train.patience > 0 and (
            stopped or train.patience <= self.PATIENCE or train.stop_rise > 0
        )

    def evidence(self, state: EpochState) -> str:
        context, best = state.context, state.context.run.best_within(state.epoch)
        if self._stops_early(context):
            sentences = [both_scores(context, best), "Early stopping keeps those weights."]
        else:
            sentences = [both_scores(context, state.latest)]
            if best.epoch < state.epoch:
                lowest = f"{number(best.val_loss)}, at epoch {best.epoch}"
                sentences.append(f"The lowest validation loss was {lowest}.")
        if trailing(state) >= 1:
            sentences.append(against_baseline(state.context))
        return " ".join(sentences)

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        context = state.context
        return [
            remedies.more_examples(context),
            remedies.more_dropout(context),
            remedies.more_decay(context),
            remedies.narrower(context),
            remedies.augment(context),
            remedies.early_stopping(context, state.best.epoch),
        ]


class Underfitting(Rule):
    """The network is behind a simple model, and is not improving fast enough to catch up."""

    code = "underfitting"
    effect = "underfitting"
    harm = Harm.POOR_FIT
    in_general = "a network too small, too few epochs, a learning rate too low, and weak features"

    MISSED = 0.2  # of a simple model's gain in loss over guessing
    MISSED_IF_ACCURATE = 1 / 3  # when the score is as good, and only confidence is lacking
    SURE_SIGNAL = 1e-9  # a p-value: a fainter pattern may be too weak for any model

    def strength(self, state: EpochState) -> float:
        if not (state.context.best_baseline and state.epoch and state.had_time):
            return 0
        behind_in_score = 0 if state.memorises else trailing(state)
        return max(self._behind_in_loss(state), behind_in_score, self._guessing(state))

    def _behind_in_loss(self, state: EpochState) -> float:
        context = state.context
        assert context.baselines and context.best_baseline
        best_score, guess = context.best_baseline[1].score, context.baselines.trivial.score
        level = best_score - state.latest.val_score < (best_score - guess) / 10
        missed = self.MISSED_IF_ACCURATE if level else self.MISSED
        projected = _projected_loss(state, state.loss)
        return max(state.behind(missed, projected), min(state.behind(missed), 0.99))

    def _guessing(self, state: EpochState) -> float:
        """Return 1 if the run ends no better than guessing, with a likely cause or sure signal."""
        context = state.context
        if state.epochs_left or context.run.beats_guessing or state.fits_training_set:
            return 0
        return float(has_likely_cause(state) or context.signal_p_value < self.SURE_SIGNAL)

    def evidence(self, state: EpochState) -> str:
        context = state.context
        if self._behind_in_loss(state) < 0.6 and self._guessing(state):
            sure = context.signal_p_value < self.SURE_SIGNAL
            pattern = "a statistical test finds a" if sure else "the data may hold no"
            return (
                f"{both_scores(context, state.latest)} That is no better than guessing. The simple"
                f" models fail too, {'though' if sure else 'so'} {pattern} pattern."
            )
        return f"{both_scores(context, state.latest)} {against_baseline(context)}"

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        context = state.context
        return [
            remedies.wider(context),
            remedies.deeper(context),
            remedies.longer(context),
            remedies.faster_rate(context),
            remedies.adam(context),
        ]
