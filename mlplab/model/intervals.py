"""95% confidence intervals of accuracy and R². docs/scores.md explains the methods.

Rows with the same value in `groups` are not independent, so both methods work on sums by group.
"""

import math

import numpy as np

from mlplab.model.inference import Array

Interval = tuple[float, float]


def accuracy_interval(correct: Array, groups: Array) -> Interval:
    """Return the Agresti–Coull interval of the mean of `correct`, [rows]."""
    rows, accuracy = len(correct), float(correct.mean())
    sizes, right = _sums_by_group(groups, correct)
    z = _t_quantile(math.inf)
    if len(sizes) < rows:
        # The design effect: how many rows are worth one independent row. Half a group that is all
        # wrong is added to each variance, so with no errors to judge by, a group counts as one row.
        size = float(np.square(sizes).sum()) / rows
        grouped = float(np.square(right - accuracy * sizes).sum()) + size**2 / 2
        independent = rows * accuracy * (1 - accuracy) + size / 2
        design_effect = min(max(grouped / independent, 1), size)
        # Korn and Graubard's allowance for a design effect that few groups have measured.
        effective = rows / design_effect * (z / _t_quantile(max(rows / size - 1, 1))) ** 2
    else:
        effective = rows
    centre = (accuracy * effective + z**2 / 2) / (effective + z**2)
    margin = z * math.sqrt(centre * (1 - centre) / (effective + z**2))
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def r2_interval(predicted: Array, y: Array, groups: Array) -> Interval | None:
    """Return a jackknife interval of R², or None if the rows are too few or too alike for one."""
    centred = y - y.mean()
    sizes, errors, sums, squares = _sums_by_group(
        groups, np.square(predicted - y), centred, np.square(centred)
    )
    count = len(sizes)
    if count < 3:
        return None
    # log(1 − R²) is much nearer to normal than R² is. It is measured without each group in turn.
    with np.errstate(all="ignore"):
        whole = np.log(errors.sum() / squares.sum())
        variation = squares.sum() - squares - np.square(sums) / (len(y) - sizes)
        left_out = np.log((errors.sum() - errors) / variation)
        deviations = np.square(left_out - left_out.mean())
        variance = (count - 1) * deviations.mean()
        # Satterthwaite's degrees of freedom, which are few if a few rows have most of the error.
        dof = min(count - 1, 2 * count * deviations.mean() ** 2 / deviations.var())
        margin = _t_quantile(dof) * np.sqrt(variance)
        low, high = 1 - np.exp(whole + margin), 1 - np.exp(whole - margin)
    return (float(low), float(high)) if np.isfinite(low) else None


def _sums_by_group(groups: Array, *values: Array) -> list[Array]:
    """The size of each group, and then its sum of each of `values`."""
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return [sizes, *(np.bincount(places, weights=each) for each in values)]


def _t_quantile(dof: float) -> float:
    """The 97.5% point of Student's t, by its Cornish–Fisher series: within 1% from 2 `dof` on."""
    return 1.95996 + 2.3723 / dof + 2.8225 / dof**2 + 2.5558 / dof**3 + 1.5895 / dof**4
