"""Tuning: the best model that a time budget allows, chosen by validation loss.

The starting settings are timed, and then race against the sampler's draws, on the same rows.
What time is left goes to a final run of the leader, wider and longer if it was still improving.
"""

import math
import time
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from mlplab.errors import InputError
from mlplab.runs.events import DataSummary, Ended, Steered
from mlplab.runs.folder import RunFolder
from mlplab.runs.searches import SearchFolder, TuneRecord
from mlplab.search.pools import LocalPool, Pool
from mlplab.search.sampling import Draw, Sampler
from mlplab.search.space import search_space
from mlplab.search.stacks import Group, groups
from mlplab.search.trials import FULL_RUN, LONG_TRIAL, Trial, TrialRunner, copy_run
from mlplab.settings.edit import change
from mlplab.settings.schema import MAX_EPOCHS, Settings
from mlplab.training import sizes
from mlplab.training.train import AllStopped

CLOSING_SECONDS = 2.0  # for the command to start and to print, and for the winner to be stored
TIMED_FRACTION = 0.05  # of a run's epochs, from which its speed is known

# The search.
MOST_TRIALS = 500
LEAST_TRIALS = 4  # if fewer would fit, all the time goes to the final run
WANTED_TRIALS = 24  # if fewer would fit, the trials have fewer folds than the final run
FEW_FOLDS = 3
HOLDOUT_ROWS, HOLDOUT_SHARE = 8000, 0.2  # with so many rows, one network judges well enough
STACK_ON_CPU, STACK_ON_GPU = 4, 16  # trials of one shape, at most
CLEAR_GAIN = 0.03  # of the starting settings' loss: a smaller lead is mostly luck
PER_DOUBLING_OF_WORK = 0.015  # of the loss: about what the same work would gain in the final run
_TYPICAL_TRIALS = 32  # for judging whether a card, or more processes, are worth starting
_DRAWS = 20  # without finding one that is new and fits the time, after which the search ends

# The final run.
FINAL_SHARE = 0.7  # of the time, at most, unless one run of the leader needs more
MOST_EPOCH_GROWTH = 2.5
STILL_IMPROVING = 0.8  # a run whose best epoch comes after this fraction is too small or short
ENSEMBLE_ALLOWANCE = 0.03  # validation scores single networks, and misses what averaging gains
TIME_USED = 0.92  # of what is left, when sizing it
THREADS_EXPONENT = 0.7  # a guess at the gain from more threads, until it has been measured
PACE_CHECKS = (0.25, 0.6, 0.85)  # fractions of its epochs at which it is shortened, if it is late
RESTART_SHARE = 0.15  # of the time left: a run that has used more is never started afresh


def tune(path: str) -> None:
    """Run the tuning in this folder. This is a worker's job."""
    # The folder may have been deleted while this job waited. The pool closes last, because nobody
    # need wait for its processes to exit.
    with (
        suppress(InputError),
        ExitStack() as last,
        TrialRunner(SearchFolder(Path(path)), TuneRecord).record_failures() as runner,
    ):
        pool: Pool
        if runner.record.cluster:
            from mlplab.search.cluster import ClusterPool  # Dask is optional

            pool = ClusterPool(runner.record.cluster, runner.load)
        else:
            pool = LocalPool(runner.load)
        last.callback(pool.close)
        Tuner(runner, pool).run()


def seconds_per_epoch(trial: Trial) -> float:
    """Return the mean time of the later half of a trial's epochs. The first ones are slow."""
    seconds = trial.run.epochs.column("seconds")
    return max(fmean(seconds[len(seconds) // 2 :]) if seconds else 0, 1e-4)


class Tuner:
    """One tuning: the search, the final run, and the keeping of the winner."""

    def __init__(self, runner: TrialRunner[TuneRecord], pool: Pool) -> None:
        self.runner, self.pool = runner, pool
        self.pinned = runner.record.pinned
        self.deadline = runner.record.deadline - CLOSING_SECONDS
        self.start = runner.add("The starting settings", {})
        self.baseline = self.start  # the same, with the folds that the trials have
        self.draws: dict[Trial, Draw] = {}  # of every trial in the search
        self.final: Trial | None = None
        self.folds = runner.settings.data.folds

    @property
    def seconds_left(self) -> float:
        """The time until all training must have ended."""
        return self.deadline - time.time()

    @property
    def data(self) -> DataSummary:
        """The data, as the starting settings see it."""
        assert self.start.run.started
        return self.start.run.started.data

    def run(self) -> None:
        """Search, train the final run, and keep the best. A stop keeps the best so far."""
        try:
            if self._time_the_start():
                self._search()
                self._train_final()
        except AllStopped:
            self._stop_training()
            if winner := self._winner():
                self._keep(winner)
            raise
        finally:
            self._stop_training()
        if not (winner := self._winner()):
            raise InputError(self._why_nothing_trained())
        self._keep(winner)

    def _time_the_start(self) -> bool:
        """Train the starting settings a little, and return whether there is time for more."""
        runner, start = self.runner, self.start
        runner.publish([start], baseline=start.run.id)
        for group in groups([start.run.folder], runner.load):
            self.pool.open(group, _TYPICAL_TRIALS)
            self._train(start, TIMED_FRACTION, group.data, alone=False)
        runner.check_for_stop()
        start.refresh()
        if start.run.ended and start.run.status == "failed":
            raise InputError(start.run.ended.message, start.run.ended.key)
        runner.publish(metric=start.run.metric)
        return bool(start.run.started) and self.seconds_left > 0

    # The search

    def _search(self) -> None:
        """Keep the pool busy with trials until the final run needs the time that is left."""
        runner, pool, budget = self.runner, self.pool, self.seconds_left
        search_seconds = budget - self._reserve(budget)
        folds = self._trial_folds(search_seconds)
        rounds = math.ceil(LEAST_TRIALS / max(1, pool.size))
        if rounds * self._seconds_for(change(runner.settings, folds)) > search_seconds:
            return
        self.baseline = runner.add(self.start.title, folds, self.start)
        if self.baseline is not self.start:
            runner.trials.remove(self.start)
        runner.publish(baseline=self.baseline.run.id, stage="search")
        space = search_space(runner.settings, self.pinned)
        sampler = Sampler(space, runner.settings.train.seed)
        self.draws[self.baseline] = sampler.ask_at(runner.settings.flat())

        waiting, drawing = deque([[self.baseline]]), bool(space)
        reserve = self._reserve(budget)
        while waiting or drawing or runner.training:
            search_seconds = self.seconds_left - reserve
            # Nothing can be judged without the baseline, so that may run late.
            if self.seconds_left <= 0 or (search_seconds <= 0 and self.baseline.run.ended):
                break
            if pool.has_room and waiting:
                stack = waiting.popleft()
                fraction = LONG_TRIAL if stack[0].is_short_of(LONG_TRIAL) else FULL_RUN
                runner.submit(pool, stack, fraction, self.data)
            elif pool.has_room and drawing:
                if stack := self._new_stack(sampler, search_seconds):
                    waiting.append(stack)
                drawing = bool(stack) and len(self.draws) < MOST_TRIALS
            else:
                for stack in runner.collect(pool):
                    if going_on := [trial for trial in stack if self._judge(sampler, trial)]:
                        waiting.append(going_on)
                    reserve = self._reserve(budget)
        self._stop_training()

    def _trial_folds(self, search_seconds: float) -> dict[str, Any]:
        """Return the changes that give trials fewer folds, if too few trials would fit without."""
        if self.folds == 1 or "data.folds" in self.pinned:
            return {}
        options: list[dict[str, Any]] = [{}, {"data.folds": min(self.folds, FEW_FOLDS)}]
        if self.data.validation_rows >= HOLDOUT_ROWS and "data.validation" not in self.pinned:
            options.append({"data.folds": 1, "data.validation": HOLDOUT_SHARE})
        most_seconds = search_seconds * self.pool.size / WANTED_TRIALS
        for changes in options:
            if self._seconds_for(change(self.runner.settings, changes)) <= most_seconds:
                return changes
        return options[-1]

    def _new_stack(self, sampler: Sampler, seconds: float) -> list[Trial]:
        """Draw a shape that can be trained in the time, and as many trials of it as fit a stack."""
        for _ in range(_DRAWS):
            if first := self._add_trial(sampler, sampler.ask(self.draws[self.baseline]), seconds):
                break
        else:
            return []
        settings = first.run.settings
        most = STACK_ON_GPU if self.pool.on_gpu else STACK_ON_CPU
        data = self.data.model_copy(update={"folds": settings.data.folds})
        stacks = Group([first.run.folder] * most, settings, data).split(self.pool.on_gpu)
        size = len(stacks[-1].folders)
        if not self.pool.on_gpu:  # where a stack takes about as long as its runs one by one
            size = min(size, int(seconds / 4 / self._seconds_for(settings)))
        others = [
            self._add_trial(sampler, sampler.ask_beside(self.draws[first]), seconds)
            for _ in range(size - 1)
        ]
        return [first, *filter(None, others)]

    def _add_trial(self, sampler: Sampler, draw: Draw, seconds: float) -> Trial | None:
        """Make the trial of a draw, unless it is invalid, too slow or already tried."""
        with suppress(InputError):  # a value past its setting's limit
            changes = self.runner.changes(self.baseline) | draw.changes
            settings = change(self.runner.settings, changes)
            needed = self._seconds_for(settings)
            if needed <= seconds and needed + self._seconds_to_keep(settings) <= self.seconds_left:
                trial = self.runner.add(f"Trial {len(self.draws)}", changes)
                if trial not in self.draws and trial is not self.baseline:
                    self.draws[trial] = draw
                    return trial
        sampler.skip(draw)
        return None

    def _judge(self, sampler: Sampler, trial: Trial) -> bool:
        """Tell the sampler how a trial has done, and return whether it should train further."""
        draw = self.draws[trial]
        if trial.run.ended:
            sampler.tell(draw, self._penalized_loss(trial))
            self.runner.publish(chosen=self._leader().run.id)
            return False
        if sampler.report_early(draw, trial.loss_at(LONG_TRIAL)) or trial is self.baseline:
            return True
        sampler.drop(draw)
        return False

    def _leader(self) -> Trial:
        """Return the baseline, unless a finished trial is clearly better."""
        finished = [trial for trial in self.draws if trial.run.status == "finished"]
        best = min(finished, key=self._penalized_loss, default=self.baseline)
        to_beat = (1 - CLEAR_GAIN) * self.baseline.loss_at(FULL_RUN)
        return best if finished and self._penalized_loss(best) < to_beat else self.baseline

    def _penalized_loss(self, trial: Trial) -> float:
        """Return the validation loss, raised if the trial takes more work than the baseline."""
        growth = self._work(trial.run.settings) / self._work(self.baseline.run.settings)
        return trial.loss_at(FULL_RUN) * (1 + PER_DOUBLING_OF_WORK * math.log2(max(growth, 1)))

    # Estimates of time

    def _seconds_for(self, settings: Settings) -> float:
        """Estimate how long a whole run takes in one place of the pool."""
        timed = self.baseline if self.baseline.run.epochs else self.start
        seconds = seconds_per_epoch(timed) * timed.run.settings.train.epochs
        return seconds * self._work(settings) / self._work(timed.run.settings)

    def _work(self, settings: Settings) -> float:
        """Estimate a run's multiply-adds, without loading the data for its folds and bins."""
        data, bins = self.data, self.runner.settings.data.bins
        bin_inputs = data.bin_inputs * settings.data.bins // bins if bins else 0
        shape = {"folds": 1, "inputs": data.inputs - data.bin_inputs + bin_inputs}
        one_network = sizes.run_work(settings, data.model_copy(update=shape))
        return one_network * _passes(settings.data.folds)

    def _seconds_alone(self, settings: Settings) -> float:
        """Estimate how long a whole run takes with every core."""
        return float(self._seconds_for(settings) / self.pool.threads**THREADS_EXPONENT)

    def _seconds_to_keep(self, trial: Settings) -> float:
        """Return the time to train a trial again on the split that was asked for, if it differs."""
        asked = self.runner.record.settings.data
        whole = change(trial, {"data.folds": asked.folds, "data.validation": asked.validation})
        return 0 if whole == trial else self._seconds_alone(whole) / TIME_USED

    def _reserve(self, budget: float) -> float:
        """Return the time to keep from the search, for the leader's largest useful final run."""
        leader = self._leader()
        largest = change(leader.run.settings, self._final_changes(leader, math.inf))
        if largest == leader.run.settings:
            return 0
        wanted = min(self._seconds_alone(largest) / TIME_USED + 1, FINAL_SHARE * budget)
        whole = change(leader.run.settings, {"data.folds": self.folds})
        return max(wanted, self._seconds_alone(whole) / TIME_USED)

    # The final run

    def _train_final(self) -> None:
        """Train the leader as large as the time left allows, and shorten it if it runs late."""
        leader = self._leader()
        if leader.run.status == "diverged" or self.seconds_left <= 0:
            return
        self.runner.publish(stage="final", chosen=leader.run.id)
        seconds = self._seconds_alone(leader.run.settings)
        final = leader
        if leader.run.ended or self._is_cheap_to_restart(leader):
            final = self._begin_final(leader, seconds)
        if final is not leader and not final.run.ended and self._is_cheap_to_restart(final):
            measured = seconds_per_epoch(final) * final.run.planned_epochs
            if not 0.75 < measured / self.seconds_left < 1:
                ratio = self._work(leader.run.settings) / self._work(final.run.settings)
                final = self._begin_final(leader, measured * ratio)
        if seconds_per_epoch(final) * final.run.planned_epochs > 2 * self.seconds_left:
            self._shorten_if_late(final)  # or the first check would come too late
        for fraction in (*PACE_CHECKS, FULL_RUN):
            self._train(final, fraction, self.data)
            self._shorten_if_late(final)

    def _is_cheap_to_restart(self, trial: Trial) -> bool:
        return trial.run.seconds < RESTART_SHARE * self.seconds_left

    def _begin_final(self, leader: Trial, leader_seconds: float) -> Trial:
        """Size the final run from the leader's time, and train it far enough to time it."""
        changes = self._final_changes(leader, TIME_USED * self.seconds_left / leader_seconds)
        final = self.runner.add("The final run", changes, leader)
        if self.final and self.final not in (final, leader):
            self.runner.trials.remove(self.final)
        self.final = final
        self.runner.publish(final=final.run.id)
        self._train(final, TIMED_FRACTION, self.data)
        return final

    def _final_changes(self, leader: Trial, growth: float) -> dict[str, Any]:
        """Return the changes for a run of at most `growth` times the leader's work.

        A leader that was still improving gets width first, which gains most, and then epochs.
        More folds than were asked for gain nothing.
        """
        settings, planned = leader.run.settings, leader.run.settings.train.epochs
        budget = growth * self._work(settings)

        def epochs_within_budget(changes: dict[str, Any]) -> float:
            return planned * budget / self._work(change(settings, changes))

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
        is_smaller = self._work(change(settings, changes)) < self._work(settings)
        return {} if is_smaller and leader.run.status == "finished" else changes

    def _is_still_improving(self, leader: Trial) -> bool:
        """Whether its best epoch came late. One that has not had the time to end may be too."""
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
        affordable = int(0.97 * self.seconds_left / seconds_per_epoch(final))
        epochs = len(run.epochs) + max(1, affordable)
        if epochs < run.planned_epochs:
            step = len(run.epochs) * run.steps_per_epoch
            run.folder.record(Steered(step=step, changes={"train.epochs": epochs}))
            final.refresh()

    def _train(self, trial: Trial, fraction: float, data: DataSummary, alone: bool = True) -> None:
        """Train one trial to a fraction of its epochs, or until the deadline."""
        runner, pool = self.runner, self.pool
        while (runner.training or trial.is_short_of(fraction)) and self.seconds_left > 0:
            if pool.has_room and not runner.training:
                runner.submit(pool, [trial], fraction, data, alone)
            runner.collect(pool)
        self._stop_training()

    def _stop_training(self) -> None:
        self.runner.cancel(self.pool)

    # The winner

    def _winner(self) -> Trial | None:
        """Return the final run if it has done well, or else the best that has trained at all."""
        leader, final = self._leader(), self.final
        if final and _is_usable(final) and _beats(final, leader):
            return final
        return next(filter(_is_usable, (leader, self.start)), None)

    def _keep(self, winner: Trial) -> None:
        """Copy the winner into the history."""
        runner, run = self.runner, winner.run
        if not run.ended and run.best:  # it was waiting at a checkpoint
            run.folder.record(Ended(status="stopped", best_epoch=run.best.epoch))
        name = f"{runner.record.name.removesuffix(' tuned')} tuned"
        result = RunFolder.create(run.folder.header().settings, name, runner.record.worker)
        copy_run(run.folder, result)
        cost = runner.spent / (self.start.spent / self.start.run.epochs_reached)
        runner.publish(
            chosen=self._leader().run.id,
            winner=run.id,
            result=result.id,
            cost=cost / runner.settings.train.epochs,
        )

    def _why_nothing_trained(self) -> str:
        if self.baseline.run.status == "diverged":
            return "No trial finished without diverging. `mlplab run` diagnoses these settings."
        if self.runner.record.cluster and not self.pool.size:
            return f"No Dask worker joined {self.runner.record.cluster} in time."
        minutes = self.runner.record.minutes
        return (
            f"{minutes:g} minutes is too short to load the data and train one epoch."
            " Give more minutes."
        )


def _passes(folds: int) -> float:
    """Return how many times one epoch of a run passes over the rows, in all its networks."""
    return folds - 1 if folds > 1 else 1 - HOLDOUT_SHARE


def _is_usable(trial: Trial) -> bool:
    return bool(trial.run.best) and trial.run.status in ("running", "finished", "stopped")


def _beats(final: Trial, leader: Trial) -> bool:
    """Whether the final run should be kept in place of the trial that it was made from."""
    ours, theirs = final.run.settings.data, leader.run.settings.data
    is_nearly_done = len(final.run.epochs) >= final.epoch_at(PACE_CHECKS[-1])
    is_nearly_done |= final.run.status == "finished"
    if ours.validation != theirs.validation or (ours.folds > 1) != (theirs.folds > 1):
        return is_nearly_done  # they were validated on different rows
    allowance = ENSEMBLE_ALLOWANCE if is_nearly_done and ours.folds > theirs.folds else 0
    return final.loss_at(FULL_RUN) <= (1 + allowance) * leader.loss_at(FULL_RUN)
