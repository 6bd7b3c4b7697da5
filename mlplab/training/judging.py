"""What a run keeps so that it can be judged and used: how its data was read, and its errors."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.runs.events import Confusion, Residuals
from mlplab.runs.folder import RunFolder
from mlplab.storage import write_atomically

_POINTS = 300  # as many as a chart in a terminal can tell apart


def save_preprocessing(dataset: Dataset, folders: Sequence[RunFolder]) -> None:
    preprocessing = dataset.preprocessing.model_dump_json().encode()
    for folder in folders:
        write_atomically(folder.preprocessing_file, preprocessing)
        if dataset.reading:
            folder.record(dataset.reading)


def validation_errors(outputs: Tensor, dataset: Dataset) -> Confusion | Residuals:
    """From one network's outputs for the validation rows, [outputs, rows]."""
    actual, values = dataset.validation.y, outputs.float().cpu().numpy()
    if classes := len(dataset.summary.classes):
        pairs, counts = np.unique(actual * classes + values.argmax(0), return_counts=True)
        return Confusion(counts=np.column_stack([*divmod(pairs, classes), counts]).tolist())
    predicted = dataset.preprocessing.target_scaling.undo(values[0])
    squared = np.square(predicted - actual).mean()
    some = slice(None, None, math.ceil(len(actual) / _POINTS))
    return Residuals(
        rmse=np.sqrt(squared),
        mae=np.abs(predicted - actual).mean(),
        r2=1 - squared / actual.var() if actual.var() else math.nan,
        points=np.column_stack([actual[some], predicted[some]]).tolist(),
    )
