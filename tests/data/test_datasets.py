import zlib

import numpy as np
import pytest

from mlplab.data.dataset import load_dataset
from mlplab.data.sources import SHAPES
from mlplab.errors import InputError
from mlplab.settings.schema import GENERATED_SOURCES, DataSettings
from tests.support.runs import configured


def loaded(line):
    return load_dataset(configured(line).data)


def row_set(rows):
    return {tuple(row) for row in rows.x}


@pytest.mark.parametrize("source", GENERATED_SOURCES)
def test_a_generated_set_has_its_shape_and_splits_without_overlap(source):
    data = loaded(f"data.source={source} data.samples=1000 data.test=0.2 data.validation=0.25")
    assert (data.summary.inputs, data.summary.outputs) == SHAPES[source]
    assert [len(rows) for rows in (data.train, data.validation, data.test)] == [600, 200, 200]
    assert len(row_set(data.train) | row_set(data.validation) | row_set(data.test)) == 1000


def test_only_the_data_seed_chooses_the_rows():
    first, same, other = (loaded(line) for line in ("", "train.seed=5", "data.seed=5"))
    assert row_set(first.validation) == row_set(same.validation) != row_set(other.validation)


def test_a_cap_keeps_the_classes_balanced_and_the_validation_rows():
    capped, whole = loaded("data.source=blobs data.train_size=40"), loaded("data.source=blobs")
    assert np.bincount(capped.train.y) == pytest.approx([10] * 4, abs=1)
    assert row_set(capped.validation) == row_set(whole.validation)


@pytest.mark.parametrize(
    ("method", "statistics", "expected"),
    [
        ("standard", (np.mean, np.std), (0, 1)),
        ("unit", (np.min, np.max), (0, 1)),
        ("symmetric", (np.min, np.max), (-1, 1)),
    ],
)
def test_scaling_is_fitted_on_the_training_rows_alone(method, statistics, expected):
    data = loaded(f"data.source=peaks data.train_size=10 data.normalize={method}")
    scaled = data.preprocessing.inputs(data.train.x)
    for statistic, value in zip(statistics, expected, strict=True):
        assert statistic(scaled, axis=0) == pytest.approx([value] * 2, abs=1e-6)
    assert (data.summary.target_mean, data.summary.target_std) == pytest.approx((0, 1), abs=1e-6)


def test_none_leaves_inputs_and_targets_raw():
    data = loaded("data.source=sine data.normalize=none")
    assert data.preprocessing.inputs(data.train.x) == pytest.approx(data.train.x)
    assert data.preprocessing.target_scaling.apply(data.train.y) == pytest.approx(data.train.y)


def test_a_set_too_large_for_memory_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr("mlplab.data.dataset.free_memory", lambda: 8 * 10**9)
    with pytest.raises(InputError, match=r"1,000,000,000 rows needs about 160\.0 GB"):
        loaded("data.samples=1000000000")


@pytest.mark.fashion
def test_debians_fashion_mnist_loads_with_no_network():
    data = loaded("data.source=fashion-mnist data.validation=0.1 data.normalize=unit")
    assert [len(rows) for rows in (data.train, data.validation, data.test)] == [54000, 6000, 10000]
    assert np.bincount(data.validation.y) == pytest.approx([600] * 10, abs=1)
    assert data.preprocessing.inputs(data.train.x[:9000]).mean() == pytest.approx(0.286, abs=0.005)


@pytest.mark.parametrize(("source", "order"), [("sine", "C"), ("xor", "F")])
def test_the_checksum_covers_the_bytes_that_stored_runs_recorded(source, order):
    """One column with its extra inputs is summed by row, and any more by column."""
    dataset = load_dataset(DataSettings(source=source, features=["squares"], samples=200_000))
    expected = 0
    for rows in dataset.sets:
        values = np.hstack([rows.x, rows.x * rows.x]).tobytes(order) + rows.y.tobytes()
        expected = zlib.crc32(values, expected)
    assert dataset.checksum == expected
