"""A trained model's predictions for the rows of a file."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mlplab.data.rows import Array
from mlplab.data.tables.cells import Cells, Table, quoted
from mlplab.data.tables.matching import raw_rows, read_new_table
from mlplab.errors import InputError, did_you_mean
from mlplab.export.model import TrainedModel
from mlplab.model.threshold import decide
from mlplab.runs.folder import RunFolder
from mlplab.settings.edit import change
from mlplab.settings.schema import Settings

_DIGITS = 6  # a float32 holds no more


class Predictions(NamedTuple):
    """One prediction for each row, and notes on whatever had to be assumed of the file."""

    values: Array  # [rows]: numbers, or places in `classes`
    probabilities: Array  # [rows, classes], which is [rows, 0] for regression
    classes: list[str]
    notes: list[str]
    kept: dict[str, Cells]  # columns of the file to copy to the output, as they are written


def predict_file(
    folder: RunFolder, path: Path, changes: Mapping[str, Any] = {}, keep: Sequence[str] = ()
) -> Predictions:
    """Predict every row of a table. `changes` are data settings that say how it is written.

    `keep` names the table's columns to copy to the output.
    """
    given = change(Settings(), changes).data
    model = TrainedModel.load(folder)
    preprocessing, classes = model.preprocessing, model.preprocessing.classes
    table, data = read_new_table(path, preprocessing, model.settings.data, given, labelled=False)
    kept = _kept_columns(table, keep, output_names(classes))
    predicted = model.predict(raw_rows(table, preprocessing.columns, data)).astype(float)
    if classes:
        values, probabilities = decide(predicted, model.threshold), predicted.round(_DIGITS)
    else:
        scaling = preprocessing.target_scaling
        size = math.floor(math.log10((predicted.min() or 1) if scaling.log else scaling.spread))
        values, probabilities = predicted[:, 0].round(_DIGITS - size), predicted[:, :0]
    return Predictions(values, probabilities, classes, table.notes, kept)


def output_names(classes: Sequence[str]) -> list[str]:
    """Return the names of the columns that hold the predictions and the probabilities."""
    return ["prediction", *(f"probability_{label}" for label in classes)]


def _kept_columns(table: Table, keep: Sequence[str], taken: list[str]) -> dict[str, Cells]:
    kept = {}
    for wanted in keep:
        if not (name := table.find(wanted)):
            raise InputError(
                f"--keep: the file has no column {quoted([wanted])}."
                f"{did_you_mean(wanted, table.columns)} {table.listed()}"
            )
        if name in taken:
            raise InputError(f"--keep: the output has its own {quoted([name])}. Rename the file's.")
        kept[name] = table.columns[name]
    return kept
