"""Runs made of given curves and measurements, for testing the rules without training."""

import math
from itertools import pairwise

import numpy as np

from mlplab.runs import events
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from tests.support.runs import configured

GUESSING = math.log(2)


def ramp(start, end, epochs=30):
    """A curve that falls or rises quickly from `start`, and has settled at `end` by half way."""
    return end + (start - end) * np.exp(-12 * np.arange(1, epochs + 1) / epochs)


def accuracy_at(loss):
    """A two-class accuracy that suits this loss: a half for guessing, and 1 for none."""
    return max(1 - loss / GUESSING / 2, 0.5)


def scored(loss, accuracy=None):
    return events.Score(loss=loss, score=accuracy_at(loss) if accuracy is None else accuracy)


def made_up_run(
    line="",
    train=None,
    val=None,
    *,
    train_scores=None,
    val_scores=None,
    rates=None,
    planned=None,
    data=(),
    baselines=(),
    first_layer=(),
    later_layer=(),
    more=(),
):
    """A run on two classes with these settings and losses. By default it is sound.

    `data` and `baselines` replace fields of those events. `first_layer` replaces fields of layer 1
    in every probe, and `later_layer` in those after training began. A run with `planned` epochs
    is still running.
    """
    train = ramp(GUESSING, 0.2) if train is None else train
    val = np.add(train, 0.01) if val is None else val
    settings = configured(f"optimizer.lr=0.003 train.epochs={planned or len(train)} {line}")
    summary = events.DataSummary(**_DATA | dict(data))
    run = Run(RunFolder.create(settings, "made up"), alive=True)
    steps = math.ceil(summary.train_rows / settings.train.batch_size)
    run.apply(
        events.Started(
            device="cpu",
            device_name="CPU",
            parameters=1,
            steps_per_epoch=steps,
            data=summary,
            data_checksum=0,
        )
    )
    run.apply(_probe(0, settings, dict(first_layer)))
    simple = {"trivial": scored(GUESSING), "linear": scored(0.4), "neighbours": scored(0.22)}
    run.apply(events.Baselines(**simple | dict(baselines)))
    run.apply(_probe(1, settings, dict(first_layer) | dict(later_layer)))
    for index, (train_loss, val_loss) in enumerate(zip(train, val, strict=True)):
        epoch = events.Epoch(
            epoch=index + 1,
            train_loss=train_loss,
            train_score=accuracy_at(train_loss) if train_scores is None else train_scores[index],
            val_loss=val_loss,
            val_score=accuracy_at(val_loss) if val_scores is None else val_scores[index],
            seconds=0.1,
            lr=settings.optimizer.lr if rates is None else rates[index],
            batch_loss_std=0.01,
            batch_loss_max=train_loss + 0.02,
        )
        run.apply(epoch)
    for event in more:
        run.apply(event)
    if not planned:
        run.apply(events.Ended(status="diverged" if run.blowup else "finished"))
    return run


_DATA = {
    "task": "classification",
    "inputs": 10,
    "outputs": 2,
    "classes": ["A", "B"],
    "class_shares": [0.5, 0.5],
    "image_shape": None,
    "train_rows": 4000,
    "validation_rows": 1000,
    "test_rows": 0,
    "input_rms": 1,
    "input_max": 3,
    "input_std": 1,
    "input_mean": 0,
    "target_mean": None,
    "target_std": None,
}


def _probe(epoch, settings, first_layer):
    """Layers with Kaiming's weights, through which the gradient passes whole."""
    widths = [_DATA["inputs"], *settings.model.hidden, _DATA["outputs"]]
    layers = [
        {
            "weight": 0 if settings.model.init == "zeros" else math.sqrt(2 / inputs),
            "gradient": 0.01,
            "backflow": 1 / math.sqrt(units),
            "update_ratio": 0.001 if epoch else None,
            "drift": 0.3 if epoch else 0,
            "activation": 1,
            "spread": 0.6,
            "dead": 0,
            "saturated": 0,
            "alike": 1 if settings.model.init == "zeros" else 1 / units,
        }
        for inputs, units in pairwise(widths)
    ]
    layers[0] |= first_layer
    return events.Probe(epoch=epoch, loss=GUESSING, layers=layers)
