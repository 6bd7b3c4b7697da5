"""Runs, a sweep, a fix and pictures made from formulas, so that they are the same everywhere."""

import json
import math
import random
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import CompletedProcess
from unittest import mock

from mlplab.data.dataset import load_dataset
from mlplab.diagnosis.diagnose import diagnose
from mlplab.pictures import protocol as pictures
from mlplab.pictures.compute.backprop import draw_trace
from mlplab.pictures.compute.network import draw_network
from mlplab.pictures.compute.snapshot import NetworkSnapshot
from mlplab.pictures.fit import sample_of
from mlplab.runs import events
from mlplab.runs.folder import Header, RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import FixRecord, TrialRecord, fix_folder
from mlplab.settings.edit import change
from mlplab.settings.schema import GENERATED_SOURCES
from mlplab.storage import private_folder
from mlplab.sweeps.store import Listed, SweepFile, label

_MORNING = datetime(2025, 3, 14, 9, 0, tzinfo=UTC)
_POINTS = {"inputs": 2, "classes": ["A", "B"], "image_shape": None, "axes": ("x1", "x2")}
_TABLE = {"inputs": 12, "classes": ["paid", "late"], "image_shape": None}
_IMAGES = {"inputs": 784, "classes": list("0123456789"), "image_shape": (28, 28)}


def store_run(number, name, settings, floor=0.08, overfit=0.0, rare=False):
    """Store a finished run whose loss falls to `floor`. Its number gives its id and its time."""
    folder = RunFolder(private_folder("runs") / f"{0xA0C0FFEE + 0x01010101 * number:08x}")
    folder.path.mkdir()
    header = Header(name=name, created=_MORNING + timedelta(minutes=number), settings=settings)
    folder.header_file.write_text(header.model_dump_json())
    folder.record(*_events(settings, floor, overfit, rare))
    return Run(folder)


def store_sweep(first_number, settings):
    """Store a finished sweep of two rates by two widths, with three seeds for each."""
    number, trials = first_number, []
    for rate, width, floor in (
        (0.001, 8, 0.4),
        (0.001, 32, 0.3),
        (0.01, 8, 0.2),
        (0.01, 32, 0.1),
    ):
        changes, ids = {"optimizer.lr": rate, "model.hidden": [width]}, []
        for seed in range(3):
            own = change(settings, {**changes, "train.seed": seed})
            ids.append(store_run(number, f"moons {label(changes)}", own, floor + seed / 100).id)
            number += 1
        trials.append(Listed(changes=changes, runs=ids))
    file = SweepFile(name="moons", created=_MORNING, trials=trials)
    (private_folder("sweeps") / "s0badcafe.json").write_text(file.model_dump_json())


def store_fix(faulty, fixed):
    """Store a finished fix of two trials, the second of which became the run `fixed`."""

    def trial(id, changes, run, fault):
        return TrialRecord(
            id=id,
            title="As it is",
            parent=None,
            changes=changes,
            epochs=len(run.epochs),
            planned_epochs=len(run.epochs),
            val_loss=run.best.val_loss,
            val_score=run.best.val_score,
            fault=fault,
            training=False,
        )

    changes = {"model.dropout": fixed.settings.model.dropout}
    record = FixRecord(
        settings=faulty.settings,
        epochs=len(faulty.epochs),
        trials=[trial("1", {}, faulty, "Overfitting"), trial("2", changes, fixed, "")],
        chosen="2",
        cost=2.5,
        findings=[asdict(finding) for finding in diagnose(faulty)],
        outcome="cured",
        result=fixed.id,
        ended=events.Ended(status="finished"),
    )
    fix_folder(faulty.folder).begin(record)


async def measure_importance(*arguments):
    """Stand in for the process of `mlplab importance RUN --json`."""
    names = "debt income age region late_before loans job children car phone pets colour"
    columns = [
        {"name": name, "importance": 0.2 / 2**place, "std": 0.012 / (place + 1)}
        for place, name in enumerate(names.split())
    ]
    record = {"metric": "auc", "score": 0.93, "rows": 400, "repeats": 5, "of_image": False}
    return CompletedProcess(arguments, 0, json.dumps(record | {"columns": columns}).encode())


def _events(settings, floor, overfit, rare):
    shape = {"mnist": _IMAGES, "moons": _POINTS}.get(settings.data.source, _TABLE)
    classes = len(shape["classes"])
    data = events.DataSummary(
        **shape,
        task="classification",
        outputs=classes,
        class_shares=[0.95, 0.05] if rare else [1 / classes] * classes,
        train_rows=1600,
        validation_rows=400,
        test_rows=400,
        input_rms=1,
        input_max=3,
        target_mean=None,
        target_std=None,
    )
    yield events.Started(
        device="cpu",
        device_name="CPU, 2 threads",
        parameters=sum(settings.model.parameter_counts(data.inputs, classes)),
        steps_per_epoch=25,
        data=data,
        data_checksum=0,
    )
    chance, layers = round(math.log(classes), 4), len(settings.model.layers) + 1
    yield _probe(0, chance, layers)
    yield events.Baselines(
        trivial=events.Score(loss=chance, score=1 / classes),
        linear=events.Score(loss=0.4, score=0.8),
        neighbours=events.Score(loss=0.2, score=0.9),
    )
    epochs = []
    for epoch in range(1, settings.train.epochs + 1):
        train = round(floor + (chance - floor) * 0.8**epoch, 4)
        val = round(train + 0.01 + overfit * max(epoch - 8, 0), 4)
        epochs.append(
            events.Epoch(
                epoch=epoch,
                train_loss=train,
                train_score=round(1 - train / chance / 3, 4),
                val_loss=val,
                val_score=round(1 - val / chance / 3, 4),
                seconds=0.125,
                lr=settings.optimizer.lr,
                batch_loss_std=0.01,
                batch_loss_max=train + 0.02,
            )
        )
        yield from (epochs[-1], _probe(epoch, train, layers))
    best = min(epochs, key=lambda epoch: epoch.val_loss)
    wrong = round((1 - best.val_score) * 400 / classes)
    right = [(n, n, 400 // classes - wrong) for n in range(classes)]
    yield events.Confusion(counts=right + [(n, (n + 1) % classes, wrong) for n in range(classes)])
    metrics = events.ClassMetrics(
        interval=(best.val_score - 0.025, min(best.val_score + 0.015, 1)),
        accuracy=best.val_score,
        log_loss=best.val_loss,
        auc=0.93,
        average_precision=0.61,
        balanced_accuracy=0.8,
        f1=0.6,
        precision=0.6,
        recall=0.6,
        threshold=0.3 if rare else None,
        groups=400,
        class_groups=[400 // classes] * classes,
    )
    yield metrics
    test = events.FinalScore(
        loss=best.val_loss, score=best.val_score, interval=metrics.interval, metrics=metrics
    )
    yield events.Ended(status="finished", best_epoch=best.epoch, test=test)


def _probe(epoch, loss, layers):
    def layer(depth):
        return events.LayerProbe(
            weight=0.3,
            gradient=loss * depth / 50,
            backflow=loss / 10,
            update_ratio=0.002 if epoch else None,
            drift=epoch / 30,
            activation=0.8,
            spread=0.6,
            dead=0.03,
            saturated=0,
        )

    return events.Probe(epoch=epoch, loss=loss, layers=[layer(n + 1) for n in range(layers)])


class PictureWorker:
    """Stands in for a worker. It answers each request for a picture at once, and trains nothing."""

    name, alive = "pictures", True

    def __init__(self):
        self.process = mock.Mock()

    def submit(self, job, **arguments):
        if job == "draw_picture":
            file = Path(arguments["request"])
            request = pictures.PictureRequest.model_validate_json(file.read_bytes())
            settings = request.sketch or RunFolder(file.parents[1]).header().settings
            pictures.respond(file, pictures.Picture(epoch=30, content=_content(request, settings)))

    def close(self):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


def _content(request, settings):
    if request.subject == "fit":
        return _boundary(request)
    if request.subject in ("network", "backprop"):
        return _initial_network(request, settings)

    def tile(n):
        side = request.model_copy(update={"rows": request.columns})
        values = _grid(side, lambda x, y: (x * (n % 3 - 1) + y * (n % 2 * 2 - 1)) / 2)
        return pictures.Tile(values=values, actual=n % 10, predicted=(n + 1) % 10, confidence=0.9)

    counts = [unit_range.units for unit_range in request.ranges] or [request.count]
    rows = [[tile(n) for n in range(count)] for count in counts]
    return pictures.Tiles(rows=rows, classes=_IMAGES["classes"])


def _initial_network(request, settings):
    """The engine's own answer for the initial weights, which come from a seed."""
    if settings.data.source not in GENERATED_SOURCES:
        return pictures.Blank(reason="There is no such data here.")
    snapshot = NetworkSnapshot(settings, sample_of(load_dataset(settings.data)))
    snapshot.initialize()
    return (draw_network if request.subject == "network" else draw_trace)(snapshot, request)


def _grid(request, function):
    """The function's values across a square from -1 to 1, from the top down."""
    return [
        [
            function(2 * x / request.columns - 1, 1 - 2 * y / request.rows)
            for x in range(request.columns)
        ]
        for y in range(request.rows)
    ]


def _boundary(request):
    def margin(x, y):
        return y - 2 * x * x * x + x

    slope = 0 if request.sketch else 1  # before training, neither class is likelier
    draw = random.Random(0).uniform
    places = [(draw(-1, 1), draw(-1, 1)) for _ in range(min(request.count, 60))]
    points = [(x, y, int(margin(x, y) > 0)) for x, y in places]
    return pictures.Fit(
        shape="boundary",
        across=pictures.Span(name="x1", low=-1, high=1),
        up=pictures.Span(name="x2", low=-1, high=1),
        target=pictures.Span(low=0, high=1),
        classes=["A", "B"],
        values=_grid(request, lambda x, y: min(0.5 + slope * abs(margin(x, y)), 1)),
        predicted=_grid(request, lambda x, y: int(margin(x, y) > 0)),
        train=points[10:],
        validation=points[:10],
    )
