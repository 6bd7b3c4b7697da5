"""Rules for notes: things worth knowing about a run that has no fault."""

from mlplab.diagnosis import remedies
from mlplab.diagnosis.causes import data, network, training
from mlplab.diagnosis.causes.cause import CERTAIN, Cause
from mlplab.diagnosis.context import EpochState, ratio
from mlplab.diagnosis.findings import Severity
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import both_scores
from mlplab.formatting import figure, listed, number


class Note(Rule):
    """A rule whose finding is no fault, and has a cause of its own."""

    def severity(self, state: EpochState) -> Severity:
        return "info"


class HarmlessSetting(Note):
    """A setting that is nearly always a mistake, in a run that copes with it."""

    def strength(self, state: EpochState) -> float:
        return len(self.causes(state))

    def causes(self, state: EpochState) -> list[Cause]:
        found = (check(state) for check in self.usual_causes)
        return [cause for cause in found if cause and cause.weight == CERTAIN]


class ValidationAhead(Note):
    """The validation loss is below the training loss, which includes regularization."""

    code = "validation_ahead"
    effect = "validation looks better than training"

    LEAD = 0.05  # of the training loss: about what shows on a chart

    def strength(self, state: EpochState) -> float:
        # In epoch 1 validation always leads, since it is measured after the learning.
        if state.epoch < 2 or not self._regularizers(state):
            return 0
        return ratio(state.train_loss - state.val_loss, self.LEAD * state.train_loss)

    def _regularizers(self, state: EpochState) -> list[str]:
        """Return the names of the regularizers in use that apply only in training."""
        context = state.context
        used = {
            "dropout": remedies.highest_dropout(context),
            "augmentation": context.settings.data.augment,
            "label smoothing": context.settings.train.label_smoothing and context.data.classes,
        }
        return [name for name, setting in used.items() if setting]

    def evidence(self, state: EpochState) -> str:
        return both_scores(state.context, state.latest)

    def causes(self, state: EpochState) -> list[Cause]:
        names = listed(self._regularizers(state))
        why = f"This is harmless. Training is scored with {names}, and validation without."
        return [Cause(names.capitalize(), why, ())]


class UnscaledData(HarmlessSetting):
    """The values are far from 1 in size."""

    code = "unscaled_data"
    effect = "training is harder than it needs to be"
    usual_causes = (data.unscaled_data,)

    def evidence(self, state: EpochState) -> str:
        scaling, largest = state.context.settings.data.normalize, state.context.data.input_max
        return f"Scaling is set to {scaling}, and the inputs reach {figure(largest)}."


class LinearStack(HarmlessSetting):
    """The hidden layers have no activation."""

    code = "linear_stack"
    effect = "the hidden layers add nothing"
    usual_causes = (network.no_activation,)

    def evidence(self, state: EpochState) -> str:
        return f"All {len(state.context.widths)} layers are linear."


class UnusualSetting(HarmlessSetting):
    """A setting that may cost more than the baselines can show."""

    code = "unusual_setting"
    effect = "the network may be held back"
    usual_causes = (
        network.wrong_output_activation,
        network.batch_norm_on_tiny_batches,
        network.heavy_dropout,
        training.heavy_decay,
        training.wrong_loss,
    )

    def evidence(self, state: EpochState) -> str:
        return "The setting is far from the usual, though no harm has been measured."


class WeakFeatures(Note):
    """Neither the network nor a baseline does much better than guessing."""

    code = "weak_features"
    effect = "there may be little to learn"

    GAIN = 0.1  # of the guessing loss: neither the network nor a simple model removes as much

    def strength(self, state: EpochState) -> float:
        context = state.context
        if not (context.baselines and state.epoch) or state.epochs_left > state.epoch:
            return 0
        gain = context.trivial_loss - min(context.baseline_loss, state.best.val_loss)
        return ratio(self.GAIN * context.trivial_loss, gain)

    def evidence(self, state: EpochState) -> str:
        context, best = state.context, state.context.run.best_within(state.epoch)
        return (
            f"Guessing gives a validation loss of {number(context.trivial_loss)}, the best simple"
            f" model {number(context.baseline_loss)}, and the network {number(best.val_loss)} at"
            f" its best epoch ({best.epoch})."
        )

    def causes(self, state: EpochState) -> list[Cause]:
        why = (
            "When no model does much better than guessing, the inputs seldom hold the answer."
            " Revisit the features before the network."
        )
        return [Cause("Weak features", why, (remedies.all_columns(state.context),))]
