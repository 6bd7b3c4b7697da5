"""Rules for notes: things worth knowing about a run that has no fault."""

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.causes import Cause
from mlplab.diagnosis.context import EpochState, ratio
from mlplab.diagnosis.rules.rule import Rule
from mlplab.formatting import figure


class ValidationAhead(Rule):
    """The validation loss is below the training loss, which includes regularization."""

    code = "validation_ahead"
    severity = "info"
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
        return (
            f"The validation loss is {figure(state.val_loss)}, under the training loss of"
            f" {figure(state.train_loss)}."
        )

    def default_cause(self, state: EpochState) -> Cause:
        *others, last = self._regularizers(state)
        names = f"{', '.join(others)} and {last}" if others else last
        why = f"This is harmless. Training is scored with {names}, and validation without."
        return Cause(names.capitalize(), why, ())


class UnscaledData(Rule):
    """Scaling is off and the values are far from 1, though the run copes."""

    code = "unscaled_data"
    severity = "info"
    effect = "training is harder than it needs to be"

    def strength(self, state: EpochState) -> float:
        return 1 if causes.unscaled_data(state) else 0

    def evidence(self, state: EpochState) -> str:
        return f"Scaling is off, and the inputs reach {figure(state.context.data.input_max)}."

    def default_cause(self, state: EpochState) -> Cause:
        cause = causes.unscaled_data(state)
        assert cause
        return cause


class LinearStack(Rule):
    """The hidden layers have no activation, though the run copes."""

    code = "linear_stack"
    severity = "info"
    effect = "the hidden layers add nothing"

    def strength(self, state: EpochState) -> float:
        return 1 if causes.no_activation(state) else 0

    def evidence(self, state: EpochState) -> str:
        return f"All {len(state.context.widths)} layers are linear."

    def default_cause(self, state: EpochState) -> Cause:
        cause = causes.no_activation(state)
        assert cause
        return cause


class WeakFeatures(Rule):
    """Neither the network nor a baseline does much better than guessing."""

    code = "weak_features"
    severity = "info"
    effect = "there may be little to learn"

    GAIN = 0.1  # of the guessing loss: neither the network nor a simple model removes as much

    def strength(self, state: EpochState) -> float:
        context = state.context
        if not context.baselines or state.epochs_left > state.epoch:
            return 0
        gain = context.trivial_loss - min(context.baseline_loss, state.best.val_loss)
        return ratio(self.GAIN * context.trivial_loss, gain)

    def evidence(self, state: EpochState) -> str:
        return (
            f"Guessing gives a validation loss of {figure(state.context.trivial_loss)}, the best"
            f" baseline model {figure(state.context.baseline_loss)}, and the network at best"
            f" {figure(state.best.val_loss)}."
        )

    def default_cause(self, state: EpochState) -> Cause:
        why = (
            "When no model does much better than guessing, the inputs seldom hold the answer."
            " Revisit the features before the network."
        )
        return Cause("Weak features", why, (remedies.all_columns(state.context),))
