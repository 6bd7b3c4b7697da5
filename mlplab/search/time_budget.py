"""The time that a tuning has left, and estimates of what can be trained in it."""

import time

from mlplab.runs.events import DataSummary
from mlplab.runs.searches import TuneRecord
from mlplab.search.pools import Pool
from mlplab.search.trials import Trial, TrialRunner
from mlplab.settings.edit import change
from mlplab.settings.schema import Settings
from mlplab.training import sizes

CLOSING_SECONDS = 2.0  # for the command to start and to print, and for the winner to be stored
TIMED_FRACTION = 0.05  # of a run's epochs, from which its speed is known
TIME_USED = 0.92  # of what is left, when sizing a run to fill it
THREADS_EXPONENT = 0.7  # n threads are taken to be n ** 0.7 times as quick as one
HOLDOUT_SHARE = 0.2  # of the rows, which validate a trial that has no folds


class TimeBudget:
    """A tuning's deadline, with estimates of time that scale from the speed of one trial."""

    def __init__(self, runner: TrialRunner[TuneRecord], pool: Pool, start: Trial) -> None:
        self.runner, self.pool = runner, pool
        self.deadline = runner.record.deadline - CLOSING_SECONDS
        self.start = start  # the trial of the starting settings
        self.baseline = start  # the same, with the folds that the other trials have

    @property
    def seconds_left(self) -> float:
        """The time until all training must have ended."""
        return self.deadline - time.time()

    @property
    def data(self) -> DataSummary:
        """The data, as the starting settings see it."""
        assert self.start.run.started
        return self.start.run.started.data

    def seconds_for(self, settings: Settings) -> float:
        """Estimate how long a whole run takes in one place of the pool."""
        timed = self.baseline if self.baseline.run.epochs else self.start
        seconds = timed.seconds_per_epoch * timed.run.settings.train.epochs
        return seconds * self.work(settings) / self.work(timed.run.settings)

    def work(self, settings: Settings) -> float:
        """Estimate a run's multiply-adds, without loading the data for its folds and bins."""
        data, bins = self.data, self.runner.settings.data.bins
        bin_inputs = data.bin_inputs * settings.data.bins // bins if bins else 0
        shape = {"folds": 1, "inputs": data.inputs - data.bin_inputs + bin_inputs}
        one_network = sizes.run_work(settings, data.model_copy(update=shape))
        return one_network * _passes(settings.data.folds)

    def seconds_alone(self, settings: Settings) -> float:
        """Estimate how long a whole run takes with every core."""
        return float(self.seconds_for(settings) / self.pool.threads**THREADS_EXPONENT)

    def seconds_to_keep(self, trial: Settings) -> float:
        """Return the time to train a trial again on the split that was asked for, if it differs."""
        asked = self.runner.record.settings.data
        whole = change(trial, {"data.folds": asked.folds, "data.validation": asked.validation})
        return 0 if whole == trial else self.seconds_alone(whole) / TIME_USED

    def train(self, trial: Trial, fraction: float, data: DataSummary, alone: bool = True) -> None:
        """Train one trial to a fraction of its epochs, or until the deadline."""
        runner, pool = self.runner, self.pool
        while (runner.training or trial.is_short_of(fraction)) and self.seconds_left > 0:
            if pool.has_room and not runner.training:
                runner.submit(pool, [trial], fraction, data, alone)
            runner.collect(pool)
        runner.cancel(pool)


def _passes(folds: int) -> float:
    """Return how many times one epoch of a run passes over the rows, in all its networks."""
    return folds - 1 if folds > 1 else 1 - HOLDOUT_SHARE
