"""Permutation importance: how far the validation score falls when one column is shuffled."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mlplab.data.dataset import Dataset
from mlplab.data.preprocessing import Preprocessing
from mlplab.data.rows import Array
from mlplab.data.steps import Bins, Cycles, GapFlags
from mlplab.errors import InputError
from mlplab.export.model import TrainedModel, original_dataset
from mlplab.model import inference
from mlplab.model.architecture import LayerSpec
from mlplab.model.tasks import TASKS
from mlplab.runs.metrics import r2, ranking_metrics
from mlplab.runs.run import Run

_MULTIPLICATIONS = 5e10  # in all, which is a few seconds: more columns get fewer rows
_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 10_000, 200, 20_000_000
_REPEATS, _WIDE_REPEATS, _WIDE_COLUMNS = 5, 2, 1000
_IMAGE_GRID = 4  # one pixel alone hardly matters, so an image is shuffled in 4 × 4 regions


class ColumnImportance(NamedTuple):
    """The fall in the metric when a column is shuffled: its mean and standard deviation."""

    name: str
    importance: float
    std: float  # over the repeats


class Importance(NamedTuple):
    """The permutation importance of each column, the most important first."""

    metric: str  # accuracy, r2, or with a rare class auc
    score: float  # the metric on these rows with nothing shuffled
    rows: int
    repeats: int
    of_image: bool  # whether the columns are regions of an image
    columns: list[ColumnImportance]


def permutation_importance(run: Run) -> Importance:
    """Measure each column on validation rows, each through the network of its own fold."""
    model, dataset = TrainedModel.load(run.folder), original_dataset(run, "explain")
    data, rng, named = dataset.summary, np.random.default_rng(0), _named_columns(dataset)
    repeats = _REPEATS if len(named) <= _WIDE_COLUMNS else _WIDE_REPEATS
    chosen = _sample(model, dataset, len(named) * repeats, rng)
    kind = _IncrementalPredictor if _IncrementalPredictor.suits(model) else _ShuffledPredictor
    predictor, y = kind(model, dataset, chosen), dataset.validation.y[chosen]
    metric = "auc" if data.has_rare_class and np.ptp(y) else TASKS[data.task].metric

    def score(predicted: Array) -> float:
        if metric == "auc":
            return ranking_metrics(predicted, y, data.positive_class)[0] or 0.0
        return r2(predicted[:, 0], y) if metric == "r2" else (predicted.argmax(1) == y).mean()

    unshuffled = float(score(predictor([], np.arange(len(y)))))
    if len(y) < 2 or not np.isfinite(unshuffled):
        raise InputError("Importance needs validation examples whose targets differ.")
    orders = [rng.permutation(len(y)) for _ in range(repeats)]
    columns = []
    for name, places in named:
        falls = np.array([unshuffled - score(predictor(places, order)) for order in orders])
        columns.append(ColumnImportance(name, float(falls.mean()), float(falls.std(ddof=1))))
    columns.sort(key=lambda column: -column.importance)
    return Importance(metric, unshuffled, len(y), repeats, bool(data.image_shape), columns)


class _ShuffledPredictor:
    """Predicts some validation rows, out of fold, with some columns' rows in another order."""

    def __init__(self, model: TrainedModel, dataset: Dataset, chosen: Array) -> None:
        self.model, self.raw = model, dataset.validation.x[chosen]
        bounds = [(fold.validation.start, fold.validation.stop) for fold in dataset.folds]
        stretches = enumerate(chosen.searchsorted(bounds))
        self.folds = {k: slice(start, stop) for k, (start, stop) in stretches if start < stop}

    def __call__(self, columns: list[int], order: Array) -> Array:
        raw = self.raw.copy()
        raw[:, columns] = raw[:, columns][order]
        return np.concatenate([self.model.predict(raw[rows], k) for k, rows in self.folds.items()])


class _IncrementalPredictor(_ShuffledPredictor):
    """Does the same, but computes again only the columns' own part of the first layer's sums.

    Otherwise the time would grow with the square of the number of columns.
    """

    def __init__(self, model: TrainedModel, dataset: Dataset, chosen: Array) -> None:
        super().__init__(model, dataset, chosen)
        self.inputs = np.asfortranarray(model.preprocessing.inputs(self.raw))
        self.sources = _source_columns(model.preprocessing)
        first, *later = model.architecture
        self.rest = [LayerSpec(first.operations[1:]), *later]
        self.weights, self.sums = {}, {}
        for k, rows in self.folds.items():
            self.weights[k], bias = inference.weights_and_bias(first.linear, model.states[k])
            self.sums[k] = self.inputs[rows] @ self.weights[k] + bias

    @staticmethod
    def suits(model: TrainedModel) -> bool:
        """Whether each input comes from one column, and goes only into the first layer's sums."""
        return not (model.settings.data.features or model.architecture[0].residual)

    def __call__(self, columns: list[int], order: Array) -> Array:
        changed = np.flatnonzero(np.isin(self.sources, columns))
        before = self.inputs[:, changed]
        change, outputs = before[order] - before, []
        for k, rows in self.folds.items():
            sums = self.sums[k] + np.dot(change[rows], self.weights[k][changed])
            outputs.append(inference.forward(self.rest, self.model.states[k], sums))
        return self.model.preprocessing.predictions(np.concatenate(outputs), self.model.loss)


def _source_columns(preprocessing: Preprocessing) -> Array:
    """The column that each of the network's inputs comes from."""
    widths = [column.width for column in preprocessing.columns]
    sources = np.repeat(np.arange(len(widths)), widths)
    for step in preprocessing.steps:
        match step:
            case GapFlags():
                sources = np.append(sources, sources[step.flagged])
            case Cycles():
                sources = np.append(sources, np.tile(sources[step.cyclic], 2))
            case Bins():
                sources = np.append(sources, sources[step.binned])
    assert len(sources) == preprocessing.width, "a step adds inputs that are not traced here"
    return sources


def _named_columns(dataset: Dataset) -> list[tuple[str, list[int]]]:
    """What is shuffled as one: its name, and its places in a raw row."""
    if not (shape := dataset.summary.image_shape):
        return [(one.name, [place]) for place, one in enumerate(dataset.preprocessing.columns)]
    regions = product(*(np.array_split(np.arange(side), _IMAGE_GRID) for side in shape))
    return [
        (
            f"rows {down[0] + 1}–{down[-1] + 1}, columns {across[0] + 1}–{across[-1] + 1}",
            (down[:, None] * shape[1] + across).ravel().tolist(),
        )
        for down, across in regions
    ]


def _sample(model: TrainedModel, dataset: Dataset, passes: int, rng: Generator) -> Array:
    """The places, in order, of as many validation rows as can be predicted `passes` times."""
    first, *later = (layer.linear for layer in model.architecture)
    # Scoring and the activations cost about as much for each unit as a hundred weights do.
    work = sum(one.inputs * one.outputs for one in later)
    work += 100 * sum(one.outputs for one in (first, *later))
    affordable = min(_MULTIPLICATIONS / (passes * work), _MOST_VALUES / first.inputs, _MOST_ROWS)
    y = dataset.validation.y
    priority = rng.random(len(y))
    if dataset.summary.has_rare_class:  # about as many of each class, which AUC is indifferent to
        priority *= np.bincount(y)[y]
    return np.sort(np.argsort(priority)[: max(int(affordable), _FEWEST_ROWS)])
