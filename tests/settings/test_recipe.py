"""The settings that a table gets when it comes with no preset."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlplab import api
from mlplab.data.dataset import load_dataset
from mlplab.diagnosis.diagnose import diagnose
from mlplab.errors import InputError
from mlplab.export.model import TrainedModel
from mlplab.settings.edit import change
from mlplab.settings.recipe import TableSize, recipe
from mlplab.settings.schema import Settings
from tests.support.runs import train_stack
from tests.support.tables import houses, loaded, normal, saved


def settings_of(path, target="y", **changes):
    return api.choose_preset(str(path), {"train.device": "cpu"} | changes, target).settings


@given(st.integers(0, 10**8), st.integers(0, 20_000), st.floats(0, 1), st.booleans())
def test_any_size_gets_valid_settings_and_bounded_bins(rows, columns, share, classifies):
    numbers = int(columns * share)
    values = recipe(TableSize(rows, columns, numbers, classifies)) | {"data.source": "t.csv"}
    assert change(Settings(), values).data.bins * numbers * rows <= 50_000_000


def test_it_follows_the_table_and_makes_way_for_the_user(tmp_path):
    path = saved(houses(), tmp_path / "t.csv")
    numbers, classes = settings_of(path, "price"), settings_of(path, "kind")
    assert numbers.data.folds == 10
    assert classes.train.epochs < numbers.train.epochs

    watching = settings_of(path, "price", **{"data.validation": "test", "optimizer.name": "sgd"})
    assert (watching.data.folds, watching.optimizer.weight_decay) == (1, 0)
    assert settings_of(path, "price", **{"train.epochs": 3}).train.epochs == 3


@pytest.mark.parametrize("rows", [4, 12, 31])
@pytest.mark.parametrize("y", [lambda t: t.x0, lambda t: np.arange(len(t)) % 2])
def test_a_tiny_table_trains(rows, y, tmp_path):
    path = saved(normal(rows, 2).assign(y=y), tmp_path / "t.csv")
    assert train_stack([settings_of(path, **{"train.epochs": 2})])[0].status == "finished"


@pytest.mark.parametrize("classifies", [False, True])
def test_a_small_noisy_table_raises_no_alarm_and_keeps_up_with_a_linear_model(classifies, tmp_path):
    table = normal(500, 8)
    y = table.x0 + table.x1 + 1.5 * normal(500, 1, seed=1).x0
    path = saved(table.assign(y=y > 0 if classifies else y), tmp_path / "t.csv")
    [run] = train_stack([settings_of(path)])
    assert [finding.code for finding in diagnose(run) if finding.severity != "info"] == []
    assert run.best.val_score > run.baselines.linear.score - 0.03


def test_a_target_over_many_powers_of_ten_has_small_relative_errors(tmp_path):
    table = normal(600, 2).assign(y=lambda t: 10 ** (t.x0 + 0.5 * t.x1))
    path = saved(table, tmp_path / "t.csv")
    [run] = train_stack([settings_of(path, **{"data.folds": 3})])
    test = load_dataset(run.settings.data).test
    assert np.median(np.abs(TrainedModel.load(run.folder).predict(test.x)[:, 0] / test.y - 1)) < 0.1


def test_a_table_with_no_noise_trains_until_its_error_is_tiny(tmp_path):
    table = normal(1000, 3).assign(y=lambda t: t.x0 + np.tanh(t.x1 * t.x2))
    [run] = train_stack([settings_of(saved(table, tmp_path / "t.csv"), **{"data.folds": 3})])
    assert run.ended.test.score > 0.995


def test_a_log_scale_is_refused_for_a_target_that_reaches_zero(tmp_path):
    path = saved(normal(50, 2).assign(y=np.arange(50) / 2), tmp_path / "t.csv")
    with pytest.raises(InputError, match="no logarithm"):
        loaded(path, "y", "data.target_scale=log")


def test_robust_scaling_is_not_thrown_by_an_outlier(tmp_path):
    table = normal(400, 3).assign(y=lambda t: t.x1)
    table.loc[::150, "x0"] = 1e6
    dataset = loaded(saved(table, tmp_path / "t.csv"), "y", "data.normalize=robust")
    inputs = dataset.preprocessing.inputs(dataset.train.x)[:, 0]
    assert np.subtract(*np.quantile(inputs, [0.75, 0.25])) == pytest.approx(1.35, abs=0.3)
    assert 9 < inputs.max() <= 10


def test_dates_get_only_the_cycles_that_they_cover(tmp_path):
    def periods(**span):
        table = normal(400, 1).assign(
            y=lambda t: t.x0, day=pd.date_range("2020-01-01", periods=400, **span)
        )
        dataset = loaded(
            saved(table, tmp_path / "t.csv"), "y", "data.date_parts=season,weekday,hour"
        )
        return [step.period for step in dataset.preprocessing.steps if step.kind == "cycles"]

    assert periods(freq="2D") == [[365.2425, 7]]
    assert periods(freq="7D") == [[365.2425]]
    assert periods(freq="h") == [[7, 1]]
    assert periods(freq="min") == []
