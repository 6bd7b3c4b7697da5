"""What every rule provides."""

from abc import ABC, abstractmethod

from mlplab.diagnosis.causes import Cause, CauseCheck
from mlplab.diagnosis.context import EpochState
from mlplab.diagnosis.findings import Severity
from mlplab.diagnosis.remedies import Offer


class Rule(ABC):
    code: str
    severity: Severity = "warning"
    effect: str  # ends the title, after the cause
    suspects: tuple[CauseCheck, ...] = ()  # the most basic first

    @abstractmethod
    def strength(self, now: EpochState) -> float:
        """The evidence over its threshold: 1 raises the finding. For "and", take the `min`."""

    @abstractmethod
    def evidence(self, now: EpochState) -> str: ...

    @abstractmethod
    def usual_cause(self, now: EpochState) -> Cause:
        """The explanation when there is no evidence against any suspect."""

    def offers(self, now: EpochState) -> list[Offer]:
        """What helps with the symptom, whatever its cause."""
        return []
