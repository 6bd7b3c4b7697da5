"""Finding a learning rate.

The range test shows where steps become too long, but the best rate for a whole run lies anywhere
from there to a hundred times lower. So rates from that stretch are compared in short trials.
"""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from mlplab.data.dataset import Dataset
from mlplab.errors import InputError
from mlplab.runs.searches import RateRecord, SearchFolder
from mlplab.search.range_test import losses_by_rate
from mlplab.search.trials import (
    FULL_RUN,
    LONG_TRIAL,
    SHORT_TRIAL,
    Trial,
    TrialRunner,
    run_search,
    work,
)
from mlplab.settings.edit import change
from mlplab.training.hardware import cuda, devices

# One and three times each power of ten, as people choose them.
RATES = [float(f"{digit}e{power}") for power in range(-7, 3) for digit in (1, 3)]
CANDIDATES, FINALISTS = 5, 3
SMOOTHING = 2  # points on either side
# Multiply-adds that take a second or so. A cheap run is worth following to its end, and a costly
# one must not be followed for long: the answer should come sooner than the run itself would.
SMALL_WORK, LARGE_WORK = 2e9, 2e11


def find_rate(path: str) -> None:
    """Run the learning-rate search in this folder. This is a worker's job."""
    run_search(SearchFolder(Path(path)), RateRecord, _find_rate)


def _find_rate(runner: TrialRunner[RateRecord]) -> None:
    limit = _lowest_point(_range_test(runner))
    rates = [rate for rate in RATES if rate <= 2 * limit][-CANDIDATES:]
    best = _best_of(runner, [_trial(runner, rate) for rate in rates])
    # A winner at either end of the rates tried may have a better neighbour beyond it.
    while (beyond := _untried_neighbours(runner, best)) and best.loss_at(FULL_RUN) < math.inf:
        best = _best_of(runner, [best, *beyond])
    if best.loss_at(FULL_RUN) < math.inf:
        cost = runner.spent / work(best.run, best.run.planned_epochs)
        runner.publish(rate=best.run.settings.optimizer.lr, chosen=best.run.id, cost=cost)


def _lowest_point(curve: Sequence[tuple[float, float]]) -> float:
    """Return the learning rate at which the smoothed loss is lowest."""
    losses = [loss for _, loss in curve]
    smooth = [
        statistics.fmean(losses[max(0, index - SMOOTHING) : index + SMOOTHING + 1])
        for index in range(len(losses))
    ]
    return curve[smooth.index(min(smooth))][0]


def _trial(runner: TrialRunner[RateRecord], rate: float) -> Trial:
    # Steering would be replayed over the rate.
    return runner.add(f"lr={rate:g}", {"optimizer.lr": rate, "train.changes": []})


def _untried_neighbours(runner: TrialRunner[RateRecord], best: Trial) -> list[Trial]:
    tried = {trial.run.settings.optimizer.lr for trial in runner.trials}
    place = RATES.index(best.run.settings.optimizer.lr)
    return [
        _trial(runner, rate) for rate in RATES[max(place - 1, 0) : place + 2] if rate not in tried
    ]


def _range_test(runner: TrialRunner[RateRecord]) -> list[tuple[float, float]]:
    """Return the range test's curve, from the device that a run would get or else the next."""
    settings = change(runner.settings, {"train.precision": "fp32"})
    devices.require_listed(settings.train.device)
    dataset = runner.load(settings.data, lambda _: runner.check_for_stop())
    place = devices.Place(devices.preferred_device(settings, dataset.summary, 1))
    failed: dict[torch.device, str] = {}
    while True:
        choice = devices.choose_device([settings], dataset, place, failed)
        runner.notices += choice.notices
        try:
            return _loss_curve(runner, dataset, choice.device)
        except RuntimeError as error:
            if choice.device.type != "cuda" or not cuda.is_card_error(error):
                raise
            failed[choice.device] = cuda.record_failure(error)


def _loss_curve(
    runner: TrialRunner[RateRecord], dataset: Dataset, device: torch.device
) -> list[tuple[float, float]]:
    curve: list[tuple[float, float]] = []
    with torch.inference_mode(), np.errstate(all="ignore"):
        for point in losses_by_rate(runner.settings, dataset, device):
            runner.check_for_stop()
            curve = [*curve, point]
            runner.publish(curve=curve)
    if not curve:
        raise InputError(
            "The loss overflows even at the lowest rate, so the rate is not what is wrong."
            " Train these settings, and read the diagnosis."
        )
    return curve


def _best_of(runner: TrialRunner[RateRecord], trials: list[Trial]) -> Trial:
    """Return the best trial, by two rounds of successive halving, as long as their size allows."""
    runner.advance(trials, 0)  # one epoch, which also measures the size of a run
    size = max(work(trial.run, trial.run.planned_epochs) for trial in trials) or 1
    if size <= SMALL_WORK:
        early, late = LONG_TRIAL, FULL_RUN
    else:
        affordable = min(1, LARGE_WORK / size)
        early, late = affordable * SHORT_TRIAL, affordable * LONG_TRIAL
    runner.advance(trials, early)
    finalists = sorted(trials, key=lambda trial: trial.loss_at(early))[:FINALISTS]
    runner.advance(finalists, late)
    return min(finalists, key=lambda trial: trial.loss_at(late))
