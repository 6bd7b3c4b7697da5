"""Failures to inject into the fake card, in torch's own types and words."""

import torch

from tests.support.fake_card import home_of, tensors_in

SMALL = "data.samples=100 model.hidden=4 train.epochs=3 train.batch_size=100"

NO_KERNEL = (
    torch.AcceleratorError,
    "CUDA error: no kernel image is available for execution on the device\nFor debugging…",
)
ILLEGAL_ADDRESS = torch.AcceleratorError, "CUDA error: an illegal memory access was encountered"
BUSY = torch.AcceleratorError, "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
CUBLAS = RuntimeError, "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate`"
OUT_OF_MEMORY = torch.OutOfMemoryError, "CUDA out of memory. Tried to allocate 2.00 GiB."


def fail_kernels(card, error, index=0, when=lambda: True):
    """Every operation on that card raises the error, from the first time that `when` holds."""
    kind, message = error
    device, broken = torch.device("cuda", index), False

    def watcher(func, args, kwargs):
        nonlocal broken
        if device in map(home_of, tensors_in(args, kwargs)):
            broken = broken or when()
            if broken:
                raise kind(message)

    card.watchers.append(watcher)
