"""The mechanics of splitting: groups, time and folds."""

from dataclasses import replace

import numpy as np
import pytest

from mlplab.data.rows import Rows, Source
from mlplab.data.splits import split
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings

ROWS = Rows.numbered(np.zeros((300, 1)), np.arange(300) % 3)
KEYS = np.random.default_rng(0).integers(20, size=300)


def splits_of(source, **settings):
    return split(source, DataSettings(**settings), np.random.default_rng(0))


def folds_of(splits):
    """The row numbers that each network trains on, and is validated on."""
    return [
        (splits.train.numbers[fold.train], splits.validation.numbers[fold.validation])
        for fold in splits.folds
    ]


def test_folds_validate_each_row_once_with_the_classes_in_proportion():
    splits = splits_of(Source(ROWS, ("a", "b", "c")), folds=5)
    validated = np.concatenate([validation for _, validation in folds_of(splits)])
    assert sorted([*validated, *splits.test.numbers]) == list(range(300))
    for train, validation in folds_of(splits):
        assert sorted([*train, *validation]) == sorted(validated)
        assert np.ptp(np.bincount(ROWS.y[validation])) <= 2


@pytest.mark.parametrize("folds", [1, 5])
def test_no_set_or_fold_divides_a_group(folds):
    splits = splits_of(Source(replace(ROWS, groups=KEYS)), folds=folds)
    for train, validation in folds_of(splits):
        parts = [set(KEYS[numbers]) for numbers in (train, validation, splits.test.numbers)]
        assert all(parts)
        assert sum(map(len, parts)) == len(set.union(*parts)) == 20


@pytest.mark.parametrize("folds", [1, 5, 9])
def test_each_network_trains_on_all_that_came_before_its_fold(folds):
    splits = splits_of(Source(ROWS, times=KEYS), folds=folds)
    assert len(splits.folds) == folds
    for train, validation in folds_of(splits):
        assert sorted(train) == np.flatnonzero(KEYS[validation].min() > KEYS).tolist()
        assert KEYS[validation].max() < KEYS[splits.test.numbers].min()


def test_a_cap_on_a_series_keeps_the_latest_rows():
    splits = splits_of(Source(ROWS, times=np.arange(300)), train_size=10)
    start = splits.validation.numbers.min()
    assert sorted(splits.train.numbers) == list(range(start - 10, start))


def test_more_folds_than_groups_are_refused():
    with pytest.raises(InputError, match=r"data\.folds is 30"):
        splits_of(Source(replace(ROWS, groups=KEYS)), folds=30)
