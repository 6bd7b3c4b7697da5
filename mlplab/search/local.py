"""Training many runs on this machine: a process for each card, or for each share of the cores."""

import math
import multiprocessing
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch

from mlplab.data.memory import free_memory
from mlplab.engine import devices, sizes
from mlplab.engine.devices import Place
from mlplab.engine.training import end_unfinished, last_words, train
from mlplab.runs.events import Ended
from mlplab.runs.folder import RunFolder
from mlplab.search.stacks import Group, LatestData, groups

_PROCESS_BYTES = 700_000_000  # torch itself
_WORK_PER_PROCESS = 40_000_000_000  # a few seconds: less is over before another process has loaded


def train_many(folders: Sequence[RunFolder]) -> None:
    load = LatestData()
    by_device: dict[str, list[Group]] = defaultdict(list)
    for group in groups(folders, load):
        by_device[group.settings.train.device].append(group)
    for name, wanted in by_device.items():
        with last_words([folder for group in wanted for folder in group.folders]):
            _train_on(*schedule(name, wanted), load)


def schedule(device_name: str, wanted: Sequence[Group]) -> tuple[list[Place], list[Group]]:
    """Where to train, and the stacks to queue there."""
    first, work = devices.choose_device(device_name), sum(group.work for group in wanted)
    runs = sum(len(group.folders) for group in wanted)
    if first.type == "cpu":
        largest = max(sizes.data_bytes(group.data) * 2 + group.bytes_each for group in wanted)
        by_memory = free_memory() // (_PROCESS_BYTES + 2 * largest)
        count = max(1, min(devices.CORES, runs, by_memory, work // _WORK_PER_PROCESS))
        places, room = devices.places("cpu", count), free_memory() // count
    else:
        every_card = first.type == "cuda" and ":" not in device_name
        places = [Place(card) for card in devices.cards()[:runs]] if every_card else [Place(first)]
        room = min(devices.free_bytes(place.device) for place in places)
    stacks = [
        stack
        for group in wanted
        for stack in group.split(
            first.type != "cpu", room // 2, math.floor(len(places) * group.work / work + 0.5)
        )
    ]
    return places, stacks


def _train_on(places: list[Place], stacks: list[Group], load: LatestData) -> None:
    """This process takes the first place. Each takes the next stack whenever it is free."""
    queue = [stack.folders for stack in stacks]
    context = multiprocessing.get_context("spawn")  # neither CUDA nor OpenMP survives a fork
    with tempfile.TemporaryDirectory() as claims:
        helpers = [context.Process(target=_help, args=(queue, claims, p)) for p in places[1:]]
        for helper in helpers:
            helper.start()
        _work_through(queue, claims, places[0], load)
        for helper in helpers:
            helper.join()
    if any(helper.exitcode for helper in helpers):
        lost = Ended(status="interrupted", message="The process that trained it was killed.")
        end_unfinished([folder for folders in queue for folder in folders], lost)


def _help(queue: list[list[RunFolder]], claims: str, place: Place) -> None:
    torch.set_flush_denormal(True)
    _work_through(queue, claims, place, LatestData())


def _work_through(
    queue: list[list[RunFolder]], claims: str, place: Place, load: LatestData
) -> None:
    for index, folders in enumerate(queue):
        # Only one process can make a folder, and unlike a lock it cannot die holding up the rest.
        try:
            Path(claims, str(index)).mkdir()
        except FileExistsError:
            continue
        train(folders, place, load)
