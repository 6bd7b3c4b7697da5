"""Training many runs on a Dask cluster. No disk is shared: the data and the runs are sent."""

import math
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import torch
from distributed import Client, Future

from mlplab.data.dataset import Dataset
from mlplab.errors import InputError
from mlplab.runs.events import Ended, Preparing
from mlplab.runs.folder import RunFolder
from mlplab.search.stacks import Group, LatestData, groups
from mlplab.settings.schema import DataSettings
from mlplab.training.hardware import cuda, devices
from mlplab.training.hardware.process import configure_process
from mlplab.training.train import AllStopped, asked_to_stop, end_unfinished, reporter, train

Files = dict[str, bytes]

CONNECT_SECONDS = 10
_POLL_SECONDS = 0.2
_GPU_LOCK = threading.Lock()  # while one thread captures a CUDA graph, no other may use a card


def train_on_cluster(folders: Sequence[RunFolder], address: str) -> None:
    """Train the runs as Dask tasks, one for each stack, and write the results to their folders."""
    with _connect(address) as client:
        load, sent = LatestData(), dict[DataSettings, Future]()
        pending: dict[Future, Group] = {}
        for group in groups(folders, load):
            data = group.settings.data
            if data not in sent:
                # A task rather than a scatter, so that it outlives the worker that holds it.
                sent[data] = client.submit(_identity, load(data, lambda event: None), pure=False)
            device = group.preferred_device
            on_gpu = device.type == "cuda" and _has_cards(client, folders)
            workers = sum(client.nthreads().values())
            least_stacks = math.ceil(workers * len(group.folders) / len(folders))
            for stack in group.split(on_gpu, least_stacks):
                for folder in stack.folders:
                    folder.record(Preparing(message=f"Sent to the cluster at {address}"))
                packed = [folder.pack() for folder in stack.folders]
                task = (_train_packed, packed, sent[data], device, not group.began_on)
                pending[client.submit(*task, pure=False)] = stack
        _collect(pending)


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=True)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


def _has_cards(client: Client, folders: Sequence[RunFolder]) -> bool:
    """Whether any worker lists a card. Stacks cannot be sized until a worker has joined to say."""
    if not client.nthreads():
        reporter(folders, folders)(Preparing(message="Waiting for a Dask worker to join"))
    while not client.nthreads():
        if all(map(asked_to_stop, folders)):
            raise AllStopped
        time.sleep(_POLL_SECONDS)
    # A worker that fails to answer is left out here. Its tasks will tell what is wrong with it.
    return any(client.run(cuda.cards, on_error="ignore").values())


def _collect(pending: dict[Future, Group]) -> None:
    """Write each stack's result as it arrives. Dask redoes the stacks of a worker that dies."""
    while pending:
        # Dask's own `wait` leaves a task behind for each future whenever it times out.
        time.sleep(_POLL_SECONDS)
        for future, stack in list(pending.items()):
            if future.done():
                _receive(future, stack.folders)
            elif all(map(asked_to_stop, stack.folders)):
                future.cancel()
                end_unfinished(stack.folders, Ended(status="stopped"))
            else:
                continue
            del pending[future]


def _receive(future: Future, folders: list[RunFolder]) -> None:
    try:
        results = future.result()
    except Exception as error:  # whatever the cluster raised, on this machine or another
        message = f"The cluster could not train it: {type(error).__name__}: {error}"
        end_unfinished(folders, Ended(status="failed", message=message))
        return
    for folder, files in zip(folders, results, strict=True):
        folder.unpack(files)


def _identity(dataset: Dataset) -> Dataset:
    return dataset


def _train_packed(
    packed: list[Files], dataset: Dataset, device: torch.device, may_move: bool
) -> list[Files]:
    """Train one stack on a Dask worker, on one thread, and return each run's files."""
    configure_process()
    with tempfile.TemporaryDirectory() as temporary:
        folders = [RunFolder(Path(temporary, str(index))) for index in range(len(packed))]
        for folder, files in zip(folders, packed, strict=True):
            folder.path.mkdir()
            folder.unpack(files)
        on_gpu = device.type != "cpu" and devices.listed(device)
        with _GPU_LOCK if on_gpu else nullcontext():
            place = devices.Place(device, threads=1)
            train(folders, place, lambda data, report: dataset, may_move=may_move)
            if on_gpu:
                cuda.release()
        return [folder.pack() for folder in folders]
