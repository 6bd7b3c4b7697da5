"""A data set on the device, in the form that the layers read."""

from typing import NamedTuple

import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.data.rows import Rows
from mlplab.nn.inputs import inputs_with_ones
from mlplab.nn.scores import unlogged


class Examples(NamedTuple):
    """The training, validation or test set, as tensors on the device."""

    inputs: Tensor  # [rows, inputs + 1], scaled, with a last column of ones for the bias
    labels: Tensor  # [rows]
    label_variance: float | None  # what R² is measured against; None for classes
    log_spread: float  # as in `mlplab.nn.scores.unlogged`

    def head(self, rows: int) -> "Examples":
        """Return the first so many examples."""
        return self._replace(inputs=self.inputs[:rows], labels=self.labels[:rows])


def upload(rows: Rows, dataset: Dataset, device: torch.device, dtype: torch.dtype) -> Examples:
    """Preprocess raw rows, and copy them to the device."""
    labels, variance = torch.from_numpy(rows.y), None
    scaling = dataset.preprocessing.target_scaling
    log_spread = scaling.spread if scaling.log else 0.0
    if dataset.summary.task == "regression":
        labels = torch.from_numpy(scaling.apply(rows.y)).to(torch.get_default_dtype())
        variance = unlogged(labels, log_spread).double().var(correction=0).item()
    inputs = inputs_with_ones(rows.x, dataset.preprocessing)
    return Examples(inputs.to(device, dtype), labels.to(device), variance, log_spread)
