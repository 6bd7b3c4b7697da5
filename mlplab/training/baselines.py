"""Simple models to measure a network against, fitted on a sample of the training rows."""

import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.nn.losses import CrossEntropy
from mlplab.runs.events import Baselines, DataSummary
from mlplab.training.evaluation import Scorer
from mlplab.training.examples import Examples

_LINEAR_VALUES = 1_000_000  # rows × inputs that the linear model is fitted on
_LINEAR_ITERATIONS = 60
_MOST_NEIGHBOUR_ROWS, _FEWEST_NEIGHBOUR_ROWS = 2000, 500  # the training rows that are searched
_NEIGHBOUR_DISTANCES = (
    50_000_000  # training rows × validation rows, beyond which fewer are searched
)
_ROWS_AT_ONCE = 1024


def fit_baselines(
    train: Examples, validation: Examples, dataset: Dataset, scorer: Scorer
) -> Baselines:
    """Fit the simple models for each fold, and score them on the same rows as the network."""
    data = dataset.summary
    inputs = _features(train.inputs[:1], data).shape[1]
    rows = max(_MOST_NEIGHBOUR_ROWS, _LINEAR_VALUES // data.folds // (inputs + data.outputs))
    by_fold = []
    for fold in dataset.folds:
        sample = torch.from_numpy(fold.train[:rows]).to(train.inputs.device)
        x, labels = _features(train.inputs[sample], data), train.labels[sample]
        by_fold.append(_baseline_outputs(x, labels, validation.inputs[fold.validation], data))
    outputs = torch.cat(by_fold, dim=2)
    if data.classes and not isinstance(scorer.loss, CrossEntropy):
        outputs = outputs.softmax(1)  # the other losses take probabilities
    trivial, linear, neighbours = scorer(outputs)
    return Baselines(trivial=trivial, linear=linear, neighbours=neighbours)


def _baseline_outputs(x: Tensor, labels: Tensor, queries: Tensor, data: DataSummary) -> Tensor:
    """Return the outputs of the constant, linear and k-NN models for `queries`, [3, outputs, rows].

    They standardise the inputs for themselves, so a badly scaled run is still judged fairly.
    """
    std, mean = torch.std_mean(x, None if data.image_shape else 0, correction=0)
    std = torch.where(std > 1e-6 * mean.abs(), std, torch.inf)
    x = (x - mean) / std
    centre = x.mean(0)
    x -= centre

    def standardized(inputs: Tensor) -> Tensor:
        return (_features(inputs, data) - mean) / std - centre

    classes = data.task == "classification"
    y = torch.nn.functional.one_hot(labels, data.outputs).float() if classes else labels[:, None]
    y = y.float()
    prior = y.mean(0)

    def as_outputs(predictions: Tensor) -> Tensor:
        return predictions.clamp_min(1e-6).log() if classes else predictions

    weights, bias = _fit_logistic(x, y, as_outputs(prior)) if classes else _fit_ridge(x, y)
    affordable = _NEIGHBOUR_DISTANCES // data.validation_rows
    searched = min(max(affordable, _FEWEST_NEIGHBOUR_ROWS), _MOST_NEIGHBOUR_ROWS)
    linear_outputs, knn_outputs = [], []
    for piece in map(standardized, queries.split(_ROWS_AT_ONCE)):
        linear_outputs.append(piece @ weights + bias)
        knn_outputs.append(as_outputs(_predict_knn(x[:searched], y[:searched], piece, prior)))
    constant_outputs = as_outputs(prior).expand(len(queries), -1)
    return torch.stack([constant_outputs.T, torch.cat(linear_outputs).T, torch.cat(knn_outputs).T])


def _features(inputs: Tensor, data: DataSummary) -> Tensor:
    """Return the inputs without their bins, with which a linear model would be linear no more.

    Images are pooled 2 × 2, which is about as good here, and much quicker.
    """
    x = inputs[:, : data.inputs - data.bin_inputs].float()
    if not data.image_shape:
        return x
    x = x.reshape(-1, *data.image_shape)
    x = x[:, :-1:2] + x[:, 1::2]
    return (x[:, :, :-1:2] + x[:, :, 1::2]).flatten(1)


def _inverse_gram(x: Tensor, scale: float, ridge: float) -> Tensor:
    """Invert scale · xᵀx + ridge, on the CPU in doubles, since columns may be collinear."""
    gram = (x.T @ x).cpu().double().nan_to_num() * scale
    gram.diagonal().add_(ridge + 1e-6 * gram.diagonal().max())
    return gram.inverse().float().to(x.device)


def _fit_ridge(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weights and bias of a ridge regression."""
    return _inverse_gram(x, 1, ridge=1) @ (x.T @ (y - y.mean(0))), y.mean(0)


def _fit_logistic(x: Tensor, y: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Softmax regression. Its curvature never exceeds xᵀx / 2 (Böhning's bound), so Newton steps
    against that one matrix are always safe, and momentum makes them quick."""
    ridge = max(1.0, x.shape[1] / 10)
    inverse = _inverse_gram(x, 0.5, ridge)
    now = ahead = torch.cat([x.new_zeros(x.shape[1], y.shape[1]), bias[None]]).T.contiguous()
    for iteration in range(_LINEAR_ITERATIONS):
        weights = ahead[:, :-1]
        errors = torch.addmm(ahead[:, -1:], weights, x.T).softmax(0) - y.T
        step = (errors @ x + ridge * weights) @ inverse
        before, now = now, ahead - torch.cat([step, 2 * errors.mean(1, keepdim=True)], 1)
        ahead = now + (now - before) * (iteration / (iteration + 3))
    return now[:, :-1].T, now[:, -1]


def _predict_knn(x: Tensor, y: Tensor, queries: Tensor, prior: Tensor) -> Tensor:
    """Predict by k-nearest neighbours, with a little of the prior so that none is certain."""
    count = min(10, max(1, len(x) // 20))
    nearest = torch.cdist(queries, x).topk(count, largest=False).indices
    return (y[nearest].sum(1) + 0.1 * prior) / (count + 0.1)
