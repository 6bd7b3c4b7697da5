"""Running a network without training it."""

import torch
from torch import Tensor

from mlplab.nn.losses import Loss
from mlplab.nn.network import ForwardBackward, Network, Workspace
from mlplab.nn.scores import batch_metric, score
from mlplab.runs.events import Score
from mlplab.training.examples import Examples
from mlplab.training.sizes import EVALUATION_ROWS


class Predictor:
    """The outputs for fixed rows, [networks, outputs, rows], at whatever the weights now are."""

    def __init__(self, network: Network, inputs: Tensor) -> None:
        # Fewer rows at a time for a larger stack, so that its signals stay in the cache.
        pieces = inputs.split(max(256, EVALUATION_ROWS // network.networks))
        scratches = {rows: Workspace(network, rows) for rows in {len(piece) for piece in pieces}}
        self.passes = [
            ForwardBackward(scratches[len(piece)], piece.T.expand(network.networks, -1, -1))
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
