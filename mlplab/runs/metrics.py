"""Measuring predictions against their targets, in NumPy: for a run's end, and for `evaluate`."""

import math

import numpy as np

from mlplab.model.inference import Array
from mlplab.model.intervals import accuracy_interval, r2_interval
from mlplab.model.threshold import Threshold, decide
from mlplab.runs.events import (
    ClassMetrics,
    Confusion,
    DataSummary,
    Metrics,
    RegressionMetrics,
    Residuals,
)

_LEAST_PROBABILITY = 1e-15  # so that one confident mistake leaves the log loss finite
_RESIDUAL_POINTS = 300  # as many as a chart in a terminal can tell apart


def measure(
    predicted: Array, y: Array, groups: Array, data: DataSummary, threshold: Threshold | None
) -> tuple[Metrics, Confusion | Residuals]:
    """Return the metrics and the errors of probabilities, [rows, classes], or values, [rows, 1]."""
    groups = groups.astype(np.int64)
    if data.classes:
        return _measure_classes(predicted, y, groups, data.positive_class, threshold)
    return _measure_numbers(predicted[:, 0], y, groups)


def r2(predicted: Array, y: Array) -> float:
    """Return the share of the variance of `y` that the predictions explain; NaN if it has none."""
    return float(1 - np.square(predicted - y).mean() / y.var()) if y.var() else math.nan


def ranking_metrics(
    probabilities: Array, y: Array, positive: int | None
) -> tuple[float | None, float | None]:
    """Return the AUC and the average precision of the `positive` class against the rest.

    With no such class, they are means over the classes in `y`. If `y` has only one, they are None.
    """
    present = np.flatnonzero(np.bincount(y))
    if len(present) < 2:
        return None, None
    labels = present if positive is None else [positive]
    auc, precision = np.mean([_ranking(probabilities[:, k], y == k) for k in labels], axis=0)
    return float(auc), float(precision)


def _ranking(scores: Array, is_positive: Array) -> tuple[float, float]:
    """Return the AUC and the average precision, from the rank of each positive example."""
    everyone, positives = np.sort(scores), np.sort(scores[is_positive])
    below = everyone.searchsorted(positives)
    positives_below = positives.searchsorted(positives)
    up_to = everyone.searchsorted(positives, "right") - positives.searchsorted(positives, "right")
    negatives_beaten = (below - positives_below + up_to) / 2  # a tie counts half
    precisions = (len(positives) - positives_below) / (len(everyone) - below)
    return negatives_beaten.mean() / (len(everyone) - len(positives)), precisions.mean()


def _measure_classes(
    probabilities: Array, y: Array, groups: Array, positive: int | None, threshold: Threshold | None
) -> tuple[ClassMetrics, Confusion]:
    classes, chosen = probabilities.shape[1], decide(probabilities, threshold)
    actual, predicted, right = (
        np.bincount(labels, minlength=classes) for labels in (y, chosen, y[chosen == y])
    )
    recall, precision = right / np.maximum(actual, 1), right / np.maximum(predicted, 1)
    f1 = 2 * right / np.maximum(actual + predicted, 1)
    averaged = np.flatnonzero(actual + predicted) if positive is None else [positive]
    auc, average_precision = ranking_metrics(probabilities, y, positive)
    of_true_class = probabilities[np.arange(len(y)), y].astype(np.float64)
    metrics = ClassMetrics(
        interval=accuracy_interval(chosen == y, groups),
        accuracy=right.sum() / len(y),
        log_loss=-np.log(np.maximum(of_true_class, _LEAST_PROBABILITY)).mean(),
        auc=auc,
        average_precision=average_precision,
        balanced_accuracy=recall[actual > 0].mean(),
        f1=f1[averaged].mean(),
        precision=precision[averaged].mean(),
        recall=recall[averaged].mean(),
        threshold=threshold.value if threshold else None,
        groups=len(_distinct(groups)),
        class_groups=np.bincount(
            _distinct(groups * classes + y) % classes, minlength=classes
        ).tolist(),
    )
    pairs, counts = np.unique(y * classes + chosen, return_counts=True)
    return metrics, Confusion(counts=np.column_stack([*divmod(pairs, classes), counts]).tolist())


def _distinct(numbers: Array) -> Array:
    """Return the distinct numbers by a sort, which beats np.unique when few of them repeat."""
    ordered = np.sort(numbers)
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])])


def _measure_numbers(
    predicted: Array, y: Array, groups: Array
) -> tuple[RegressionMetrics, Residuals]:
    y = y.astype(np.float64)
    errors = np.abs(predicted - y)
    relative = errors[y != 0] / np.abs(y[y != 0])
    metrics = RegressionMetrics(
        interval=r2_interval(predicted, y, groups),
        r2=r2(predicted, y),
        rmse=np.sqrt(np.square(errors).mean()),
        mae=errors.mean(),
        median_relative_error=np.median(relative) if len(relative) else None,
        groups=len(_distinct(groups)),
    )
    sample = slice(None, None, math.ceil(len(y) / _RESIDUAL_POINTS))
    points = np.column_stack([y[sample], predicted[sample]]).tolist()
    return metrics, Residuals(rmse=metrics.rmse, mae=metrics.mae, r2=metrics.r2, points=points)
