"""Applying the rules to a run."""

from dataclasses import replace

from mlplab.diagnosis.context import EpochState, RunContext
from mlplab.diagnosis.findings import Finding, Remedy
from mlplab.diagnosis.remedies import Offer, combined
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

# A finding is raised at a strength of 1 and stands until it falls under this, as a thermostat
# works, so that evidence near a threshold cannot make it flicker.
RELEASE = 0.6


def diagnose(run: Run) -> list[Finding]:
    """The findings that stand now: the root fault with its symptoms, or else any notes."""
    if not (run.started and run.probes):
        return []
    moments = RunContext(run, run.started.data).moments()
    if faults := _standing(FAULTS, moments):
        root, *rest = (_finding(rule, onset, moments[-1]) for rule, onset in faults)
        symptoms = (
            replace(finding, title=rule.effect.capitalize(), cause=root.cause)
            for (rule, _), finding in zip(faults[1:], rest, strict=True)
        )
        return [replace(root, symptoms=tuple(symptoms)), *data_findings(run)]
    remarks = [_finding(rule, onset, moments[-1]) for rule, onset in _standing(NOTES, moments)]
    return [*data_findings(run), *remarks]


def root_fault(run: Run) -> Finding | None:
    return next((finding for finding in diagnose(run) if finding.severity != "info"), None)


def _standing(rules: tuple[Rule, ...], moments: list[EpochState]) -> list[tuple[Rule, EpochState]]:
    return [(rule, onset) for rule in rules if (onset := _onset(rule, moments))]


def _onset(rule: Rule, moments: list[EpochState]) -> EpochState | None:
    """Where the finding was raised, if it has not been released since."""
    onset = None
    for moment in reversed(moments):
        strength = rule.strength(moment)
        if not strength >= RELEASE:  # NaN is no evidence
            break
        if strength >= 1:
            onset = moment
    return onset


def _finding(rule: Rule, onset: EpochState, now: EpochState) -> Finding:
    causes = [cause for suspect in rule.suspects if (cause := suspect(now))]
    causes = causes or [rule.usual_cause(now)]
    # With several causes at work, mending one would leave the symptom standing.
    cure = combined(*(next(filter(None, cause.offers), None) for cause in causes))
    offers = [cure, *(offer for cause in causes for offer in cause.offers), *rule.offers(now)]
    blowup = now.case.run.blowup if isinstance(rule, stability.NonFinite) else None
    return Finding(
        code=rule.code,
        severity=rule.severity,
        epoch=blowup.epoch if blowup else max(onset.epoch, 1),
        title=f"{causes[0].name}: {rule.effect}",
        evidence=rule.evidence(now),
        cause=" ".join(cause.why for cause in causes),
        remedies=_remedies(now.case, offers),
    )


def _remedies(case: RunContext, offers: list[Offer]) -> tuple[Remedy, ...]:
    remedies: list[Remedy] = []
    for offer in offers:
        if offer and all(offer.changes != remedy.changes for remedy in remedies):
            remedies.append(offer)
    if not case.run.settings.train.changes:
        return tuple(remedies)
    # Steering would be replayed over the remedy, so start from the values that it led to.
    steered = {key: new for key, (_, new) in differences(case.run.settings, case.settings).items()}
    return tuple(replace(remedy, changes=steered | remedy.changes) for remedy in remedies)
