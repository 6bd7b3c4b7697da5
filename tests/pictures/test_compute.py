"""What the worker draws, against `predict`'s own forward pass. Drawing disturbs nothing."""

import numpy as np
import pandas as pd
import pytest

from mlplab.data.dataset import load_dataset
from mlplab.export.model import TrainedModel
from mlplab.pictures.compute.server import draw_picture
from mlplab.pictures.protocol import (
    Part,
    PendingPicture,
    PictureRequest,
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
    run.folder.checkpoint_file.unlink()  # which leaves the best weights, as `predict` uses
    fit = drawn(run, "fit", count=40).content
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
        request = PictureRequest(subject="fit", columns=10, rows=10)
        fit = wait_until(PendingPicture(run.folder, request, worker).collect).content
    assert (fit.across.name, fit.up.name) == ("depth", "age")
    assert 700 < fit.across.low < 1000 < 5000 < fit.across.high < 5300
    assert [fit.classes[winner] for winner in fit.predicted[5][::9]] == ["zinc", "tin"]

    saved(pd.read_csv(path)[1:], path)
    assert "has changed" in drawn(run, "fit").content.reason


def test_the_diagram_has_each_units_map_and_weights():
    run = trained("data.source=xor model.hidden=5,3 model.activation=tanh train.epochs=2")
    run.folder.checkpoint_file.unlink()
    model, fit = TrainedModel.load(run.folder), drawn(run, "fit", rows=8).content
    layer = drawn(run, "network").content.layers[1]
    across, down = middles(fit.across.low, fit.across.high, 8), middles(fit.up.high, fit.up.low, 8)
    x = model.preprocessing.inputs(np.array([[x, y] for y in down for x in across]))
    *weights, bias = model.states[0]["0.linear"]
    values = np.tanh(x @ np.array(weights) + bias).T
    maps = np.reshape(layer.maps, (5, -1))
    np.testing.assert_allclose(maps, values / abs(values).max(1, keepdims=True), atol=1e-5)
    np.testing.assert_allclose(layer.weights, np.transpose(weights))


def test_a_wide_layers_unit_comes_with_its_strongest_weights_and_the_chosen_one():
    run = trained("model.hidden=40,30 train.epochs=1")
    state = drawn(run, "network", part=Part(2, 7, 39), detail=4).content
    second, third = (TrainedModel.load(run.folder).states[0][f"{n}.linear"] for n in (1, 2))
    assert not state.layers[2].weights and not state.layers[2].maps
    unit = state.detail
    assert [link.unit for link in unit.incoming] == np.argsort(-abs(second[:-1, 7]))[:16].tolist()
    assert (unit.selected.weight, unit.bias.weight) == tuple(second[-2:, 7])
    assert [link.weight for link in unit.outgoing] == third[7].tolist()


def test_the_dead_units_are_those_that_the_probes_count():
    run = trained("model.hidden=32,32 data.samples=300 optimizer.lr=1 train.epochs=3")
    layers = drawn(run, "network").content.layers
    assert run.probes[-1].layers[1].dead > 0.3
    assert [len(one.dead) / 32 for one in layers[1:]] == [one.dead for one in run.probes[-1].layers]


def test_a_sketch_has_the_weights_that_its_run_starts_from():
    settings = configured("model.hidden=3 train.seed=5")
    request = PictureRequest(subject="network")
    with Worker() as worker:
        sketch = PendingPicture(None, request.model_copy(update={"sketch": settings}), worker)
        sketched = wait_until(sketch.collect)
        run = Run.start(settings, "paused", worker, Pause())
        assert wait_until(PendingPicture(run.folder, request).collect) == sketched
        run.stop()
    assert np.all(sketched.content.layers[1].weights)


def test_a_generated_set_has_one_scale_so_that_circles_are_round():
    run = trained("data.source=moons train.epochs=1")
    for columns, rows in ((40, 10), (10, 40)):
        fit = drawn(run, "fit", columns=columns, rows=rows, count=200).content
        pixel = (fit.across.high - fit.across.low) / columns
        assert (fit.up.high - fit.up.low) / rows == pytest.approx(pixel)
        assert fit.across.low < -1 < 1 < fit.across.high and fit.up.high > 0.5


def test_each_activation_comes_with_its_derivative():
    run = trained("model.hidden=8,8,8 model.activation=sigmoid,tanh,prelu train.epochs=1")
    *hidden, output = (
        drawn(run, "network", part=Part(layer), detail=201).content.detail for layer in (1, 2, 3, 4)
    )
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
def test_samples_come_with_their_augmentation():
    run = trained("data.source=fashion-mnist data.train_size=50 data.augment=flip train.epochs=1")
    for first, *others in drawn(run, "samples", columns=28, rows=12, count=2).content.rows:
        original = np.array(first.values)
        flipped = {np.array_equal(one.values, original[:, ::-1]) for one in others}
        assert flipped == {True, False}
        assert all(one.values in (first.values, original[:, ::-1].tolist()) for one in others)


@pytest.mark.fashion
def test_the_misclassified_images_are_the_most_confident_ones():
    run = trained("data.source=fashion-mnist data.train_size=500 model.hidden=[] train.epochs=1")
    (tiles,) = drawn(run, "mistakes", columns=28, rows=28, count=5).content.rows
    rows, model = load_dataset(run.settings.data).validation, TrainedModel.load(run.folder)
    odds = model.predict(rows.x)
    worst = np.argsort(-odds.max(1) * (odds.argmax(1) != rows.y))[:5]
    assert [(t.actual, t.predicted) for t in tiles] == [
        (rows.y[n], odds[n].argmax()) for n in worst
    ]
    np.testing.assert_allclose(np.ravel(tiles[0].values), rows.x[worst[0]] / 255, atol=0.01)

    ((tile,),) = drawn(run, "weights", columns=28, rows=28, ranges=[(3, 1)]).content.rows
    assert (np.sign(np.ravel(tile.values)) == np.sign(model.states[0]["0.linear"][:-1, 3])).all()


def test_an_ended_run_shows_its_last_weights_or_else_its_best():
    run = trained("data.train_size=20 data.noise=0.5 optimizer.lr=0.03 train.epochs=60")
    assert drawn(run, "fit").epoch == 60
    run.folder.checkpoint_file.unlink()
    assert drawn(run, "fit").epoch == run.best.epoch < 60


def test_drawing_a_run_as_it_trains_changes_none_of_its_numbers():
    assignments = "model.batch_norm=true model.dropout=0.3 data.augment=noise train.epochs=4"
    with Worker() as worker:
        run = Run.start(configured(assignments), "watched", worker, Pause(steps=10))
        for step in (10, 40):
            wait_for(run, lambda run, step=step: run.paused_at == step)
            for subject in ("fit", "network", "backprop"):
                request = PictureRequest(
                    subject=subject, columns=8, rows=8, part=Part(1, 0), detail=4
                )
                picture = wait_until(PendingPicture(run.folder, request).collect)
                assert picture.content.kind != "blank"
                assert picture.epoch == step / run.started.steps_per_epoch
            run.folder.send(Pause(steps=30))
        run.folder.send(Play())
        wait_for(run, lambda run: run.ended)

        diverged = trained("optimizer.name=sgd optimizer.lr=1000 data.source=peaks")
        pending = PendingPicture(diverged.folder, PictureRequest(subject="fit"), worker)
        assert "before it had weights" in wait_until(pending.collect).content.reason
    unwatched = trained(assignments)
    assert curve(run) == curve(unwatched)
    assert not list(requests_folder(run.folder).iterdir())
    assert not requests_folder(unwatched.folder).exists()
