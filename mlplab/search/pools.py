"""Pools, which train several stacks at once while a search decides what to try next."""

import multiprocessing
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import suppress
from typing import NamedTuple, Protocol

from mlplab.nn.products import mark_training_thread
from mlplab.runs.commands import Stop
from mlplab.runs.folder import RunFolder
from mlplab.search.local import KILLED, choose_places, configure_child
from mlplab.search.stacks import Group, LatestData, is_listed_gpu
from mlplab.training.hardware import devices
from mlplab.training.hardware.process import configure_process
from mlplab.training.train import end_unfinished, train

_child_data = LatestData()  # used only in a pool's other processes


class Pool(Protocol):
    """Somewhere to train stacks, each up to an epoch, without waiting for them."""

    on_gpu: bool
    threads: int  # for a stack that trains alone

    def open(self, typical: Group, runs: int) -> None:
        """Get ready to train about so many runs like those of `typical`."""

    @property
    def size(self) -> int:
        """How many stacks it can train at once."""

    @property
    def has_room(self) -> bool:
        """Whether another stack would start at once."""

    def submit(self, stack: Group, until: int, alone: bool) -> None:
        """Start training a stack up to an epoch. One that is `alone` may use every core."""

    def collect(self) -> list[Group]:
        """Return the stacks that have come back since the last call."""

    def cancel(self) -> None:
        """Stop the stacks that are training. The next `collect` returns them."""

    def close(self) -> None:
        """Release its processes or its connection."""


class _Slot(NamedTuple):
    """One process of a `LocalPool`."""

    executor: Executor
    place: devices.Place
    loaded: Future[None]  # done once it has imported torch


class LocalPool:
    """A `Pool` on this machine: a thread of this process, and a process for each other place."""

    def __init__(self, load: LatestData) -> None:
        self.on_gpu, self.threads = False, devices.THREADS
        self._load = load
        self._slots: list[_Slot] = []
        self._busy: dict[_Slot, tuple[Future[bool], Group]] = {}

    def open(self, typical: Group, runs: int) -> None:
        many = typical._replace(folders=typical.folders[:1] * runs)
        device = many.preferred_device
        self.on_gpu = is_listed_gpu(device)
        context = multiprocessing.get_context("spawn")  # neither CUDA nor OpenMP survives a fork
        for place in choose_places(device, [many]):
            executor: Executor
            if self._slots:
                executor = ProcessPoolExecutor(1, context, initializer=configure_child)
            else:
                executor = ThreadPoolExecutor(1, initializer=mark_training_thread)
            loaded = executor.submit(configure_process)
            self._slots.append(_Slot(executor, place._replace(cpu_fallback=True), loaded))
        self._slots[0].loaded.result()

    @property
    def size(self) -> int:
        return len(self._slots)

    @property
    def has_room(self) -> bool:
        return bool(self._free_slots())

    def submit(self, stack: Group, until: int, alone: bool) -> None:
        slot = self._free_slots()[0]
        place = slot.place._replace(threads=self.threads) if alone else slot.place
        future: Future[bool]
        if slot is self._slots[0]:
            future = slot.executor.submit(train, stack.folders, place, self._load, until, True)
        else:
            try:
                future = slot.executor.submit(_train_in_child, stack.folders, place, until)
            except BrokenExecutor as error:  # it was killed while idle
                future = Future()
                future.set_exception(error)
        self._busy[slot] = future, stack

    def collect(self) -> list[Group]:
        stacks = []
        for slot, (future, stack) in list(self._busy.items()):
            if future.done():
                del self._busy[slot]
                stacks.append(stack)
                if isinstance(future.exception(), BrokenExecutor):
                    end_unfinished(stack.folders, KILLED)
                    self._slots.remove(slot)
        return stacks

    def cancel(self) -> None:
        for _, stack in self._busy.values():
            for folder in stack.folders:
                with suppress(OSError):  # with its folder gone, the run ends anyway
                    folder.send(Stop())
        wait([future for future, _ in self._busy.values()])

    def close(self) -> None:
        for slot in self._slots:
            slot.executor.shutdown()

    def _free_slots(self) -> list[_Slot]:
        return [slot for slot in self._slots if slot.loaded.done() and slot not in self._busy]


def _train_in_child(folders: list[RunFolder], place: devices.Place, until: int) -> bool:
    return train(folders, place, _child_data, until, may_move=True)
