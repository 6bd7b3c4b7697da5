"""What training minimises, beside its gradient.

Outputs are [..., outputs, rows] and labels [..., 1, rows], with any axes in front, so that the
targets and the scores of many batches take one call.
"""

from typing import Protocol

import torch
from torch import Tensor

from mlplab.runs.events import DataSummary
from mlplab.settings.schema import Train


class Objective(Protocol):
    def prepare(self, labels: Tensor, targets: Tensor, shares: Tensor) -> None:
        """Fill `shares`, each row's part in its batch's loss, and `targets`, what the row should
        output times −share. These leave `gradient` the least to do."""

    def gradient(self, outputs: Tensor, targets: Tensor, shares: Tensor, out: Tensor) -> None: ...

    def measure(self, outputs: Tensor, labels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Each batch's loss, and its merit: a mean over rows that `score` makes readable."""

    def score(self, merit: float, label_variance: float) -> float: ...


class CrossEntropy:
    """−Σ target · log softmax(output), as `torch.nn.CrossEntropyLoss` smooths and weights it."""

    def __init__(self, smoothing: float = 0.0, class_weights: Tensor | None = None) -> None:
        self.smoothing = smoothing
        self.class_weights = class_weights

    def prepare(self, labels: Tensor, targets: Tensor, shares: Tensor) -> None:
        classes, rows = targets.shape[-2:]
        spread = self.smoothing / classes
        targets.fill_(-spread / rows).scatter_(-2, labels, -(1 - self.smoothing + spread) / rows)
        if self.class_weights is None:
            shares.fill_(1 / rows)
        else:
            weights = self.class_weights.index_select(0, labels.flatten())
            mean_weight = weights.view(labels.shape).mean(-1, keepdim=True)
            targets.mul_(self.class_weights[:, None]).div_(mean_weight)
            torch.sum(targets, -2, keepdim=True, out=shares).neg_()

    def gradient(self, outputs: Tensor, targets: Tensor, shares: Tensor, out: Tensor) -> None:
        """Softmax and the logarithm cancel, leaving probability − target."""
        torch.addcmul(targets, torch.softmax(outputs, 1, targets.dtype), shares, out=out)

    def measure(self, outputs: Tensor, labels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        loss = torch.log_softmax(outputs, -2, targets.dtype).mul_(targets).sum((-2, -1))
        # Quicker than argmax, and fair to ties: k equal guesses earn 1/k.
        guessed = torch.eq(outputs, outputs.amax(-2, keepdim=True), out=torch.empty_like(targets))
        right = guessed.gather(-2, labels).div_(guessed.sum(-2, keepdim=True))
        return loss, right.mean((-2, -1))

    def score(self, merit: float, label_variance: float) -> float:
        return merit


class SquaredError:
    """The mean of (output − label)², scored as R²: the share of the variance explained."""

    def prepare(self, labels: Tensor, targets: Tensor, shares: Tensor) -> None:
        share = 2 / labels.shape[-1]  # the 2 comes down from the square
        shares.fill_(share)
        torch.mul(labels, -share, out=targets)

    def gradient(self, outputs: Tensor, targets: Tensor, shares: Tensor, out: Tensor) -> None:
        """2 · (output − label)."""
        torch.addcmul(targets, outputs, shares, out=out)

    def measure(self, outputs: Tensor, labels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        loss = (outputs - labels).square_().mean((-2, -1))
        return loss, loss

    def score(self, merit: float, label_variance: float) -> float:
        return 1 - merit / label_variance if label_variance else float("nan")


def objective_for(
    data: DataSummary, train: Train, device: torch.device, smoothed: bool = True
) -> Objective:
    """Validation is not smoothed, so that its loss compares between runs."""
    if data.task == "regression":
        return SquaredError()
    weights = None
    if train.class_weights:
        rarest = 1 / data.train_rows
        weights = torch.tensor([1 / max(s, rarest) for s in data.class_shares], device=device)
    return CrossEntropy(train.label_smoothing if smoothed else 0.0, weights)


def prepared(objective: Objective, labels: Tensor, outputs: int) -> tuple[Tensor, Tensor]:
    """New `targets` and `shares` for labels that will not change."""
    targets = torch.empty(*labels.shape[:-2], outputs, labels.shape[-1], device=labels.device)
    shares = torch.empty(labels.shape, device=labels.device)
    objective.prepare(labels, targets, shares)
    return targets, shares
