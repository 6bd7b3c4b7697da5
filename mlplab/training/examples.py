"""A data set on the device, in the form that the layers read."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.data.preprocessing import Preprocessing
from mlplab.data.rows import Array, Rows


class Examples(NamedTuple):
    inputs: Tensor  # [rows, inputs + 1], scaled, with a last column of ones for the bias
    labels: Tensor  # [rows]
    label_variance: float | None  # what R² is measured against; None for classes

    def head(self, rows: int) -> "Examples":
        return self._replace(inputs=self.inputs[:rows], labels=self.labels[:rows])


def upload(rows: Rows, dataset: Dataset, device: torch.device, dtype: torch.dtype) -> Examples:
    labels, variance = torch.from_numpy(rows.y), None
    if dataset.summary.task == "regression":
        labels = torch.from_numpy(dataset.preprocessing.target_scaling.apply(rows.y)).to(
            torch.get_default_dtype()
        )
        variance = labels.double().var(correction=0).item()
    inputs = inputs_with_ones(rows.x, dataset.preprocessing)
    return Examples(inputs.to(device, dtype), labels.to(device), variance)


def inputs_with_ones(raw: Array, preprocessing: Preprocessing) -> Tensor:
    """Map raw rows to the network's inputs with a last column of ones, [rows, inputs + 1]."""
    # NumPy asks for huge pages, from which scattered rows are fetched a quarter quicker.
    inputs = torch.from_numpy(np.empty((len(raw), preprocessing.width + 1), np.float32))
    preprocessing.inputs(raw, out=inputs.numpy()[:, :-1])
    inputs[:, -1] = 1
    return inputs
