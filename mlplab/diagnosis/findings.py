"""What a diagnosis says."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

Severity = Literal["info", "warning", "error"]


@dataclass(frozen=True)
class Remedy:
    title: str  # what to change, from what to what
    changes: dict[str, Any]  # by dotted key, ready for `settings.edit.change`


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    epoch: int  # where it began
    title: str
    evidence: str  # what was seen, in numbers
    cause: str  # why it happens
    remedies: tuple[Remedy, ...] = ()
    symptoms: tuple["Finding", ...] = ()  # other findings that this one explains


def all_remedies(findings: Iterable[Finding]) -> list[Remedy]:
    return [remedy for finding in findings for remedy in finding.remedies]
