"""Numbers as the findings quote them."""

from mlplab.diagnosis.context import EpochState, RunContext
from mlplab.formatting import figure


def fraction(share: float) -> str:
    if share >= 0.01:
        return f"{min(share, 1):.0%}"
    return f"1/{figure(1 / share)}" if share > 1e-6 else "under a millionth" if share else "none"


def score(case: RunContext, value: float) -> str:
    return f"R² {figure(value)}" if case.run.metric == "r2" else f"{value:.0%} accuracy"


def against_guessing(now: EpochState) -> str:
    guess = figure(now.case.train_guess)
    return f"The training loss is {figure(now.train)}; guessing would give {guess}."
