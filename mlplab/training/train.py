"""The entry point of training: train some runs, and see that each one's log says how it ended."""

import math
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version

import numpy as np
import torch

from mlplab.data.dataset import Dataset, load_dataset, require_same_data
from mlplab.data.rows import Report
from mlplab.errors import InputError
from mlplab.formatting import describe_os_error
from mlplab.nn.process_group import SINGLE_PROCESS, ProcessGroup
from mlplab.runs.commands import COMMAND, Stop
from mlplab.runs.events import Ended, Notice, Preparing, Started
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.run import Run
from mlplab.settings.schema import DataSettings
from mlplab.storage import write_atomically
from mlplab.training import sizes
from mlplab.training.hardware import cuda, devices
from mlplab.training.member import Member
from mlplab.training.stack import Stack
from mlplab.training.trainer import Trainer

Loader = Callable[[DataSettings, Report], Dataset]


class AllStopped(Exception):
    """Every run was asked to stop before training began."""


class CardFailed(Exception):
    """A card failed in the middle of a run. The message is for the user."""


def train(
    folders: Sequence[RunFolder],
    place: devices.Place | None = None,
    load: Loader = load_dataset,
    until: float = math.inf,
    may_move: bool = False,
) -> bool:
    """Train runs that differ only in stackable settings: as one stack, if that fits in memory.

    With `may_move`, runs that have epochs on a card go on elsewhere when it fails, without waiting
    to be resumed. Returns True if it left runs open, because `place` allows only an unusable card.
    """
    with record_failures(folders):
        try:
            train_or_raise(folders, place, load, until=until, may_move=may_move)
        except devices.NoUsableCard as error:
            if str(error):
                for folder in unfinished(folders):
                    folder.record(Notice(message=str(error)))
            return True
    return False


def train_or_raise(
    folders: Sequence[RunFolder],
    place: devices.Place | None = None,
    load: Loader = load_dataset,
    group: ProcessGroup = SINGLE_PROCESS,
    until: float = math.inf,
    may_move: bool = False,
) -> None:
    """Load the data, choose a device and train, as `train` does, but let errors through."""
    members = [Member(folder) for folder in folders]
    shared, kind = members[0].settings, began_on(members[0])
    if not kind and (place is None or place.cpu_fallback):
        devices.require_listed(shared.train.device, group.local_rank + 1)
    report = reporter(
        folders, folders if group.world_size == 1 else []
    )  # a group stops in step, later
    report(Preparing(message="Loading the data"))
    dataset = load(shared.data, report)
    for member in members:
        if member.earlier.started:
            require_same_data(dataset, member.earlier.started.data_checksum, shared.data, "resume")
    save_preprocessing(dataset, folders)
    if place is None:
        preferred = devices.preferred_device(shared, dataset.summary, len(members), kind)
        place = devices.Place(preferred, devices.cpu_threads(group.local_world_size))

    failed: dict[torch.device, str] = {}
    while members:
        settings = [member.settings for member in members]
        choice = devices.choose_device(settings, dataset, place, failed, group)
        if not may_move:
            _require_same_kind(members, place, choice)
        stacked, members = members[: choice.networks], members[choice.networks :]
        try:
            _train_stack(stacked, dataset, choice, group, until)
        except RuntimeError as error:
            if choice.device.type != "cuda" or not cuda.is_card_error(error):
                raise
            failed[choice.device] = reason = cuda.record_failure(error)
            again = [Member(member.folder) for member in stacked if not member.closed]
            has_epochs = any(member.earlier.epochs for member in again)
            if group.world_size > 1 or (has_epochs and place.cpu_fallback and not may_move):
                message = f"Training on {choice.device} failed: {reason} The run can be resumed."
                raise CardFailed(message) from None
            members = again + members


def save_preprocessing(dataset: Dataset, folders: Sequence[RunFolder]) -> None:
    """Write to each run's folder how its data was read and preprocessed."""
    preprocessing = dataset.preprocessing.model_dump_json().encode()
    for folder in folders:
        write_atomically(folder.preprocessing_file, preprocessing)
        if dataset.reading:
            folder.record(dataset.reading)


def began_on(member: Member) -> str:
    """Return the kind of device that a run has trained on: cpu, cuda, mps, or "" if it is new."""
    started = member.earlier.started
    return started.device.partition(":")[0] if started else ""


def _require_same_kind(
    members: Sequence[Member], place: devices.Place, choice: devices.DeviceChoice
) -> None:
    """Refuse to move a run from CUDA to the CPU while a card exists, since it may recover."""
    moves = choice.device.type == "cpu" and place.device.type == "cuda"
    if moves and devices.listed(place.device) and any(one.earlier.epochs for one in members):
        raise InputError(
            f"This run began on CUDA, and no card can take it now. {' '.join(choice.notices)}"
            ' Resume it later, or with CUDA_VISIBLE_DEVICES="" to go on with the CPU.',
            "train.device",
        )


def _train_stack(
    members: Sequence[Member],
    dataset: Dataset,
    choice: devices.DeviceChoice,
    group: ProcessGroup,
    until: float,
) -> None:
    settings = [member.settings for member in members]
    # A diverging run overflows, which is a result to report and not a fault.
    with torch.inference_mode(), np.errstate(all="ignore"):
        stored_format = members[0].folder.header().format
        stack = Stack(settings, dataset, choice.device, choice.dtype, group, stored_format)
        trainer = Trainer(members, stack, dataset)
        started = Started(
            device=str(choice.device),
            device_name=choice.name
            if group.world_size == 1
            else f"{group.world_size} × {choice.name}",
            parameters=sizes.parameter_count(settings[0], dataset.summary),
            steps_per_epoch=trainer.stepper.steps_per_epoch,
            data=dataset.summary,
            data_checksum=dataset.checksum,
            versions=_versions(),
        )
        for member in members:
            notices = list(choice.notices)
            if member.earlier.epochs and began_on(member) != choice.device.type:
                notices.append(
                    f"This run began on {began_on(member)}, which cannot be used now. It goes on"
                    f" with {choice.device}, so its numbers will differ from an unbroken run's."
                )
            member.folder.record(*(Notice(message=notice) for notice in notices), started)
        try:
            trainer.run(until)
        finally:
            trainer.control.cpu_slots.release()


@cache
def _versions() -> dict[str, str]:
    return {"mlplab": version("mlplab"), "torch": str(torch.__version__)}


def reporter(folders: Sequence[RunFolder], stopping: Sequence[RunFolder]) -> Report:
    """Return a callback that logs loading progress, and raises if `stopping` are all stopped."""

    def report(event: Preparing) -> None:
        if stopping and all(map(asked_to_stop, stopping)):
            raise AllStopped
        for folder in folders:
            folder.record(event)

    return report


def asked_to_stop(folder: RunFolder) -> bool:
    """Whether a run's commands include a stop."""
    return Stop() in Tail(folder.commands_file, COMMAND.validate_json).read()


@contextmanager
def record_failures(folders: Sequence[RunFolder]) -> Iterator[None]:
    """Catch any error inside, and log it as the end of each run that has not ended."""
    try:
        yield
    except Exception as error:
        end_unfinished(folders, ended_by(error))


def unfinished(folders: Sequence[RunFolder]) -> list[RunFolder]:
    """Return the runs that have not ended, leaving out any that are damaged or deleted."""
    found = []
    for folder in folders:
        with suppress(InputError):
            if not Run(folder, alive=True).ended:
                found.append(folder)
    return found


def end_unfinished(folders: Sequence[RunFolder], ended: Ended) -> None:
    """Log `ended` for each run that has not ended."""
    for folder in folders:
        with suppress(InputError):  # its folder has been deleted
            if not Run(folder, alive=True).ended:
                folder.record_after_fault(ended)


def ended_by(error: Exception) -> Ended:
    """Return the event that tells the user how an error ended a run."""
    if isinstance(error, AllStopped):
        return Ended(status="stopped")
    if isinstance(error, InputError):
        return Ended(status="failed", message=str(error), refused=True, key=error.key)
    if isinstance(error, CardFailed):
        return Ended(status="failed", message=str(error))
    # The CPU's and MPS's allocators raise a plain RuntimeError.
    if isinstance(error, MemoryError) or re.search("allocate memory|out of memory", str(error)):
        message = "Ran out of memory. Try a smaller network or batch, or close other programs."
    elif isinstance(error, OSError):
        message = describe_os_error(error)
    else:
        traceback.print_exception(error)
        message = f"A fault in mlplab: {type(error).__name__}: {error}"
    return Ended(status="failed", message=message)
