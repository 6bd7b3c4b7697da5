import numpy as np

from mlplab.diagnosis.diagnose import diagnose
from mlplab.settings.edit import change
from tests.support.runs import train_stack
from tests.support.tables import houses, saved, trained_on


def finding(run, code):
    return next((found for found in diagnose(run) if found.code == code), None)


def remedied(run, code):
    return train_stack([change(run.settings, finding(run, code).remedies[0].changes)])[0]


def test_a_column_that_gives_the_target_away(tmp_path):
    table = houses()
    table = table.assign(fee=table.price * 0.03, sort=table.kind.str[0])
    for target, column in (("price", "fee"), ("kind", "sort")):
        run = trained_on(saved(table, tmp_path / "t.csv"), target)
        assert finding(run, "target_leak").remedies[0].changes == {"data.ignore": [column]}
        assert not finding(remedied(run, "target_leak"), "target_leak")


def test_only_predicting_the_majority(tmp_path):
    table = houses(1500)
    rare = np.random.default_rng(1).random(1500) < np.where(table.town == "Eastby", 0.2, 0.02)
    path = saved(table.assign(kind=np.where(rare, "rare", "usual")), tmp_path / "t.csv")
    run = trained_on(path, "kind", "train.epochs=5")
    assert '"usual"' in finding(run, "majority_class").evidence
    fixed = remedied(run, "majority_class")
    assert not finding(fixed, "majority_class")
    assert fixed.metrics.f1 > run.metrics.f1 + 0.2
    assert fixed.metrics.log_loss == run.metrics.log_loss  # the same probabilities
    assert not finding(trained_on(saved(table, path), "kind"), "majority_class")
