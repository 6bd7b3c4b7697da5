"""Finding a learning rate.

The range test shows where steps become too long, but the best rate for a whole run lies anywhere
from there to a hundred times lower. So rates from that stretch are raced in short trials.
"""

import math
import statistics
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from mlplab.data.dataset import Dataset
from mlplab.errors import InputError
from mlplab.runs.searches import RateRecord, SearchFolder
from mlplab.search.range_test import losses_by_rate
from mlplab.search.trials import GLANCE, LOOK, WHOLE, Trial, TrialRunner, work
from mlplab.settings.edit import change
from mlplab.training.hardware import cuda, devices

# One and three times each power of ten, as people choose them.
RATES = [float(f"{digit}e{power}") for power in range(-7, 3) for digit in (1, 3)]
RACED = 5
SMOOTHING = 2  # points on either side
# Multiply-adds that take a second or so. A cheap run is worth following to its end, and a dear one
# must not be followed for long: the answer is wanted before the training, not instead of it.
CHEAP, DEAR = 2e9, 2e11


def find_rate(path: str) -> None:
    # The folder may have been deleted while this job waited.
    with (
        suppress(InputError),
        TrialRunner(SearchFolder(Path(path)), RateRecord).record_failures() as bench,
    ):
        limit = lowest_point(_range_test(bench))
        rates = [rate for rate in RATES if rate <= 2 * limit][-RACED:]
        trials = [_trial(bench, rate) for rate in rates]
        best = _race(bench, trials)
        # A winner at either end of the rates tried may have a better neighbour beyond it.
        while (beyond := _untried_neighbours(bench, best)) and best.loss_at(WHOLE) < math.inf:
            best = _race(bench, [best, *beyond])
        if best.loss_at(WHOLE) < math.inf:
            cost = bench.spent / work(best.run, best.run.planned_epochs)
            bench.publish(rate=best.run.settings.optimizer.lr, chosen=best.run.id, cost=cost)


def lowest_point(curve: Sequence[tuple[float, float]]) -> float:
    """The rate at which the smoothed loss is lowest. Past it, steps do more harm than good."""
    losses = [loss for _, loss in curve]
    smooth = [
        statistics.fmean(losses[max(0, index - SMOOTHING) : index + SMOOTHING + 1])
        for index in range(len(losses))
    ]
    return curve[smooth.index(min(smooth))][0]


def _trial(bench: TrialRunner[RateRecord], rate: float) -> Trial:
    # Steering would be replayed over the rate.
    return bench.add(f"lr={rate:g}", {"optimizer.lr": rate, "train.changes": []})


def _untried_neighbours(bench: TrialRunner[RateRecord], best: Trial) -> list[Trial]:
    tried = {trial.run.settings.optimizer.lr for trial in bench.trials}
    place = RATES.index(best.run.settings.optimizer.lr)
    return [
        _trial(bench, rate) for rate in RATES[max(place - 1, 0) : place + 2] if rate not in tried
    ]


def _range_test(bench: TrialRunner[RateRecord]) -> list[tuple[float, float]]:
    """On the device that a run of these settings would get, or on the next if that one fails."""
    settings = change(bench.settings, {"train.precision": "fp32"})
    devices.require_listed(settings.train.device)
    dataset = bench.load(settings.data, lambda _: bench.check_for_stop())
    place = devices.Place(devices.preferred_device(settings, dataset.summary, 1))
    failed: dict[torch.device, str] = {}
    while True:
        choice = devices.choose_device([settings], dataset, place, failed)
        bench.notices += choice.notices
        try:
            return _loss_curve(bench, dataset, choice.device)
        except RuntimeError as error:
            if choice.device.type != "cuda" or not cuda.is_card_error(error):
                raise
            failed[choice.device] = cuda.record_failure(error)


def _loss_curve(
    bench: TrialRunner[RateRecord], dataset: Dataset, device: torch.device
) -> list[tuple[float, float]]:
    curve: list[tuple[float, float]] = []
    with torch.inference_mode(), np.errstate(all="ignore"):
        for point in losses_by_rate(bench.settings, dataset, device):
            bench.check_for_stop()
            curve = [*curve, point]
            bench.publish(curve=curve)
    if not curve:
        raise InputError(
            "The loss overflows even at the lowest rate, so the rate is not what is wrong."
            " Train these settings, and read the diagnosis."
        )
    return curve


def _race(bench: TrialRunner[RateRecord], trials: list[Trial]) -> Trial:
    bench.advance(trials, 0)  # one epoch, which also measures the size of a run
    size = max(work(trial.run, trial.run.planned_epochs) for trial in trials) or 1
    if size <= CHEAP:
        stages = [(LOOK, 3), (WHOLE, 1)]
    else:
        reach = min(1, DEAR / size)
        stages = [(reach * GLANCE, 3), (reach * LOOK, 1)]
    for share, kept in stages:
        bench.advance(trials, share)
        trials = sorted(trials, key=lambda trial: trial.loss_at(share))[:kept]
    return trials[0]
