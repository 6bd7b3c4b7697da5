"""What a cause is."""

from collections.abc import Callable
from enum import Flag, auto
from typing import NamedTuple

from mlplab.diagnosis.context import EpochState
from mlplab.diagnosis.findings import Remedy

# How much a cause's evidence weighs.
CERTAIN = 3  # such a setting nearly always does harm
LIKELY = 2  # it is outside the usual range, or the run shows its mark
POSSIBLE = 1  # it is usual enough, but sometimes to blame


class Harm(Flag):
    """The ways in which a cause can spoil a run. Each symptom shows one or more of them."""

    INSTABILITY = auto()  # steps that overshoot
    POOR_FIT = auto()  # learning that is slow, or stops short
    MEMORISING = auto()
    ANY = INSTABILITY | POOR_FIT | MEMORISING


class Cause(NamedTuple):
    """One explanation of a symptom, with the remedies that undo it."""

    name: str  # begins the finding's title
    why: str
    remedies: tuple[Remedy | None, ...]  # the best first; None where one does not apply to the run
    weight: int = LIKELY
    harm: Harm = Harm.POOR_FIT

    @property
    def first_remedy(self) -> Remedy | None:
        """The best remedy that applies to the run."""
        return next((remedy for remedy in self.remedies if remedy), None)


CauseCheck = Callable[[EpochState], Cause | None]
