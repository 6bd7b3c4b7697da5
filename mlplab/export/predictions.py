"""A trained model's predictions for the rows of a file."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlplab.data.rows import Array
from mlplab.data.tables.matching import read_new_rows
from mlplab.export.model import TrainedModel
from mlplab.model.threshold import decide
from mlplab.runs.folder import RunFolder
from mlplab.settings.schema import DataSettings

_DIGITS = 6  # a float32 holds no more


class Predictions(NamedTuple):
    """One prediction for each row, and notes on whatever had to be assumed of the file."""

    values: Array  # [rows]: numbers, or places in `classes`
    probabilities: Array  # [rows, classes], which is [rows, 0] for regression
    classes: list[str]
    notes: list[str]


def predict_file(folder: RunFolder, path: Path, given: DataSettings) -> Predictions:
    """Predict with a run's model. `given` is what the user says about how the file is written."""
    model = TrainedModel.load(folder)
    preprocessing = model.preprocessing
    raw, notes = read_new_rows(path, preprocessing, model.settings.data, given)
    predicted = model.predict(raw).astype(float)
    if preprocessing.classes:
        return Predictions(
            decide(predicted, model.threshold),
            predicted.round(_DIGITS),
            preprocessing.classes,
            notes,
        )
    scaling = preprocessing.target_scaling
    size = math.floor(math.log10((predicted.min() or 1) if scaling.log else scaling.spread))
    return Predictions(predicted[:, 0].round(_DIGITS - size), np.empty((len(raw), 0)), [], notes)
