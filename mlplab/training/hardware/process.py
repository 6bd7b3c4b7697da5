"""The set-up that every process needs before it trains."""

import torch


def configure_process() -> None:
    """Round denormal numbers to zero. Call it before torch starts any threads, which inherit it.

    Vanishing gradients reach numbers so small that processors handle them a hundred times slower.
    """
    torch.set_flush_denormal(True)
