"""What every rule provides."""

from abc import ABC, abstractmethod

from mlplab.diagnosis.causes import Cause, Suspect
from mlplab.diagnosis.findings import Severity
from mlplab.diagnosis.moments import Moment
from mlplab.diagnosis.remedies import Offer


class Rule(ABC):
    code: str
    severity: Severity = "warning"
    effect: str  # ends the title, after the cause
    suspects: tuple[Suspect, ...] = ()  # the most basic first

    @abstractmethod
    def strength(self, now: Moment) -> float:
        """The evidence over its threshold: 1 raises the finding. For "and", take the `min`."""

    @abstractmethod
    def evidence(self, now: Moment) -> str: ...

    @abstractmethod
    def usual_cause(self, now: Moment) -> Cause:
        """The explanation when there is no evidence against any suspect."""

    def offers(self, now: Moment) -> list[Offer]:
        """What helps with the symptom, whatever its cause."""
        return []
