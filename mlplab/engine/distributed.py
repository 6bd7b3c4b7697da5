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
from mlplab.engine import devices
from mlplab.engine.team import ALONE, DistributedTeam
from mlplab.engine.training import end_unfinished, last_words, reporter, train_or_raise
from mlplab.runs.events import Ended
from mlplab.runs.folder import RunFolder

_TIMEOUT = timedelta(minutes=5)  # for a process that is stuck; a dead one is noticed at once
_COMPLAINT = "complaint"


def train_spread(folder: RunFolder) -> None:
    """Start `train.devices` processes on this machine, and watch over them."""
    with last_words([folder]), tempfile.TemporaryDirectory() as meeting_place:
        settings = folder.header().settings
        places = devices.places(settings.train.device, settings.train.devices)
        # Any download, or refusal of the data, happens once and here.
        load_dataset(settings.data, reporter([folder], [folder]))
        try:
            start_processes(_local_process, (folder, places, meeting_place), len(places))
        except ProcessExitedException as error:
            how = f"was ended by {error.signal_name}" if error.signal_name else "failed"
            end_unfinished(
                [folder], _lost(f"Process {error.error_index + 1} of {len(places)} {how}")
            )
        if (complaint := Path(meeting_place, _COMPLAINT)).exists():
            why = complaint.read_text()
            end_unfinished([folder], _lost(f"The processes could not reach one another ({why})"))


def train_under_torchrun(folder: RunFolder | None, device: str) -> None:
    """Join the processes that torchrun started. Only the first has the run's folder."""
    local = int(os.environ["LOCAL_RANK"])
    with last_words([folder] if folder else []):
        place = devices.places(device, int(os.environ["LOCAL_WORLD_SIZE"]))[local]
        _join(place, "env://")
        try:
            _take_part(folder, place)
        except RuntimeError as error:
            if not _is_lost_contact(error):
                raise
            end_unfinished([folder] if folder else [], _lost("One of the run's processes has gone"))


def _local_process(
    rank: int, folder: RunFolder, places: list[devices.Place], meeting_place: str
) -> None:
    torch.set_flush_denormal(True)
    # All are on this machine, so they listen on the loopback interface alone.
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    with last_words([folder]):
        try:
            _join(places[rank], Path(meeting_place, "store").as_uri(), rank, len(places))
            _take_part(folder if rank == 0 else None, places[rank])
            return
        except RuntimeError as error:
            if not _is_lost_contact(error):
                raise
            # If one went, its own story or its exit code says more than this.
            Path(meeting_place, _COMPLAINT).write_text(" ".join(str(error).split()))
            return
    sys.exit(1)


def _join(place: devices.Place, address: str, rank: int = -1, size: int = -1) -> None:
    on_cuda = place.device.type == "cuda"
    if on_cuda:
        torch.cuda.set_device(place.device)
    torch.distributed.init_process_group(
        "nccl" if on_cuda else "gloo", address, _TIMEOUT, size, rank
    )


def _take_part(folder: RunFolder | None, place: devices.Place) -> None:
    """The others work on a throw-away copy of the first process's folder."""
    team = DistributedTeam()
    files = team.agree(folder.pack() if folder else {})
    with tempfile.TemporaryDirectory() as scratch:
        if folder is None:
            folder = RunFolder(Path(scratch))
            folder.unpack(files)
        train_or_raise([folder], place, team=team if team.size > 1 else ALONE)
    torch.distributed.destroy_process_group()


def _is_lost_contact(error: RuntimeError) -> bool:
    """NCCL's failures have a class of their own; gloo's name its source file."""
    return isinstance(error, torch.distributed.DistError) or "gloo" in str(error)


def _lost(what: str) -> Ended:
    return Ended(status="failed", message=f"{what}, so the run cannot go on. It can be resumed.")
