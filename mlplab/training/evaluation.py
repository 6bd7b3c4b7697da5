"""Evaluating a network without training it: its outputs, its scores and its errors."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.data.rows import Array, Rows
from mlplab.data.splits import Fold
from mlplab.model import inference
from mlplab.model.intervals import accuracy_interval
from mlplab.model.losses import LossSpec
from mlplab.model.threshold import Threshold, best_threshold
from mlplab.nn.losses import Loss
from mlplab.nn.network import ForwardBackward, Network, Workspace
from mlplab.nn.scores import batch_metric, score
from mlplab.runs.events import Confusion, FinalScore, Metrics, Residuals, Score
from mlplab.runs.metrics import measure
from mlplab.settings.schema import Settings
from mlplab.training.examples import Examples, upload
from mlplab.training.sizes import EVALUATION_ROWS

Weights = dict[str, Tensor]


def _rows_at_once(network: Network) -> int:
    """Return a pass's rows: fewer for a stack on a CPU, so that its signals stay in the cache."""
    if network.device.type == "cuda":
        return EVALUATION_ROWS
    return max(256, EVALUATION_ROWS // network.networks)


class Predictor:
    """Computes the outputs for fixed inputs, [networks, outputs, rows], at the current weights."""

    def __init__(self, network: Network, inputs: Tensor) -> None:
        pieces = inputs.split(_rows_at_once(network))
        workspaces = {rows: Workspace(network, rows) for rows in {len(piece) for piece in pieces}}
        self.passes = [
            ForwardBackward(
                workspaces[len(piece)], piece.T.expand(network.networks, -1, -1), in_place=True
            )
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
        pieces = math.ceil(longest / _rows_at_once(network))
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
        self.layers = ForwardBackward(Workspace(network, rows), self.batch.mT, in_place=True)

    def __call__(self) -> Tensor:
        outputs = []
        for piece in self.pieces:
            torch.index_select(self.inputs, 0, piece, out=self.batch.flatten(0, 1))
            outputs.append(self.layers.forward().clone())
        by_fold: Tensor = torch.cat(outputs, dim=2).unflatten(0, (-1, self.folds))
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


class WeightsEvaluator:
    """Measures the weights that a run keeps, given with that run's settings."""

    def __init__(self, dataset: Dataset, validation: Examples, loss: Loss) -> None:
        self.dataset, self.inputs, self.loss = dataset, validation.inputs, loss

    def threshold(self, settings: Settings, weights: Weights) -> Threshold | None:
        """Return the decision threshold that `train.threshold` means for these weights."""
        setting, data = settings.train.threshold, self.dataset.summary
        if setting is None or not data.classes:
            return None
        if setting != "auto":
            return Threshold(setting, data.majority_class)
        probabilities = self._validation_predictions(settings, weights)
        return best_threshold(probabilities, self.dataset.validation.y, data.majority_class)

    def validation_metrics(
        self, settings: Settings, weights: Weights, threshold: Threshold | None
    ) -> tuple[Metrics, Confusion | Residuals]:
        """Return the metrics and the errors on the validation set, out of fold."""
        predicted = self._validation_predictions(settings, weights)
        return self._measure(predicted, self.dataset.validation, threshold)

    def test_score(
        self, settings: Settings, weights: Weights, threshold: Threshold | None
    ) -> FinalScore | None:
        """Return the averaged model's score and metrics on the test set, if there is one."""
        dataset = self.dataset
        if dataset.test is None:
            return None
        test = upload(dataset.test, dataset, self.inputs.device, self.inputs.dtype)
        loss = settings.train.loss_spec(dataset.summary.task)
        outputs = averaged_outputs(self._network(settings, weights), test.inputs, loss)
        [scored] = Scorer(self.loss, test)(outputs)
        metrics, _ = self._measure(self._predictions(settings, outputs), dataset.test, threshold)
        return FinalScore(**dict(scored), interval=metrics.interval, metrics=metrics)

    def _network(self, settings: Settings, weights: Weights) -> Network:
        data, device, dtype = self.dataset.summary, self.inputs.device, self.inputs.dtype
        network = Network(settings.model, data.inputs, data.outputs, data.folds, device, dtype)
        network.load(weights)
        return network

    def _validation_predictions(self, settings: Settings, weights: Weights) -> Array:
        predict = validation_predictor(self._network(settings, weights), self.inputs, self.dataset)
        return self._predictions(settings, predict())

    def _predictions(self, settings: Settings, outputs: Tensor) -> Array:
        """Map outputs, [1, outputs, rows], to probabilities or values, [rows, outputs]."""
        loss = settings.train.loss_spec(self.dataset.summary.task)
        return self.dataset.preprocessing.predictions(outputs[0].float().cpu().numpy().T, loss)

    def _measure(
        self, predicted: Array, rows: Rows, threshold: Threshold | None
    ) -> tuple[Metrics, Confusion | Residuals]:
        metrics, errors = measure(predicted, rows.y, rows.groups, self.dataset.summary, threshold)
        if self.dataset.summary.classes:
            # The interval is of the run's score, which counts the likeliest class and shares ties.
            likeliest = predicted == predicted.max(1, keepdims=True)
            correct = likeliest[np.arange(len(rows)), rows.y] / np.maximum(likeliest.sum(1), 1)
            interval = accuracy_interval(correct, rows.groups)
            metrics = metrics.model_copy(update={"interval": interval})
        return metrics, errors
