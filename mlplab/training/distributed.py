"""One run over several processes, on torch.distributed: NCCL between cards, gloo between CPUs."""

import os
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed
from torch.multiprocessing.spawn import ProcessExitedException, start_processes

from mlplab.data.dataset import load_dataset
from mlplab.nn.process_group import SINGLE_PROCESS, DistributedGroup
from mlplab.runs.events import Ended
from mlplab.runs.folder import RunFolder
from mlplab.training.hardware import cuda, devices
from mlplab.training.hardware.process import configure_process
from mlplab.training.member import Member
from mlplab.training.train import (
    began_on,
    end_unfinished,
    record_failures,
    reporter,
    train_or_raise,
)

_TIMEOUT = timedelta(minutes=5)  # for a process that is stuck; a dead one is noticed at once
_ERROR_FILE = "connection-error"


def train_distributed(folder: RunFolder) -> None:
    """Start `train.devices` processes on this machine, and watch over them."""
    with record_failures([folder]), tempfile.TemporaryDirectory() as rendezvous_dir:
        member = Member(folder)
        settings, size = member.settings, member.settings.train.devices
        if not began_on(member):
            devices.require_listed(settings.train.device, size)
        # Any download, or refusal of the data, happens once and here.
        load_dataset(settings.data, reporter([folder], [folder]))
        try:
            start_processes(_local_process, (folder, size, rendezvous_dir), size)
        except ProcessExitedException as error:
            how = f"was ended by {error.signal_name}" if error.signal_name else "failed"
            end_unfinished([folder], _failed(f"Process {error.error_index + 1} of {size} {how}"))
        if (error_file := Path(rendezvous_dir, _ERROR_FILE)).exists():
            why = error_file.read_text()
            end_unfinished([folder], _failed(f"The processes could not reach one another ({why})"))


def train_under_torchrun(folder: RunFolder | None, device: str) -> None:
    """Join the processes that torchrun started. Only the first has the run's folder."""
    local_rank, local_world_size = (
        int(os.environ["LOCAL_RANK"]),
        int(os.environ["LOCAL_WORLD_SIZE"]),
    )
    with record_failures([folder] if folder else []):
        devices.require_listed(device, local_world_size)
        _init_process_group(device, "env://")
        try:
            _train_in_group(folder, DistributedGroup(local_rank, local_world_size))
        except RuntimeError as error:
            if not _is_connection_error(error):
                raise
            end_unfinished(
                [folder] if folder else [], _failed("One of the run's processes has gone")
            )


def _local_process(rank: int, folder: RunFolder, size: int, rendezvous_dir: str) -> None:
    configure_process()
    # All are on this machine, so they listen on the loopback interface alone.
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    with record_failures([folder]):
        try:
            device = folder.header().settings.train.device
            _init_process_group(device, Path(rendezvous_dir, "store").as_uri(), rank, size)
            _train_in_group(folder if rank == 0 else None, DistributedGroup(rank, size))
            return
        except RuntimeError as error:
            if not _is_connection_error(error):
                raise
            # If a process died, its own error or its exit code says more than this.
            Path(rendezvous_dir, _ERROR_FILE).write_text(" ".join(str(error).split()))
            return
    sys.exit(1)


def _init_process_group(device: str, address: str, rank: int = -1, size: int = -1) -> None:
    """Join the group over gloo, to choose devices. NCCL starts only if it is used."""
    with_cards = device != "cpu" and cuda.cards() and torch.distributed.is_nccl_available()
    backend = "cpu:gloo,cuda:nccl" if with_cards else "gloo"
    torch.distributed.init_process_group(backend, address, _TIMEOUT, size, rank)


def _train_in_group(folder: RunFolder | None, group: DistributedGroup) -> None:
    """Train as one of the group. Ranks above 0 write to a temporary copy of the folder."""
    files = group.broadcast(folder.pack() if folder else {})
    with tempfile.TemporaryDirectory() as temporary:
        if folder is None:
            folder = RunFolder(Path(temporary))
            folder.unpack(files)
        train_or_raise([folder], group=group if group.world_size > 1 else SINGLE_PROCESS)
    torch.distributed.destroy_process_group()


def _is_connection_error(error: RuntimeError) -> bool:
    """Whether a peer was lost. NCCL's errors have a class, and gloo's name its source."""
    return isinstance(error, torch.distributed.DistError) or "gloo" in str(error)


def _failed(what: str) -> Ended:
    return Ended(status="failed", message=f"{what}, so the run cannot go on. It can be resumed.")
