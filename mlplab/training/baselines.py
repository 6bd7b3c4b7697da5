"""Simple models to measure a network against, fitted on a sample of the training rows."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.data.signal import signal_p_value
from mlplab.nn.losses import CrossEntropy
from mlplab.runs.events import Baselines, DataSummary, Score
from mlplab.training.evaluation import Scorer
from mlplab.training.examples import Examples, TrainingExamples

_LINEAR_VALUES = 1_000_000  # rows × inputs that the linear model is fitted on
_LINEAR_ITERATIONS = 60
_MOST_NEIGHBOUR_ROWS, _FEWEST_NEIGHBOUR_ROWS = 2000, 500  # the training rows that are searched
_NEIGHBOUR_DISTANCES = (
    50_000_000  # training rows × validation rows, beyond which fewer are searched
)
_ROWS_AT_ONCE = 1024
_MOST_RANDOM_UNITS, _MOST_RANDOM_INPUTS = 200, 100
_LONG_TAIL = 15  # an input's range over that of its middle 80%, which is about 3 for normal data
_CLEAR_SIGNAL = 0.8  # of the guessing loss: a model under this makes a test for signal needless

Transform = Callable[[Tensor], Tensor]  # from [rows, inputs] to [rows, inputs or more]


def fit_baselines(
    train: TrainingExamples, validation: Examples, dataset: Dataset, scorer: Scorer
) -> Baselines:
    """Fit the simple models for each fold, and score them on the same rows as the network."""
    data = dataset.summary
    inputs = _features(train.head(1), data).shape[1]
    rows = max(_MOST_NEIGHBOUR_ROWS, _LINEAR_VALUES // data.folds // (inputs + data.outputs))

    def scores(transform: Transform, neighbours: bool = True) -> list[Score]:
        by_fold = []
        for fold in dataset.folds:
            sample = torch.from_numpy(fold.train[:rows]).to(train.labels.device)
            x, labels = transform(_features(train.gather(sample), data)), train.labels[sample]
            pieces = validation.inputs[fold.validation].split(_ROWS_AT_ONCE)
            queries = (transform(_features(piece, data)) for piece in pieces)
            by_fold.append(_baseline_outputs(x, labels, queries, data, neighbours))
        outputs = torch.cat(by_fold, dim=2)
        if data.classes and not isinstance(scorer.loss, CrossEntropy):
            outputs = outputs.softmax(1)  # the other losses take probabilities
        return scorer(outputs)

    trivial, linear, neighbours = scores(lambda x: x)
    baselines = Baselines(trivial=trivial, linear=linear, neighbours=neighbours)
    if data.image_shape:  # pixels have no tails, and the built-in sets are known to hold a signal
        return baselines

    more: dict[str, Score | float] = {}
    sample = _features(train.head(_MOST_NEIGHBOUR_ROWS), data)
    # Classes take many iterations to fit, and in a plane k-NN leaves nothing to gain.
    worthwhile = not data.classes or (inputs > 2 and data.folds == 1 and data.outputs <= 10)
    if worthwhile and inputs <= _MOST_RANDOM_INPUTS:
        units = min(_MOST_RANDOM_UNITS, data.train_rows // 6)
        more["random_features"] = scores(_with_random_units(sample, units), neighbours=False)[1]
    if ranks := _ranks_of_long_tails(sample):
        more["ranked"] = min(scores(ranks)[1:], key=lambda score: score.loss)
    baselines = baselines.model_copy(update=more)
    if all(one.loss > _CLEAR_SIGNAL * trivial.loss for one in baselines.models.values()):
        # One example of each group, since copies of a row would look like a pattern.
        firsts = np.sort(np.unique(dataset.train.groups, return_index=True)[1])[:rows]
        x = _features(train.gather(torch.from_numpy(firsts).to(train.labels.device)), data)
        more["signal_p_value"] = signal_p_value(
            x.cpu().numpy(), dataset.train.y[firsts], len(data.classes)
        )
    return baselines.model_copy(update=more)


def _baseline_outputs(
    x: Tensor, labels: Tensor, queries: Iterable[Tensor], data: DataSummary, neighbours: bool
) -> Tensor:
    """Return the outputs of the constant, linear and perhaps k-NN models, [models, outputs, rows].

    They standardise the inputs for themselves, so a badly scaled run is still judged fairly.
    """
    std, mean = torch.std_mean(x, None if data.image_shape else 0, correction=0)
    std = torch.where(std > 1e-6 * mean.abs(), std, torch.inf)
    x = (x - mean) / std
    centre = x.mean(0)
    x -= centre

    classes = data.task == "classification"
    y = torch.nn.functional.one_hot(labels, data.outputs).float() if classes else labels[:, None]
    y = y.float()
    prior = y.mean(0)

    def as_outputs(predictions: Tensor) -> Tensor:
        return predictions.clamp_min(1e-6).log() if classes else predictions

    weights, bias = _fit_logistic(x, y, as_outputs(prior)) if classes else _fit_ridge(x, y)
    affordable = _NEIGHBOUR_DISTANCES // data.validation_rows
    searched = min(max(affordable, _FEWEST_NEIGHBOUR_ROWS), _MOST_NEIGHBOUR_ROWS)
    by_piece = []
    for piece in ((piece - mean) / std - centre for piece in queries):
        outputs = [as_outputs(prior).expand(len(piece), -1), piece @ weights + bias]
        if neighbours:
            outputs.append(as_outputs(_predict_knn(x[:searched], y[:searched], piece, prior)))
        by_piece.append(torch.stack(outputs))
    return torch.cat(by_piece, dim=1).mT.contiguous()


def _with_random_units(sample: Tensor, units: int) -> Transform:
    """Return a transform that appends a hidden ReLU layer whose weights are never trained.

    Each unit takes about three inputs, so that useless ones spoil only a few units.
    """
    rng, inputs = np.random.default_rng(0), sample.shape[1]
    drawn = rng.normal(size=(inputs, units)) * (rng.random((inputs, units)) < 3 / inputs)
    weights = torch.from_numpy(drawn.astype(np.float32)).to(sample.device)
    std, mean = torch.std_mean(sample, 0, correction=0)
    std = torch.where(std > 0, std, 1)

    def sums(x: Tensor) -> Tensor:
        return ((x - mean) / std).clamp(-4, 4) @ weights  # outliers are not extrapolated

    bends = sums(sample[:units]).diagonal()  # each unit turns on at one of the examples
    return lambda x: torch.cat([x, (sums(x) - bends).relu()], dim=1)


def _ranks_of_long_tails(sample: Tensor) -> Transform | None:
    """Return a transform that replaces each long-tailed input by its rank, if there is one.

    Standardised, such an input is a few huge values, and a crowd that cannot be told apart.
    """
    ordered = np.sort(sample.cpu().numpy().astype(np.float64), axis=0)
    bulk = ordered[9 * len(ordered) // 10] - ordered[len(ordered) // 10]
    long_tailed = np.flatnonzero((bulk > 0) & (ordered[-1] - ordered[0] > _LONG_TAIL * bulk))
    if not len(long_tailed):
        return None

    def transform(x: Tensor) -> Tensor:
        values = x.cpu().numpy().copy()
        for column in long_tailed:
            values[:, column] = ordered[:, column].searchsorted(values[:, column])
        return torch.from_numpy(values).to(x.device)

    return transform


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
