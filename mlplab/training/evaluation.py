"""Evaluating a network without training it: its outputs, its scores and its errors."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.data.splits import Fold
from mlplab.model import inference
from mlplab.model.losses import LossSpec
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


class OutOfFoldPredictor:
    """Computes each run's outputs for the validation set, [runs, outputs, rows].

    Each row goes through only the network of its own fold, which never trains on it.
    """

    def __init__(self, network: Network, inputs: Tensor, folds: Sequence[Fold]) -> None:
        self.inputs, self.folds = inputs, len(folds)
        starts, stops = np.array(
            [(fold.validation.start, fold.validation.stop) for fold in folds]
        ).T
        longest = int((stops - starts).max())
        pieces = math.ceil(longest / max(256, EVALUATION_ROWS // network.networks))
        rows = math.ceil(longest / pieces)

        # The folds are padded to one length by repeating their last row, and `kept` undoes that.
        padded = starts[:, None] + np.arange(pieces * rows)
        self.kept = torch.from_numpy(np.flatnonzero(padded < stops[:, None])).to(inputs.device)
        padded = np.tile(
            np.minimum(padded, stops[:, None] - 1), (network.networks // self.folds, 1)
        )
        self.pieces = [
            torch.from_numpy(one.ravel()).to(inputs.device) for one in np.hsplit(padded, pieces)
        ]
        self.batch = inputs.new_empty(network.networks, rows, inputs.shape[1])
        self.layers = ForwardBackward(Workspace(network, rows), self.batch.mT)

    def __call__(self) -> Tensor:
        outputs = []
        for piece in self.pieces:
            torch.index_select(self.inputs, 0, piece, out=self.batch.flatten(0, 1))
            outputs.append(self.layers.forward().clone())
        by_fold = torch.cat(outputs, dim=2).unflatten(0, (-1, self.folds))
        return by_fold.transpose(1, 2).flatten(2).index_select(2, self.kept)


def validation_predictor(
    network: Network, inputs: Tensor, dataset: Dataset
) -> Callable[[], Tensor]:
    """Return the call that computes each run's outputs for the validation set."""
    if len(dataset.folds) == 1:
        return Predictor(network, inputs)
    return OutOfFoldPredictor(network, inputs, dataset.folds)


def averaged_outputs(network: Network, inputs: Tensor, loss: LossSpec) -> Tensor:
    """Return the outputs of one run's model, [1, outputs, rows]: the average of its folds."""
    outputs = Predictor(network, inputs)()
    if network.networks == 1:
        return outputs
    averaged = inference.average(list(outputs.mT.float().cpu().numpy()), loss)
    return torch.from_numpy(averaged).T[None].contiguous().to(outputs.device)


class Scorer:
    """Measures the loss and the score of any outputs, against fixed labels."""

    def __init__(self, loss: Loss, examples: Examples) -> None:
        self.loss, self.variance = loss, examples.label_variance
        self.log_spread = examples.log_spread
        self.labels = examples.labels.view(1, 1, -1)
        self.targets, _ = loss.prepared(self.labels)

    def __call__(self, outputs: Tensor) -> list[Score]:
        """Score outputs of [networks, outputs, rows], with one result for each network."""
        labels, targets = (t.expand(len(outputs), -1, -1) for t in (self.labels, self.targets))
        measured = [
            self.loss.value(outputs, labels, targets),
            batch_metric(outputs, labels, self.log_spread),
        ]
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
