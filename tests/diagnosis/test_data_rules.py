import numpy as np
import pandas as pd

from mlplab import api
from mlplab.diagnosis.diagnose import diagnose
from mlplab.diagnosis.findings import all_remedies
from mlplab.runs.events import TableReading
from mlplab.settings.edit import change
from tests.support.curves import made_up_run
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
    assert not any("train.class_weights" in one.changes for one in all_remedies(diagnose(run)))
    fixed = remedied(run, "majority_class")
    assert not finding(fixed, "majority_class")
    assert fixed.metrics.f1 > run.metrics.f1 + 0.2
    assert fixed.metrics.log_loss == run.metrics.log_loss  # the same probabilities
    assert not finding(trained_on(saved(table, path), "kind"), "majority_class")


def with_table(stored):
    columns = [
        {"name": "tip", "role": "target", "detail": ""},
        {"name": "total", "role": "number", "detail": "", "tells": 0.99},
        {"name": "hour", "role": "number", "detail": "", "tells": 0.1},
    ]
    table = TableReading.model_validate({"rows": 5000, "columns": columns, "notes": []} | stored)
    return made_up_run(more=[table])


def test_a_leak_is_a_question_with_the_scores_with_and_without():
    leak = {"columns": ["total"], "score": 0.99, "score_without": 0.62, "suspect": True}
    [found] = diagnose(with_table({"leak": leak}))
    assert found.title.endswith('will "total" be known before "tip" is?')
    assert "99.0%" in found.evidence
    assert "62.0%" in found.evidence
    assert found.severity == "warning"
    assert diagnose(with_table({"leak": leak | {"suspect": False}}))[0].severity == "info"
    assert diagnose(with_table({"leak": None})) == []


def test_a_run_of_release_0_1_keeps_its_leak():
    assert finding(with_table({}), "target_leak").remedies[0].changes == {"data.ignore": ["total"]}


def test_shuffled_labels_under_the_table_recipe_have_no_signal(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(400, 8))).add_prefix("x")
    path = saved(table.assign(y=random.choice(list("abc"), 400)), tmp_path / "t.csv")
    [run] = train_stack([api.choose_preset(str(path), {"train.device": "cpu"}, "y").settings])
    assert [found.code for found in diagnose(run)] == ["no_signal"]
