import numpy as np
import pandas as pd

from mlplab.diagnosis.diagnose import diagnose
from tests.support.tables import loaded, saved, trained_on


def test_the_baselines_are_scored_on_the_same_rows_as_the_network(tmp_path):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (12_000, 2))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.sin(2 * x[:, 0]) + x[:, 1]})
    path, split = saved(table, tmp_path / "a.csv"), "data.validation=0.25"
    # Heavy tails at their worst: the large errors all miss the first 1,000 validation rows.
    late = table.y.astype("float32").isin(
        loaded(path, "y", split).validation.y[1000::40].astype("float32")
    )
    assert late.sum() >= 40
    noise = random.normal(0, 0.3, len(x)) + late * random.choice([-12, 12], len(x))
    saved(table.assign(y=table.y + noise), path)
    run = trained_on(path, "y", f"{split} train.epochs=6 train.batch_size=128")
    assert run.best.val_score < 0.6
    assert run.best.val_score - 0.05 < run.baselines.neighbours.score < run.best.val_score + 0.01
    assert "underfitting" not in [finding.code for finding in diagnose(run)]


def test_long_tails_do_not_sink_the_baselines(tmp_path):
    z = np.random.default_rng(0).normal(size=(800, 4))
    table = pd.DataFrame(np.exp(4 * z)).add_prefix("x").assign(y=z[:, 0] + z[:, 1] > z[:, 2])
    run = trained_on(saved(table, tmp_path / "a.csv"), "y", "train.epochs=3 data.normalize=unit")
    assert run.baselines.linear.score < 0.85
    assert run.baselines.ranked.score > 0.9
    assert diagnose(run)[0].title.startswith("Long tails")


def test_random_features_follow_a_curve_whatever_the_scale(tmp_path):
    x = np.random.default_rng(0).uniform(-1000, 1000, (800, 6))
    table = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] * x[:, 1])
    run = trained_on(saved(table, tmp_path / "a.csv"), "y", "train.epochs=1 data.normalize=none")
    assert run.baselines.linear.score < 0.1
    assert run.baselines.random_features.score > run.baselines.neighbours.score > 0.5
