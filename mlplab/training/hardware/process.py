"""The set-up that every process needs before it trains."""

import numpy as np
import torch


def configure_process() -> None:
    """Round denormal numbers to zero. Call it before torch starts any threads, which inherit it.

    Vanishing gradients reach numbers so small that processors handle them a hundred times slower.
    """
    for dtype in (np.float32, np.float64):
        np.finfo(dtype)  # NumPy 2.0 warns if it first looks these up afterwards
    torch.set_flush_denormal(True)
