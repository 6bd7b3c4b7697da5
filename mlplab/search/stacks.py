"""Sorting runs into stacks that can train together."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from mlplab.data.dataset import Dataset, load_dataset
from mlplab.data.rows import Report
from mlplab.runs.events import DataSummary
from mlplab.runs.folder import RunFolder
from mlplab.settings.schema import TRAITS, DataSettings, Settings
from mlplab.training import sizes
from mlplab.training.hardware import devices
from mlplab.training.member import Member
from mlplab.training.train import began_on, record_failures, reporter

# Stacking shares the overhead of each call. Once the weights outgrow a CPU's cache there is none
# left to share, and smaller stacks give their answers sooner. A GPU gains from larger stacks.
_MOST_ON_CPU, _MOST_ON_GPU = 64, 128
_CPU_STACK_PARAMETERS = 200_000
_CPU_STACK_BYTES = 250_000_000


class Group(NamedTuple):
    """Runs that could all be one stack, but for its size."""

    folders: list[RunFolder]
    settings: Settings
    data: DataSummary
    began_on: str = ""  # the kind of device, if they have trained before

    @property
    def work(self) -> int:
        """The multiply-adds of all its runs, roughly."""
        return sizes.run_work(self.settings, self.data) * len(self.folders)

    @property
    def bytes_each(self) -> int:
        """The memory that each of its networks takes."""
        return sizes.network_bytes(self.settings, self.data)

    @property
    def preferred_device(self) -> torch.device:
        """The device for the whole group. Read it before splitting, so its stacks agree."""
        return devices.preferred_device(self.settings, self.data, len(self.folders), self.began_on)

    def split(self, on_gpu: bool, at_least: int = 1, room: float = math.inf) -> list["Group"]:
        """Split into even stacks of a size that is quick there, within `room` bytes on a CPU.

        Only the process that opens a card knows its free memory, and it splits further if need be.
        """
        most = max(1, _MOST_ON_GPU // self.data.folds)
        if not on_gpu:
            room = min(room - sizes.data_bytes(self.data), _CPU_STACK_BYTES)
            parameters = self.data.folds * sizes.parameter_count(self.settings, self.data)
            by_cache = _CPU_STACK_PARAMETERS // parameters
            most = max(
                1, min(_MOST_ON_CPU // self.data.folds, by_cache, int(room // self.bytes_each))
            )
        runs = len(self.folders)
        count = min(runs, max(at_least, math.ceil(runs / most)))
        return [
            self._replace(folders=self.folders[runs * n // count : runs * (n + 1) // count])
            for n in range(count)
        ]


class LatestData:
    """Loads a data set, and keeps the last one for the next stack."""

    def __init__(self) -> None:
        self._kept: dict[DataSettings, Dataset] = {}

    def __call__(self, data: DataSettings, report: Report) -> Dataset:
        key = without_augmentation(data)
        if key not in self._kept:
            self._kept.clear()
            self._kept[key] = load_dataset(data, report)
        return self._kept[key]


def without_augmentation(data: DataSettings) -> DataSettings:
    """Return the settings that decide what is loaded. Augmentation comes later, batch by batch."""
    return data.model_copy(update={"augment": ()})


def is_listed_gpu(device: torch.device) -> bool:
    """Return whether a device is a GPU that this machine lists. It opens no card."""
    return device.type != "cpu" and bool(devices.listed(device))


def groups(folders: Sequence[RunFolder], load: LatestData) -> Iterator[Group]:
    """Yield the runs in groups that can be stacked, and end those whose data is refused.

    The data is loaded here, before other processes start, so it is downloaded only once.
    """
    by_data: dict[DataSettings, dict[tuple[str, str], list[RunFolder]]]
    by_data = defaultdict(lambda: defaultdict(list))
    for folder in folders:
        with record_failures([folder]):
            member = Member(folder)
            by_data[member.settings.data][_stack_key(member), began_on(member)].append(folder)
    for data, by_shape in by_data.items():
        alike, summary = [folder for same in by_shape.values() for folder in same], None
        with record_failures(alike):
            summary = load(data, reporter(alike[:1], stopping=alike)).summary
        if summary:
            for (_, kind), same in by_shape.items():
                yield Group(same, same[0].header().settings, summary, kind)


def _stack_key(member: Member) -> str:
    """Return what a stack's members must share, including the epoch that they resume from."""
    shared = {
        key: value for key, value in member.settings.flat().items() if not TRAITS[key].stackable
    }
    checkpoint = member.checkpoint()
    return json.dumps([shared, checkpoint.epoch if checkpoint else 0])
