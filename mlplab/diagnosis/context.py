"""A run as it stood at each checkpoint, in the terms that the rules reason in."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from mlplab.model.architecture import HiddenLayer
from mlplab.model.losses import LOSSES, LossSpec
from mlplab.model.tasks import loss_name
from mlplab.runs.events import Baselines, DataSummary, Epoch, Probe
from mlplab.runs.run import Run
from mlplab.settings.edit import change
from mlplab.settings.schema import Settings
from mlplab.settings.steering import steering_changes

# Rules look at every early epoch, then each time the run is a tenth older. The checkpoints never
# move, so what was found stays found, and a run of any length has few of them.
CHECKPOINT_GROWTH = 1.1
SWING_EPOCHS = 12  # several swings fit in, and a calm is soon noticed


def ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom > 0 else math.inf if top > 0 else 0.0


class RunContext:
    """What holds for the whole run."""

    def __init__(self, run: Run, data: DataSummary) -> None:
        self.run, self.data, self.settings = run, data, _in_force(run.settings)
        self.layers: list[HiddenLayer] = self.settings.model.layers
        self.widths = [*run.settings.model.hidden, data.outputs]
        self.loss = LOSSES[loss_name(data.task, run.settings.train.loss)]
        self.first_probe = run.probes[0]
        self.probed_epochs = [probe.epoch for probe in run.probes]
        self.baselines: Baselines | None = run.baselines

        # The loss of ignoring the inputs, on the training rows and on the validation rows.
        self.train_guess = _guessing_loss(data, self.loss, run.settings.train.class_weights)
        self.guess = self.target = self.train_guess
        if run.baselines:
            self.guess = run.baselines.trivial.loss
            # What a simple model proves to be within reach.
            self.target = min(self.guess, run.baselines.linear.loss, run.baselines.neighbours.loss)
        # About one standard error of a difference between two losses on these validation rows.
        self.noise = math.sqrt(self.guess * max(self.target, self.guess / 10))
        self.noise /= math.sqrt(data.validation_rows)

    def moments(self) -> list["EpochState"]:
        """From before the first step to the latest checkpoint, or to the end if it has come."""
        last = len(self.run.epochs)
        moments = [EpochState(self, 0, self.first_probe.loss, self.first_probe.loss, None)]
        while (done := moments[-1].epoch) < last:
            epoch = max(done + 1, int(done * CHECKPOINT_GROWTH))
            if epoch > last and not self.run.ended:
                break
            moments.append(self._moment(min(epoch, last), moments[-1]))
        return moments

    def smoothed(self, epoch: int) -> tuple[float, float]:
        """The training and validation losses as medians of a few epochs: one spike is no news."""
        half = min((epoch + 5) // 10, 3)
        recent, column = slice(epoch - 2 * half - 1, epoch), self.run.epochs.column
        return sorted(column("train_loss")[recent])[half], sorted(column("val_loss")[recent])[half]

    def _moment(self, epoch: int, before: "EpochState") -> "EpochState":
        train, validation = self.smoothed(epoch)
        best = before.best if before.epoch and before.best.validation <= validation else None
        return EpochState(self, epoch, train, validation, best)


@dataclass
class EpochState:
    case: RunContext
    epoch: int
    train: float  # the loss, smoothed; at epoch 0, both are the first probe's
    validation: float
    better_before: "EpochState | None"

    @property
    def best(self) -> "EpochState":
        """The lowest point of the validation loss so far."""
        return self.better_before or self

    @property
    def probe(self) -> Probe:
        return self.case.run.probes[bisect_right(self.case.probed_epochs, self.epoch) - 1]

    @property
    def latest(self) -> Epoch:
        return self.case.run.epochs[self.epoch - 1]

    @property
    def recent_losses(self) -> Sequence[float]:
        """On validation."""
        first = max(0, self.epoch - SWING_EPOCHS)
        return self.case.run.epochs.column("val_loss")[first : self.epoch]

    @cached_property
    def loss(self) -> float:
        """The better of the two losses, on the validation set's scale: high means poor on both."""
        return min(self.validation, self.train * ratio(self.case.guess, self.case.train_guess))

    def behind(self, share: float, loss: float | None = None) -> float:
        """Above 1 when the network has missed over this share of what a simple model gains on
        guessing, by more than the noise. A hard problem holds the simple models back too."""
        case = self.case
        allowed = share * (case.guess - case.target) + case.noise
        return ratio((self.loss if loss is None else loss) - case.target, allowed)

    @property
    def struggling(self) -> float:
        """Above 1 when there is harm to explain. An odd layer in a network that learns is none."""
        case = self.case
        if not (self.epoch and case.baselines):
            return ratio(self.train, 10 * case.train_guess)  # sound starts are within tenfold
        unlearnt = ratio(0.02 * case.guess, max(case.guess - self.loss, 0))
        return max(self.behind(0.1), unlearnt if case.guess else 0)

    @property
    def pace(self) -> float:
        """The fall in training loss per epoch, over the later half of the run so far."""
        if self.epoch < 2:
            return self.case.first_probe.loss - self.train
        middle = self.epoch // 2
        return (self.case.smoothed(middle)[0] - self.train) / (self.epoch - middle)

    @property
    def improving(self) -> bool:
        """Whether three times the epochs, at this pace, would halve the gap to a simple model."""
        return 2 * self.epoch * self.pace > (self.loss - self.case.target) / 2

    @property
    def swing(self) -> float:
        """The validation loss's movement per epoch that was later undone: none in a steady fall."""
        losses = self.recent_losses
        travel = sum(abs(after - before) for before, after in pairwise(losses))
        return ratio(travel - abs(losses[-1] - losses[0]), max(1, len(losses) - 1))

    @property
    def had_time(self) -> bool:
        """Every network starts out poor, and many sit on a plateau first. Slow faults are judged
        after a third of the epochs, or a hundred."""
        return self.epoch >= min((self.epoch + self.epochs_left) / 3, 100)

    @property
    def epochs_left(self) -> int:
        run = self.case.run
        if run.status == "finished" and self.epoch == len(run.epochs):
            return 0
        return run.planned_epochs - self.epoch


def backflow_gain(case: RunContext, probe: Probe) -> float:
    """The length of the gradient that reaches the first layer, over its length at the output.
    Well-drawn weights keep it near 1, whatever the depth and the widths."""
    first = probe.layers[0].backflow * math.sqrt(case.widths[0])
    last = probe.layers[-1].backflow * math.sqrt(case.widths[-1])
    return first / last if last else 1.0


def _in_force(settings: Settings) -> Settings:
    """For a steered run, the latest values, but the highest rate: its damage outlasts it."""
    if not settings.train.changes:
        return settings
    stages = [settings, *(turn.settings for turn in steering_changes(settings))]
    rate = max(stage.optimizer.lr for stage in stages)
    return change(stages[-1], {"optimizer.lr": rate, "train.changes": []})


def _guessing_loss(data: DataSummary, loss: LossSpec, class_weights: bool) -> float:
    """The loss of always answering with the mean target, or with the shares of the classes."""
    shares = [1 / data.outputs] * data.outputs if class_weights else data.class_shares
    if loss.penalty is None:
        return -sum(share * math.log(share) for share in shares if share)
    if data.target_std is not None:
        return loss.penalty(data.target_std)  # exact for squared error, and near for the others
    penalties = (p * loss.penalty(p - 1) + (1 - p) * loss.penalty(p) for p in shares)
    return sum(penalties) / data.outputs
