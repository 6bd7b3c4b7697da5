"""Data parallelism: each process takes a slice of every batch, and the gradients are summed."""

from typing import TypeVar

import torch.distributed
from torch import Tensor

T = TypeVar("T")


class ProcessGroup:
    """The processes that train one run. This base class is a group of one."""

    rank, world_size = 0, 1
    local_rank, local_world_size = 0, 1  # among the processes on this machine

    def slice_of(self, rows: int) -> slice:
        """Return this process's slice of a batch of so many rows."""
        return slice(rows * self.rank // self.world_size, rows * (self.rank + 1) // self.world_size)

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Sum a tensor over the processes, in place, and return it."""
        return tensor

    def broadcast(self, value: T) -> T:
        """Return rank 0's value. Anything that depends on a clock or a file must pass here."""
        return value

    def all_gather(self, value: T) -> list[T]:
        """Return every process's value, in order of rank."""
        return [value]


class DistributedGroup(ProcessGroup):
    """The default group of `torch.distributed`, which must have been initialised."""

    def __init__(self, local_rank: int, local_world_size: int) -> None:
        self.local_rank, self.local_world_size = local_rank, local_world_size
        self.rank, self.world_size = (
            torch.distributed.get_rank(),
            torch.distributed.get_world_size(),
        )

    def all_reduce(self, tensor: Tensor) -> Tensor:
        torch.distributed.all_reduce(tensor)
        return tensor

    def broadcast(self, value: T) -> T:
        box = [value]
        torch.distributed.broadcast_object_list(box)
        return box[0]

    def all_gather(self, value: T) -> list[T]:
        values = [value] * self.world_size
        torch.distributed.all_gather_object(values, value)
        return values


SINGLE_PROCESS = ProcessGroup()
