"""CUDA cards: listing them, testing one, understanding its errors and giving its memory back."""

import gc
import re
import warnings
from dataclasses import dataclass

import torch


@dataclass
class _ProcessState:
    """What this process has learnt of CUDA, which torch starts only once."""

    startup_problem: str = ""
    opened: bool = False  # a card has been used since the last `release`
    fatal_error: bool = False


_state = _ProcessState()


def cards() -> list[torch.device]:
    """The cards that torch lists. This opens no context, so it takes no card's memory."""
    # If the driver is too old or cannot start, torch says so in a warning, the first time only.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if caught and not available:
        _state.startup_problem = str(caught[0].message).partition(" (Triggered internally")[0]
    count = torch.cuda.device_count() if available else 0
    return [torch.device("cuda", index) for index in range(count)]


def startup_problem() -> str:
    """Why torch lists no card although a driver is installed, or nothing."""
    return "" if cards() else _state.startup_problem


def open_card(card: torch.device, needed_bytes: int) -> str:
    """Make this the current card and test it. Returns why it is unusable, or nothing."""
    if card not in cards():
        return "torch does not list it."
    _state.opened = True
    try:
        torch.cuda.set_device(card)  # graphs are captured on the current card
        # torch lists cards that it has no kernels for. Only running one tells.
        ones = torch.ones(2, 2, device=card)
        (ones @ ones).sum().item()
        free = free_bytes(card)
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return explain(error)
    if needed_bytes > free:
        return (
            f"it has {free / 1e9:,.2f} GB of memory free, and this run needs about"
            f" {needed_bytes / 1e9:,.2f} GB."
        )
    return ""


def free_bytes(card: torch.device) -> int:
    """Return a card's free memory. This opens a context, so ask only of the card in use."""
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(card)[0]


def is_card_error(error: Exception) -> bool:
    """Whether a card raised it. cuBLAS and the driver raise a plain RuntimeError."""
    if isinstance(error, torch.AcceleratorError | torch.OutOfMemoryError):
        return True
    pattern = r"CUDA (driver )?error|CUDA out of memory"
    return isinstance(error, RuntimeError) and bool(re.search(pattern, str(error)))


def explain(error: Exception) -> str:
    """A card's error as a reason for people, without torch's advice on debugging."""
    if _is_out_of_memory(error):
        return "it ran out of memory. Other programs may be using it."
    first_line = str(error).partition("\n")[0].rstrip(".")
    if "no kernel image" in first_line:
        return f"this build of torch does not support that model of card ({first_line})."
    return f"{first_line}."


def record_failure(error: Exception) -> str:
    """Note that a card failed while training, and return the reason."""
    # After an error such as an illegal address, every later CUDA call in the process fails too.
    _state.fatal_error |= not _is_out_of_memory(error)
    return explain(error)


def release() -> bool:
    """Give back the memory that torch has cached. Returns whether CUDA can still be used."""
    opened, fatal_error = _state.opened, _state.fatal_error
    _state.opened = _state.fatal_error = False
    if fatal_error or not opened:
        return not fatal_error
    gc.collect()  # a traceback can keep a failed run's tensors alive
    try:
        if torch.cuda.is_initialized():
            torch._C._cuda_clearCublasWorkspaces()  # it keeps one for each stream ever used
        torch.cuda.empty_cache()
    except RuntimeError:
        return False
    return True


def _is_out_of_memory(error: Exception) -> bool:
    pattern = "out of memory|CUBLAS_STATUS_ALLOC_FAILED"
    return isinstance(error, torch.OutOfMemoryError) or bool(re.search(pattern, str(error)))
