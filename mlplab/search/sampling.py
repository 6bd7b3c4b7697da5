"""Optuna, by ask and tell: which settings to try next, and which trials to drop early."""

import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.trial import TrialState

from mlplab.search.space import Space
from mlplab.settings.schema import TRAITS

RANDOM_TRIALS = 8  # before the sampler starts to follow the results
# Most points of the space are worse than a good start, so a short search keeps near the best one.
LOCAL_TRIALS = 60  # the first draws, each of which varies only a few keys
KEYS_VARIED = 3
# A trial is dropped if it is behind this percentile of the finished ones, at the same fraction of
# their epochs. It is lenient, since a high learning rate trails until its schedule comes down.
KEPT_PERCENTILE = 70
UNPRUNED_TRIALS = 3  # that must finish before any is dropped


class Draw(NamedTuple):
    """One point of the space, with Optuna's handle for telling its result."""

    trial: optuna.Trial
    changes: dict[str, Any]


class Sampler:
    """Draws points of a space with Optuna's TPE. Each key is sampled as a place in its list."""

    def __init__(self, space: Space, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.space, self._rng = space, random.Random(seed)
        self._results: list[tuple[float, dict[str, Any]]] = []  # each loss, with its point
        self._asked = 0
        self._distributions: dict[str, BaseDistribution] = {
            key: IntDistribution(0, len(values) - 1) for key, values in space.items()
        }
        self._study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=RANDOM_TRIALS),
            pruner=optuna.pruners.PercentilePruner(
                KEPT_PERCENTILE, n_startup_trials=UNPRUNED_TRIALS
            ),
        )

    def ask_at(self, fixed: Mapping[str, Any]) -> Draw:
        """Draw a point whose keys take their values from `fixed`, where that has them."""
        places = {key: self.space[key].index(fixed[key]) for key in self.space if key in fixed}
        if places:
            self._study.enqueue_trial(places)
        self._asked += 1
        trial = self._study.ask(self._distributions)
        return Draw(trial, {key: self.space[key][place] for key, place in trial.params.items()})

    def ask(self, start: Draw) -> Draw:
        """Draw a point: early on, one near the best so far, or near `start` if none has ended."""
        _, best = min(self._results, key=lambda result: result[0], default=(0, start.changes))
        return self._vary(best, list(self.space))

    def ask_beside(self, draw: Draw) -> Draw:
        """Draw a point that can share a stack with another: only its stackable settings differ."""
        return self._vary(draw.changes, [key for key in self.space if TRAITS[key].stackable])

    def _vary(self, point: Mapping[str, Any], keys: Sequence[str]) -> Draw:
        if self._asked < LOCAL_TRIALS and len(keys) > KEYS_VARIED:
            keys = self._rng.sample(keys, KEYS_VARIED)
        return self.ask_at({key: value for key, value in point.items() if key not in keys})

    def report_early(self, draw: Draw, loss: float) -> bool:
        """Report the loss part of the way through, and return whether the trial should go on."""
        draw.trial.report(loss, step=0)
        return not draw.trial.should_prune()

    def tell(self, draw: Draw, loss: float) -> None:
        """Report the loss of a trial that has ended."""
        self._study.tell(draw.trial, loss)
        self._results.append((loss, draw.changes))

    def drop(self, draw: Draw) -> None:
        """Report that a trial was dropped after its early loss."""
        self._study.tell(draw.trial, state=TrialState.PRUNED)

    def skip(self, draw: Draw) -> None:
        """Withdraw a point that was not tried, so that the sampler learns nothing from it."""
        self._study.tell(draw.trial, state=TrialState.FAIL)
