"""Formats the numbers that findings quote."""

from mlplab.diagnosis.context import EpochState, RunContext
from mlplab.formatting import figure


def fraction(value: float) -> str:
    """Format a fraction as a percentage, or as "1/N" when it is under 1%."""
    if value >= 0.01:
        return f"{min(value, 1):.0%}"
    if value > 1e-6:
        return f"1/{figure(1 / value)}"
    return "under a millionth" if value else "none"


def score(context: RunContext, value: float) -> str:
    """Format a score with the name of the run's metric."""
    return f"R² {figure(value)}" if context.run.metric == "r2" else f"{value:.0%} accuracy"


def against_guessing(state: EpochState) -> str:
    """Return a sentence that compares the training loss with that of guessing."""
    guess = figure(state.context.train_trivial_loss)
    return f"The training loss is {figure(state.train_loss)}; guessing would give {guess}."
