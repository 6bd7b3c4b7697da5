"""Judges a run that has no fault, and proposes remedies for the fix search to try on it."""

from itertools import accumulate

from mlplab.diagnosis import causes, remedies
from mlplab.diagnosis.context import EpochState, RunContext
from mlplab.diagnosis.findings import Remedy
from mlplab.runs.run import Run

# A sound network ends ahead of a linear model. k-nearest neighbours is close to the best possible
# on dense data, but overconfident there, so only its score is compared, and not its loss.
BEHIND_LINEAR = 0.005  # of the guessing loss
BEHIND_NEIGHBOURS = 0.015
# How far a late validation loss may lie above the lowest yet: a fraction of it, and the jitter of a
# sound run besides, in nats or as a fraction of the guessing loss.
UNSETTLED, JITTER = 0.1, 0.025
LAST_EPOCHS = 3  # one good epoch after a jump is luck


def _last_state(run: Run) -> EpochState:
    assert run.started
    return RunContext(run, run.started.data).states()[-1]


def shortcomings(run: Run) -> list[str]:
    """Return, in words, the ways in which a finished run falls short."""
    checks = {"behind a simple model": is_behind, "unsteady at the end": is_unsettled}
    return [words for words, check in checks.items() if check(run)]


def is_behind(run: Run) -> bool:
    """Return whether the run's best result is worse than a baseline's."""
    if not (run.best and (baselines := run.baselines)):
        return True
    score = max(run.epochs.column("val_score"))
    return (
        run.best.val_loss > baselines.linear.loss + BEHIND_LINEAR * baselines.trivial.loss
        or score < baselines.neighbours.score - BEHIND_NEIGHBOURS
    )


def is_unsettled(run: Run) -> bool:
    """Return whether any of the last validation losses is well above the lowest before it."""
    losses = run.epochs.column("val_loss")
    context = _last_state(run).context
    jitter = JITTER * (1 if context.loss.takes_logits else context.trivial_loss)
    pairs = list(zip(losses, accumulate(losses, min), strict=True))[-LAST_EPOCHS:]
    return any(loss - lowest > UNSETTLED * lowest + jitter for loss, lowest in pairs)


def optimizer_remedies(run: Run) -> list[Remedy]:
    """Return changes of optimizer, learning rate or activation to try once a fault is gone."""
    state = _last_state(run)
    context, linear = state.context, causes.no_activation(state)
    excess = causes.rate_over_usual(context)
    candidates = [
        remedies.adam(context),
        remedies.scaled_rate(context, 3) if excess < 2.5 else None,
        remedies.scaled_rate(context, 1 / 3) if excess > 1.5 else None,
    ]
    if linear:
        candidates += linear.remedies
    return list(filter(None, candidates))


def schedule_remedies(run: Run) -> list[Remedy]:
    """Return a decaying schedule to try: at a constant rate, the last batches decide the result."""
    return list(filter(None, [remedies.falling_rate(_last_state(run).context)]))


def final_remedies(run: Run) -> list[Remedy]:
    """Return remedies for a run that has ended behind a baseline, or unsteadily."""
    state = _last_state(run)
    context, best = state.context, run.best.epoch if run.best else 0
    if is_unsettled(run) and best > run.planned_epochs / 2:  # only the last steps are too large
        candidates = [remedies.falling_rate(context) or remedies.scaled_rate(context, 1 / 3)]
    elif best > 0.75 * run.planned_epochs:  # still gaining
        candidates = [remedies.longer(context), remedies.falling_rate(context)]
    else:
        candidates = [remedies.scaled_rate(context, 1 / 3), remedies.falling_rate(context)]
        candidates += [remedies.more_decay(context), remedies.more_dropout(context)]
    return list(filter(None, candidates))
