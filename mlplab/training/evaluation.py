"""Evaluating a network without training it: its outputs, its scores and its errors."""

import math

import numpy as np
import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.nn.losses import Loss
from mlplab.nn.network import ForwardBackward, Network, Workspace
from mlplab.nn.scores import batch_metric, score
from mlplab.runs.events import Confusion, Residuals, Score
from mlplab.training.examples import Examples
from mlplab.training.sizes import EVALUATION_ROWS

_RESIDUAL_POINTS = 300  # as many as a chart in a terminal can tell apart


class Predictor:
    """Computes the outputs for fixed inputs, [networks, outputs, rows], at the current weights."""

    def __init__(self, network: Network, inputs: Tensor) -> None:
        # Fewer rows at a time for a larger stack, so that its signals stay in the cache.
        pieces = inputs.split(max(256, EVALUATION_ROWS // network.networks))
        workspaces = {rows: Workspace(network, rows) for rows in {len(piece) for piece in pieces}}
        self.passes = [
            ForwardBackward(workspaces[len(piece)], piece.T.expand(network.networks, -1, -1))
            for piece in pieces
        ]

    def __call__(self) -> Tensor:
        return torch.cat([layers.forward().clone() for layers in self.passes], dim=2)


class Scorer:
    """Measures the loss and the score of any outputs, against fixed labels."""

    def __init__(self, loss: Loss, examples: Examples) -> None:
        self.loss, self.variance = loss, examples.label_variance
        self.labels = examples.labels.view(1, 1, -1)
        self.targets, _ = loss.prepared(self.labels)

    def __call__(self, outputs: Tensor) -> list[Score]:
        """Score outputs of [networks, outputs, rows], with one result for each network."""
        labels, targets = (t.expand(len(outputs), -1, -1) for t in (self.labels, self.targets))
        measured = [self.loss.value(outputs, labels, targets), batch_metric(outputs, labels)]
        losses, metrics = torch.stack(measured).tolist()
        return [
            Score(loss=loss, score=score(metric, self.variance))
            for loss, metric in zip(losses, metrics, strict=True)
        ]


def validation_errors(outputs: Tensor, dataset: Dataset) -> Confusion | Residuals:
    """Return the confusion matrix or residuals of validation outputs, [outputs, rows]."""
    actual, values = dataset.validation.y, outputs.float().cpu().numpy()
    if classes := len(dataset.summary.classes):
        pairs, counts = np.unique(actual * classes + values.argmax(0), return_counts=True)
        return Confusion(counts=np.column_stack([*divmod(pairs, classes), counts]).tolist())
    predicted = dataset.preprocessing.target_scaling.undo(values[0])
    squared = np.square(predicted - actual).mean()
    sample = slice(None, None, math.ceil(len(actual) / _RESIDUAL_POINTS))
    return Residuals(
        rmse=np.sqrt(squared),
        mae=np.abs(predicted - actual).mean(),
        r2=1 - squared / actual.var() if actual.var() else math.nan,
        points=np.column_stack([actual[sample], predicted[sample]]).tolist(),
    )
