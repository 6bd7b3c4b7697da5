"""Rules about the data: that it holds no signal, or makes a score mislead."""

from mlplab.diagnosis import remedies
from mlplab.diagnosis.causes import has_likely_cause
from mlplab.diagnosis.context import EpochState
from mlplab.diagnosis.findings import Finding
from mlplab.diagnosis.wording import both_scores, score
from mlplab.formatting import listed, number
from mlplab.runs.events import Confusion
from mlplab.runs.run import Run

_SIGNAL_P_VALUE = 0.001
_MAJORITY = 0.6  # of the training rows; under that, one answer for all is a failure to train
_NEARLY_NONE = 0.05  # of the other classes' rows


def no_signal(state: EpochState) -> Finding | None:
    """Find data on which neither the network, a baseline nor a statistical test beats guessing."""
    context, run = state.context, state.context.run
    if not (context.baselines and state.epoch) or context.signal_p_value < _SIGNAL_P_VALUE:
        return None
    if run.beats_guessing or context.baseline_loss < context.trivial_loss - context.noise:
        return None
    # The network must have had its chance: one that is broken, or on a plateau, proves nothing.
    if state.epochs_left and not (state.had_time and state.memorises):
        return None
    if run.blowup or (has_likely_cause(state) and not state.fits_training_set):
        return None
    guess = context.baselines.trivial
    return Finding(
        code="no_signal",
        severity="warning",
        epoch=1,
        title="No signal found: no model that was tried beats guessing",
        evidence=f"{both_scores(context, state.latest)} Guessing gives"
        f" {score(context, guess.score)} and a loss of {number(guess.loss)}. No epoch does clearly"
        f" better, nor does {listed(context.baselines.models, 'or')}, and a statistical test finds"
        " no pattern.",
        cause="The targets may be shuffled or out of line with their rows, or the inputs may not"
        " hold the answer. Check the data before the network. A pattern that is very faint, or"
        " needs many inputs at once, can also be missed with so few examples.",
        remedies=tuple(
            filter(None, (remedies.all_columns(context), remedies.more_examples(context)))
        ),
    )


def target_leak(state: EpochState) -> Finding | None:
    """Ask about columns of a table that predict the target almost perfectly."""
    context, table = state.context, state.context.run.table
    if not (table and (leak := table.known_leak)):
        return None
    names = [f'"{name}"' for name in leak.columns]
    target, one = f'"{table.columns[0].name}"', len(names) == 1
    it, them = ("it", "it") if one else ("they", "them")
    cause = (
        f"A column that is made from the target, or recorded after it, is target leakage. If new"
        f" rows will not have {them}, the scores here mean nothing. If {it} will be known in time,"
        " all is well. Only you can tell."
    )
    evidence = f"A simple model reaches {score(context, leak.score)} with {listed(names)} alone"
    if leak.score_without is not None:
        evidence += f", and {score(context, leak.score_without)} with the other columns instead"
    choices = [leak.columns] if one else [leak.columns, *([name] for name in leak.columns)]
    return Finding(
        code="target_leak",
        severity="warning" if leak.suspect else "info",
        epoch=1,
        title=f"Possible target leakage: will {listed(names)} be known before {target} is?",
        evidence=f"{evidence}.",
        cause=cause,
        remedies=tuple(remedies.leave_out(context, columns) for columns in choices),
    )


def majority_class(run: Run) -> Finding | None:
    """Find a classifier that predicts the majority class for nearly every example."""
    if not (isinstance(run.errors, Confusion) and run.started and run.best):
        return None
    data = run.started.data
    share, majority = max(data.class_shares), data.majority_class
    others = [entry for entry in run.errors.counts if entry[0] != majority]
    rows = sum(count for _, _, count in others)
    missed = sum(count for _, predicted, count in others if predicted == majority)
    settled = run.settings.train.threshold == "auto" or run.settings.train.class_weights
    if share < _MAJORITY or settled or rows - missed >= _NEARLY_NONE * rows:
        return None
    return Finding(
        code="majority_class",
        severity="warning",
        epoch=run.best.epoch,
        title="Class imbalance: the network only predicts the majority class",
        evidence=f'It predicts "{data.classes[majority]}" for {missed:,} of the {rows:,} validation'
        " examples of other classes.",
        cause=f"That class has {share:.0%} of the training examples, so always predicting it scores"
        " well. A lower decision threshold predicts the rarer classes more often, and unlike class"
        " weights it leaves the probabilities calibrated.",
        remedies=(remedies.best_threshold(run),),
    )


def data_findings(state: EpochState) -> list[Finding]:
    """Return the findings about scores that mislead."""
    return list(filter(None, (target_leak(state), majority_class(state.context.run))))
