"""Words for findings. Their numbers are formatted as in the table of epochs beside them."""

from collections.abc import Sequence

from mlplab import formatting
from mlplab.diagnosis.context import EpochState, RunContext
from mlplab.formatting import figure, number
from mlplab.runs.events import Epoch


def fraction(value: float) -> str:
    """Format a fraction as a percentage, or as "1/N" when it is under 1%."""
    if value >= 0.01:
        return f"{min(value, 1):.0%}"
    if value > 1e-6:
        return f"1/{figure(1 / value)}"
    return "under a millionth" if value else "none"


def score(context: RunContext, value: float) -> str:
    """Format a score with the name of the run's metric."""
    text = formatting.score(value, context.run.metric)
    return f"R² {text}" if context.run.metric == "r2" else f"{text} accuracy"


def uncapitalized(words: str) -> str:
    """Return a title or a sentence with a small first letter."""
    return words[:1].lower() + words[1:]


def and_joined(titles: Sequence[str]) -> str:
    """Join titles into one: "Lower the rate, and add a layer"."""
    return ", and ".join([*titles[:1], *map(uncapitalized, titles[1:])])


def both_scores(context: RunContext, epoch: Epoch) -> str:
    """Return a sentence with one epoch's training and validation scores."""
    return (
        f"At epoch {epoch.epoch} the network has {score(context, epoch.train_score)} in training"
        f" and {formatting.score(epoch.val_score, context.run.metric)} in validation, with losses"
        f" of {number(epoch.train_loss)} and {number(epoch.val_loss)}."
    )


def against_baseline(context: RunContext) -> str:
    """Return a sentence on what the best simple model reaches."""
    assert context.best_baseline
    name, baseline = context.best_baseline
    return (
        f"On the same validation set, {name} reaches {score(context, baseline.score)}, with a loss"
        f" of {number(baseline.loss)}."
    )


def against_guessing(state: EpochState) -> str:
    """Return a sentence that compares one epoch's training loss with that of guessing."""
    guess = f"guessing would give {figure(state.context.train_trivial_loss)}"
    if not state.epoch:
        return f"Before any step the loss was {number(state.train_loss)}; {guess}."
    loss = number(state.latest.train_loss)
    return f"At epoch {state.epoch} the training loss is {loss}; {guess}."
