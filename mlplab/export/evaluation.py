"""A trained model's metrics on a labelled file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlplab.data.rows import Array
from mlplab.data.splits import periods
from mlplab.data.tables.cells import Table
from mlplab.data.tables.copies import find_originals
from mlplab.data.tables.matching import raw_rows, read_labels, read_new_table
from mlplab.errors import InputError
from mlplab.export.model import TrainedModel
from mlplab.runs.events import Confusion, Metrics, Residuals, TableReading
from mlplab.runs.metrics import measure
from mlplab.runs.run import Run
from mlplab.settings.edit import change
from mlplab.settings.schema import Settings


class Evaluation(NamedTuple):
    """How a model did on a file, and notes on whatever had to be assumed of the file."""

    rows: int
    metrics: Metrics
    errors: Confusion | Residuals
    notes: list[str]


def evaluate_file(run: Run, path: Path, changes: Mapping[str, Any] = {}) -> Evaluation:
    """Score what `predict` would give for a file. `changes` are as for `predict_file`."""
    given = change(Settings(), changes).data
    model = TrainedModel.load(run.folder)
    if not run.started:
        raise InputError(f"Run {run.id} is damaged: its log does not say what it trained on.")
    preprocessing = model.preprocessing
    table, reading = read_new_table(path, preprocessing, model.settings.data, given, labelled=True)
    labelled, y = read_labels(table, preprocessing, reading)
    raw = raw_rows(table, preprocessing.columns, reading)[labelled]
    groups = _groups(run.table, table, labelled, raw, [one.name for one in preprocessing.columns])
    metrics, errors = measure(model.predict(raw), y, groups, run.started.data, model.threshold)
    return Evaluation(len(y), metrics, errors, table.notes)


def _groups(
    training: TableReading | None, table: Table, labelled: Array, raw: Array, inputs: list[str]
) -> Array:
    """Which rows are not independent: those of a group or period as in training, or else copies."""
    places = np.arange(len(raw))
    if training and training.split_kind == "time":
        is_input = training.split_by in inputs  # if not, the file's order has to stand for time
        times = raw[:, inputs.index(training.split_by)] if is_input else places
        return periods(np.argsort(times, kind="stable"))
    if training and training.split_kind == "group" and (name := table.find(training.split_by)):
        return np.asarray(pd.factorize(table.columns[name].to_pandas())[0][labelled])
    return find_originals(list(raw.T), places)
