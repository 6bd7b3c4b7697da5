"""Things worth knowing about a run in which nothing has gone wrong."""

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.causes import Cause
from mlplab.diagnosis.context import EpochState, ratio
from mlplab.diagnosis.rules.rule import Rule
from mlplab.formatting import figure


class ValidationAhead(Rule):
    code = "validation_ahead"
    severity = "info"
    effect = "validation looks better than training"

    LEAD = 0.05  # of the training loss: about what shows on a chart

    def strength(self, now: EpochState) -> float:
        # In epoch 1 validation always leads, since it is measured after the learning.
        if now.epoch < 2 or not self._handicaps(now):
            return 0
        return ratio(now.train - now.validation, self.LEAD * now.train)

    def _handicaps(self, now: EpochState) -> list[str]:
        case = now.case
        used = {
            "dropout": remedies.highest_dropout(case),
            "augmentation": case.settings.data.augment,
            "label smoothing": case.settings.train.label_smoothing and case.data.classes,
        }
        return [name for name, setting in used.items() if setting]

    def evidence(self, now: EpochState) -> str:
        return (
            f"The validation loss is {figure(now.validation)}, under the training loss of"
            f" {figure(now.train)}."
        )

    def usual_cause(self, now: EpochState) -> Cause:
        handicaps = self._handicaps(now)
        names = " and ".join(handicaps).replace(" and ", ", ", max(0, len(handicaps) - 2))
        why = f"This is harmless. Training is scored with {names}, and validation without."
        return Cause(names.capitalize(), why, ())


class UnscaledData(Rule):
    code = "unscaled_data"
    severity = "info"
    effect = "training is harder than it need be"

    def strength(self, now: EpochState) -> float:
        return bool(causes.raw_data(now))

    def evidence(self, now: EpochState) -> str:
        return f"Scaling is off, and the inputs reach {figure(now.case.data.input_max)}."

    def usual_cause(self, now: EpochState) -> Cause:
        cause = causes.raw_data(now)
        assert cause
        return cause


class LinearStack(Rule):
    code = "linear_stack"
    severity = "info"
    effect = "the hidden layers add nothing"

    def strength(self, now: EpochState) -> float:
        return bool(causes.no_activation(now))

    def evidence(self, now: EpochState) -> str:
        return f"All {len(now.case.widths)} layers are linear."

    def usual_cause(self, now: EpochState) -> Cause:
        cause = causes.no_activation(now)
        assert cause
        return cause


class WeakFeatures(Rule):
    code = "weak_features"
    severity = "info"
    effect = "there may be little to learn"

    GAIN = 0.1  # of the guessing loss: neither the network nor a simple model removes as much

    def strength(self, now: EpochState) -> float:
        case = now.case
        if not case.baselines or now.epochs_left > now.epoch:
            return 0
        gain = case.guess - min(case.target, now.best.validation)
        return ratio(self.GAIN * case.guess, gain)

    def evidence(self, now: EpochState) -> str:
        return (
            f"Guessing gives a validation loss of {figure(now.case.guess)}, simple models"
            f" {figure(now.case.target)}, and the network at best {figure(now.best.validation)}."
        )

    def usual_cause(self, now: EpochState) -> Cause:
        why = (
            "When no model does much better than guessing, the inputs seldom hold the answer."
            " Revisit the features before the network."
        )
        return Cause("Weak features", why, (remedies.all_columns(now.case),))
