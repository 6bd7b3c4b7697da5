"""Choosing where to train, in what precision, and whether the run fits there."""

from typing import NamedTuple

import torch

from mlplab.data.memory import free_memory, require_memory
from mlplab.engine import sizes
from mlplab.errors import InputError
from mlplab.runs.events import DataSummary
from mlplab.settings.schema import Settings

CORES = torch.get_num_threads()  # read before anything changes it; it honours OMP_NUM_THREADS
THREADS = min(CORES, 8)  # for one process: past this, products of these sizes gain little


class Place(NamedTuple):
    """Where one process trains."""

    device: torch.device
    threads: int = THREADS  # the most that it may use


def choose_device(name: str) -> torch.device:
    available = [] if name == "cpu" else [str(card) for card in cards()]
    available += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    wanted = {"auto": available[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in available:
        raise InputError(
            f"train.device is {name}, which torch cannot find on this machine."
            f" Allowed here: auto, {', '.join(available)}.",
            "train.device",
        )
    return torch.device(wanted)


def cards() -> list[torch.device]:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [torch.device("cuda", index) for index in range(count)]


def places(name: str, count: int) -> list[Place]:
    """A card each, from the named one on, or else equal shares of the CPU."""
    first = choose_device(name)
    if first.type == "cpu":
        return [Place(first, max(1, min(THREADS, CORES // count)))] * count
    usable = cards()[first.index :] if first.type == "cuda" else [first]
    if count > len(usable):
        raise InputError(
            f"train.devices is {count}, but there is room for {len(usable)} from {first} on."
            " Lower it, or set train.device to cpu.",
            "train.devices",
        )
    return [Place(device) for device in usable[:count]]


def claim(place: Place, worth_threads: bool) -> str:
    """Make the device ready to train on, and return its name for people."""
    device = place.device
    threads = place.threads if worth_threads and device.type == "cpu" else 1
    torch.set_num_threads(threads)
    if device.type == "cuda":
        torch.cuda.set_device(device)  # graphs are captured on the current card
        return f"{torch.cuda.get_device_name(device)} ({device})"
    if device.type == "mps":
        return "Apple GPU (mps)"
    return f"CPU, {threads} thread{'s' if threads > 1 else ''}"


def has_bf16(device: torch.device) -> bool:
    """Without hardware support, bf16 products are emulated and many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type == "mps":
        return bool(torch.backends.mps.is_macos_or_newer(14, 0))
    return torch.backends.mkldnn.is_available() and bool(
        torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def free_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return free_memory()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def require_room(
    settings: Settings, data: DataSummary, networks: int, device: torch.device
) -> None:
    """Refuse a run that cannot fit, blaming the setting behind the largest share."""
    weights, batches = sizes.weight_bytes(settings, data), sizes.batch_bytes(settings, data)
    large_batch = sizes.batch_rows(settings, data) > sizes.EVALUATION_ROWS
    shares = [
        (sizes.data_bytes(data), "data.train_size"),
        (networks * weights, "model.hidden"),
        (networks * batches, "train.batch_size" if large_batch else "model.hidden"),
    ]
    what = (
        f"A network of {sizes.parameter_count(settings, data):,} parameters, on"
        f" {data.train_rows:,} rows in batches of {sizes.batch_rows(settings, data):,},"
    )
    require_memory(sum(size for size, _ in shares), free_bytes(device), what, max(shares)[1])
