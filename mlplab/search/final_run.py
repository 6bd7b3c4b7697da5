"""The last stage of a tuning: the search's leader, trained as large as the time left allows."""

import math
from typing import Any

from mlplab.runs.events import Steered
from mlplab.search.time_budget import TIME_USED, TIMED_FRACTION, TimeBudget
from mlplab.search.trials import FULL_RUN, Trial
from mlplab.settings.edit import change
from mlplab.settings.schema import MAX_EPOCHS, Settings

FEW_FOLDS = 3  # the least that a lack of time cuts the folds to
FINAL_SHARE = 0.7  # of the time, at most, unless one run of the leader needs more
MOST_EPOCH_GROWTH = 2.5
STILL_IMPROVING = 0.8  # a run whose best epoch comes after this fraction is too small or short
ENSEMBLE_ALLOWANCE = 0.03  # validation scores single networks, and misses what averaging gains
PACE_CHECKS = (0.25, 0.6, 0.85)  # fractions of its epochs at which it is shortened, if it is late
RESTART_SHARE = 0.15  # of the time left: a run that has used more is never started afresh


class FinalRun:
    """Sizes and trains the final run of a tuning. `trial` is None until that has begun."""

    def __init__(self, budget: TimeBudget) -> None:
        self.budget, self.runner = budget, budget.runner
        self.pinned = self.runner.record.pinned
        self.folds = self.runner.settings.data.folds
        self.trial: Trial | None = None

    def seconds_to_reserve(self, leader: Trial, total_seconds: float) -> float:
        """Return the time to keep from the search, for the leader's largest useful final run."""
        largest = change(leader.run.settings, self._changes(leader, math.inf))
        if largest == leader.run.settings:
            return 0
        wanted = min(
            self.budget.seconds_alone(largest) / TIME_USED + 1, FINAL_SHARE * total_seconds
        )
        whole = change(leader.run.settings, {"data.folds": self.folds})
        return max(wanted, self.budget.seconds_alone(whole) / TIME_USED)

    def train(self, leader: Trial) -> None:
        """Train the leader as large as the time left allows, and shorten it if it runs late."""
        if leader.run.status == "diverged" or self.budget.seconds_left <= 0:
            return
        self.runner.publish(stage="final", chosen=leader.run.id)
        seconds = self.budget.seconds_alone(leader.run.settings)
        final = leader
        if leader.run.ended or self._is_cheap_to_restart(leader):
            final = self._begin(leader, seconds)
        if final is not leader and not final.run.ended and self._is_cheap_to_restart(final):
            measured = final.seconds_per_epoch * final.run.planned_epochs
            if not 0.75 < measured / self.budget.seconds_left < 1:
                ratio = self.budget.work(leader.run.settings) / self.budget.work(final.run.settings)
                final = self._begin(leader, measured * ratio)
        if final.seconds_per_epoch * final.run.planned_epochs > 2 * self.budget.seconds_left:
            self._shorten_if_late(final)  # or the first check would come too late
        for fraction in (*PACE_CHECKS, FULL_RUN):
            self.budget.train(final, fraction, self.budget.data)
            self._shorten_if_late(final)

    def _is_cheap_to_restart(self, trial: Trial) -> bool:
        return trial.run.seconds < RESTART_SHARE * self.budget.seconds_left

    def _begin(self, leader: Trial, leader_seconds: float) -> Trial:
        """Size the final run from the leader's time, and train it far enough to time it."""
        changes = self._changes(leader, TIME_USED * self.budget.seconds_left / leader_seconds)
        final = self.runner.add("The final run", changes, leader)
        if self.trial and self.trial not in (final, leader):
            self.runner.trials.remove(self.trial)
        self.trial = final
        self.runner.publish(final=final.run.id)
        self.budget.train(final, TIMED_FRACTION, self.budget.data)
        return final

    def _changes(self, leader: Trial, growth: float) -> dict[str, Any]:
        """Return the changes for a run of at most `growth` times the leader's work.

        A leader that was still improving gets width first, which gains most, and then epochs.
        More folds than were asked for gain nothing.
        """
        settings, planned = leader.run.settings, leader.run.settings.train.epochs
        budget = growth * self.budget.work(settings)

        def epochs_within_budget(changes: dict[str, Any]) -> float:
            return planned * budget / self.budget.work(change(settings, changes))

        # Trials may have validated on other rows than the user asked for.
        validation = self.runner.record.settings.data.validation
        changes: dict[str, Any] = {"data.folds": self.folds, "data.validation": validation}
        most_epochs = planned
        if self._is_still_improving(leader):
            most_epochs = min(round(MOST_EPOCH_GROWTH * planned), MAX_EPOCHS)
            if epochs_within_budget(wider := changes | self._widening(settings)) >= planned:
                changes = wider
        if "data.folds" not in self.pinned:
            while changes["data.folds"] > FEW_FOLDS and epochs_within_budget(changes) < planned:
                changes["data.folds"] -= 1
        if "train.epochs" not in self.pinned:
            epochs = max(1, int(min(epochs_within_budget(changes), most_epochs)))
            changes["train.epochs"] = epochs
            if epochs > planned and "train.patience" not in self.pinned:
                changes["train.patience"] = settings.train.patience * epochs // planned
        is_smaller = self.budget.work(change(settings, changes)) < self.budget.work(settings)
        return {} if is_smaller and leader.run.status == "finished" else changes

    def _is_still_improving(self, leader: Trial) -> bool:
        """Return whether its best epoch came late, or it has not had the time to end."""
        run, epochs = leader.run, leader.run.settings.train.epochs
        # The best epoch of a run that was made shorter is late for that reason alone.
        if epochs < self.runner.settings.train.epochs:
            return False
        return not run.ended or bool(run.best and run.best.epoch > STILL_IMPROVING * epochs)

    def _widening(self, settings: Settings) -> dict[str, Any]:
        """Return the changes that double the layers, unless they are pinned or already wider."""
        hidden = settings.model.hidden
        if (
            not hidden
            or "model.hidden" in self.pinned
            or hidden != self.runner.settings.model.hidden
        ):
            return {}
        return {"model.hidden": [2 * width for width in hidden]}

    def _shorten_if_late(self, final: Trial) -> None:
        """Steer a run to fewer epochs if it would miss the deadline. Its schedule follows."""
        run = final.run
        if run.ended or not run.epochs or "train.epochs" in self.pinned:
            return
        affordable = int(0.97 * self.budget.seconds_left / final.seconds_per_epoch)
        epochs = len(run.epochs) + max(1, affordable)
        if epochs < run.planned_epochs:
            step = len(run.epochs) * run.steps_per_epoch
            run.folder.record(Steered(step=step, changes={"train.epochs": epochs}))
            final.refresh()


def beats(final: Trial, leader: Trial) -> bool:
    """Return whether the final run should be kept in place of the trial that it was made from."""
    ours, theirs = final.run.settings.data, leader.run.settings.data
    is_nearly_done = len(final.run.epochs) >= final.epoch_at(PACE_CHECKS[-1])
    is_nearly_done |= final.run.status == "finished"
    if ours.validation != theirs.validation or (ours.folds > 1) != (theirs.folds > 1):
        return is_nearly_done  # they were validated on different rows
    allowance = ENSEMBLE_ALLOWANCE if is_nearly_done and ours.folds > theirs.folds else 0
    return final.loss_at(FULL_RUN) <= (1 + allowance) * leader.loss_at(FULL_RUN)
