"""Networks that train together, with their optimizer and their data."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.nn.initialization import initialize
from mlplab.nn.losses import loss_for
from mlplab.nn.network import Network
from mlplab.nn.optimizers import OPTIMIZER_CLASSES
from mlplab.nn.process_group import SINGLE_PROCESS, ProcessGroup
from mlplab.settings.schema import Settings
from mlplab.training.examples import upload


class Stack:
    """Networks of one shape that train together, with their loss, optimizer and training set.

    `members` holds each network's settings. Every tensor of `weights` and `state` is a view whose
    first axis is the network. A single run is a stack of one.
    """

    def __init__(
        self,
        members: Sequence[Settings],
        dataset: Dataset,
        device: torch.device,
        dtype: torch.dtype,
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        shared, data = members[0], dataset.summary
        self.members, self.data, self.group = members, data, group
        self.train = upload(dataset.train, dataset, device, dtype)
        self.network = Network(shared.model, data.inputs, data.outputs, len(members), device, dtype)
        for index, member in enumerate(members):
            initialize(self.network, index, member, data)
        parameters = self.network.parameters
        self.loss = loss_for(data, shared.train, device)
        self.optimizer = OPTIMIZER_CLASSES[shared.optimizer.name](
            parameters, [member.optimizer for member in members]
        )
        self.before_last_step = parameters.values.clone()  # for the probes' update ratio
        self.weights = self.network.state()
        # All that one training step hands on to the next, as [networks, ...] views.
        self.state = self.weights | {
            f"optimizer.{slot}.{name}": view
            for slot, flat in enumerate(self.optimizer.state)
            for name, view in parameters.named(flat).items()
        }

    @staticmethod
    def copy_of(member: int, views: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return a copy of one member's part of `weights` or `state`, without the first axis."""
        return {name: view[member].clone() for name, view in views.items()}

    def load(self, member: int, state: Mapping[str, Tensor]) -> None:
        """Set one member's state from a checkpoint.

        A velocity may be missing or spare: it exists if any member of a stack has momentum.
        """
        for name in self.state.keys() & state.keys():
            self.state[name][member] = state[name]
        self.network.parameters.publish_values()

    def snapshot(self) -> list[Tensor]:
        """Return a copy of the whole state, for `restore`."""
        return [tensor.clone() for tensor in self.state.values()]

    def restore(self, snapshot: Sequence[Tensor]) -> None:
        """Put back a state that `snapshot` copied."""
        for tensor, saved in zip(self.state.values(), snapshot, strict=True):
            tensor.copy_(saved)
        self.network.parameters.publish_values()
