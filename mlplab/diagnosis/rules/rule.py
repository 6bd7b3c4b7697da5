"""The base class of the rules."""

from abc import ABC, abstractmethod

from mlplab.diagnosis.causes import weighed
from mlplab.diagnosis.causes.cause import Cause, CauseCheck, Harm
from mlplab.diagnosis.context import EpochState
from mlplab.diagnosis.findings import Remedy, Severity


class Rule(ABC):
    """A test for one symptom. Its causes are weighed apart from it, in `causes`.

    A rule keeps no state, and is applied only if it is in `FAULTS` or `NOTES` in `diagnose.py`.
    """

    code: str
    effect: str  # the symptom, which ends the title after the cause
    harm: Harm  # any cause that can do this is weighed
    # These go ahead of other causes. The first is the one that `general_remedies` are made for.
    usual_causes: tuple[CauseCheck, ...] = ()
    in_general = ""  # the usual causes in words, for a run with evidence of none

    @abstractmethod
    def strength(self, state: EpochState) -> float:
        """Return the evidence divided by its threshold, so that 1 raises the finding.

        Called for every inspected epoch, from 0. To require two conditions, take the `min`.
        """

    @abstractmethod
    def evidence(self, state: EpochState) -> str:
        """Return what was seen, in a sentence or two with the numbers of `state.latest`."""

    def causes(self, state: EpochState) -> list[Cause]:
        """Return the causes that have evidence and could explain it, the most likely first."""
        return weighed(state, self.harm, self.usual_causes)

    def general_remedies(self, state: EpochState) -> list[Remedy | None]:
        """Return the troubleshooting table's remedies for the symptom."""
        return []

    def severity(self, state: EpochState) -> Severity:
        """Return how serious the finding is, as the run stands."""
        return "warning"
