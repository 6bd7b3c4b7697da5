"""A statistical test of whether the inputs say anything about the target.

A model can fail on data that holds a pattern, as a linear one does on XOR and k-nearest neighbours
on parity. This test fits nothing, so it notices far fainter patterns than either.
"""

import math

import numpy as np

from mlplab.data.rows import Array

_MOST_ROWS, _MOST_NEIGHBOUR_ROWS = 5000, 1500
_MOST_CLASSES = 10  # the commonest ones are tested
_MOST_FOR_TRIPLES, _MOST_FOR_PAIRS = 24, 200  # inputs
_NEIGHBOURS = (1, 3, 10)


def signal_p_value(x: Array, y: Array, classes: int) -> float:
    """Return the chance of a pattern as strong as the strongest found, if there were none.

    `x` is [rows, inputs], of independent examples, and `classes` is 0 for a regression.
    """
    x, y = x[:_MOST_ROWS], y[:_MOST_ROWS]
    if classes:
        commonest = np.argsort(-np.bincount(y))[: 1 if classes == 2 else _MOST_CLASSES]
        targets = _standardized(y[:, None] == commonest)
    else:
        targets = _standardized(_ranks(y[:, None]))
    inputs = _standardized(_ranks(x))  # ranks have no outliers, so sums of them are near normal
    if not (inputs.size and targets.size):
        return 1.0
    near = slice(_MOST_NEIGHBOUR_ROWS)
    return min(
        1.0,
        2 * _corrected_p_value(_product_scores(inputs, targets)),
        2 * _corrected_p_value(_neighbour_scores(inputs[near], targets[near])),
    )


def _corrected_p_value(z_scores: Array) -> float:
    """The two-sided p-value of the largest z-score, with Bonferroni's correction."""
    return z_scores.size * math.erfc(np.abs(z_scores).max() / math.sqrt(2))


def _product_scores(inputs: Array, targets: Array) -> Array:
    """Z-scores of each target's correlation with each product of one, two or three inputs."""
    rows, count = inputs.shape
    ones = np.ones((rows, 1), np.float32)
    factors = np.hstack([ones, inputs])
    others = factors if count <= _MOST_FOR_PAIRS else ones
    if count <= _MOST_FOR_TRIPLES:
        first, second = np.triu_indices(count + 1)
        others = factors[:, first] * factors[:, second]
    sums = np.stack([others.T @ (factors * target[:, None]) for target in targets.T])
    # Each sum is measured against its own terms, so a rare class or a rare value cannot inflate it.
    squares = np.stack([(others**2).T @ (factors * target[:, None]) ** 2 for target in targets.T])
    expected = (others**2).T @ factors**2
    return np.asarray(sums / np.sqrt(np.maximum(np.maximum(squares, expected), 1e-12)))


def _neighbour_scores(inputs: Array, targets: Array) -> Array:
    """Z-scores of how alike the targets of neighbours are. Under parity, they are opposite."""
    distances = (inputs**2).sum(1) - 2 * inputs @ inputs.T  # less a constant in each row
    np.fill_diagonal(distances, np.inf)
    counts = [count for count in _NEIGHBOURS if count < len(inputs)]
    nearest = np.argpartition(distances, [count - 1 for count in counts], axis=1)
    targets = targets - targets.mean(0)
    scores = []
    for count in counts:
        agreement = (targets[:, None] * targets[nearest[:, :count]]).sum(2)
        # Twice the variance, since two examples are often each other's neighbours.
        scores.append(agreement.sum() / math.sqrt(2 * (agreement**2).sum() + 1e-12))
    return np.array(scores)


def _ranks(values: Array) -> Array:
    """Each value's rank in its column. Equal values share one."""
    columns = zip(np.sort(values, axis=0).T, values.T, strict=True)
    return np.stack([one.searchsorted(v) + one.searchsorted(v, "right") for one, v in columns], 1)


def _standardized(values: Array) -> Array:
    """Columns with a mean of 0 and a variance of 1, less any that are constant."""
    varying = values[:, values.std(0) > 0]
    return np.asarray((varying - varying.mean(0)) / varying.std(0), np.float32)
