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
from mlplab.search.stacks import Group, LatestData, groups, is_listed_gpu
from mlplab.settings.schema import DataSettings
from mlplab.training.hardware import cuda, devices
from mlplab.training.hardware.process import configure_process
from mlplab.training.train import (
    AllStopped,
    asked_to_stop,
    end_unfinished,
    ended_by,
    reporter,
    train,
)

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
                sent[data] = _send_data(client, data, load)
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


class ClusterPool:
    """A `pools.Pool` on a Dask cluster, with a task for each stack."""

    def __init__(self, address: str, load: LatestData) -> None:
        self.on_gpu, self.threads = False, 1
        self._client, self._load = _connect(address), load
        self._device = devices.CPU
        self._sent: dict[DataSettings, Future] = {}
        self._pending: dict[Future, Group] = {}
        self._withdrawn: list[Group] = []

    def open(self, typical: Group, runs: int) -> None:
        self._device = typical._replace(folders=typical.folders[:1] * runs).preferred_device
        if self._device.type == "cuda":
            self.on_gpu = any(self._client.run(cuda.cards, on_error="ignore").values())

    @property
    def size(self) -> int:
        return sum(self._client.nthreads().values())

    @property
    def has_room(self) -> bool:
        return len(self._pending) < self.size

    def submit(self, stack: Group, until: int, alone: bool) -> None:
        data = stack.settings.data
        try:
            if data not in self._sent:
                self._sent[data] = _send_data(self._client, data, self._load)
        except InputError as error:
            end_unfinished(stack.folders, ended_by(error))
            self._withdrawn.append(stack)
            return
        packed = [folder.pack() for folder in stack.folders]
        task = (_train_packed, packed, self._sent[data], self._device, True, until)
        self._pending[self._client.submit(*task, pure=False)] = stack

    def collect(self) -> list[Group]:
        stacks, self._withdrawn = self._withdrawn, []
        for future in [future for future in self._pending if future.done()]:
            stacks.append(self._pending.pop(future))
            _receive(future, stacks[-1].folders)
        return stacks

    def cancel(self) -> None:
        for future in [future for future in self._pending if not future.done()]:
            future.cancel()
            self._withdrawn.append(self._pending.pop(future))

    def close(self) -> None:
        self._client.close()


def _send_data(client: Client, data: DataSettings, load: LatestData) -> Future:
    """Send a data set as a task. Unlike a scatter, that outlives the worker that holds it."""
    return client.submit(_identity, load(data, lambda event: None), pure=False)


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
    packed: list[Files],
    dataset: Dataset,
    device: torch.device,
    may_move: bool,
    until: float = math.inf,
) -> list[Files]:
    """Train one stack on a Dask worker, on one thread, and return each run's files."""
    configure_process()
    with tempfile.TemporaryDirectory() as temporary:
        folders = [RunFolder(Path(temporary, str(index))) for index in range(len(packed))]
        for folder, files in zip(folders, packed, strict=True):
            folder.path.mkdir()
            folder.unpack(files)
        on_gpu = is_listed_gpu(device)
        with _GPU_LOCK if on_gpu else nullcontext():
            place = devices.Place(device, threads=1)
            train(folders, place, lambda data, report: dataset, until, may_move)
            if on_gpu:
                cuda.release()
        return [folder.pack() for folder in folders]
