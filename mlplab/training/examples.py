"""A data set on the device, in the form that the layers read."""

from typing import NamedTuple

import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.data.rows import Rows
from mlplab.data.steps import AnyStep, Scale, SignedRoot
from mlplab.nn.inputs import inputs_with_ones
from mlplab.nn.scores import unlogged


class Examples(NamedTuple):
    """The training, validation or test set, as tensors on the device."""

    inputs: Tensor  # [rows, inputs + 1], scaled, with a last column of ones for the bias
    labels: Tensor  # [rows]
    label_variance: float | None  # what R² is measured against; None for classes
    log_spread: float  # as in `mlplab.nn.scores.unlogged`


class TrainingExamples:
    """The training set on the device, from which `gather` takes the inputs of any rows.

    Images stay bytes until then. In fp32 that is as quick, and saves a copy four times their size.
    """

    def __init__(self, dataset: Dataset, device: torch.device, dtype: torch.dtype) -> None:
        rows = dataset.train
        self.width, self._dtype = dataset.preprocessing.width + 1, dtype
        self._steps = dataset.preprocessing.steps
        if dataset.summary.image_shape and dtype == torch.float32:
            pixels, labels = (torch.from_numpy(values).to(device) for values in (rows.x, rows.y))
            stored = Examples(pixels, labels, None, 0.0)
        else:
            stored = upload(rows, dataset, device, dtype)
        self._stored, self.labels, self.label_variance, self.log_spread = stored

    def gather(self, indices: Tensor, out: Tensor | None = None) -> Tensor:
        """Return these rows' inputs with a last column of ones, [rows, inputs + 1]."""
        if out is None:
            out = self._stored.new_empty(len(indices), self.width, dtype=self._dtype)
        if self._stored.is_floating_point():
            return torch.index_select(self._stored, 0, indices, out=out)
        pixels = out[:, :-1].copy_(self._stored.index_select(0, indices))
        for step in self._steps:
            _apply_to_pixels(step, pixels)
        out[:, -1].fill_(1)
        return out

    def head(self, rows: int) -> Tensor:
        """Return the inputs of the first so many rows."""
        return self.gather(torch.arange(min(rows, len(self.labels)), device=self.labels.device))


def _apply_to_pixels(step: AnyStep, pixels: Tensor) -> None:
    """Apply one of the two steps that images can have, in place."""
    if isinstance(step, SignedRoot):
        pixels.rsqrt_().reciprocal_()  # MKL's square root can be ten times slower
        return
    assert isinstance(step, Scale)
    if step.offset[0]:
        pixels.sub_(step.offset[0])
    pixels.div_(step.spread[0])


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
