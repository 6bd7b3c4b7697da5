"""The engine's front door: train some runs, and see that each ends with a last word."""

import math
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import torch

from mlplab.data.dataset import Dataset, load_dataset
from mlplab.data.rows import Report
from mlplab.engine import devices, sizes
from mlplab.engine.judging import describe_data
from mlplab.engine.loop import Loop
from mlplab.engine.member import Member
from mlplab.engine.rehearsal import trouble_on
from mlplab.engine.stack import Stack
from mlplab.engine.team import ALONE, Team
from mlplab.errors import InputError
from mlplab.runs.commands import COMMAND, Stop
from mlplab.runs.events import Ended, Event, Notice, Preparing, Started
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.run import Run
from mlplab.settings.schema import Data
from mlplab.words import disk_trouble

Loader = Callable[[Data, Report], Dataset]


class AllStopped(Exception):
    pass


def train(
    folders: Sequence[RunFolder],
    place: devices.Place | None = None,
    load: Loader = load_dataset,
    until: float = math.inf,
) -> None:
    """Train as one stack. The runs may differ only in `stack.MEMBER_KEYS`."""
    with last_words(folders):
        train_or_raise(folders, place, load, until=until)


def train_or_raise(
    folders: Sequence[RunFolder],
    place: devices.Place | None = None,
    load: Loader = load_dataset,
    team: Team = ALONE,
    until: float = math.inf,
) -> None:
    members = [Member(folder) for folder in folders]
    shared = members[0].settings
    place = place or devices.Place(devices.choose_device(shared.train.device))
    report = reporter(folders, folders if team.size == 1 else [])  # a team stops in step, later
    report(Preparing(message="Loading the data"))
    dataset = load(shared.data, report)
    _require_same_data(members, dataset)
    describe_data(dataset, folders)
    data, settings = dataset.summary, [member.settings for member in members]
    devices.require_room(shared, data, len(members), place.device)

    events: list[Event] = []
    if place.device.type == "mps" and (problem := trouble_on(place.device, settings, dataset)):
        place = devices.Place(torch.device("cpu"))
        events.append(Notice(message=f"Training on the CPU, not the Apple GPU: {problem}"))
    device = place.device
    name = devices.claim(place, sizes.is_worth_threads(shared, data, len(members)))
    dtype = torch.bfloat16 if shared.train.precision == "bf16" else torch.float32
    if dtype == torch.bfloat16 and not devices.has_bf16(device):
        dtype = torch.float32
        events.append(Notice(message="Training in fp32: this device has no fast bf16."))
    # A diverging run overflows, which is a result to report and not a fault.
    with torch.inference_mode(), np.errstate(all="ignore"):
        stack = Stack(settings, dataset, device, dtype, team)
        loop = Loop(members, stack, dataset)
        started = Started(
            device=str(device),
            device_name=name if team.size == 1 else f"{team.size} × {name}",
            parameters=sizes.parameter_count(shared, data),
            steps_per_epoch=loop.epochs.steps_per_epoch,
            data=data,
            data_checksum=dataset.checksum,
        )
        for folder in folders:
            folder.record(*events, started)
        try:
            loop.run(until)
        finally:
            loop.pilot.cores.give_up()


def reporter(folders: Sequence[RunFolder], stopping: Sequence[RunFolder]) -> Report:
    """Tells `folders` how the data is loading, and gives up if `stopping` have all been stopped."""

    def report(event: Preparing) -> None:
        if stopping and all(map(asked_to_stop, stopping)):
            raise AllStopped
        for folder in folders:
            folder.record(event)

    return report


def asked_to_stop(folder: RunFolder) -> bool:
    return Stop() in Tail(folder.commands_file, COMMAND.validate_json).read()


@contextmanager
def last_words(folders: Sequence[RunFolder]) -> Iterator[None]:
    """Turns whatever goes wrong inside into the end of each run that has not ended."""
    try:
        yield
    except Exception as error:
        end_unfinished(folders, ending(error))


def end_unfinished(folders: Sequence[RunFolder], ended: Ended) -> None:
    for folder in folders:
        with suppress(InputError):  # its folder has been deleted
            if not Run(folder, alive=True).ended:
                folder.record_after_fault(ended)


def ending(error: Exception) -> Ended:
    if isinstance(error, AllStopped):
        return Ended(status="stopped")
    if isinstance(error, InputError):
        return Ended(status="failed", message=str(error), refused=True, key=error.key)
    # The CPU's and MPS's allocators raise a plain RuntimeError.
    if isinstance(error, MemoryError) or re.search("allocate memory|out of memory", str(error)):
        message = "Ran out of memory. Try a smaller network or batch, or close other programs."
    elif isinstance(error, OSError):
        message = disk_trouble(error)
    else:
        traceback.print_exception(error)
        message = f"A fault in mlplab: {type(error).__name__}: {error}"
    return Ended(status="failed", message=message)


def _require_same_data(members: Sequence[Member], dataset: Dataset) -> None:
    for member in members:
        earlier = member.earlier.started
        if earlier and earlier.data_checksum != dataset.checksum:
            raise InputError(
                f"{member.settings.data.source} has changed since this run began. Put the old data"
                " back to resume it, or start a new run.",
                "data.source",
            )
