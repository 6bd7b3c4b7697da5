"""Finding the copies of a row, which must stay on one side of every split.

Rows with the same inputs are twins. Twins are copies unless chance explains them, as it does in a
truth table, whose inputs take so few values that rows have to repeat.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mlplab.data.rows import Array

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses nothing
_ROWS_AT_ONCE = 50_000  # so that the temporary arrays stay in the cache
_SAMPLE_ROWS = 5000  # of those with twins, and as many of those without
_SAMPLE_COLUMNS = 200
_FEW_VALUES = 20
_MANY_ROWS = 100
_FALSE_DISCOVERY_RATE = 0.02


def row_hashes(columns: Sequence[Array]) -> Array:
    """Return 64 bits for each row, which are equal where all the columns, each [rows], are."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for start in range(0, len(hashes), _ROWS_AT_ONCE):
        part = hashes[start : start + _ROWS_AT_ONCE]
        for column in columns:
            values = column[start : start + _ROWS_AT_ONCE] + 0.0  # floats, with no -0.0
            values[np.isnan(values)] = np.inf  # NaN has more than one bit pattern
            part ^= values.view(np.uint64)
            part ^= part >> np.uint64(32)
            part *= _MULTIPLIER
    return hashes


def find_originals(columns: Sequence[Array], rows: Array) -> Array:
    """Return, for each of these rows, the place among them of its first copy, or its own place."""
    places = np.arange(len(rows))
    if not columns:
        return places
    hashes = row_hashes(columns)[rows]
    if np.diff(np.sort(hashes)).all():
        return places
    twin_set = pd.factorize(hashes)[0]
    sizes = np.bincount(twin_set)
    firsts = np.full(len(sizes), len(rows))
    np.minimum.at(firsts, twin_set, places)
    copied = _are_copies(columns, rows[firsts], sizes)
    return np.where(copied[twin_set], firsts[twin_set], places)


def _are_copies(columns: Sequence[Array], distinct_rows: Array, sizes: Array) -> Array:
    """Whether each distinct row, which the table has `sizes` times, was copied."""
    rng = np.random.default_rng(0)
    repeated, single = np.flatnonzero(sizes > 1), np.flatnonzero(sizes == 1)
    parts = [rng.choice(part, min(len(part), _SAMPLE_ROWS), False) for part in (repeated, single)]
    sample = np.concatenate(parts)
    # How many of the table's distinct rows each one in the sample stands for.
    weights = np.where(sizes[sample] > 1, len(repeated), len(single)) / _SAMPLE_ROWS
    weights = np.maximum(weights, 1)
    spaced = columns[:: 1 + len(columns) // _SAMPLE_COLUMNS]
    values = [column[distinct_rows[sample]] for column in spaced]
    by_chance = sizes.sum() * _probabilities(values, weights * sizes[sample])
    twins = sizes[sample] - 1

    # A row that makes up much of the table is just a common case, unless it stands out as
    # oversampled: among many other rows, and with values that are not mostly zeros and gaps.
    copied = (sizes > 1) & (sizes <= max(10, sizes.sum() / 25))
    if len(sizes) >= _MANY_ROWS:
        filled = np.mean([np.nan_to_num(column) != 0 for column in values], axis=0) > 0.5
        copied[sample[filled & (twins > 0) & (twins < sizes.sum() / 8)]] = True
    copied[sample[by_chance > twins / 2]] = False

    # Among many rows, a few have even unlikely twins. The Benjamini-Hochberg test allows for that.
    unlikely = copied[sample] & (by_chance < 0.25)
    p_values = by_chance[unlikely] ** np.minimum(twins[unlikely], 3)
    found = np.cumsum(weights[unlikely])
    significant = np.sort(p_values) < _FALSE_DISCOVERY_RATE * found / len(sizes)
    return np.asarray(copied & significant.any())


def _probabilities(columns: list[Array], weights: Array) -> Array:
    """The probability of drawing each of these distinct rows, by the chain rule.

    Columns may be correlated. So a value is as likely as it is among the other rows that agree in
    the columns so far, if that is more than its share of all rows.
    """
    ranks = [np.unique(column, return_inverse=True)[1] for column in columns]
    probabilities = np.ones(len(weights))
    before = np.zeros(len(weights), np.int64)  # equal for rows that agree so far
    counted: set[bytes] = set()
    for rank in sorted(ranks, key=np.max):
        after = pd.factorize(before * len(rank) + rank)[0]
        # A column adds nothing if it follows from the others. Where nearly every row has a value
        # of its own, that cannot be seen, unless it is in the order of another column.
        few_values = rank.max() < max(_FEW_VALUES, len(rank) / 2)
        if (few_values and after.max() == before.max()) or rank.tobytes() in counted:
            continue
        counted |= {rank.tobytes(), (rank.max() - rank).tobytes()}
        share = np.bincount(rank, weights)[rank] / weights.sum()
        agreed, agree = (np.bincount(cell, weights)[cell] - weights for cell in (before, after))
        probabilities *= np.maximum(share, (agree + share * weights) / (agreed + weights))
        before = after
    return probabilities
