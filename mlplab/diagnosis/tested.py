"""Findings that rest on experiments: building them from the results, and reading stored ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from mlplab.diagnosis.comparison import (
    compare,
    compare_f1,
    describe_changes,
    gap_of,
    is_below_guessing,
    leading_baseline,
    leading_metric,
    measured,
)
from mlplab.diagnosis.diagnose import diagnose
from mlplab.diagnosis.findings import Finding, Remedy
from mlplab.diagnosis.hypotheses import Hypothesis
from mlplab.diagnosis.wording import and_joined
from mlplab.formatting import figure, metric_name, number, score
from mlplab.runs.events import ClassMetrics
from mlplab.runs.run import Run
from mlplab.runs.searches import finished_experiments

LEAK, NO_SIGNAL = "target_leak", "no_signal"
# These are faults only if they cost score. The others are plain from the loss curve.
_HARMLESS_ALONE = (
    "underfitting",
    "identical_units",
    "dead_units",
    "saturated_units",
    "vanishing_gradients",
)
_RIVALS = 2  # other variants to name in the evidence


@dataclass(frozen=True)
class Explanation:
    """A change that mends a run, with the trials that showed it."""

    before: Run
    after: Run
    hypotheses: tuple[Hypothesis, ...]  # those that it bears out, the main one first
    remedy: Remedy
    rivals: tuple[Run, ...]  # other variants of `before`, which did less


def current_findings(run: Run) -> list[Finding]:
    """Return a run's findings: as experiments left them, or else as the rules give them."""
    if record := finished_experiments(run):
        return TypeAdapter(list[Finding]).validate_python(record.findings)
    return diagnose(run)


def training_fault(run: Run) -> Finding | None:
    """Return the first warning or error of the rules that a change of training could remove."""
    faults = (one for one in diagnose(run) if one.severity != "info")
    return next((one for one in faults if one.code not in (LEAK, NO_SIGNAL)), None)


def is_harmless(fault: Finding, run: Run, reference: Run) -> bool:
    """Return whether the fault is a suspicion that the reference's score does not bear out."""
    costs_score = gap_of(run, reference).is_likely or is_below_guessing(run)
    return fault.code in _HARMLESS_ALONE and not costs_score


def no_signal(run: Run, reference: Run) -> Finding | None:
    """Return the finding that no model beats guessing, if that holds for the reference too."""
    found = next((one for one in diagnose(reference) if one.code == NO_SIGNAL), None)
    if not found or (run.best and run.beats_guessing):
        return None
    guess = score(compare(None, reference).before, leading_metric(reference))
    evidence = (
        f"{_beside_reference(run, reference)} Guessing scores {guess}. Simple models do no better"
        " beyond noise, and a statistical test finds no pattern."
    )
    return replace(found, evidence=evidence, tested=True)


def tested_findings(
    run: Run, subject: Run, reference: Run, explanation: Explanation | None
) -> list[Finding]:
    """Revise the rules' findings for a run. `subject` is the run that stood for it in trials."""
    by_rule, fault = diagnose(run), training_fault(run)
    others = [one for one in by_rule if one != fault and one.code != NO_SIGNAL]
    if nothing_to_learn := no_signal(subject, reference):
        return [nothing_to_learn]
    if explanation and _bears_out(explanation, fault):
        kept = [one for one in others if one.severity != "info" or one.code == LEAK]
        return [_cause_found(fault, explanation, reference), *kept]
    scores = _beside_reference(subject, reference)
    if subject.id != run.id:
        scores = f"It was trained again for this, so these are not the run's own scores. {scores}"
    if fault and is_harmless(fault, subject, reference):
        evidence = f"{fault.evidence} It does no harm that can be measured. {scores}"
        return [*others, replace(fault, severity="info", evidence=evidence)]
    if fault:
        evidence = f"{fault.evidence} No change that was tried removed it. {scores}"
        return [replace(fault, evidence=evidence), *others]
    gap = _gap_found(subject, reference, scores)
    return [gap, *others] if gap.severity != "info" else [*others, gap]


def with_leak_scores(leak: Finding, subject: Run, without: Run) -> Finding:
    """Add this network's score with and without the suspected columns."""
    both = f"{_score(subject)} as it is, and {_score(without)} without"
    return replace(leak, evidence=f"{leak.evidence} This network's {_metric(subject)} is {both}.")


def costly_threshold(run: Run, best: Run, remedy: Remedy) -> Finding | None:
    """Return a note if a run's decision threshold gives far less F1 than `best`'s does."""
    if not ((f1 := compare_f1(run, best)) and f1.matters):
        return None
    return Finding(
        code="decision_threshold",
        severity="info",
        epoch=max(len(run.epochs), 1),
        title="The decision threshold costs F1",
        evidence=f"{_at_threshold(run)} {_at_threshold(best)}",
        cause="A threshold trades precision for recall. The other findings judge the probabilities,"
        " which it leaves alone. Only you can tell whether this trade is the one that you want.",
        remedies=(remedy,),
        tested=True,
    )


def evidence_for(explanation: Explanation) -> str:
    """Return what the change won, and what its rivals did."""
    before, after = explanation.before, explanation.after
    changes = describe_changes(before.settings, after.settings) or "training to the end"
    text = f"Only {changes}: {_metric(after)} {_score(before)} → {_score(after)}"
    if f1 := compare_f1(before, after):
        text += f", F1 {score(f1.before, 'f1')} → {score(f1.after, 'f1')}"
    if not (compare(before, after).is_likely or (f1 and f1.is_likely)) and before.epochs:
        was, now = (number(run.epochs[-1].val_loss) for run in (before, after))
        text += f", last validation loss {was} → {now}"
    for rival in explanation.rivals[:_RIVALS]:
        text += f"; only {describe_changes(before.settings, rival.settings)}: {_score(rival)}"
    return f"{text}."


def _bears_out(explanation: Explanation, fault: Finding | None) -> bool:
    """Whether the change won score, or else removed the fault and did not merely ease it."""
    left = training_fault(explanation.after)
    is_removed = not (fault and left and left.code == fault.code)
    return is_removed or compare(explanation.before, explanation.after).is_likely


def _cause_found(fault: Finding | None, explanation: Explanation, reference: Run) -> Finding:
    """Return the finding for a cause that an experiment bore out."""
    before, named = explanation.before, [one for one in explanation.hypotheses if one.cause]
    fault = fault or _shortfall(before, reference)
    effect = fault.title.rpartition(": ")[2]
    causes = list(dict.fromkeys(one.cause for one in named))
    reasons = dict.fromkeys(one.why for one in explanation.hypotheses)
    other_remedies = (one for one in fault.remedies if one.changes != explanation.remedy.changes)
    remedies = [explanation.remedy, *_untried(explanation, list(other_remedies))]
    return replace(
        fault,
        title=f"{and_joined(causes)}: {effect}" if causes else fault.title,
        evidence=" ".join(
            filter(None, [fault.evidence, evidence_for(explanation), _reference_score(reference)])
        ),
        cause=" ".join(reasons),
        remedies=tuple(one for one in remedies if one.changes),
        tested=True,
    )


def _untried(explanation: Explanation, remedies: Sequence[Remedy]) -> list[Remedy]:
    """Leave out the remedies that were tried and won nothing."""
    failed = [
        rival.settings.flat()
        for rival in explanation.rivals
        if not compare(explanation.before, rival).is_likely
    ]
    return [one for one in remedies if not any(flat | one.changes == flat for flat in failed)]


def _shortfall(run: Run, reference: Run) -> Finding:
    """Return the symptom of a run that trails the reference, though no rule flagged it."""
    fits = bool(run.epochs and reference.best) and leading_metric(run) == run.metric
    fits = fits and run.epochs[-1].train_score > (measured(reference) or 0)
    code = "overfitting" if fits else "underfitting"
    return Finding(code, "warning", max(len(run.epochs), 1), code, "", "")


def _gap_found(run: Run, reference: Run, scores: str) -> Finding:
    """Return how a run with no fault and no known cause stands against the reference."""
    gap = gap_of(run, reference)
    if gap.matters:
        return replace(
            _shortfall(run, reference),
            title="Well behind what the data allows",
            evidence=scores,
            cause="No change that was tried closed most of the gap.",
        )
    title, cause = "As good as a reference network", "Any gap is within the noise of the score."
    if gap.is_clear:
        title, cause = "A little behind a reference network", "The gap is too small to be a fault."
    elif compare(reference, run).is_clear:
        cause = "It is ahead of a plain network with sound settings."
    return Finding("reference", "info", max(len(run.epochs), 1), title, scores, cause, tested=True)


def _beside_reference(run: Run, reference: Run) -> str:
    return f"Its {_metric(run)} is {_score(run)}. {_reference_score(reference)}"


def _reference_score(reference: Run) -> str:
    text = f"A reference network on the same examples reaches {_score(reference)}"
    if baseline := leading_baseline(reference):
        text += f", and {baseline[0]} {score(baseline[1], reference.metric)}"
    return f"{text}."


def _at_threshold(run: Run) -> str:
    metrics = run.metrics
    assert isinstance(metrics, ClassMetrics) and metrics.threshold is not None
    keys = ("f1", "precision", "recall", "accuracy")
    values = ", ".join(f"{metric_name(key)} {score(getattr(metrics, key), key)}" for key in keys)
    return f"A threshold of {figure(metrics.threshold)} gives {values}."


def _metric(run: Run) -> str:
    return f"validation {metric_name(leading_metric(run))}"


def _score(run: Run) -> str:
    value = measured(run)
    return "NaN" if value is None else score(value, leading_metric(run))
