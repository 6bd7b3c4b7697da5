"""A copy of one network on the CPU, with some of its data. Nothing here can touch training."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice

import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.data.rows import Array
from mlplab.model import inference
from mlplab.nn.initialization import initialize
from mlplab.nn.inputs import inputs_with_ones
from mlplab.nn.network import ForwardBackward, Network, Workspace
from mlplab.runs.folder import RunFolder
from mlplab.settings.schema import Settings

_MOST_NAMES = 2000
_VALUES_AT_ONCE = 500_000  # in each kind of signal, over all the layers


class NotFinite(Exception):
    """Raised when there is nothing to draw, because the network's numbers are NaN or infinite."""


class NetworkSnapshot:
    """A run's model on the CPU, with a `sample_of` its data. `load` gives it the weights to draw.

    With folds, what is drawn of a network's inside, and of its mistakes, is of the first fold.
    """

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        model, data = settings.model, dataset.summary
        self.settings, self.dataset = settings, dataset
        self.loss = settings.train.loss_spec(data.task)
        self.epoch = 0.0  # how far the weights have been trained
        self.folder: RunFolder | None = None  # of their run
        self.state: Mapping[str, Tensor] = {}  # the first fold's, with its optimizer's
        cpu = torch.device("cpu")
        self.network = Network(model, data.inputs, data.outputs, 1, cpu, torch.float32)
        self._states: list[inference.State] = []
        self._rows_at_once = max(64, _VALUES_AT_ONCE // (data.inputs + sum(model.hidden)))

    def load(self, state: Mapping[str, Tensor], folder: RunFolder, epoch: float) -> None:
        """Take a run's weights or checkpoint, as its files hold them.

        With `optimizer.averaging`, the model is the moving average.
        """
        self.state, self.folder, self.epoch = state, folder, epoch
        model = {name: state.get(f"average.{name}", state[name]) for name in self.network.state()}
        if (folds := self.dataset.summary.folds) > 1:
            arrays = {name: tensor.cpu().numpy() for name, tensor in model.items()}
            self._states = [
                {name: array[k] for name, array in arrays.items()} for k in range(folds)
            ]
            self.state, model = (
                {name: tensor[0] for name, tensor in each.items()} for each in (state, model)
            )
        self.network.load(model)

    def initialize(self) -> None:
        """Take the weights that a run of these settings would start from."""
        initialize(self.network, 0, self.settings, self.dataset.summary)
        self.state = {name: tensor[0].clone() for name, tensor in self.network.state().items()}

    @cached_property
    def input_names(self) -> list[str]:
        """The names of a table's first inputs: a column's, with the category if it has any."""
        columns = self.dataset.preprocessing.columns if self.settings.data.is_table else []
        names = (
            f"{column.name}={category}" if column.categories else column.name
            for column in columns
            for category in column.categories or [""]
        )
        return list(islice(names, _MOST_NAMES))

    def averaged_outputs(self, x: Array) -> Tensor:
        """Return the whole model's outputs for raw rows, [outputs, rows]."""
        if not self._states:
            return self.outputs(x)
        inputs, architecture = self.dataset.preprocessing.inputs(x), self.network.architecture
        each = [inference.forward(architecture, state, inputs) for state in self._states]
        averaged = torch.from_numpy(inference.average(each, self.loss))
        if not averaged.isfinite().all():
            raise NotFinite
        return averaged.T.contiguous()

    def weights(self, index: int) -> Tensor:
        """Return a layer's weights without the biases, [inputs, units]. Layers count from 0."""
        return self.network.parameters[f"{index}.linear"].value[0, :-1]

    def inputs(self, x: Array) -> Tensor:
        """Map raw rows, [rows, columns], to the network's inputs, [1, inputs + 1, rows]."""
        return inputs_with_ones(x, self.dataset.preprocessing).T[None]

    def labels(self, y: Array) -> Tensor:
        """Map raw labels, [rows], to those that a loss takes, [1, 1, rows]."""
        if not self.dataset.summary.classes:
            y = self.dataset.preprocessing.target_scaling.apply(y)
        return torch.from_numpy(y).view(1, 1, -1)

    def forward(self, x: Array, workspace: Workspace | None = None) -> ForwardBackward:
        """Run a forward pass on raw rows, and return it with every layer's signals."""
        layers = ForwardBackward(workspace or Workspace(self.network, len(x)), self.inputs(x))
        if not layers.forward().isfinite().all():
            raise NotFinite
        return layers

    def in_batches(self, x: Array) -> Iterator[ForwardBackward]:
        """Yield a forward pass for each batch of the rows. Each overwrites the one before."""
        workspace = None
        for start in range(0, len(x), self._rows_at_once):
            batch = x[start : start + self._rows_at_once]
            if workspace is None or workspace.rows != len(batch):
                workspace = Workspace(self.network, len(batch))
            yield self.forward(batch, workspace)

    def outputs(self, x: Array) -> Tensor:
        """Return the network's outputs for raw rows, [outputs, rows]."""
        return torch.cat([layers.output.value[0].clone() for layers in self.in_batches(x)], dim=1)

    def probabilities(self, outputs: Tensor) -> Tensor:
        """Map a classifier's outputs, [classes, rows], to what `predict` would give."""
        return torch.from_numpy(
            inference.probabilities(outputs.T.numpy(), self.loss)
        ).T.contiguous()
