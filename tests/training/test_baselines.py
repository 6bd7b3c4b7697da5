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
