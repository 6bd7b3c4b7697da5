"""A run's state at the end of an epoch, in one file, to carry on from."""

import zlib
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from mlplab.runs.folder import RunFolder
from mlplab.storage import write_atomically


class Checkpoint(NamedTuple):
    """The tensors that a resume needs, as they were at the end of an epoch."""

    epoch: int
    current: dict[str, Tensor]  # weights, running statistics and optimizer state
    best: dict[str, Tensor]


def write_checkpoint(folder: RunFolder, checkpoint: Checkpoint, durable: bool) -> None:
    """Replace the run's checkpoint, with a checksum. `durable` waits for the disk."""
    tensors = {f"current/{name}": tensor for name, tensor in checkpoint.current.items()}
    tensors |= {f"best/{name}": tensor for name, tensor in checkpoint.best.items()}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    tensors["epoch"] = torch.tensor([checkpoint.epoch])
    tensors["checksum"] = torch.tensor([_checksum(tensors)])
    write_atomically(folder.checkpoint_file, safetensors.torch.save(tensors), durable)


def read_checkpoint(folder: RunFolder) -> Checkpoint | None:
    """Return the run's checkpoint, or None if it is missing or damaged."""
    try:
        tensors = safetensors.torch.load(folder.checkpoint_file.read_bytes())
        if tensors.pop("checksum").tolist() != [_checksum(tensors)]:
            return None
    except (OSError, KeyError, safetensors.SafetensorError):
        return None

    def under(prefix: str) -> dict[str, Tensor]:
        return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

    return Checkpoint(int(tensors["epoch"]), under("current/"), under("best/"))


def _checksum(tensors: dict[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        label = f"{name} {tensors[name].dtype} {tuple(tensors[name].shape)}".encode()
        checksum = zlib.crc32(tensors[name].numpy().data, zlib.crc32(label, checksum))
    return checksum
