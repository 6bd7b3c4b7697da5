import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.torch

import mlplab as library
from mlplab.export import importance
from mlplab.export.evaluation import evaluate_file
from mlplab.export.importance import permutation_importance
from mlplab.export.model import TrainedModel
from mlplab.runs.events import Ended
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.training.train import train
from tests.support.commands import exported, mlplab, mlplab_json
from tests.support.runs import configured, trained
from tests.support.tables import houses, predictions, saved, trained_on

SMALL = "model.hidden=16 data.folds=3 train.epochs=12"


def rare_table(rows=1200, classes=("rare",)):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 3)).round(4), columns=["a", "b", "c"])
    rarer = np.array(classes)[(table.b > 0) * (len(classes) - 1)]
    return table.assign(y=np.where(table.a + rng.normal(size=rows) > 2.2, rarer, "common"))


@pytest.mark.parametrize("target", ["kind", "price"])
def test_a_run_has_metrics_and_intervals_around_its_scores(tmp_path, target):
    run = trained_on(saved(houses(), tmp_path / "houses.csv"), target, SMALL)
    record = mlplab_json("show", run.id)
    metrics, test = record["metrics"], record["test"]
    assert metrics[run.metric] == pytest.approx(record["val_score"], abs=1e-4)
    assert metrics["interval"][0] < record["val_score"] < metrics["interval"][1]
    assert test["interval"][0] < test["score"] <= test["interval"][1]
    assert target == "price" or metrics["log_loss"] == pytest.approx(record["val_loss"], abs=1e-4)
    assert set(record["versions"]) == {"mlplab", "torch"}
    assert mlplab("show", run.id).stdout.count("95% CI") == 2
    assert library.load(run.id).metrics.keys() == metrics.keys()


def test_metrics_go_with_the_weights_that_they_measured():
    run = trained("train.epochs=2")
    lines = run.folder.events_file.read_text().splitlines(keepends=True)
    run.folder.events_file.write_text("".join(lines[:-1]))
    run.folder.record(Ended(status="interrupted"))
    assert Run(run.folder).metrics == run.metrics is not None
    run.folder.weights_file.unlink()
    assert Run(run.folder).metrics is None


def test_a_run_that_never_ended_has_the_threshold_of_its_saved_weights():
    settings = configured("train.epochs=9 train.threshold=auto")
    folder = RunFolder.create(settings, "cut short")
    train([folder], until=1)
    assert Run(folder).metrics is None
    whole = trained("train.epochs=1", settings)
    assert TrainedModel.load(folder).threshold.value == whole.metrics.threshold


def test_evaluate_scores_what_predict_gives(tmp_path):
    table = houses(300)
    run = trained_on(saved(table[:200], tmp_path / "old.csv"), "price", SMALL)
    new = saved(table[200:], tmp_path / "new.csv")
    errors = predictions(run.id, new)[0].prediction.to_numpy() - table.price[200:]
    record = mlplab_json("evaluate", run.id, new)
    assert (record["rows"], record["metric"]) == (100, "r2")
    assert record["score"] == pytest.approx(1 - (errors**2).mean() / table.price[200:].var(ddof=0))
    assert record["metrics"]["mae"] == pytest.approx(errors.abs().mean(), rel=1e-4)
    assert "100 rows of the file\nEvaluation R²" in mlplab("evaluate", run.id, new).stdout
    with pytest.warns(UserWarning, match="gaps"):
        assert library.load(run.id).evaluate(table[200:])["score"] == pytest.approx(record["score"])
    refused = mlplab("evaluate", run.id, saved(table.drop(columns="price"), new))
    assert (refused.exit_code, "lacks the target column" in refused.stderr) == (2, True)


@pytest.mark.parametrize(("classes", "setting"), [(["rare"], "auto"), (["a", "z"], "0.15")])
def test_every_use_of_a_model_follows_its_threshold(tmp_path, classes, setting):
    table = rare_table(classes=classes)
    path = saved(table, tmp_path / "rare.csv")
    plain, run = (trained_on(path, "y", f"{SMALL} train.threshold={t}") for t in ("none", setting))
    predicted, before = predictions(run.id, path)[0], predictions(plain.id, path)[0]
    assert predicted.drop(columns="prediction").equals(before.drop(columns="prediction"))
    reached = 1 - predicted.probability_common >= run.metrics.threshold
    assert ((predicted.prediction != "common") == reached).all()
    assert run.metrics.f1 > plain.metrics.f1
    assert run.errors != plain.errors
    assert (
        mlplab_json("evaluate", run.id, path)["score"] == (predicted.prediction == table.y).mean()
    )
    shown = mlplab("show", run.id).stdout
    assert shown.index("Validation AUC") < shown.index("Validation accuracy")
    assert "at the decision threshold" in shown

    x = table.drop(columns="y").to_numpy()
    session = onnxruntime.InferenceSession(exported(run, "onnx", tmp_path / "model.onnx"))
    assert session.run(["prediction"], {"numbers": x})[0].tolist() == list(predicted.prediction)
    source = exported(run, "script", tmp_path / "model.py")
    script = {"__name__": "model", "__file__": source}
    exec((tmp_path / "model.py").read_text(), script)
    module = script["MLP"]()
    module.load_state_dict(
        safetensors.torch.load_file(exported(run, "safetensors", tmp_path / "w"))
    )
    assert [script["CLASSES"][k] for k in module.classify(x.copy())] == list(predicted.prediction)


def test_importance_is_by_original_column_and_refuses_a_changed_table(tmp_path):
    table = houses(400).drop(columns="kind")
    run = trained_on(saved(table, tmp_path / "houses.csv"), "price", SMALL)
    record = mlplab_json("importance", run.id)
    columns = pd.DataFrame(record["columns"]).set_index("name")
    assert record["score"] == pytest.approx(run.best.val_score, abs=1e-4)  # so, out of fold
    assert list(columns.index[:2]) == ["area", "town"]
    assert columns["std"].area > 0
    assert columns.importance[["tax", "slope", "sold"]].abs().max() < 0.05
    assert library.load(run.id).importance().equals(columns)
    assert mlplab("importance", run.id).stdout.splitlines()[1].startswith("area\t")
    saved(table[1:], tmp_path / "houses.csv")
    assert "has changed since this run began" in mlplab("importance", run.id).stderr


def test_the_incremental_predictor_agrees_with_predicting_afresh(tmp_path, monkeypatch):
    path = saved(houses(), tmp_path / "houses.csv")
    run = trained_on(path, "price", f"{SMALL} data.bins=4 model.batch_norm=true")
    quick = permutation_importance(run).columns
    monkeypatch.setattr(importance._IncrementalPredictor, "suits", lambda model: False)
    afresh = {column.name: column.importance for column in permutation_importance(run).columns}
    assert {column.name: column.importance for column in quick} == pytest.approx(afresh, abs=1e-5)


def test_importance_uses_auc_for_a_rare_class_and_keeps_its_rows(tmp_path, monkeypatch):
    run = trained_on(saved(rare_table(), tmp_path / "rare.csv"), "y", SMALL)
    monkeypatch.setattr(importance, "_MULTIPLICATIONS", 1)
    measured = permutation_importance(run)
    assert (measured.metric, measured.rows, measured.columns[0].name) == ("auc", 200, "a")
    assert measured.columns[0].importance > 0.25


@pytest.mark.fashion
def test_images_are_shuffled_by_region():
    run = trained("data.source=fashion-mnist data.train_size=500 model.hidden=8 train.epochs=1")
    names = [column.name for column in permutation_importance(run).columns]
    assert len(names) == 16
    assert "rows 8–14, columns 22–28" in names


def test_evaluate_counts_copies_and_subjects_as_one(tmp_path):
    table = rare_table(400).assign(y=lambda rows: rows.a + rows.index % 3 > 1)
    table = table.assign(who=[f"P{number // 2}" for number in table.index])
    path = saved(table, tmp_path / "old.csv")
    random = trained_on(path, "y", f"{SMALL} data.ignore=who data.split=random")
    grouped = trained_on(path, "y", f"{SMALL} data.split=group data.split_by=who")

    def metrics(run, rows):
        return evaluate_file(run, saved(rows, tmp_path / "new.csv")).metrics

    once, thrice = metrics(random, table), metrics(random, pd.concat([table] * 3))
    assert thrice.interval == pytest.approx(once.interval, abs=0.002)
    assert (once.groups, thrice.groups, metrics(grouped, table).groups) == (400, 400, 200)
