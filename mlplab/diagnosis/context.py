"""What the rules read: facts about the whole run, and its state at each inspected epoch."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from mlplab.model.architecture import HiddenLayer
from mlplab.model.losses import LossSpec
from mlplab.model.tasks import TASKS
from mlplab.runs.events import Baselines, DataSummary, Epoch, Probe, Score
from mlplab.runs.run import Run
from mlplab.settings.edit import change, changes_between
from mlplab.settings.schema import Settings
from mlplab.settings.steering import steering_changes

# Rules inspect every early epoch, then each time the run is a tenth older. Those epochs never
# move, so what was found stays found, and a run of any length has few of them.
INSPECTION_GROWTH = 1.1
OSCILLATION_EPOCHS = 12  # long enough for several cycles, short enough to notice their end


def ratio(top: float, bottom: float) -> float:
    """Divide, giving infinity or 0 where the denominator is not positive."""
    return top / bottom if bottom > 0 else math.inf if top > 0 else 0.0


class RunContext:
    """The facts that hold for a whole run: settings, data summary and reference losses.

    `trivial_loss` is the validation loss of guessing, which ignores the inputs. `baseline_loss` is
    the lowest of that and the simple models'.
    """

    def __init__(self, run: Run, data: DataSummary) -> None:
        self.run, self.data, self.settings = run, data, _in_force(run.settings)
        self.layers: list[HiddenLayer] = self.settings.model.layers
        self.widths = [*run.settings.model.hidden, data.outputs]
        self.loss = run.settings.train.loss_spec(data.task)
        self.first_probe = run.probes[0]
        self.probed_epochs = [probe.epoch for probe in run.probes]
        self.baselines: Baselines | None = run.baselines

        # The loss of ignoring the inputs, on the training set and on the validation set.
        self.train_trivial_loss = _trivial_loss(data, self.loss, run.settings.train.class_weights)
        self.trivial_loss = self.baseline_loss = self.train_trivial_loss
        if run.baselines:
            self.trivial_loss = run.baselines.trivial.loss
            # What a baseline proves to be within reach.
            losses = [model.loss for model in run.baselines.models.values()]
            self.baseline_loss = min([self.trivial_loss, *losses])
        # About one standard error of a difference between two losses on these validation rows.
        self.noise = math.sqrt(self.trivial_loss * max(self.baseline_loss, self.trivial_loss / 10))
        self.noise /= math.sqrt(data.validation_rows)

    @cached_property
    def usual_rate(self) -> float:
        """A learning rate that trains most networks of this kind on scaled data."""
        optimizer = self.settings.optimizer
        momentum = optimizer.momentum if optimizer.spec.has_momentum else 0
        plain = TASKS[self.data.task].usual_sgd_rate
        if not self.data.classes:  # squared error curves more sharply with each unit
            plain = min(plain, 2 / max(self.widths))
        plain *= math.sqrt(min(self.settings.train.batch_size / 16, 1))  # noisier gradients
        if optimizer.spec.adaptive:
            # Weight averaging smooths away the noise of a higher rate.
            plain = self.usual_adam_rate * (3 if optimizer.averaging else 1)
        return plain * (1 - momentum)  # momentum piles steps up

    @property
    def usual_adam_rate(self) -> float:
        """Adam's usual rate. It moves every weight by about the rate, so wide layers need less."""
        return 0.001 if max(self.data.inputs, *self.widths) > 100 else 0.003

    @property
    def rate_over_usual(self) -> float:
        """The learning rate divided by the usual one."""
        return ratio(self.settings.optimizer.lr, self.usual_rate)

    @cached_property
    def best_baseline(self) -> tuple[str, Score] | None:
        """The simple model with the best validation score, and its name."""
        models = self.baselines.models.items() if self.baselines else ()
        return max(models, key=lambda named: named[1].score, default=None)

    @property
    def signal_p_value(self) -> float:
        """How likely data with no pattern is to look as this does: 0 if a baseline finds one."""
        if self.baselines and self.baselines.signal_p_value is not None:
            return self.baselines.signal_p_value
        return 0

    @property
    def steered(self) -> dict[str, Any]:
        """The changes that replace the run's steering by the values that it led to.

        A remedy starts from these, since the steering would otherwise be replayed over it.
        """
        is_steered = self.settings is not self.run.settings
        return changes_between(self.run.settings, self.settings) if is_steered else {}

    def score_noise(self, first: float, second: float) -> float:
        """Return about one standard error of the difference between two validation scores."""
        error, rows = max(1 - (first + second) / 2, 0), self.data.validation_rows
        if self.data.classes:
            return math.sqrt(min(error, 0.25) / rows)
        return error * math.sqrt(2 / rows)

    def states(self) -> list["EpochState"]:
        """Return the state at each inspected epoch from 0, and at the run's end if it has come."""
        last = len(self.run.epochs)
        states = [EpochState(self, 0, self.first_probe.loss, self.first_probe.loss, None)]
        while (done := states[-1].epoch) < last:
            epoch = max(done + 1, int(done * INSPECTION_GROWTH))
            if epoch > last and not self.run.ended:
                break
            states.append(self._state(min(epoch, last), states[-1]))
        return states

    def smoothed(self, name: str, epoch: int) -> float:
        """Return the median of one metric over the last few epochs, to ignore spikes."""
        half = min((epoch + 5) // 10, 3)
        return sorted(self.run.epochs.column(name)[epoch - 2 * half - 1 : epoch])[half]

    def _state(self, epoch: int, before: "EpochState") -> "EpochState":
        train, validation = self.smoothed("train_loss", epoch), self.smoothed("val_loss", epoch)
        best = before.best if before.epoch and before.best.val_loss <= validation else None
        return EpochState(self, epoch, train, validation, best)


@dataclass
class EpochState:
    """A run as it stood after one epoch. Epoch 0 is before the first step."""

    context: RunContext
    epoch: int
    train_loss: float  # smoothed; at epoch 0, both are the first probe's
    val_loss: float
    better_before: "EpochState | None"

    @property
    def best(self) -> "EpochState":
        """The lowest point of the validation loss so far."""
        return self.better_before or self

    @property
    def probe(self) -> Probe:
        """The latest measurements of the layers at this epoch."""
        return self.context.run.probes[bisect_right(self.context.probed_epochs, self.epoch) - 1]

    @property
    def latest(self) -> Epoch:
        """This epoch's recorded metrics, unsmoothed."""
        return self.context.run.epochs[self.epoch - 1]

    @property
    def train_score(self) -> float:
        """The training score, smoothed. There is none at epoch 0."""
        return self.context.smoothed("train_score", self.epoch)

    @property
    def val_score(self) -> float:
        """The validation score, smoothed. There is none at epoch 0."""
        return self.context.smoothed("val_score", self.epoch)

    @property
    def steps(self) -> int:
        """The number of updates to the weights so far."""
        return self.epoch * self.context.run.steps_per_epoch

    @property
    def usual_steps(self) -> float:
        """The number of steps at the usual learning rate that would have gone as far."""
        return self.steps * self.context.rate_over_usual

    @property
    def fits_training_set(self) -> bool:
        """Whether the training loss is clearly under that of guessing."""
        return self.train_loss < 0.95 * self.context.train_trivial_loss

    @property
    def fits_only_a_line(self) -> bool:
        """Whether it is level with a linear model, on data where another baseline is far ahead."""
        context, baselines = self.context, self.context.baselines
        if not baselines or context.baseline_loss > 0.5 * baselines.linear.loss:
            return False
        return abs(self.loss - baselines.linear.loss) < 0.25 * baselines.linear.loss

    @property
    def memorises(self) -> bool:
        """Whether the training loss is far under the validation loss, and near a baseline's."""
        baseline = self.context.baseline_loss
        near = baseline + max(self.val_loss - baseline, 0) / 4
        return self.loss < min(0.7 * self.val_loss, near)

    @property
    def recent_losses(self) -> Sequence[float]:
        """The validation losses of the last few epochs, unsmoothed."""
        first = max(0, self.epoch - OSCILLATION_EPOCHS)
        return self.context.run.epochs.column("val_loss")[first : self.epoch]

    @cached_property
    def loss(self) -> float:
        """The better of the two losses, on the validation set's scale: high means poor on both."""
        return min(
            self.val_loss,
            self.train_loss * ratio(self.context.trivial_loss, self.context.train_trivial_loss),
        )

    def behind(self, fraction: float, loss: float | None = None) -> float:
        """Return how far the loss is behind the best baseline, where 1 is the threshold.

        At 1 the network has missed `fraction` of what the baseline gains on guessing, plus noise.
        A hard problem holds the baselines back too, so it does not count against the network.
        """
        context = self.context
        allowed = fraction * (context.trivial_loss - context.baseline_loss) + context.noise
        return ratio((self.loss if loss is None else loss) - context.baseline_loss, allowed)

    @property
    def harm(self) -> float:
        """How badly the network is doing: above 1, there is a poor loss to explain."""
        context = self.context
        if not (self.epoch and context.baselines):
            # Sound networks start within ten times the loss of guessing.
            return ratio(self.train_loss, 10 * context.train_trivial_loss)
        near_guessing = ratio(0.02 * context.trivial_loss, max(context.trivial_loss - self.loss, 0))
        return max(self.behind(0.1), near_guessing if context.trivial_loss else 0)

    @property
    def pace(self) -> float:
        """The fall in training loss per epoch, over the later half of the run so far."""
        if self.epoch < 2:
            return self.context.first_probe.loss - self.train_loss
        middle = self.epoch // 2
        return (self.context.smoothed("train_loss", middle) - self.train_loss) / (
            self.epoch - middle
        )

    @property
    def improving(self) -> bool:
        """Whether three times the epochs, at this pace, would halve the gap to a baseline."""
        return 2 * self.epoch * self.pace > (self.loss - self.context.baseline_loss) / 2

    @property
    def oscillation(self) -> float:
        """The validation loss's movement per epoch that was later undone: 0 in a steady fall."""
        losses = self.recent_losses
        movement = sum(abs(after - before) for before, after in pairwise(losses))
        return ratio(movement - abs(losses[-1] - losses[0]), len(losses) - 1) if losses else 0

    @property
    def had_time(self) -> bool:
        """Whether a third of the epochs, or a hundred, are done.

        Slow faults wait for this, since every network starts out poor, and many on a plateau.
        """
        return self.epoch >= min((self.epoch + self.epochs_left) / 3, 100)

    @property
    def epochs_left(self) -> int:
        """The number of epochs still to be trained after this one."""
        run = self.context.run
        if run.status == "finished" and self.epoch == len(run.epochs):
            return 0
        return run.planned_epochs - self.epoch


def gradient_gain(context: RunContext, probe: Probe) -> float:
    """Return the gradient's norm at the first layer, divided by its norm at the output.

    Good initial weights keep it near 1, whatever the depth and the widths.
    """
    first = probe.layers[0].backflow * math.sqrt(context.widths[0])
    last = probe.layers[-1].backflow * math.sqrt(context.widths[-1])
    return first / last if last else 1.0


def _in_force(settings: Settings) -> Settings:
    """Return a steered run's latest settings, with its highest learning rate, whose harm lasts."""
    if not settings.train.changes:
        return settings
    stages = [settings, *(stage.settings for stage in steering_changes(settings))]
    rate = max(stage.optimizer.lr for stage in stages)
    return change(stages[-1], {"optimizer.lr": rate, "train.changes": []})


def _trivial_loss(data: DataSummary, loss: LossSpec, class_weights: bool) -> float:
    """Return the loss of always predicting the mean target, or the class frequencies."""
    frequencies = [1 / data.outputs] * data.outputs if class_weights else data.class_shares
    if loss.penalty is None:
        return -sum(p * math.log(p) for p in frequencies if p)
    if data.target_std is not None:
        return loss.penalty(data.target_std)  # exact for squared error, and near for the others
    penalties = (p * loss.penalty(p - 1) + (1 - p) * loss.penalty(p) for p in frequencies)
    return sum(penalties) / data.outputs
