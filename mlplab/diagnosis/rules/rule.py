"""The base class of the rules."""

from abc import ABC, abstractmethod

from mlplab.diagnosis.causes import Cause, CauseCheck
from mlplab.diagnosis.context import EpochState
from mlplab.diagnosis.findings import Remedy, Severity


class Rule(ABC):
    """A test for one symptom, with its possible causes and its remedies.

    A rule keeps no state, and is applied only if it is in `FAULTS` or `NOTES` in `diagnose.py`.
    """

    code: str
    severity: Severity = "warning"
    effect: str  # the symptom, which ends the title after the cause
    cause_checks: tuple[CauseCheck, ...] = ()  # the most basic first: the first found titles it

    @abstractmethod
    def strength(self, state: EpochState) -> float:
        """Return the evidence divided by its threshold, so that 1 raises the finding.

        Called for every inspected epoch, from 0. To require two conditions, take the `min`.
        """

    @abstractmethod
    def evidence(self, state: EpochState) -> str:
        """Return what was seen, in a sentence or two with numbers."""

    @abstractmethod
    def default_cause(self, state: EpochState) -> Cause:
        """Return the explanation to give when none of `cause_checks` finds a cause."""

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        """Return the remedies that help with the symptom, whatever its cause."""
        return []
