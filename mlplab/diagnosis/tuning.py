"""Whether a run with no fault has done as well as it should, and what to try if it may not have."""

from itertools import accumulate

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.context import EpochState, RunContext
from mlplab.diagnosis.findings import Remedy
from mlplab.runs.run import Run

# A sound network ends ahead of a linear model. The nearest rows' vote is close to the best there is
# where rows lie thick, and its loss is overconfident there, so only its score is to be neared.
BEHIND_LINEAR = 0.005  # of the guessing loss
BEHIND_NEIGHBOURS = 0.015
# How far a late validation loss may lie above the lowest yet: a share of it, and the jitter of a
# sound run besides, in nats or in shares of the guessing loss.
UNSETTLED, JITTER = 0.1, 0.025
LAST_EPOCHS = 3  # one good epoch after a jump is luck


def _now(run: Run) -> EpochState:
    assert run.started
    return RunContext(run, run.started.data).moments()[-1]


def shortcomings(run: Run) -> list[str]:
    checks = {"behind a simple model": is_behind, "unsteady at the end": is_unsettled}
    return [words for words, check in checks.items() if check(run)]


def is_behind(run: Run) -> bool:
    if not (run.best and (simple := run.baselines)):
        return True
    score = max(run.epochs.column("val_score"))
    return (
        run.best.val_loss > simple.linear.loss + BEHIND_LINEAR * simple.trivial.loss
        or score < simple.neighbours.score - BEHIND_NEIGHBOURS
    )


def is_unsettled(run: Run) -> bool:
    losses = run.epochs.column("val_loss")
    case = _now(run).case
    jitter = JITTER * (1 if case.loss.takes_logits else case.guess)
    pairs = list(zip(losses, accumulate(losses, min), strict=True))[-LAST_EPOCHS:]
    return any(loss - lowest > UNSETTLED * lowest + jitter for loss, lowest in pairs)


def optimizer_remedies(run: Run) -> list[Remedy]:
    """A fault hides whether the steps suit the network. Short trials can tell, once it is gone."""
    now = _now(run)
    case, straight = now.case, causes.no_activation(now)
    excess = causes.rate_excess(case)
    offers = [
        remedies.adam(case),
        remedies.scaled_rate(case, 3) if excess < 2.5 else None,
        remedies.scaled_rate(case, 1 / 3) if excess > 1.5 else None,
    ]
    return list(filter(None, [*offers, *(straight.offers if straight else ())]))


def schedule_remedies(run: Run) -> list[Remedy]:
    """At a constant rate, where a run ends depends on its last few batches."""
    return list(filter(None, [remedies.falling_rate(_now(run).case)]))


def final_remedies(run: Run) -> list[Remedy]:
    """For a run that has ended behind a simple model, or unsteadily."""
    now = _now(run)
    case, best = now.case, run.best.epoch if run.best else 0
    if is_unsettled(run) and best > run.planned_epochs / 2:  # only the last steps are too long
        offers = [remedies.falling_rate(case) or remedies.scaled_rate(case, 1 / 3)]
    elif best > 0.75 * run.planned_epochs:  # still gaining
        offers = [remedies.longer(case), remedies.falling_rate(case)]
    else:
        offers = [remedies.scaled_rate(case, 1 / 3), remedies.falling_rate(case)]
        offers += [remedies.more_decay(case), remedies.more_dropout(case)]
    return list(filter(None, offers))
