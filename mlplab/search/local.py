"""Training many runs on this machine: a process for each card, or for each share of the cores."""

import math
import multiprocessing
import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

import torch

from mlplab.data.memory import free_memory
from mlplab.runs.events import Ended
from mlplab.runs.folder import RunFolder
from mlplab.search.stacks import Group, LatestData, groups, is_listed_gpu
from mlplab.training import sizes
from mlplab.training.hardware import devices
from mlplab.training.hardware.devices import Place
from mlplab.training.hardware.process import configure_process
from mlplab.training.train import end_unfinished, record_failures, train, unfinished

_PROCESS_BYTES = 700_000_000  # torch itself
_WORK_PER_PROCESS = 40_000_000_000  # a few seconds: less is over before another process has loaded
KILLED = Ended(status="interrupted", message="The process that trained it was killed.")


def train_many(folders: Sequence[RunFolder]) -> None:
    """Train the runs in stacks, shared among as many processes as are worth starting."""
    load = LatestData()
    by_device: dict[torch.device, list[Group]] = defaultdict(list)
    for group in groups(folders, load):
        by_device[group.preferred_device].append(group)
    for device, wanted in by_device.items():
        with record_failures([folder for group in wanted for folder in group.folders]):
            places, stacks = schedule(device, wanted)
            _train_on(places, stacks, load)
            if not places[0].cpu_fallback:
                _train_leftovers(device, stacks, load)


def choose_places(device: torch.device, wanted: Sequence[Group]) -> list[Place]:
    """Return a place for each process that is worth starting for these runs.

    It opens no card, since a card in exclusive mode would then refuse its own process.
    """
    work, runs = sum(group.work for group in wanted), sum(len(group.folders) for group in wanted)
    gpus = [] if device.type == "cpu" else devices.listed(device)
    if gpus:
        return [Place(gpu, cpu_fallback=gpu.type != "cuda") for gpu in gpus[:runs]]
    largest = max(sizes.data_bytes(group.data) * 2 + group.bytes_each for group in wanted)
    by_memory = free_memory() // (_PROCESS_BYTES + 2 * largest)
    count = max(1, min(devices.CORES, runs, by_memory, work // _WORK_PER_PROCESS))
    # A GPU that is missing is still asked for, so that each run says why it is not used.
    return [Place(device, devices.cpu_threads(count))] * count


def schedule(device: torch.device, wanted: Sequence[Group]) -> tuple[list[Place], list[Group]]:
    """Return a place for each process, and the stacks for them to train."""
    places, work = choose_places(device, wanted), sum(group.work for group in wanted)
    on_gpu, room = is_listed_gpu(device), free_memory() // len(places) // 2
    stacks = [
        stack
        for group in wanted
        for stack in group.split(on_gpu, math.floor(len(places) * group.work / work + 0.5), room)
    ]
    return places, stacks


def _train_leftovers(device: torch.device, stacks: Sequence[Group], load: LatestData) -> None:
    """Train what unusable cards left. The other processes have ended, so any card may be tried."""
    for stack in stacks:
        if folders := unfinished(stack.folders):
            train(folders, Place(device), load, may_move=not stack.began_on)


class _Queue(NamedTuple):
    """Stacks that several processes take from. Each process is known by a number."""

    stacks: list[list[RunFolder]]
    claims: Path

    def train_stacks(self, number: int, place: Place, load: LatestData) -> None:
        """Claim and train one stack after another, until none is left or the card fails."""
        for index, folders in enumerate(self.stacks):
            # Only one process can make a link, and unlike a lock it cannot die holding up the rest.
            try:
                (self.claims / str(index)).symlink_to(str(number))
            except FileExistsError:
                continue
            if train(folders, place, load):
                return  # its card is unusable, so it leaves the other stacks to the other cards

    def last_taken_by(self, number: int) -> list[RunFolder]:
        """Return the runs of the stack that this process claimed last."""
        taken = [
            int(link.name) for link in self.claims.iterdir() if link.readlink().name == str(number)
        ]
        return self.stacks[max(taken)] if taken else []


def _train_on(places: list[Place], stacks: list[Group], load: LatestData) -> None:
    """Train the stacks with one process for each place. This process takes the first."""
    context = multiprocessing.get_context("spawn")  # neither CUDA nor OpenMP survives a fork
    with tempfile.TemporaryDirectory() as claims, ThreadPoolExecutor(len(places)) as watchers:
        queue = _Queue([stack.folders for stack in stacks], Path(claims))
        for number, place in enumerate(places[1:], 1):
            child = context.Process(target=_child_main, args=(queue, number, place))
            child.start()
            watchers.submit(_report_if_killed, child, queue, number)
        queue.train_stacks(0, places[0], load)


def _report_if_killed(child: BaseProcess, queue: _Queue, number: int) -> None:
    child.join()
    if child.exitcode:
        end_unfinished(queue.last_taken_by(number), KILLED)


def configure_child() -> None:
    """Set up a process that trains for a worker, and ends when the worker does."""
    configure_process()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _child_main(queue: _Queue, number: int, place: Place) -> None:
    configure_child()
    queue.train_stacks(number, place, LatestData())


def _exit_with_parent() -> None:
    """Exit when the parent does: holding its lock would make its dead runs look alive."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
