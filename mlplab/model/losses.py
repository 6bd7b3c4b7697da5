"""The losses: what the settings, `predict`, the diagnosis and the exported script know about each.

To add one, add its record here and its value and gradient to `mlplab/nn/losses.py`.
"""

from collections.abc import Callable
from typing import NamedTuple


class LossSpec(NamedTuple):
    """One loss function, as `torch.nn` defines it with its default arguments."""

    summary: str  # what it is, in the few words that fit beside its name in a list
    title: str  # for people
    torch_name: str  # its class in torch.nn
    # The loss of one error, output − target, for a loss that takes each output on its own. For
    # classes the targets are then one-hot. Cross-entropy has none: it takes the outputs as logits.
    penalty: Callable[[float], float] | None = None

    @property
    def takes_logits(self) -> bool:
        """Whether the loss applies softmax to the outputs itself."""
        return self.penalty is None


LOSSES = {
    "cross_entropy": LossSpec(
        "Softmax, then -log of the true class's probability", "cross-entropy", "CrossEntropyLoss"
    ),
    "mse": LossSpec(
        "Mean squared error", "mean squared error", "MSELoss", lambda error: error * error
    ),
    "mae": LossSpec(
        "Mean absolute error: outliers count for less", "mean absolute error", "L1Loss", abs
    ),
    "huber": LossSpec(
        "Squared for small errors, absolute for large ones",
        "Huber loss",
        "HuberLoss",
        lambda error: error * error / 2 if abs(error) < 1 else abs(error) - 0.5,
    ),
}
