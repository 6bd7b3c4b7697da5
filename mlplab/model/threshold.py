"""From probabilities to a predicted class: the likeliest one, or by a decision threshold."""

from typing import NamedTuple

import numpy as np

from mlplab.model.inference import Array

_ROUNDING = 1e-6  # probabilities that differ by a smaller share may change places in float32


class Threshold(NamedTuple):
    """A rule that predicts a rarer class once their total probability reaches `value`."""

    value: float
    majority: int  # the commonest class of the training set; all the others are the rarer ones


def decide(probabilities: Array, threshold: Threshold | None) -> Array:
    """Map probabilities, [rows, classes], to the predicted classes, [rows]."""
    if threshold is None:
        return np.asarray(probabilities.argmax(1))
    total, likeliest = _rarer_classes(probabilities, threshold.majority)
    return np.where(total >= threshold.value, likeliest, threshold.majority)


def best_threshold(probabilities: Array, y: Array, majority: int) -> Threshold:
    """Return the threshold with the highest F1: the rarer class's of two, or else the macro F1."""
    classes = probabilities.shape[1]
    total, likeliest = _rarer_classes(probabilities, majority)
    order = np.argsort(-total)
    total, likeliest, y = total[order], likeliest[order], y[order]
    counts = np.bincount(y, minlength=classes)
    if counts[majority] == len(y):  # no example of a rarer class to choose by
        return Threshold(0.5, majority)

    # As the threshold falls, one row after another goes from the majority to its rarer class.
    gains = np.zeros(len(y))
    for label in np.unique(likeliest):
        rows = np.flatnonzero(likeliest == label)
        f1 = 2 * np.cumsum(y[rows] == label) / (counts[label] + np.arange(1, len(rows) + 1))
        gains[rows] = np.diff(f1, prepend=0)
    summed_f1 = np.cumsum(gains)
    if classes > 2:
        still_right = counts[majority] - np.cumsum(y == majority)
        still_predicted = np.arange(len(y))[::-1]
        summed_f1 += 2 * still_right / np.maximum(counts[majority] + still_predicted, 1)

    # It goes halfway across a gap between probabilities, so that rounding changes no decision.
    below = np.append(total[1:], 0)
    best = np.where(below < total * (1 - _ROUNDING), summed_f1, -1).argmax()
    return Threshold(float(total[best] + below[best]) / 2 or 0.5, majority)


def _rarer_classes(probabilities: Array, majority: int) -> tuple[Array, Array]:
    """Each row's total probability of the rarer classes, and the likeliest of them."""
    rarer = np.delete(probabilities, majority, axis=1)
    likeliest = rarer.argmax(1)
    return rarer.sum(1, dtype=np.float64), likeliest + (likeliest >= majority)
