"""Networks that train together, with their optimizer and their data."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.nn.counter_random import seed_keys
from mlplab.nn.initialization import initialize
from mlplab.nn.losses import loss_for
from mlplab.nn.network import Network
from mlplab.nn.optimizers import OPTIMIZER_CLASSES
from mlplab.nn.process_group import SINGLE_PROCESS, ProcessGroup
from mlplab.runs.migrations import FORMAT
from mlplab.settings.schema import Settings
from mlplab.training.examples import TrainingExamples


class Stack:
    """Networks of one shape that train together, with their loss, optimizer and training set.

    `members` holds the settings of each run. A run has a network for each of its folds, side by
    side, so a single run without cross-validation is a stack of one. The first axis of every tensor
    in `weights`, `best` and `state` is the network.
    """

    def __init__(
        self,
        members: Sequence[Settings],
        dataset: Dataset,
        device: torch.device,
        dtype: torch.dtype,
        group: ProcessGroup = SINGLE_PROCESS,
        stored_format: int = FORMAT,
    ) -> None:
        shared, data = members[0], dataset.summary
        self.members, self.data, self.group = members, data, group
        self.train = TrainingExamples(dataset, device, dtype)
        self.folds = len(dataset.folds)
        # For each fold, the places in `train` that its networks learn from.
        self.fold_rows = [torch.from_numpy(fold.train).to(device) for fold in dataset.folds]
        networks = self.network_settings
        self.seeds = [settings.train.seed for settings in networks]
        self.keys = seed_keys(self.seeds, len(shared.model.hidden), device)
        # Other devices shuffle and augment with torch's generators, one for each network.
        self.on_cuda = device.type == "cuda"
        self.is_format_1 = stored_format == 1 and not self.on_cuda
        self.network = Network(
            shared.model, data.inputs, data.outputs, len(networks), device, dtype
        )
        for index, settings in enumerate(networks):
            initialize(self.network, index, settings, data)
        parameters = self.network.parameters
        self.loss = loss_for(data, shared.train, device)
        self.optimizer = OPTIMIZER_CLASSES[shared.optimizer.name](
            parameters, [settings.optimizer for settings in networks]
        )
        self.before_last_step = parameters.values.clone()  # for the probes' update ratio

        # The networks that are validated and kept.
        self.averaging, self.model = shared.optimizer.averaging, self.network
        if self.averaging:
            self.model = Network(
                shared.model, data.inputs, data.outputs, len(networks), device, dtype
            )
            self.model.running = self.network.running
            self.model.load(self.network.state())
        self.weights = self.model.state()
        self.best = {name: view.new_zeros(view.shape) for name, view in self.weights.items()}
        # All that one training step hands on to the next, as [networks, ...] views.
        self.state = self.network.state() | {
            f"optimizer.{slot}.{name}": view
            for slot, flat in enumerate(self.optimizer.state)
            for name, view in parameters.named(flat).items()
        }
        if self.averaging:
            averages = parameters.named(self.model.parameters.values)
            self.state |= {f"average.{name}": view for name, view in averages.items()}

    @property
    def network_settings(self) -> list[Settings]:
        """The settings of each network. A run's folds differ only in their seeds."""

        def of_fold(member: Settings, fold: int) -> Settings:
            seed = member.train.seed + fold * 2**32  # beyond the seeds that other runs can have
            return member.model_copy(
                update={"train": member.train.model_copy(update={"seed": seed})}
            )

        return [of_fold(member, fold) for member in self.members for fold in range(self.folds)]

    def networks_of(self, member: int) -> int | slice:
        """Return a run's index on the axis of networks. Only with folds is that axis kept."""
        return slice(member * self.folds, (member + 1) * self.folds) if self.folds > 1 else member

    def part_of(self, member: int, views: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return views of one run's part of `weights` or `state`, shaped as its files hold it."""
        return {name: view[self.networks_of(member)] for name, view in views.items()}

    def copy_of(self, member: int, views: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return a copy of what `part_of` returns."""
        return {
            name: view.clone(memory_format=torch.contiguous_format)
            for name, view in self.part_of(member, views).items()
        }

    def keep_weights(self, improved: Sequence[bool]) -> None:
        """Copy `weights` to `best` for each member that has improved, all in the same calls."""
        if all(improved):
            for name, view in self.weights.items():
                self.best[name].copy_(view)
        elif any(improved):
            chosen = torch.from_numpy(np.repeat(improved, self.folds)).to(self.network.device)
            for name, view in self.weights.items():
                best = self.best[name]
                torch.where(chosen.view(-1, *[1] * (view.ndim - 1)), view, best, out=best)

    def load(self, member: int, state: Mapping[str, Tensor]) -> None:
        """Set one member's state from a checkpoint.

        A velocity may be missing or spare: it exists if any member of a stack has momentum.
        """
        for name in self.state.keys() & state.keys():
            self.state[name][self.networks_of(member)] = state[name]
        self.network.parameters.publish_values()

    def snapshot(self) -> list[Tensor]:
        """Return a copy of the whole state, for `restore`."""
        return [tensor.clone() for tensor in self.state.values()]

    def restore(self, snapshot: Sequence[Tensor]) -> None:
        """Put back a state that `snapshot` copied."""
        for tensor, saved in zip(self.state.values(), snapshot, strict=True):
            tensor.copy_(saved)
        self.network.parameters.publish_values()
