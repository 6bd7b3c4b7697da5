"""Choosing where to train and in what precision, and checking that the device can do it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch

from mlplab.data.dataset import Dataset
from mlplab.data.memory import cpu_quota, free_memory, require_memory
from mlplab.errors import InputError
from mlplab.nn.process_group import SINGLE_PROCESS, ProcessGroup
from mlplab.runs.events import DataSummary
from mlplab.settings.schema import Settings
from mlplab.training import sizes
from mlplab.training.hardware import cuda
from mlplab.training.hardware.mps_check import check_against_cpu

CPU = torch.device("cpu")
# Read before anything changes it. torch honours OMP_NUM_THREADS, but not a container's quota.
CORES = int(min(torch.get_num_threads(), cpu_quota()))
THREADS = min(CORES, 8)  # for one process: past this, products of these sizes gain little


class Place(NamedTuple):
    """Where one process is asked to train."""

    device: torch.device  # `cuda` with no index is any card
    threads: int = THREADS  # the most that it may use on the CPU
    cpu_fallback: bool = True  # whether the CPU may stand in for a card that is unusable


class DeviceChoice(NamedTuple):
    """A device that is ready to train on."""

    device: torch.device
    dtype: torch.dtype
    name: str  # for people
    networks: int  # how many of those asked for fit in one stack
    notices: list[str]  # what was passed over, and why


class NoUsableCard(Exception):
    """No card can take the work, and the CPU may not. The message gives each card's reason."""


def preferred_device(
    settings: Settings, data: DataSummary, networks: int, began_on: str = ""
) -> torch.device:
    """The device to try first, whether or not this machine has it.

    Each kind of device draws its own random numbers, so a run keeps the kind that it began on.
    """
    name = settings.train.device
    if began_on and not (name.startswith(began_on) and listed(torch.device(name))):
        return torch.device(began_on)
    if name == "auto":
        return torch.device("cuda" if sizes.is_worth_gpu(settings, data, networks) else "cpu")
    return torch.device(name)


def listed(device: torch.device) -> list[torch.device]:
    """The devices that torch lists under that name. None of them is opened."""
    if device.type == "cuda":
        return [card for card in cuda.cards() if device.index in (None, card.index)]
    return [device] if device.type == "cpu" or torch.backends.mps.is_available() else []


def require_listed(name: str, processes: int = 1) -> None:
    """Refuse a `train.device` that this machine lacks, or has too few of."""
    if name in ("auto", "cpu"):
        return
    device = torch.device(name)
    if not listed(device):
        allowed = [str(one) for kind in ("cuda", "mps") for one in listed(torch.device(kind))]
        why = cuda.startup_problem() if device.type == "cuda" else ""
        raise InputError(
            f"train.device is {name}, which torch cannot find on this machine."
            f" Allowed here: {', '.join(['auto', *allowed, 'cpu'])}. {why}".strip(),
            "train.device",
        )
    room = len(listed(torch.device(device.type))[device.index :])
    if processes > room:
        raise InputError(
            f"train.devices is {processes}, but there is room for {room} from {name} on."
            " Lower it, or set train.device to cpu.",
            "train.devices",
        )


def cpu_threads(processes: int) -> int:
    """Return how many threads each of so many processes may use."""
    return max(1, min(THREADS, CORES // processes))


def choose_device(
    members: Sequence[Settings],
    dataset: Dataset,
    place: Place,
    failed: Mapping[torch.device, str],
    group: ProcessGroup = SINGLE_PROCESS,
) -> DeviceChoice:
    """Check the devices that `place` allows, and make the first usable one ready to train on.

    Every command gets its device here. `failed` holds the cards that have already failed this
    work, each with the reason.
    """
    shared, data = members[0], dataset.summary
    device, notices = CPU, list[str]()
    if place.device.type == "cuda":
        device, notices = _first_usable_card(members, data, place.device, failed, group)
        if device == CPU and not place.cpu_fallback:
            raise NoUsableCard(" ".join(notices))
    elif place.device.type == "mps":
        _require_memory(shared, data)  # an Apple GPU shares the CPU's memory
        networks = _stack_size(members, data, free_memory())
        dtype = _dtype(shared, place.device)
        if problem := check_against_cpu(place.device, members[:networks], dataset, dtype):
            notices = [f"Training on the CPU, not the Apple GPU: {problem}"]
        else:
            device = place.device

    threads = 1
    if device.type == "cuda":
        name = f"{torch.cuda.get_device_name(device)} ({device})"
        networks = _stack_size(members, data, cuda.free_bytes(device), on_card=True)
    elif device.type == "mps":
        name = "Apple GPU (mps)"
    else:
        _require_memory(shared, data)
        networks = _stack_size(members, data, free_memory())
        threads = place.threads if sizes.is_worth_threads(shared, data, networks) else 1
        name = f"CPU, {threads} thread{'s' if threads > 1 else ''}"
    torch.set_num_threads(threads)
    dtype = _dtype(shared, device)
    if shared.train.precision == "bf16" and dtype != torch.bfloat16:
        notices.append("Training in fp32: this device has no fast bf16.")
    return DeviceChoice(device, dtype, name, networks, notices)


def has_bf16(device: torch.device) -> bool:
    """Whether the device has bf16 in hardware. Emulated, it is many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type == "mps":
        return bool(torch.backends.mps.is_macos_or_newer(14, 0))
    return torch.backends.mkldnn.is_available() and bool(
        torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _dtype(settings: Settings, device: torch.device) -> torch.dtype:
    wanted = settings.train.precision == "bf16"
    return torch.bfloat16 if wanted and has_bf16(device) else torch.float32


def _first_usable_card(
    members: Sequence[Settings],
    data: DataSummary,
    wanted: torch.device,
    failed: Mapping[torch.device, str],
    group: ProcessGroup,
) -> tuple[torch.device, list[str]]:
    """Return the first usable card, or else the CPU, and a notice for each card passed over."""
    cards = listed(wanted)
    if group.world_size > 1 and cards:
        cards = [torch.device("cuda", cards[0].index + group.local_rank)]
    largest = max(sizes.network_bytes(member, data, on_card=True) for member in members)
    needed = sizes.data_bytes(data) + largest
    chosen, notices = CPU, []
    for card in cards:
        if not (problem := failed.get(card) or cuda.open_card(card, needed)):
            chosen = card
            break
        notices.append(f"Not training on {card}: {problem}")
    if not cards and (problem := cuda.startup_problem()):
        notices.append(f"Not training on CUDA: {problem}")
    # The processes of a group add up their gradients, so all must use one kind of device.
    everyone = group.all_gather((chosen, notices))
    notices = list(dict.fromkeys(notice for _, some in everyone for notice in some))
    return CPU if any(device == CPU for device, _ in everyone) else chosen, notices


def _stack_size(
    members: Sequence[Settings], data: DataSummary, free: int, on_card: bool = False
) -> int:
    """Return how many networks fit in half of the free memory, and at least one."""
    each = max(sizes.network_bytes(member, data, on_card) for member in members)
    return max(1, min(len(members), (free // 2 - sizes.data_bytes(data)) // each))


def _require_memory(settings: Settings, data: DataSummary) -> None:
    """Refuse a run that cannot fit in main memory, blaming the setting behind the largest share."""
    large_batch = sizes.batch_rows(settings, data) > sizes.EVALUATION_ROWS
    parts = [
        (sizes.data_bytes(data), "data.train_size"),
        (sizes.weight_bytes(settings, data), "model.hidden"),
        (sizes.batch_bytes(settings, data), "train.batch_size" if large_batch else "model.hidden"),
    ]
    what = (
        f"A network of {sizes.parameter_count(settings, data):,} parameters, on"
        f" {data.train_rows:,} rows in batches of {sizes.batch_rows(settings, data):,},"
    )
    require_memory(sum(size for size, _ in parts), free_memory(), what, max(parts)[1])
