"""`predict`, and the exports beside it."""

import io
import json
import os
import re
import runpy
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.torch

from mlplab.data.dataset import load_dataset
from mlplab.data.preprocessing import encode
from tests.support.commands import exported, mlplab
from tests.support.runs import trained
from tests.support.tables import houses, saved, trained_on

AWKWARD = ["=1+1", '[/x] "a,b"\\', "\x1b[31m'''猫"]
DESIGNS = [
    "model.hidden=16",
    "model.hidden=[] data.normalize=unit",
    "model.hidden=8,8,8,8 model.activation=prelu,gelu,silu,linear model.batch_norm=true"
    " model.residual=true model.init=auto data.normalize=symmetric",
    "model.hidden=8,8,8 model.activation=tanh,leaky_relu,sigmoid model.init=xavier",
    "model.hidden=8 data.normalize=root",
]


def predicted(run, path):
    result = mlplab("predict", run.id, path)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.mark.parametrize("target", ["price", "kind"])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_engine_predict_safetensors_and_onnx_agree(design, target, tmp_path):
    table = houses()
    path = saved(table, tmp_path / "t.csv")
    run = trained_on(path, target, f"train.epochs=5 {design}")
    ours = predicted(run, path)
    values = ours.prediction if target == "price" else ours.iloc[:, 1:]

    held = table.index.isin(load_dataset(run.settings.data).validation.numbers)
    if target == "price":
        errors = (ours.prediction - table.price)[held]
        assert run.errors.rmse == pytest.approx(np.sqrt((errors**2).mean()), rel=1e-4)
        assert run.errors.mae == pytest.approx(errors.abs().mean(), rel=1e-4)
        assert run.errors.r2 == pytest.approx(run.best.val_score, abs=1e-4)
    else:
        pairs = pd.DataFrame({"a": table.kind, "p": ours.prediction})[held].value_counts()
        assert [count for *_, count in run.errors.counts] == pairs.sort_index().tolist()

    script = runpy.run_path(exported(run, "script", tmp_path / "model.py"))
    module = script["MLP"]()
    module.load_state_dict(
        safetensors.torch.load_file(exported(run, "safetensors", tmp_path / "w"))
    )
    x = script["encode"](script["read_table"](path, ","), script["COLUMNS"])
    tolerance = {"atol": 5 if target == "price" else 1e-4}
    np.testing.assert_allclose(module.predict(x), values, **tolerance)

    session = onnxruntime.InferenceSession(exported(run, "onnx", tmp_path / "m.onnx"))
    about = session.get_modelmeta().custom_metadata_map
    table["sold"] = (table.sold - pd.Timestamp(0)).dt.days
    feed = {name: table[json.loads(about[name])].to_numpy() for name in ("numbers", "categories")}
    outputs = session.run(None, feed)
    np.testing.assert_allclose(outputs[-1], values, **tolerance)
    assert target == "price" or list(outputs[0]) == list(ours.prediction)


def test_predict_matches_columns_by_name_without_the_training_file(tmp_path):
    table = houses()
    run = trained_on(saved(table, tmp_path / "t.csv"))
    expected = predicted(run, tmp_path / "t.csv")
    (tmp_path / "t.csv").unlink()
    new = table.drop(columns="price").iloc[:, ::-1].rename(columns=str.upper).assign(more=1)
    path = saved(new, tmp_path / "new.csv", sep=";", decimal=",")
    assert predicted(run, path).equals(expected)
    assert predicted(run, saved(new[:1], path)).prediction[0] == pytest.approx(
        expected.prediction[0]
    )

    unseen = mlplab("predict", run.id, saved(new.assign(TOWN="Newtown"), path))
    assert 'never saw "Newtown"' in unseen.stderr
    assert unseen.stdout.count("\n") == len(table) + 1
    missing = mlplab("predict", run.id, saved(new.drop(columns="AREA"), path))
    assert (missing.exit_code, missing.stdout) == (2, "")
    assert 'needs: "area"' in missing.stderr


@pytest.mark.parametrize(
    ("word", "encoding", "assignments"),
    [("é", "cp1252", ""), ("男", "gbk", ""), ("Łódź", "cp1250", "data.encoding=cp1250")],
)
def test_predict_expects_the_encoding_of_training(word, encoding, assignments, tmp_path):
    table = houses().replace("Eastby", word)
    path = saved(table, tmp_path / "t.csv", encoding=encoding)
    run = trained_on(path, "price", f"train.epochs=1 {assignments}")
    for new in (encoding, "utf-8"):
        result = mlplab("predict", run.id, saved(table[table.town == word][:1], path, encoding=new))
        assert (result.exit_code, "never saw" in result.stderr) == (0, False), result.stderr


def test_predict_for_a_generated_set_loads_no_torch(tmp_path):
    run = trained("data.source=xor train.epochs=10")
    (tmp_path / "t.csv").write_text("x2,x1\n0.5,0.5\n-0.5,0.5\n")
    command = [sys.executable, "-X", "importtime", "-m", "mlplab", "predict", run.id]
    done = subprocess.run([*command, tmp_path / "t.csv"], capture_output=True, text=True)
    assert [line[0] for line in done.stdout.splitlines()[1:]] == ["A", "B"]
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)


def test_extra_inputs_reach_predict_safetensors_and_onnx(tmp_path):
    run = trained("data.source=peaks data.features=sines,product,squares train.epochs=3")
    rows = load_dataset(run.settings.data).validation
    x = rows.x
    ours = predicted(run, saved(pd.DataFrame(x, columns=["x1", "x2"]), tmp_path / "t.csv"))
    assert run.errors.mae == pytest.approx((ours.prediction - rows.y).abs().mean(), rel=1e-4)

    script = runpy.run_path(exported(run, "script", tmp_path / "model.py"))
    module = script["MLP"]()
    weights = safetensors.torch.load_file(exported(run, "safetensors", tmp_path / "w"))
    module.load_state_dict(weights)
    theirs = module.predict(script["with_features"](x, script["FEATURES"]))
    np.testing.assert_allclose(theirs, ours.prediction, atol=1e-4)
    session = onnxruntime.InferenceSession(exported(run, "onnx", tmp_path / "m.onnx"))
    np.testing.assert_allclose(session.run(None, {"numbers": x})[0], ours.prediction, atol=1e-4)


def assert_script_scores_alike(run, tmp_path, capsys, margin=0.04):
    path = exported(run, "script", tmp_path / "model.py")
    assert not re.search(r"(import|from) mlplab", (tmp_path / "model.py").read_text())
    runpy.run_path(path, run_name="__main__")
    score = re.search(r"^validation \w+ (\S+)$", capsys.readouterr().out, re.MULTILINE)[1]
    assert run.best.val_score > 0.6
    assert float(score) == pytest.approx(run.best.val_score, abs=margin)


@pytest.mark.parametrize(
    "assignments",
    [
        "data.source=moons optimizer.schedule=step train.class_weights=true data.validation=test"
        " train.label_smoothing=0.1 optimizer.lr=0.01 data.augment=noise model.batch_norm=true",
        "data.source=peaks optimizer.name=adamw optimizer.schedule=cosine optimizer.warmup=0.1"
        " optimizer.lr=0.01 model.residual=true model.hidden=32,32,32 data.normalize=none"
        " train.epochs=30",
        "data.source=xor optimizer.name=sgd optimizer.momentum=0.9 optimizer.lr=0.05 data.test=0"
        " optimizer.clip_norm=1 optimizer.schedule=plateau train.patience=4 data.train_size=500",
        "data.source=circles data.features=squares,sines model.hidden=[] optimizer.lr=0.05"
        " optimizer.l1=0.001",
    ],
)
def test_the_script_for_generated_data(assignments, tmp_path, capsys):
    assert_script_scores_alike(trained(f"train.epochs=8 {assignments}"), tmp_path, capsys)


@pytest.mark.fashion
def test_the_script_for_images(tmp_path, capsys):
    run = trained(
        "data.source=fashion-mnist data.train_size=3000 train.epochs=3 data.augment=flip,shift"
        " data.normalize=root model.patches=2"
    )
    assert_script_scores_alike(run, tmp_path, capsys)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_the_script_for_a_table(options, tmp_path, capsys):
    run = trained_on(saved(houses(), tmp_path / "t.csv", **options))
    assert_script_scores_alike(run, tmp_path, capsys)
    assert (tmp_path / "model.tidy.parquet").exists() == bool(options)
    script = runpy.run_path(tmp_path / "model.py")
    dataset = load_dataset(run.settings.data)
    x, y = script["load_data"]()["validation"]
    np.testing.assert_allclose(x, encode(dataset.preprocessing.columns, dataset.validation.x))
    np.testing.assert_allclose(y, dataset.validation.y)


def script_module(run, tmp_path):
    """The script's names, and its module with the run's weights."""
    script = runpy.run_path(exported(run, "script", tmp_path / "model.py"))
    module = script["MLP"]()
    module.load_state_dict(
        safetensors.torch.load_file(exported(run, "safetensors", tmp_path / "w"))
    )
    return script, module


def test_the_exports_keep_the_digits_of_numbers_with_a_large_offset(tmp_path):
    small = np.random.default_rng(0).uniform(0, 3, 200).round(3)
    table = pd.DataFrame({"stamp": 1.7e9 + small, "y": 5e9 + 2 * small})
    path = saved(table, tmp_path / "t.csv")
    run = trained_on(path, "y")
    ours = predicted(run, path).prediction
    assert (ours - table.y).abs().mean() < 0.3

    script, module = script_module(run, tmp_path)
    x = script["encode"](script["read_table"](path, ","), script["COLUMNS"])
    np.testing.assert_allclose(module.predict(x), ours, rtol=0, atol=1e-4)
    assert (script["main"]().predict(x).numpy() - table.y).abs().mean() < 0.3
    session = onnxruntime.InferenceSession(exported(run, "onnx", tmp_path / "m.onnx"))
    np.testing.assert_allclose(session.run(None, {"numbers": x})[0], ours, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("column", "cell"), [("area", "50%"), ("tax", "1,000"), ("town", "EASTBY"), ("sold", "1/2/24")]
)
def test_the_script_names_a_cell_that_it_cannot_read_as_predict_does(column, cell, tmp_path):
    run = trained_on(saved(houses(), tmp_path / "t.csv"), assignments="train.epochs=1")
    script, _ = script_module(run, tmp_path)
    new = script["read_table"](saved(houses().assign(**{column: cell}), tmp_path / "n.csv"), ",")
    with pytest.raises(ValueError, match=cell):
        script["encode"](new, script["COLUMNS"])


def test_the_script_of_a_table_that_has_changed_or_gone(tmp_path):
    path = saved(houses(), tmp_path / "t.csv")
    run = trained_on(path, assignments="train.epochs=1")
    export = ("export", run.id, "--format", "script", "-o", tmp_path / "model.py")

    saved(houses().assign(area=lambda table: table.area + 1), path)
    changed = mlplab(*export)
    assert (changed.exit_code, list(tmp_path.glob("model.*"))) == (2, [])
    assert "has changed since this run" in changed.stderr

    new = path.rename(tmp_path / "new.csv")
    assert "is gone" in mlplab(*export).stderr
    script, module = script_module(run, tmp_path)
    x = script["encode"](script["read_table"](new, ","), script["COLUMNS"])
    np.testing.assert_allclose(module.predict(x), predicted(run, new).prediction, atol=5)


def test_names_and_labels_stay_text(tmp_path, capsys):
    table = houses()
    labels = table.town.map(dict(zip(table.town.unique(), AWKWARD, strict=True)))
    table = table.assign(**{AWKWARD[1]: labels, AWKWARD[2]: labels}).drop(columns="town")
    run = trained_on(saved(table, tmp_path / "t'\".csv"), AWKWARD[1])
    shown = mlplab("show", run.id).stdout
    assert "[/x]" in shown
    assert "\x1b" not in shown
    written = set(predicted(run, run.settings.data.source).prediction)
    assert written == {"'=1+1", AWKWARD[1], "\ufffd[31m'''猫"}
    assert_script_scores_alike(run, tmp_path, capsys)
    assert set(runpy.run_path(tmp_path / "model.py")["CLASSES"]) == set(AWKWARD)


def test_the_script_has_the_epochs_that_were_added(tmp_path):
    run = trained("train.epochs=2 train.changes=3:train.epochs=4")
    assert len(run.epochs) == 4
    exported(run, "script", tmp_path / "net.py")
    assert "\nEPOCHS = 4\n" in (tmp_path / "net.py").read_text()


def test_metrics(tmp_path):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    run = trained("train.epochs=3")
    losses = pytest.approx([epoch.val_loss for epoch in run.epochs])
    assert pd.read_csv(exported(run, "csv", tmp_path / "m.csv")).val_loss.tolist() == losses
    for _ in range(2):
        exported(run, "tensorboard", tmp_path / "board")
    events = EventAccumulator(str(tmp_path / "board" / run.id)).Reload().Tensors("loss/validation")
    assert [make_ndarray(event.tensor_proto).item() for event in events] == losses


def test_an_export_never_replaces_the_training_table(tmp_path):
    path = saved(houses(), tmp_path / "t.csv")
    before = path.read_bytes()
    result = mlplab("export", trained_on(path).id, "--format", "csv", "-o", path)
    assert (result.exit_code, path.read_bytes()) == (2, before)


def test_a_table_from_the_command_line(tmp_path):
    path = saved(houses(), tmp_path / "t.csv")
    result = mlplab("run", path, "--target", "Price")
    assert result.exit_code == 0
    assert re.search(r"sold +date", result.stderr)
    assert float(re.search(r"RMSE [\d,]+, MAE [\d,]+, R² (\S+)", result.stdout)[1]) > 0.95


def test_an_export_replaces_other_content_only_when_forced(tmp_path):
    export, path = ("export", trained("train.epochs=2").id, "--format", "csv", "-o"), tmp_path / "m"
    path.write_text("mine")
    assert (mlplab(*export, path).exit_code, path.read_text()) == (2, "mine")
    assert mlplab(*export, path, "--force").exit_code == mlplab(*export, path).exit_code == 0
    assert mlplab(*export, "-").stdout_bytes == path.read_bytes()


def test_an_export_goes_through_a_link_and_never_replaces_what_is_no_file(tmp_path):
    export = ("export", trained("train.epochs=2").id, "--format", "csv", "--force", "-o")
    link, pipe = tmp_path / "link", tmp_path / "pipe"
    link.symlink_to(tmp_path / "curves.csv")
    os.mkfifo(pipe)
    assert (mlplab(*export, link).exit_code, link.is_symlink()) == (0, True)
    assert link.read_text().startswith("epoch,")
    assert (mlplab(*export, pipe).exit_code, pipe.is_fifo()) == (2, True)


def test_predict_reads_standard_input():
    command = [sys.executable, "-m", "mlplab", "predict", trained("data.source=xor").id, "-"]
    output = subprocess.check_output(command, input="x1,x2\n0.5,0.5\n-0.5,0.5\n", text=True)
    assert [line[0] for line in output.splitlines()[1:]] == ["A", "B"]
