"""Checking a step's goal against a run. The playground and a teacher's table both use this."""

import hashlib
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from mlplab.diagnosis.diagnose import diagnose
from mlplab.diagnosis.findings import Finding
from mlplab.runs.run import Run
from mlplab.settings.conditions import Condition, comparable
from mlplab.settings.lesson_steps import Step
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


class GoalChecker:
    """Checks goals against one ended run. It diagnoses the run at most once."""

    def __init__(self, run: Run) -> None:
        self.run = run
        steered = (change.settings for change in steering_changes(run.settings))
        self._stages = [comparable(settings) for settings in (run.settings, *steered)]

    @cached_property
    def evidence(self) -> Evidence:
        """What is kept of the run if it meets a goal."""
        others = self._stages[0] | {"train.seed": 0}
        group = hashlib.sha256(ascii(others).encode()).hexdigest()[:16]
        return Evidence(self.run.id, self.run.settings.train.seed, group)

    def meets(self, step: Step) -> bool:
        """Whether the run meets a step's goal, within its locks."""
        if not (step.goal and ran_to_end(self.run)) or self.broken_locks(step):
            return False
        return all(self.check(condition).met for condition in step.goal)

    def broken_locks(self, step: Step) -> list[str]:
        """Return the fixed settings that the run changed, at its start or by steering."""
        return list(dict.fromkeys(key for one in self._stages for key in step.changed_keys(one)))

    def check(self, condition: Condition) -> Check:
        """Check one condition. One on a setting must hold all through the run."""
        if checks := [check for one in self._stages if (check := check_settings(condition, one))]:
            return next((check for check in checks if not check.met), checks[0])
        if condition.name == "finding":
            return self._check_findings(condition)
        found = _measure(condition.name, self.run)
        if found is None or (isinstance(found, float) and math.isnan(found)):
            return Check(condition, None, False)
        return Check(condition, found, condition.accepts(found))

    @cached_property
    def _findings(self) -> list[Finding]:
        return diagnose(self.run)

    def _check_findings(self, condition: Condition) -> Check:
        faults = [finding.code for finding in self._findings if finding.severity != "info"]
        codes = {one.code for finding in self._findings for one in (finding, *finding.symptoms)}
        holds = not faults if condition.value == "none" else condition.value in codes
        met = holds == (condition.comparison == "=")
        return Check(condition, faults[0] if faults else "none", met)


def check_settings(condition: Condition, values: dict[str, Any]) -> Check | None:
    """Check one condition against `comparable` settings. Returns None if only a run can tell."""
    hidden = values["model.hidden"]
    if condition.is_setting:
        found = values[condition.name]
    elif condition.name in ("layers", "units"):
        found = len(hidden) if condition.name == "layers" else sum(hidden)
    else:
        return None
    return Check(condition, found, condition.accepts(found))


def largest_group(evidence: Iterable[Evidence]) -> list[Evidence]:
    """Return the most runs that are alike but for their seeds, one for each. Later runs win."""
    groups: dict[str, dict[int, Evidence]] = {}
    for one in reversed(list(evidence)):
        groups.setdefault(one.group, {}).setdefault(one.seed, one)
    return max((list(group.values()) for group in groups.values()), key=len, default=[])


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
