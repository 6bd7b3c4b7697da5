"""Each loss beside its gradient, for the records in `mlplab.model.losses`.

Shapes, with any axes in front so that many batches take one call:

    outputs, targets       [..., outputs, rows]
    labels, row_weights    [..., 1, rows]

A training step calls only `gradient`. Whatever does not depend on the weights is worked out
beforehand by `prepare`, and the loss itself, which only people need, afterwards by `value`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from mlplab.model.tasks import loss_name
from mlplab.runs.events import DataSummary
from mlplab.settings.schema import TrainSettings


@dataclass
class Loss(ABC):
    """The mean loss of a batch, and its gradient with respect to the network's outputs."""

    classes: int  # 0 for regression
    smoothing: float = 0.0
    class_weights: Tensor | None = None  # [classes]

    @abstractmethod
    def prepare(self, labels: Tensor, targets: Tensor, row_weights: Tensor) -> None:
        """Fill `targets` and `row_weights`, in the form that leaves `gradient` least to do."""

    @abstractmethod
    def gradient(self, outputs: Tensor, targets: Tensor, row_weights: Tensor, out: Tensor) -> None:
        """Write the gradient for one batch, [networks, outputs, rows], to `out`."""

    @abstractmethod
    def value(self, outputs: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        """Return each batch's loss, [...]."""

    @abstractmethod
    def targets(self, labels: Tensor) -> Tensor:
        """Return the targets of one example as the formula has them, [..., outputs, 1]."""

    def prepared(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return new `targets` and `row_weights`, for labels that will not change."""
        shape = (*labels.shape[:-2], self.classes or 1, labels.shape[-1])
        targets = torch.empty(shape, device=labels.device)
        row_weights = torch.empty(labels.shape, device=labels.device)
        self.prepare(labels, targets, row_weights)
        return targets, row_weights

    def _fill_one_hot(self, targets: Tensor, labels: Tensor, divisor: float = 1) -> Tensor:
        """Write one-hot targets. Label smoothing moves a little from the true class to all."""
        each = self.smoothing / self.classes
        targets.fill_(each / divisor)
        return targets.scatter_(-2, labels, (1 - self.smoothing + each) / divisor)


class CrossEntropy(Loss):
    """Cross-entropy, −Σ target · log softmax(output), as `torch.nn.CrossEntropyLoss`.

    `prepare` sets `row_weights` to each row's weight in the batch's mean, and `targets` to the
    one-hot target times −row_weights. The gradient, (probability − target) · weight, is then one
    multiply-add.
    """

    def prepare(self, labels: Tensor, targets: Tensor, row_weights: Tensor) -> None:
        rows = labels.shape[-1]
        self._fill_one_hot(targets, labels, divisor=-rows)
        if self.class_weights is None:
            row_weights.fill_(1 / rows)
        else:
            mean_weight = _look_up(self.class_weights, labels).mean(-1, keepdim=True)
            targets.mul_(self.class_weights[:, None]).div_(mean_weight)
            torch.sum(targets, -2, keepdim=True, out=row_weights).neg_()

    def gradient(self, outputs: Tensor, targets: Tensor, row_weights: Tensor, out: Tensor) -> None:
        # Softmax and the logarithm cancel, which leaves probability − target.
        # `targets` is already negated and weighted, so it is added.
        torch.addcmul(targets, torch.softmax(outputs, 1, targets.dtype), row_weights, out=out)

    def value(self, outputs: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        return torch.log_softmax(outputs, -2, targets.dtype).mul_(targets).sum((-2, -1))

    def targets(self, labels: Tensor) -> Tensor:
        return -self.prepared(labels)[0]


class ElementwiseLoss(Loss):
    """The mean over all outputs of a penalty on the error, output − target.

    Targets are the labels for regression, and one-hot for classes. A subclass gives the penalty
    and its slope, and may overwrite the errors that it is passed.
    """

    @abstractmethod
    def penalty(self, errors: Tensor) -> Tensor:
        """Return the loss of each error."""

    @abstractmethod
    def slope(self, errors: Tensor) -> Tensor:
        """Return the derivative of `penalty` at each error."""

    def prepare(self, labels: Tensor, targets: Tensor, row_weights: Tensor) -> None:
        self._fill_targets(targets, labels)
        row_weights.fill_(1 / (targets.shape[-2] * targets.shape[-1]))
        self._weigh_by_class(row_weights, labels)

    def gradient(self, outputs: Tensor, targets: Tensor, row_weights: Tensor, out: Tensor) -> None:
        torch.mul(self.slope(outputs - targets), row_weights, out=out)

    def value(self, outputs: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        errors = outputs - self._fill_targets(torch.empty_like(targets), labels)
        return self._weigh_by_class(self.penalty(errors), labels).mean((-2, -1))

    def targets(self, labels: Tensor) -> Tensor:
        return self._fill_targets(self.prepared(labels)[0], labels)

    def _fill_targets(self, targets: Tensor, labels: Tensor) -> Tensor:
        return self._fill_one_hot(targets, labels) if self.classes else targets.copy_(labels)

    def _weigh_by_class(self, values: Tensor, labels: Tensor) -> Tensor:
        if self.class_weights is None:
            return values
        weights = _look_up(self.class_weights, labels)
        return values.mul_(weights / weights.mean(-1, keepdim=True))


class SquaredError(ElementwiseLoss):
    """error², as `torch.nn.MSELoss`.

    Its slope is linear, so the target's part of it can be prepared, and the gradient is one
    operation instead of three.
    """

    def penalty(self, errors: Tensor) -> Tensor:
        return errors.square_()

    def slope(self, errors: Tensor) -> Tensor:
        return errors.mul_(2)

    def prepare(self, labels: Tensor, targets: Tensor, row_weights: Tensor) -> None:
        super().prepare(labels, targets, row_weights)
        targets.mul_(self.slope(row_weights)).neg_()

    def gradient(self, outputs: Tensor, targets: Tensor, row_weights: Tensor, out: Tensor) -> None:
        torch.addcmul(targets, outputs, row_weights, out=out)


class AbsoluteError(ElementwiseLoss):
    """Mean absolute error, as `torch.nn.L1Loss`."""

    def penalty(self, errors: Tensor) -> Tensor:
        return errors.abs_()

    def slope(self, errors: Tensor) -> Tensor:
        return errors.sign_()


class Huber(ElementwiseLoss):
    """error² / 2 up to an error of 1, and a straight line beyond, as `torch.nn.HuberLoss`."""

    def penalty(self, errors: Tensor) -> Tensor:
        clamped = errors.clamp(-1, 1)
        return errors.sub_(clamped, alpha=0.5).mul_(clamped)

    def slope(self, errors: Tensor) -> Tensor:
        return errors.clamp_(-1, 1)


def _look_up(class_weights: Tensor, labels: Tensor) -> Tensor:
    return class_weights.index_select(0, labels.flatten()).view(labels.shape)


LOSS_CLASSES: dict[str, type[Loss]] = {
    "cross_entropy": CrossEntropy,
    "mse": SquaredError,
    "mae": AbsoluteError,
    "huber": Huber,
}


def loss_for(
    data: DataSummary, train: TrainSettings, device: torch.device, smoothed: bool = True
) -> Loss:
    """Return a run's loss. Validation's is not smoothed, so that it compares between runs."""
    loss = LOSS_CLASSES[loss_name(data.task, train.loss)]
    if not data.classes:
        return loss(classes=0)
    weights = None
    if train.class_weights:
        rarest = 1 / data.train_rows
        weights = torch.tensor([1 / max(s, rarest) for s in data.class_shares], device=device)
    return loss(data.outputs, train.label_smoothing if smoothed else 0.0, weights)
