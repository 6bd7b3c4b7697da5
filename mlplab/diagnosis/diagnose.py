"""Applies the rules to a run, and builds its findings."""

from collections.abc import Sequence
from dataclasses import replace

from mlplab.diagnosis.causes import weighed
from mlplab.diagnosis.causes.cause import CERTAIN, LIKELY, Cause
from mlplab.diagnosis.context import EpochState, RunContext
from mlplab.diagnosis.findings import Finding, Remedy
from mlplab.diagnosis.remedies import combined
from mlplab.diagnosis.rules import fit, layers, notes, stability
from mlplab.diagnosis.rules.data import data_findings, no_signal
from mlplab.diagnosis.rules.rule import Rule
from mlplab.diagnosis.wording import uncapitalized
from mlplab.runs.run import Run

# Each fault can bring on those below it, so the first that stands is the root.
FAULTS: tuple[Rule, ...] = (
    layers.ExplodingGradients(),
    stability.NonFinite(),
    stability.Diverging(),
    layers.IdenticalUnits(),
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
    notes.UnusualSetting(),
    notes.WeakFeatures(),
    notes.ValidationAhead(),
)

# A finding is raised at a strength of 1 and stands until it falls under this (hysteresis),
# so that evidence near a threshold cannot make it flicker.
RELEASE = 0.6
MOST_CAUSES = 3  # that a finding names
MOST_CHANGES = 3  # in one remedy for several causes


def diagnose(run: Run) -> list[Finding]:
    """Return the current findings: the root fault with its symptoms, or else any notes.

    Findings about the data are included either way.
    """
    if not (run.started and run.probes):
        return []
    states = RunContext(run, run.started.data).states()
    state, standing = states[-1], _standing(FAULTS, states)
    faults = [(rule, onset) for rule, onset in standing if rule.severity(state) != "info"]
    is_broken = any(isinstance(rule, stability.Diverging) for rule, _ in faults)
    if not is_broken and (root := no_signal(state)):
        # With nothing to learn, no fault does harm, and one answer for all is the best there is.
        memorising = [one for one in faults if isinstance(one[0], fit.Overfitting)]
        return [replace(root, symptoms=_symptoms(root, memorising, state))]
    about_data = data_findings(state)
    if faults:
        root = _finding(*faults[0], state, also=[rule for rule, _ in faults[1:]])
        return [replace(root, symptoms=_symptoms(root, faults[1:], state)), *about_data]
    standing_notes = [_finding(*one, state) for one in (*standing, *_standing(NOTES, states))]
    return sorted([*about_data, *standing_notes], key=lambda finding: finding.severity == "info")


def root_fault(run: Run) -> Finding | None:
    """Return the first warning or error, or None for a healthy run."""
    return next((finding for finding in diagnose(run) if finding.severity != "info"), None)


def suspects(run: Run) -> list[Cause]:
    """Return every cause with evidence in the run's last state, the most likely first.

    They are listed whether or not a symptom stands, so some may do no harm.
    """
    if not (run.started and run.probes):
        return []
    states = RunContext(run, run.started.data).states()
    rules = [rule for rule, _ in _standing(FAULTS, states)]
    explaining = _causes(rules, states[-1])
    return explaining + [cause for cause in weighed(states[-1]) if cause not in explaining]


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


def _causes(rules: Sequence[Rule], state: EpochState) -> list[Cause]:
    """Return the causes of these symptoms, the likely ones first, and otherwise in their order."""
    by_name = {cause.name: cause for rule in rules for cause in rule.causes(state)}
    return sorted(by_name.values(), key=lambda cause: cause.weight < LIKELY)


def _finding(
    rule: Rule, onset: EpochState, state: EpochState, also: Sequence[Rule] = ()
) -> Finding:
    """Build a rule's finding. `also` are the symptoms under it, whose causes need mending too."""
    own = rule.causes(state)
    # The root's own cause titles it, even if one of a later symptom is surer.
    causes = own[:1] + [cause for cause in _causes([rule, *also], state) if cause not in own[:1]]
    causes = causes[:MOST_CAUSES] if own else []
    likely = [cause for cause in causes if cause.weight >= LIKELY or cause is causes[0]]
    if causes and causes[0].weight == CERTAIN:
        causes = likely
    is_sure = bool(causes) and causes[0].weight >= LIKELY
    # With several causes at work, mending one would leave the symptom standing.
    candidates = [_joint_remedy(likely if is_sure else causes)]
    candidates += [remedy for cause in causes for remedy in cause.remedies]
    textbook_cause = rule.usual_causes[0](state) if rule.usual_causes else None
    if not is_sure or textbook_cause == causes[0]:
        candidates += rule.general_remedies(state)
    blowup = state.context.run.blowup if isinstance(rule, stability.NonFinite) else None
    return Finding(
        code=rule.code,
        severity=rule.severity(state),
        epoch=blowup.epoch if blowup else max(onset.epoch, 1),
        title=_title(rule, causes),
        evidence=rule.evidence(state),
        cause=_explanation(rule, causes),
        remedies=_distinct_remedies(state.context, candidates),
    )


def _title(rule: Rule, causes: list[Cause]) -> str:
    """Return "Cause: effect", with any doubt about the cause."""
    if not causes:
        return f"Cause not found: {rule.effect}"
    doubt = "" if causes[0].weight >= LIKELY else " (possibly)"
    return f"{causes[0].name}{doubt}: {rule.effect}"


def _explanation(rule: Rule, causes: list[Cause]) -> str:
    """Give the likely causes, and then those that are only possible, marked as such."""
    if not causes:
        return f"No setting stands out. The usual causes are {rule.in_general}."
    sentences = [cause.why for cause in causes if cause.weight >= LIKELY]
    for why in (cause.why for cause in causes if cause.weight < LIKELY):
        opening = "Also possible" if sentences else "No setting stands out, but this is possible"
        sentences.append(f"{opening}: {uncapitalized(why)}")
    return " ".join(sentences)


def _joint_remedy(causes: list[Cause]) -> Remedy | None:
    """Return the first remedies of as many of the causes as a few changes can undo."""
    joint = None
    for cause in causes:
        more = combined(joint, cause.first_remedy)
        if not joint or (more and len(more.changes) <= MOST_CHANGES):
            joint = more
    return joint


def _symptoms(
    root: Finding, faults: list[tuple[Rule, EpochState]], state: EpochState
) -> tuple[Finding, ...]:
    """Return the findings that the root explains, titled by their symptoms alone."""
    return tuple(
        replace(_finding(rule, onset, state), title=_capitalized(rule.effect), cause=root.cause)
        for rule, onset in faults
    )


def _capitalized(words: str) -> str:
    return words[0].upper() + words[1:]


def _distinct_remedies(context: RunContext, candidates: list[Remedy | None]) -> tuple[Remedy, ...]:
    """Return the candidates that apply, in order and without repeats."""
    remedies: list[Remedy] = []
    steered = context.steered
    for candidate in candidates:
        if candidate and all(candidate.changes != remedy.changes for remedy in remedies):
            remedies.append(candidate)
    return tuple(replace(one, changes=steered | one.changes) for one in remedies)
