"""Checking a step's goal against a run. The playground and a teacher's table both use this."""

import hashlib
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from mlplab.diagnosis.diagnose import diagnose
from mlplab.runs.run import Run
from mlplab.settings.conditions import Condition, comparable
from mlplab.settings.lesson_steps import Step, changed_keys
from mlplab.settings.schema import Settings
from mlplab.settings.steering import steering_changes


class Check(NamedTuple):
    """One condition of a goal, as a run or some settings stand against it."""

    condition: Condition
    found: Any  # None if the run has no such measure, as a regression has no accuracy
    met: bool


class Evidence(NamedTuple):
    """A run that met a step's goal."""

    run: str  # its id
    seed: int
    group: str  # the same for runs that differ only in their seeds


def ran_to_end(run: Run) -> bool:
    """Whether a run can meet goals. A stopped one cannot, or stopping would give any low score."""
    return run.status in ("finished", "diverged") and run.started is not None


def meets(step: Step, run: Run) -> bool:
    """Whether a run meets a step's goal, within its locks."""
    if not (step.goal and ran_to_end(run)) or broken_locks(step, run):
        return False
    return all(check_run(condition, run).met for condition in step.goal)


def broken_locks(step: Step, run: Run) -> list[str]:
    """Return the settings that a run changed, at its start or by steering, and should not have."""
    return list(dict.fromkeys(key for stage in _stages(run) for key in changed_keys(step, stage)))


def check_run(condition: Condition, run: Run) -> Check:
    """Check one condition against an ended run. One on a setting must hold all through the run."""
    if checks := [check for stage in _stages(run) if (check := check_settings(condition, stage))]:
        return next((check for check in checks if not check.met), checks[0])
    if condition.name == "finding":
        return _check_findings(condition, run)
    found = _measure(condition.name, run)
    if found is None or (isinstance(found, float) and math.isnan(found)):
        return Check(condition, None, False)
    return Check(condition, found, condition.accepts(found))


def check_settings(condition: Condition, settings: Settings) -> Check | None:
    """Check one condition against settings alone. Returns None if only a run can tell."""
    hidden = settings.model.hidden
    if condition.is_setting:
        found = comparable(settings)[condition.name]
    elif condition.name in ("layers", "units"):
        found = len(hidden) if condition.name == "layers" else sum(hidden)
    else:
        return None
    return Check(condition, found, condition.accepts(found))


def evidence_of(run: Run) -> Evidence:
    """Return what is kept of a run that met a goal."""
    others = comparable(run.settings) | {"train.seed": 0}
    group = hashlib.sha256(ascii(others).encode()).hexdigest()[:16]
    return Evidence(run.id, run.settings.train.seed, group)


def largest_group(evidence: Iterable[Evidence]) -> list[Evidence]:
    """Return the most runs that are alike but for their seeds, one for each. Later runs win."""
    groups: dict[str, dict[int, Evidence]] = {}
    for one in reversed(list(evidence)):
        groups.setdefault(one.group, {}).setdefault(one.seed, one)
    return list(max(groups.values(), key=len, default={}).values())


def _stages(run: Run) -> list[Settings]:
    return [run.settings, *(change.settings for change in steering_changes(run.settings))]


def _check_findings(condition: Condition, run: Run) -> Check:
    findings = diagnose(run)
    faults = [finding.code for finding in findings if finding.severity != "info"]
    codes = {one.code for finding in findings for one in (finding, *finding.symptoms)}
    holds = not faults if condition.value == "none" else condition.value in codes
    return Check(condition, faults[0] if faults else "none", holds == (condition.comparison == "="))


def _measure(name: str, run: Run) -> Any:
    last = run.epochs[-1] if run.epochs else None
    match name:
        case "status":
            return run.status
        case "epochs":
            return len(run.epochs)
        case "parameters":
            return run.started and run.started.parameters
        case "accuracy" | "r2":
            return run.best.val_score if run.best and run.metric == name else None
        case "val_loss":
            return run.best and run.best.val_loss
        case "train_loss":
            return last and last.train_loss
        case "gap":
            return last and last.val_loss - last.train_loss
        case "last_lr":
            return last and last.lr
        case "dead_units":
            hidden = run.probes[-1].layers[:-1] if run.probes else []
            return max((layer.dead for layer in hidden), default=None)
        case _:
            return getattr(run.metrics, name, None)
