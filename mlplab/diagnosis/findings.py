"""The results of a diagnosis: findings and their remedies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

Severity = Literal["info", "warning", "error"]


@dataclass(frozen=True)
class Remedy:
    """A change of settings that may remove a finding."""

    title: str  # what to change, from what to what
    changes: dict[str, Any]  # by dotted key, ready for `settings.edit.change`


@dataclass(frozen=True)
class Finding:
    """One thing found in a run: what was seen, why it happens, and what to change."""

    code: str
    severity: Severity
    epoch: int  # where it began
    title: str
    evidence: str  # what was seen, in numbers
    cause: str  # why it happens
    remedies: tuple[Remedy, ...] = ()
    symptoms: tuple["Finding", ...] = ()  # other findings that this one explains
    tested: bool = False  # whether an experiment bore its cause out


def all_remedies(findings: Iterable[Finding]) -> list[Remedy]:
    """Return the remedies of all the findings, in order."""
    return [remedy for finding in findings for remedy in finding.remedies]
