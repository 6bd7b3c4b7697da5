"""Tuning: the best model that a time budget allows, chosen by validation loss.

The starting settings are timed, and then compared with the sampler's draws, on the same rows.
What time is left goes to a final run of the leader, wider and longer if it was still improving.
"""

import math
from collections import deque
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from mlplab.errors import InputError
from mlplab.runs.events import Ended
from mlplab.runs.searches import SearchFolder, TuneRecord
from mlplab.search.final_run import FEW_FOLDS, FinalRun, beats
from mlplab.search.pools import LocalPool, Pool
from mlplab.search.sampling import Draw, Sampler
from mlplab.search.space import search_space
from mlplab.search.stacks import Group, groups
from mlplab.search.time_budget import HOLDOUT_SHARE, TIMED_FRACTION, TimeBudget
from mlplab.search.trials import FULL_RUN, LONG_TRIAL, Trial, TrialRunner, run_search
from mlplab.settings.edit import change
from mlplab.training.train import AllStopped

MOST_TRIALS = 500
LEAST_TRIALS = 4  # if fewer would fit, all the time goes to the final run
WANTED_TRIALS = 24  # if fewer would fit, the trials have fewer folds than the final run
HOLDOUT_ROWS = 8000  # with so many rows, one network judges well enough
STACK_ON_CPU, STACK_ON_GPU = 4, 16  # trials of one shape, at most
CLEAR_GAIN = 0.03  # of the starting settings' loss: a smaller lead is mostly luck
PER_DOUBLING_OF_WORK = 0.015  # of the loss: about what the same work would gain in the final run
_TYPICAL_TRIALS = 32  # for judging whether a card, or more processes, are worth starting
_DRAWS = 20  # without finding one that is new and fits the time, after which the search ends


def tune(path: str) -> None:
    """Run the tuning in this folder. This is a worker's job."""
    # The pool closes after the end is recorded, because nobody need wait for its processes to exit.
    with ExitStack() as last:

        def search(runner: TrialRunner[TuneRecord]) -> None:
            Tuner(runner, last.enter_context(closing(_pool_for(runner)))).run()

        run_search(SearchFolder(Path(path)), TuneRecord, search)


def _pool_for(runner: TrialRunner[TuneRecord]) -> Pool:
    if not runner.record.cluster:
        return LocalPool(runner.load)
    from mlplab.search.cluster import ClusterPool  # Dask is optional

    return ClusterPool(runner.record.cluster, runner.load)


class Tuner:
    """One tuning: the search, the final run, and the keeping of the winner."""

    def __init__(self, runner: TrialRunner[TuneRecord], pool: Pool) -> None:
        self.runner, self.pool = runner, pool
        self.pinned = runner.record.pinned
        self.start = runner.add("The starting settings", {})
        self.budget = TimeBudget(runner, pool, self.start)
        self.final = FinalRun(self.budget)
        self.draws: dict[Trial, Draw] = {}  # of every trial in the search

    @property
    def baseline(self) -> Trial:
        """The trial to beat: the starting settings, with the folds that the other trials have."""
        return self.budget.baseline

    def run(self) -> None:
        """Search, train the final run, and keep the best. A stop keeps the best so far."""
        try:
            if self._time_the_start():
                self._search()
                self.final.train(self._leader())
        except AllStopped:
            self.runner.cancel(self.pool)
            if winner := self._winner():
                self._keep(winner)
            raise
        finally:
            self.runner.cancel(self.pool)
        if not (winner := self._winner()):
            raise InputError(self._why_nothing_trained())
        self._keep(winner)

    def _time_the_start(self) -> bool:
        """Train the starting settings a little, and return whether there is time for more."""
        runner, start = self.runner, self.start
        runner.publish([start], baseline=start.run.id)
        for group in groups([start.run.folder], runner.load):
            self.pool.open(group, _TYPICAL_TRIALS)
            self.budget.train(start, TIMED_FRACTION, group.data, alone=False)
        runner.check_for_stop()
        start.refresh()
        if start.run.ended and start.run.status == "failed":
            raise InputError(start.run.ended.message, start.run.ended.key)
        runner.publish(metric=start.run.metric)
        return bool(start.run.started) and self.budget.seconds_left > 0

    # The search

    def _search(self) -> None:
        """Keep the pool busy with trials until the final run needs the time that is left."""
        runner, pool, total_seconds = self.runner, self.pool, self.budget.seconds_left
        search_seconds = total_seconds - self._reserve(total_seconds)
        folds = self._trial_folds(search_seconds)
        rounds = math.ceil(LEAST_TRIALS / max(1, pool.size))
        if rounds * self.budget.seconds_for(change(runner.settings, folds)) > search_seconds:
            return
        self.budget.baseline = runner.add(self.start.title, folds, self.start)
        if self.baseline is not self.start:
            runner.trials.remove(self.start)
        runner.publish(baseline=self.baseline.run.id, stage="search")
        space = search_space(runner.settings, self.pinned)
        sampler = Sampler(space, runner.settings.train.seed)
        self.draws[self.baseline] = sampler.ask_at(runner.settings.flat())

        waiting, drawing = deque([[self.baseline]]), bool(space)
        reserve = self._reserve(total_seconds)
        while waiting or drawing or runner.training:
            search_seconds = self.budget.seconds_left - reserve
            # Nothing can be judged without the baseline, so that may run late.
            if self.budget.seconds_left <= 0 or (search_seconds <= 0 and self.baseline.run.ended):
                break
            if pool.has_room and waiting:
                stack = waiting.popleft()
                fraction = LONG_TRIAL if stack[0].is_short_of(LONG_TRIAL) else FULL_RUN
                runner.submit(pool, stack, fraction, self.budget.data)
            elif pool.has_room and drawing:
                if stack := self._new_stack(sampler, search_seconds):
                    waiting.append(stack)
                drawing = bool(stack) and len(self.draws) < MOST_TRIALS
            else:
                for stack in runner.collect(pool):
                    if going_on := [trial for trial in stack if self._judge(sampler, trial)]:
                        waiting.append(going_on)
                    reserve = self._reserve(total_seconds)
        self.runner.cancel(self.pool)

    def _reserve(self, total_seconds: float) -> float:
        return self.final.seconds_to_reserve(self._leader(), total_seconds)

    def _trial_folds(self, search_seconds: float) -> dict[str, Any]:
        """Return the changes that give trials fewer folds, if too few trials would fit without."""
        folds = self.runner.settings.data.folds
        if folds == 1 or "data.folds" in self.pinned:
            return {}
        options: list[dict[str, Any]] = [{}, {"data.folds": min(folds, FEW_FOLDS)}]
        if (
            self.budget.data.validation_rows >= HOLDOUT_ROWS
            and "data.validation" not in self.pinned
        ):
            options.append({"data.folds": 1, "data.validation": HOLDOUT_SHARE})
        most_seconds = search_seconds * self.pool.size / WANTED_TRIALS
        for changes in options:
            if self.budget.seconds_for(change(self.runner.settings, changes)) <= most_seconds:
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
        data = self.budget.data.model_copy(update={"folds": settings.data.folds})
        stacks = Group([first.run.folder] * most, settings, data).split(self.pool.on_gpu)
        size = len(stacks[-1].folders)
        if not self.pool.on_gpu:  # where a stack takes about as long as its runs one by one
            size = min(size, int(seconds / 4 / self.budget.seconds_for(settings)))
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
            needed = self.budget.seconds_for(settings)
            if (
                needed <= seconds
                and needed + self.budget.seconds_to_keep(settings) <= self.budget.seconds_left
            ):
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
        growth = self.budget.work(trial.run.settings) / self.budget.work(self.baseline.run.settings)
        return trial.loss_at(FULL_RUN) * (1 + PER_DOUBLING_OF_WORK * math.log2(max(growth, 1)))

    # The winner

    def _winner(self) -> Trial | None:
        """Return the final run if it has done well, or else the best that has trained at all."""
        leader, final = self._leader(), self.final.trial
        if final and _is_usable(final) and beats(final, leader):
            return final
        return next(filter(_is_usable, (leader, self.start)), None)

    def _keep(self, winner: Trial) -> None:
        """Copy the winner into the history."""
        runner, run = self.runner, winner.run
        if not run.ended and run.best:  # it was waiting at a checkpoint
            run.folder.record(Ended(status="stopped", best_epoch=run.best.epoch))
        result = runner.keep(winner, runner.record.name, "tuned")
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


def _is_usable(trial: Trial) -> bool:
    return bool(trial.run.best) and trial.run.status in ("running", "finished", "stopped")
