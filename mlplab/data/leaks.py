"""Looking for target leakage: columns of a table that give its target away.

Only the user knows whether a column will exist for new rows. But a column that was made from the
target leaves a mark: beside it the other columns add nothing, though without it they do predict.
An honest input that dominates is the other way round.
"""

from collections.abc import Sequence

import numpy as np

from mlplab.data.preprocessing import Column, encode
from mlplab.data.rows import Array, Rows
from mlplab.runs.events import Leak, TableReading

_LEAST_ROWS = 30  # with fewer, a column can match the target by chance
_MOST_ROWS, _MOST_INPUTS = 2000, 200
_MOST_CLASSES = 100
_WORTH_A_MODEL = 0.7  # of `ColumnReading.tells`
_MOST_CANDIDATES = 8  # with more such columns, the task is simply easy
_MOST_IN_FORMULA = 4

# Errors are fractions of the error of guessing. The strongest honest numbers in well-known tables,
# such as iris petal width, leave about 0.06.
_NEARLY_PERFECT = 0.03
_NEARLY_A_COPY = 0.15  # for a column with about one value for each class
_EXACT = 0.001
_JUMP = 3  # how many times the error must grow without the columns
_PREDICTS = 0.9  # an error under this is not luck


def find_leak(
    train: Rows, columns: list[Column], reading: TableReading, classes: int
) -> Leak | None:
    """Return what seems to give the target away. `classes` is 0 for a regression."""
    if len(train) < _LEAST_ROWS or len(columns) < 2 or classes > _MOST_CLASSES:
        return None
    tells = {column.name: column.tells for column in reading.columns}
    with np.errstate(all="ignore"):  # a table may hold numbers whose squares overflow
        sample = _Sample(train, columns, [tells[column.name] for column in columns], classes)
        if not sample.guessing_error > 0:
            return None
        single = _single_columns(sample)
        return single if single and single.suspect else _formula(sample) or single


class _Sample:
    """Some training rows, and simple models that are fitted on one half and scored on the other."""

    def __init__(self, train: Rows, columns: list[Column], tells: list[float], classes: int):
        self.x, self.y = train.x[:_MOST_ROWS], train.y[:_MOST_ROWS]
        self.columns, self.tells, self.classes = columns, tells, classes
        if classes:
            self.targets = np.eye(classes)[self.y]
            self.guessing_error = 1 - self.targets.mean(0).max()
        else:
            self.targets = _standardized(self.y[:, None].astype(np.float64))
            self.guessing_error = self.targets.var()

    def others(self, places: Sequence[int]) -> list[int]:
        """The places of the other columns, the most telling first."""
        rest = set(range(len(self.columns))).difference(places)
        return sorted(rest, key=lambda place: -self.tells[place])

    def inputs(self, places: Sequence[int]) -> Array:
        """These columns as standardised inputs, with a flag for gaps: as many as are affordable."""
        places = places[:_MOST_INPUTS]
        widths = np.cumsum([self.columns[place].width for place in places])
        places = places[: int(widths.searchsorted(_MOST_INPUTS)) + 1]
        x = encode([self.columns[place] for place in places], self.x[:, places])
        gaps = np.isnan(x)
        x = np.where(gaps, np.nansum(x, 0) / np.maximum((~gaps).sum(0), 1), x)
        return _standardized(np.hstack([x, gaps[:, gaps.any(0)]]))

    def error(self, predicted: Array) -> float:
        """The error of these predictions, as a fraction of the error of guessing."""
        wrong = predicted.argmax(1) != self.y if self.classes else (predicted - self.targets) ** 2
        return float(wrong.mean() / self.guessing_error)

    def predict(self, places: Sequence[int]) -> Array:
        """The held-out predictions of the best simple model that has only these columns."""
        return min(_predictions(self.inputs(places), self.targets), key=self.error)

    def leak(self, places: Sequence[int], error: float, without: float, suspect: bool) -> Leak:
        """Describe a leak, with its errors as accuracy or R²."""
        unit = self.guessing_error if self.classes else 1
        return Leak(
            columns=[self.columns[place].name for place in places],
            score=1 - unit * error,
            score_without=1 - unit * min(without, 1),
            suspect=bool(suspect),
        )


def _single_columns(sample: _Sample) -> Leak | None:
    """Find the columns that each predict the target almost perfectly."""
    candidates = [place for place, tells in enumerate(sample.tells) if tells >= _WORTH_A_MODEL]
    candidates = sorted(candidates, key=lambda place: -sample.tells[place])[:_MOST_CANDIDATES]
    predicted = {place: sample.predict([place]) for place in candidates}
    errors = {place: sample.error(one) for place, one in predicted.items()}
    labels = [p for p in candidates if len(np.unique(sample.x[:, p])) <= 2 * sample.classes]
    found = [
        p for p in candidates if errors[p] <= (_NEARLY_A_COPY if p in labels else _NEARLY_PERFECT)
    ]
    if not found or not (others := sample.others(found)):  # with nothing else, it is the task
        return None

    best = min(found, key=errors.__getitem__)
    error, without = errors[best], sample.error(sample.predict(others))
    is_copy = best in labels or (not sample.classes and _is_rescaled_target(sample, best))
    if without < _JUMP * error + _NEARLY_PERFECT and not (is_copy and error < _EXACT):
        return None  # the task is easy with or without it
    if not sample.classes and error > _EXACT / 10:
        residuals = _standardized(sample.targets - predicted[best])
        attempts = _predictions(sample.inputs(others), residuals)
        if min(((one - residuals) ** 2).mean() for one in attempts) < 0.7:
            return None  # the others explain what it leaves, so they are all inputs together
    return sample.leak(found, error, without, suspect=is_copy or without < _PREDICTS)


def _is_rescaled_target(sample: _Sample, place: int) -> bool:
    correlation = (sample.inputs([place])[:, :1] * sample.targets).mean()
    return bool(1 - correlation**2 < _EXACT / 10)


def _formula(sample: _Sample) -> Leak | None:
    """Find a few numbers whose weighted sum or product is the target, as total − bill is a tip."""
    if sample.classes:
        return None
    numbers = [place for place in sample.others([]) if sample.columns[place].kind == "number"]
    numbers = numbers[: min(_MOST_INPUTS // 2, len(sample.y) // 10)]
    table = np.column_stack([sample.x[:, numbers], sample.y])
    for values in (table, np.log(np.where(table > 0, table, np.nan))):
        # Columns with many gaps are left out, and then any row with a gap.
        usable = np.flatnonzero(np.isnan(values[:, :-1]).mean(0) < 0.1)
        values = values[:, [*usable, -1]]
        values = values[np.isfinite(values).all(1)]
        if len(usable) < 2 or len(values) < max(_LEAST_ROWS, len(table) / 2):
            continue
        values = _standardized(values)
        correlations = values.T @ values / len(values)
        kept, weights, error = _fewest_columns(correlations)
        places = [numbers[place] for place in usable[kept]]
        if not (2 <= len(kept) <= _MOST_IN_FORMULA and (others := sample.others(places))):
            continue
        without = sample.error(sample.predict(others))
        # A column that rises with the target, and yet is subtracted, is part of a total.
        subtracts = (weights * correlations[kept, -1] < -0.01).any()
        related = np.abs(np.triu(correlations[np.ix_(kept, kept)], 1)).max() > 0.5
        suspect = subtracts or (error < _EXACT and (related or without < _PREDICTS))
        if suspect and without >= _JUMP * error + _NEARLY_PERFECT:
            return sample.leak(places, error, without, suspect=True)
    return None


def _fewest_columns(correlations: Array) -> tuple[list[int], Array, float]:
    """Return the columns that a nearly perfect linear fit needs, their weights, and its error.

    The target is the last column. Columns are removed one by one from a fit of them all, since
    those that cancel look useless until both are in. None are returned if no fit is so good.
    """
    kept = list(range(len(correlations) - 1))
    fit: tuple[list[int], Array, float] = ([], np.zeros(0), 1.0)
    allowed = _NEARLY_PERFECT / 2
    while kept:
        inverse = np.linalg.inv(correlations[np.ix_(kept, kept)] + 1e-9 * np.eye(len(kept)))
        weights = inverse @ correlations[kept, -1]
        error = max(float(correlations[-1, -1] - weights @ correlations[kept, -1]), 0)
        if error > allowed:
            break
        fit = (list(kept), weights, error)
        if len(kept) <= _MOST_IN_FORMULA:  # short enough, so now only the needless ones go
            allowed = min(allowed, 2 * error + _EXACT / 10)
        del kept[np.argmin(weights**2 / np.diag(inverse))]
    return fit


def _predictions(x: Array, targets: Array) -> list[Array]:
    """Return held-out predictions: of a linear model, a quadratic one if it is small, and k-NN."""
    designs = [x]
    if 1 < x.shape[1] <= 12:
        first, second = np.triu_indices(x.shape[1])
        designs.append(np.hstack([x, x[:, first] * x[:, second]]))
    predicted = [np.empty_like(targets) for _ in range(len(designs) + 1)]
    even, odd = slice(0, None, 2), slice(1, None, 2)
    for fitted, scored in ((even, odd), (odd, even)):
        mean = targets[fitted].mean(0)
        for design, out in zip(designs, predicted, strict=False):
            centred = design - design[fitted].mean(0)
            gram = centred[fitted].T @ centred[fitted] + 0.01 * np.eye(design.shape[1])
            weights = np.linalg.solve(gram, centred[fitted].T @ (targets[fitted] - mean))
            out[scored] = centred[scored] @ weights + mean
        distances = (x[fitted] ** 2).sum(1) - 2 * x[scored] @ x[fitted].T
        count = min(7, 1 + len(x) // 50)
        nearest = np.argpartition(distances, count, axis=1)[:, :count]
        predicted[-1][scored] = targets[fitted][nearest].mean(1)
    return predicted


def _standardized(values: Array) -> Array:
    """Columns with a mean of 0 and a variance of 1, or all zeros where that cannot be."""
    scaled = (values - values.mean(0)) / values.std(0)
    return np.where(np.isfinite(scaled), scaled, 0)
