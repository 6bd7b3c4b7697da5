"""`data.folds`: one run of several networks, and the preprocessing that tables get with it."""

import io
import json
import runpy

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.torch

from mlplab.data.dataset import load_dataset
from mlplab.export.model import TrainedModel
from mlplab.pictures.compute.server import draw_picture
from mlplab.pictures.protocol import PendingPicture, PictureRequest, requests_folder
from mlplab.runs.events import Reopened
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.training.stepper import Stepper
from mlplab.training.train import train
from tests.support.commands import exported, mlplab
from tests.support.fake_card import fake_card
from tests.support.runs import configured, curve, train_stack, trained
from tests.support.stacks import one_epoch, stack_of
from tests.support.tables import houses, saved, settings_for

SMALL = "data.samples=203 data.folds=3 model.hidden=8 optimizer.lr=0.02 train.epochs=4"
EVERY_STEP = (
    "data.folds=3 data.normalize=robust data.bins=4 data.gap_flags=true data.gap_codes=true"
    " data.date_parts=season,weekday,hour model.input_scale=true optimizer.input_l1=0.001"
    " optimizer.averaging=0.2 model.hidden=16,16 model.batch_norm=true train.epochs=6"
    " data.split=random train.batch_size=16"
)


def test_each_example_validates_one_network_and_trains_the_others():
    settings = configured(f"{SMALL} train.batch_size=2")
    dataset, stepper = load_dataset(settings.data), Stepper(stack_of(settings), pytest.fail)
    seen = [set(), set(), set()]
    for _ in range(3):
        for chunk, _ in one_epoch(stepper):
            for numbers, chosen in zip(seen, chunk.chosen.numpy(), strict=True):
                numbers.update(dataset.train.numbers[chosen])

    everything = set(range(203)) - set(dataset.test.numbers)
    assert sorted(dataset.validation.numbers) == sorted(everything)
    for numbers, fold in zip(seen, dataset.folds, strict=True):
        assert numbers == everything - set(dataset.validation.numbers[fold.validation])


@pytest.mark.parametrize("source", ["blobs", "peaks"])
def test_validation_is_out_of_fold_and_the_test_score_is_of_the_average(source):
    run = trained(f"{SMALL} data.source={source}")
    dataset, model = load_dataset(run.settings.data), TrainedModel.load(run.folder)

    def score(predicted, y):
        if source == "blobs":
            return (predicted.argmax(1) == y).mean()
        return 1 - np.square(predicted[:, 0] - y).mean() / y.var()

    x = dataset.validation.x
    out_of_fold = [model.predict(x[fold.validation], k) for k, fold in enumerate(dataset.folds)]
    expected = score(np.concatenate(out_of_fold), dataset.validation.y)
    assert run.best.val_score == pytest.approx(expected, abs=1e-5)

    x = dataset.test.x
    each = [model.predict(x, fold) for fold in range(3)]
    assert np.abs(each[0] - each[1]).max() > 0.01
    np.testing.assert_allclose(model.predict(x), np.mean(each, axis=0), atol=1e-5)
    assert run.ended.test.score == pytest.approx(score(model.predict(x), dataset.test.y), abs=1e-5)


def test_baselines_do_not_see_the_rows_that_they_are_scored_on(tmp_path):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(120, 41))).add_prefix("x")
    settings = settings_for(saved(noise, tmp_path / "t.csv"), "x0", "data.folds=4 train.epochs=1")
    baselines = train_stack([settings])[0].baselines
    assert max(baselines.linear.score, baselines.neighbours.score, baselines.trivial.score) < 0


def test_a_run_comes_out_the_same_resumed_and_in_a_stack():
    # Adam would make whole steps of the rounding errors in a bias that batch norm cancels.
    settings = configured(
        f"{SMALL} model.dropout=0.1 model.batch_norm=true optimizer.name=sgd data.source=peaks"
        " optimizer.averaging=0.3 model.input_scale=true optimizer.input_l1=0.05"
    )
    [alone] = train_stack([settings])
    folder = RunFolder.create(settings, "resumed")
    train([folder], until=2)
    folder.record(Reopened())
    train([folder])
    assert curve(Run(folder)) == curve(alone)

    _, stacked = train_stack([configured("optimizer.lr=0.1 train.seed=5", settings), settings])
    assert curve(stacked) == pytest.approx(curve(alone), rel=1e-3)
    assert stacked.probes[-1].loss == pytest.approx(alone.probes[-1].loss, rel=1e-3)


@pytest.mark.parametrize(("kind", "device"), [("cuda", "cuda:0"), ("mps", "mps")])
def test_folds_and_an_input_scale_keep_a_devices_rules(kind, device):
    line = "model.input_scale=true optimizer.input_l1=0.01 optimizer.averaging=0.2"
    with fake_card(kind):
        run = trained(f"{SMALL} {line} data.source=sine train.epochs=2 train.device={kind}")
    assert (run.status, run.started.device, run.notices) == ("finished", device, [])


def test_the_picture_is_of_the_average():
    run = trained(f"{SMALL} data.source=sine")
    run.folder.checkpoint_file.unlink()  # which leaves the best weights, as `predict` uses
    pending = PendingPicture(run.folder, PictureRequest(subject="fit", columns=20))
    draw_picture(str(next(requests_folder(run.folder).iterdir())))
    fit = pending.collect().content
    x = fit.across.low + (np.arange(20) + 0.5) / 20 * (fit.across.high - fit.across.low)
    expected = TrainedModel.load(run.folder).predict(x[:, None])[:, 0]
    assert fit.values[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("target", ["price data.target_scale=log", "kind", "kind train.loss=mse"])
def test_every_export_follows_every_step_and_averages_the_folds(target, tmp_path, capsys):
    table, rng = houses(), np.random.default_rng(1)
    table["sold"] += pd.to_timedelta(rng.integers(0, 30_000, len(table)), "h")
    table.loc[::9, "area"] = -999
    path = saved(table, tmp_path / "t.csv")
    name, _, more = target.partition(" ")
    [run] = train_stack([settings_for(path, name, f"{EVERY_STEP} data.missing=-999 {more}")])
    kinds = [step.kind for step in TrainedModel.load(run.folder).preprocessing.steps]
    assert kinds == ["gap_codes", "gap_flags", "fill_gaps", "cycles", "bins", "scale", "soft_clip"]

    ours = pd.read_csv(io.StringIO(mlplab("predict", run.id, path).stdout))
    values = ours.prediction if name == "price" else ours.iloc[:, 1:]
    tolerance = {"rtol": 1e-4, "atol": 1e-5}
    if name == "price":  # the scores are in the target's own units
        assert run.errors.r2 == pytest.approx(run.best.val_score, abs=1e-4)

    script = runpy.run_path(exported(run, "script", tmp_path / "model.py"))
    module = script["main"]()
    score = float(capsys.readouterr().out.splitlines()[-2].split()[-1])
    assert score == pytest.approx(run.best.val_score, abs=0.15)
    module.load_state_dict(
        safetensors.torch.load_file(exported(run, "safetensors", tmp_path / "w"))
    )
    x = script["encode"](script["read_table"](path, ","), script["COLUMNS"])
    np.testing.assert_allclose(module.predict(x), values, **tolerance)

    session = onnxruntime.InferenceSession(exported(run, "onnx", tmp_path / "m.onnx"))
    about = session.get_modelmeta().custom_metadata_map
    table["sold"] = (table.sold - pd.Timestamp(0)) / pd.Timedelta(days=1)
    feed = {name: table[json.loads(about[name])].to_numpy() for name in ("numbers", "categories")}
    np.testing.assert_allclose(session.run(None, feed)[-1], values, **tolerance)
