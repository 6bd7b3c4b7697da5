"""The score of each task: accuracy for classes, and R² for regression.

R² is not a mean over rows, so it cannot be averaged over batches. Each batch therefore yields a
metric that can be, and `score` turns the average into the score.
"""

import math

import torch
from torch import Tensor


def batch_metric(outputs: Tensor, labels: Tensor, log_spread: float = 0.0) -> Tensor:
    """Return each batch's accuracy, or for regression its mean squared error.

    `outputs` is [..., outputs, rows], `labels` is [..., 1, rows], and the result is [...].
    """
    if labels.is_floating_point():
        errors = unlogged(outputs, log_spread) - unlogged(labels, log_spread)
        return errors.square_().mean((-2, -1))
    # Quicker than argmax, and fair to ties: k equal guesses earn 1/k.
    guessed = torch.empty_like(outputs, dtype=torch.get_default_dtype())
    torch.eq(outputs, outputs.amax(-2, keepdim=True), out=guessed)
    return guessed.gather(-2, labels).div_(guessed.sum(-2, keepdim=True)).mean((-2, -1))


def unlogged(values: Tensor, log_spread: float) -> Tensor:
    """Undo a target's logarithm, so that R² is of the target itself.

    `log_spread` is what the logarithms were divided by, or 0 if none was taken. R² needs no more,
    since it does not change with the target's offset or unit.
    """
    return (values.float() * log_spread).exp() if log_spread else values


def score(metric: float, label_variance: float | None) -> float:
    """Return the score from the mean of `batch_metric`. Classes have no `label_variance`."""
    if label_variance is None:
        return metric
    return 1 - metric / label_variance if label_variance else math.nan
