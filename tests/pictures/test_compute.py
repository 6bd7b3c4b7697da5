"""What the worker draws, against `predict`'s own forward pass. Drawing disturbs nothing."""

import numpy as np
import pandas as pd
import pytest

from mlplab.data.dataset import load_dataset
from mlplab.errors import InputError
from mlplab.export.model import TrainedModel
from mlplab.pictures.compute.server import draw_picture
from mlplab.pictures.protocol import (
    PendingPicture,
    PictureRequest,
    UnitRange,
    fit_of,
    requests_folder,
)
from mlplab.runs.commands import Pause, Play
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from tests.support.runs import configured, curve, trained, wait_for, wait_until
from tests.support.tables import saved, trained_on


def drawn(run, subject, **wanted):
    pending = PendingPicture(
        run.folder, PictureRequest(subject=subject, **{"columns": 8, "rows": 6} | wanted)
    )
    (request,) = requests_folder(run.folder).iterdir()
    draw_picture(str(request))
    return pending.collect()


def middles(start, end, count):
    return np.linspace(start, end, 2 * count + 1)[1::2]


def two_columns(tmp_path):
    depth, age = np.random.default_rng(0).uniform([1000, 0], [5000, 1], (300, 2)).T
    table = pd.DataFrame({"depth": depth, "age": age, "ore": np.where(depth > 3000, "tin", "zinc")})
    return saved(table, tmp_path / "t.csv")


@pytest.mark.parametrize(
    "assignments",
    [
        "data.source=blobs model.batch_norm=true model.dropout=0.3 model.residual=true",
        "data.source=spirals data.features=squares,product,sines model.hidden=[]",
        "data.source=peaks model.activation=prelu",
        "data.source=sine data.features=squares",
    ],
)
def test_the_fit_is_what_predict_gives_in_the_middle_of_each_cell(assignments):
    run = trained(f"train.epochs=3 {assignments}")
    fit = drawn(run, "fit", count=40, best=True).content
    across, down = middles(fit.across.low, fit.across.high, 8), middles(fit.up.high, fit.up.low, 6)
    cells = (
        [[x] for x in across] if fit.shape == "curve" else [[x, y] for y in down for x in across]
    )
    expected = TrainedModel.load(run.folder).predict(np.array(cells))
    np.testing.assert_allclose(np.ravel(fit.values), expected.max(1), atol=1e-4)
    assert not fit.classes or np.ravel(fit.predicted).tolist() == expected.argmax(1).tolist()

    dataset = load_dataset(run.settings.data)
    assert (len(fit.train), len(fit.validation)) == (30, 10)
    for points, rows in ((fit.train, dataset.train), (fit.validation, dataset.validation)):
        assert {(x, y) for x, _, y in points} <= set(zip(rows.x[:, 0], rows.y, strict=True))


def test_a_table_is_drawn_in_its_own_units_until_it_changes(tmp_path):
    path = two_columns(tmp_path)
    run = trained_on(path, "ore")
    with Worker() as worker:
        fit = fit_of(run, worker, size=10)
    assert (fit.across.name, fit.up.name) == ("depth", "age")
    assert 700 < fit.across.low < 1000 < 5000 < fit.across.high < 5300
    assert [fit.classes[winner] for winner in fit.predicted[5][::9]] == ["zinc", "tin"]

    saved(pd.read_csv(path)[1:], path)
    assert "has changed" in drawn(run, "fit").content.reason


def test_a_units_map_and_its_outgoing_weights():
    run = trained("data.source=xor model.hidden=5,3 model.activation=tanh train.epochs=2")
    model, fit = TrainedModel.load(run.folder), drawn(run, "fit").content
    (tiles,) = drawn(run, "units", ranges=[UnitRange(1, 2, 3)], best=True).content.rows
    across, down = middles(fit.across.low, fit.across.high, 8), middles(fit.up.high, fit.up.low, 6)
    x = model.preprocessing.inputs(np.array([[x, y] for y in down for x in across]))
    first, second = (model.states[0][f"{n}.linear"] for n in (0, 1))  # biases in the last row
    weights, bias, onward = first[:-1], first[-1], second[:-1]
    for unit, tile in zip((2, 3, 4), tiles, strict=True):
        values = np.tanh(x @ weights + bias)[:, unit]
        np.testing.assert_allclose(np.ravel(tile.values), values / abs(values).max(), atol=1e-5)
        np.testing.assert_allclose(tile.outgoing, onward[unit] / abs(onward).max(), atol=1e-6)


def test_each_activation_comes_with_its_derivative():
    run = trained("model.hidden=8,8,8 model.activation=sigmoid,tanh,prelu train.epochs=1")
    ranges = [UnitRange(layer, 0, 0) for layer in (1, 2, 3, 4)]
    *hidden, output = drawn(run, "signals", columns=201, ranges=ranges).content.layers
    assert [max(layer.activation.slopes) for layer in hidden] == pytest.approx(
        [0.25, 1, 1], abs=1e-3
    )
    assert output.activation is None
    for layer in hidden:
        z = np.linspace(
            layer.activation.inputs.low, layer.activation.inputs.high, len(layer.activation.values)
        )
        errors = abs(np.gradient(layer.activation.values, z) - layer.activation.slopes)
        assert np.quantile(errors, 0.99) < 1e-3  # all but PReLU's corner
        assert sum(layer.activation.inputs.fractions) == pytest.approx(1)
    assert not any(hidden[0].outputs.fractions[:100])  # a sigmoid is never negative


@pytest.mark.fashion
def test_the_misclassified_images_are_the_most_confident_ones():
    run = trained("data.source=fashion-mnist data.train_size=500 model.hidden=[] train.epochs=1")
    (tiles,) = drawn(run, "mistakes", columns=28, rows=28, count=5, best=True).content.rows
    rows, model = load_dataset(run.settings.data).validation, TrainedModel.load(run.folder)
    odds = model.predict(rows.x)
    worst = np.argsort(-odds.max(1) * (odds.argmax(1) != rows.y))[:5]
    assert [(t.actual, t.predicted) for t in tiles] == [
        (rows.y[n], odds[n].argmax()) for n in worst
    ]
    np.testing.assert_allclose(np.ravel(tiles[0].values), rows.x[worst[0]] / 255, atol=0.01)

    ((tile,),) = drawn(run, "weights", columns=28, rows=28, ranges=[(1, 3, 1)]).content.rows
    assert (np.sign(np.ravel(tile.values)) == np.sign(model.states[0]["0.linear"][:-1, 3])).all()


def test_an_ended_run_shows_its_last_weights_or_its_best():
    run = trained("data.train_size=20 data.noise=0.5 optimizer.lr=0.03 train.epochs=60")
    assert drawn(run, "fit").epoch == 60
    assert drawn(run, "fit", best=True).epoch == run.best.epoch < 60


def test_drawing_a_run_as_it_trains_changes_none_of_its_numbers():
    assignments = "model.batch_norm=true model.dropout=0.3 data.augment=noise train.epochs=4"
    ranges = (UnitRange(1, 0, 2),)
    with Worker() as worker:
        run = Run.start(configured(assignments), "watched", worker, Pause(steps=10))
        for step in (10, 40):
            wait_for(run, lambda run, step=step: run.paused_at == step)
            for subject in ("fit", "units", "signals"):
                request = PictureRequest(subject=subject, columns=8, rows=8, ranges=ranges)
                picture = wait_until(PendingPicture(run.folder, request).collect)
                assert picture.content.kind != "blank"
                assert picture.epoch == step / run.started.steps_per_epoch
            run.folder.send(Pause(steps=30))
        run.folder.send(Play())
        wait_for(run, lambda run: run.ended)

        diverged = trained("optimizer.name=sgd optimizer.lr=1000 data.source=peaks")
        with pytest.raises(InputError, match="before it had weights"):
            fit_of(diverged, worker)
    unwatched = trained(assignments)
    assert curve(run) == curve(unwatched)
    assert not list(requests_folder(run.folder).iterdir())
    assert not requests_folder(unwatched.folder).exists()
