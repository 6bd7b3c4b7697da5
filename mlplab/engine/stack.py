"""Networks that train together, with their optimizer and their data."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.engine.examples import upload
from mlplab.engine.initialization import initialize
from mlplab.engine.network import Network
from mlplab.engine.objectives import objective_for
from mlplab.engine.optimizers import OPTIMIZERS
from mlplab.settings.schema import Settings

# Members of a stack may differ in these. Any other setting changes the operations or their shapes.
MEMBER_KEYS = frozenset(
    {
        "model.dropout",
        "model.init",
        "model.init_std",
        "optimizer.lr",
        "optimizer.momentum",
        "optimizer.weight_decay",
        "optimizer.clip_norm",
        "optimizer.warmup",
        "train.seed",
        "train.patience",
    }
)


class Stack:
    def __init__(
        self,
        members: Sequence[Settings],
        dataset: Dataset,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        shared, data = members[0], dataset.summary
        self.members, self.data = members, data
        self.train = upload(dataset.train, dataset, device, dtype)
        self.network = Network(shared.model, data.inputs, data.outputs, len(members), device, dtype)
        for index, member in enumerate(members):
            initialize(self.network, index, member.model, member.train.seed)
        parameters = self.network.parameters
        self.objective = objective_for(data, shared.train, device)
        self.optimizer = OPTIMIZERS[shared.optimizer.name](
            parameters, [member.optimizer for member in members]
        )
        self.before_last_step = parameters.values.clone()  # for the probes' update ratio

    def changing_tensors(self) -> list[Tensor]:
        """All that one training step hands on to the next."""
        running = [tensor for pair in self.network.running.values() for tensor in pair]
        return [self.network.parameters.values, *self.optimizer.state, *running]

    def snapshot(self) -> list[Tensor]:
        return [tensor.clone() for tensor in self.changing_tensors()]

    def restore(self, snapshot: Sequence[Tensor]) -> None:
        for tensor, saved in zip(self.changing_tensors(), snapshot, strict=True):
            tensor.copy_(saved)
        self.network.parameters.publish_values()
