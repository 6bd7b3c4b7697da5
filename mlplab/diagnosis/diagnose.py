"""Applies the rules to a run, and builds its findings."""

from dataclasses import replace

from mlplab.diagnosis.causes import CHECKS, Cause
from mlplab.diagnosis.context import EpochState, RunContext
from mlplab.diagnosis.findings import Finding, Remedy
from mlplab.diagnosis.remedies import combined
from mlplab.diagnosis.rules import fit, layers, notes, stability
from mlplab.diagnosis.rules.data import data_findings
from mlplab.diagnosis.rules.rule import Rule
from mlplab.runs.run import Run
from mlplab.settings.edit import differences

# Each fault can bring on those below it, so the first that stands is the root.
FAULTS: tuple[Rule, ...] = (
    layers.ExplodingGradients(),
    stability.NonFinite(),
    stability.Diverging(),
    layers.SaturatedUnits(),
    layers.VanishingGradients(),
    layers.DeadUnits(),
    stability.Oscillation(),
    fit.Overfitting(),
    fit.Underfitting(),
)
NOTES: tuple[Rule, ...] = (
    notes.UnscaledData(),
    notes.LinearStack(),
    notes.WeakFeatures(),
    notes.ValidationAhead(),
)

# A finding is raised at a strength of 1 and stands until it falls under this (hysteresis),
# so that evidence near a threshold cannot make it flicker.
RELEASE = 0.6


def diagnose(run: Run) -> list[Finding]:
    """Return the current findings: the root fault with its symptoms, or else any notes.

    Findings about the data are included either way.
    """
    if not (run.started and run.probes):
        return []
    states = RunContext(run, run.started.data).states()
    if faults := _standing(FAULTS, states):
        root, *rest = (_finding(rule, onset, states[-1]) for rule, onset in faults)
        symptoms = (
            replace(finding, title=rule.effect[0].upper() + rule.effect[1:], cause=root.cause)
            for (rule, _), finding in zip(faults[1:], rest, strict=True)
        )
        return [replace(root, symptoms=tuple(symptoms)), *data_findings(run)]
    standing_notes = [_finding(rule, onset, states[-1]) for rule, onset in _standing(NOTES, states)]
    return [*data_findings(run), *standing_notes]


def root_fault(run: Run) -> Finding | None:
    """Return the first warning or error, or None for a healthy run."""
    return next((finding for finding in diagnose(run) if finding.severity != "info"), None)


def suspects(run: Run) -> list[Cause]:
    """Return every cause with evidence in the run's last state, the most likely first.

    They are listed whether or not a symptom stands, so some may do no harm.
    """
    if not (run.started and run.probes):
        return []
    state = RunContext(run, run.started.data).states()[-1]
    return [cause for check in CHECKS if (cause := check(state))]


def _standing(rules: tuple[Rule, ...], states: list[EpochState]) -> list[tuple[Rule, EpochState]]:
    """Return each rule whose finding stands now, with the state at which it was raised."""
    return [(rule, onset) for rule in rules if (onset := _onset(rule, states))]


def _onset(rule: Rule, states: list[EpochState]) -> EpochState | None:
    """Return the state at which the finding was raised, if it has not been released since."""
    onset = None
    for state in reversed(states):
        strength = rule.strength(state)
        if not strength >= RELEASE:  # NaN is no evidence
            break
        if strength >= 1:
            onset = state
    return onset


def _finding(rule: Rule, onset: EpochState, state: EpochState) -> Finding:
    """Build a rule's finding from every cause that has evidence, or else its default cause."""
    causes = [cause for check in rule.cause_checks if (cause := check(state))]
    causes = causes or [rule.default_cause(state)]
    # With several causes at work, mending one would leave the symptom standing.
    candidates = [combined(*(cause.first_remedy for cause in causes))]
    for cause in causes:
        candidates += cause.remedies
    candidates += rule.general_remedies(state)
    blowup = state.context.run.blowup if isinstance(rule, stability.NonFinite) else None
    return Finding(
        code=rule.code,
        severity=rule.severity,
        epoch=blowup.epoch if blowup else max(onset.epoch, 1),
        title=f"{causes[0].name}: {rule.effect}",
        evidence=rule.evidence(state),
        cause=" ".join(cause.why for cause in causes),
        remedies=_distinct_remedies(state.context, candidates),
    )


def _distinct_remedies(context: RunContext, candidates: list[Remedy | None]) -> tuple[Remedy, ...]:
    """Return the candidates that apply, in order and without repeats."""
    remedies: list[Remedy] = []
    for candidate in candidates:
        if candidate and all(candidate.changes != remedy.changes for remedy in remedies):
            remedies.append(candidate)
    if not context.run.settings.train.changes:
        return tuple(remedies)
    # Steering would be replayed over the remedy, so start from the values that it led to.
    steered = {
        key: new for key, (_, new) in differences(context.run.settings, context.settings).items()
    }
    return tuple(replace(remedy, changes=steered | remedy.changes) for remedy in remedies)
