"""A model's answer everywhere on a line or a plane of inputs, with a sample of its data.

It needs no torch, so the worker draws it while a run trains, and the report from the kept weights.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlplab.data.dataset import Dataset
from mlplab.data.rows import Array, Rows
from mlplab.pictures.protocol import Fit, PictureRequest, Span

_SAMPLE_ROWS, _IMAGE_ROWS = 2000, 10_000
_MARGIN = 0.06
_OUTLIERS = 0.002  # at each end, left outside so that they cannot squash the rest
_VALIDATION_FRACTION = 0.25  # of the points shown


def sample_of(dataset: Dataset) -> Dataset:
    """Return a data set with only as many of its examples as pictures need."""
    fold = dataset.folds[0]
    validation_rows = _IMAGE_ROWS if dataset.summary.image_shape else _SAMPLE_ROWS
    train = _sample(dataset.train, fold.train, _SAMPLE_ROWS)
    validation = _sample(dataset.validation, np.arange(fold.validation.stop), validation_rows)
    return replace(dataset, train=train, validation=validation, test=None)


def compute_fit(
    dataset: Dataset, predict: Callable[[Array], Array], request: PictureRequest
) -> Fit:
    """Compute the decision boundary, surface or curve, over a `sample_of` the data.

    `predict` maps raw rows to probabilities, [rows, classes], or to values, [rows, 1].
    """
    spans = _input_spans(dataset, request.columns / request.rows)
    classes, one_input = dataset.summary.classes, len(spans) == 1
    answers = predict(grid(dataset, request.columns, request.rows))
    answers = answers.reshape(-1, request.columns, dataset.summary.outputs)
    target = _span(dataset.preprocessing.target, dataset.train.y)
    up = target if one_input else spans[1]
    if classes and one_input:
        answers = answers.repeat(request.rows, axis=0)
        up = Span(name=target.name, low=-0.5, high=len(classes) - 0.5)

    def points(rows: Rows, most: int) -> list[tuple[float, float, float]]:
        x, y = _imputed(dataset, rows.x[:most]), rows.y[:most]
        jitter = np.random.default_rng(0).uniform(-0.35, 0.35, len(y)) if classes else 0
        table = np.column_stack([x[:, 0], y + jitter if one_input else x[:, 1], y])
        return [(across, height, label) for across, height, label in table.tolist()]

    held_out = min(round(request.count * _VALIDATION_FRACTION), len(dataset.validation))
    return Fit(
        shape="boundary" if classes else "curve" if one_input else "surface",
        across=spans[0],
        up=up,
        target=target,
        classes=classes,
        values=answers.max(2).tolist(),
        predicted=answers.argmax(2).tolist() if classes else [],
        train=points(dataset.train, request.count - held_out),
        validation=points(dataset.validation, held_out),
    )


def grid(dataset: Dataset, columns: int, rows: int) -> Array:
    """Return the middle of each cell, row by row, as [cells, inputs]. One input makes one row."""

    def middles(start: float, end: float, cells: int) -> Array:
        return start + (np.arange(cells) + 0.5) / cells * (end - start)

    spans = _input_spans(dataset, columns / rows)
    lines = [middles(spans[0].low, spans[0].high, columns)]
    lines += [middles(span.high, span.low, rows) for span in spans[1:]]
    return np.column_stack([values.ravel() for values in np.meshgrid(*lines)])


def _sample(rows: Rows, among: Array, most: int) -> Rows:
    """Return up to `most` rows in a random order, so that the first few are a fair sample too."""
    return rows.take(np.random.default_rng(0).choice(among, min(most, len(among)), False))


def _imputed(dataset: Dataset, raw: Array) -> Array:
    """Fill in missing values, so that a point is drawn where the network sees it."""
    return np.where(np.isnan(raw), [column.fill for column in dataset.preprocessing.columns], raw)


def _input_spans(dataset: Dataset, aspect: float) -> list[Span]:
    """Return the range of each input, for a picture that is `aspect` times as wide as high."""
    x = _imputed(dataset, np.concatenate([dataset.train.x, dataset.validation.x]))
    spans = [_span(name, x[:, place]) for place, name in enumerate(dataset.summary.axes)]
    is_table = dataset.reading is not None
    if len(spans) == 1 or is_table:
        return spans
    # A generated set's inputs share a unit, so they get one scale, and circles are round.
    across, up = spans
    height = max(up.high - up.low, (across.high - across.low) / aspect)
    return [_widened(across, height * aspect), _widened(up, height)]


def _widened(span: Span, length: float) -> Span:
    middle = (span.low + span.high) / 2
    return Span(name=span.name, low=middle - length / 2, high=middle + length / 2)


def _span(name: str, values: Array) -> Span:
    low = np.quantile(values, _OUTLIERS, method="lower")
    high = np.quantile(values, 1 - _OUTLIERS, method="higher")
    margin = (high - low) * _MARGIN or abs(high) * _MARGIN or 1
    return Span(name=name, low=low - margin, high=high + margin)
