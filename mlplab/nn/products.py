"""Matrix products, each sent to the library that is quickest for its shape on this processor.

torch multiplies fp32 with MKL, which uses only half the width of an AMD processor that has AVX-512.
oneDNN, which is also inside torch, uses all of it, but takes longer to call. The choice never
depends on a timing, so a seed gives the same run again.
"""

import math
import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor

from mlplab.nn.layout import NARROW, WIDE

Call = Callable[[], object]

_ONEDNN_WORK = 1_000_000  # multiply-adds for each thread, from which oneDNN repays its slower call
_ONEDNN_MEMBER_WORK = 25_000  # and for each network of a stack
_SEPARATE_WORK = 20_000_000  # from here on, one network's product keeps all the threads busy

_thread = threading.local()


def product(left: Tensor, right: Tensor, out: Tensor) -> Call:
    """Return a call that sets out = left @ right. Each is one matrix for each network."""
    if not out.is_contiguous() and out.stride(1) == 1:
        left, right, out = right.mT, left.mT, out.mT
    networks, height, width, depth = *out.shape, left.shape[2]
    if out.is_cpu and out.dtype == torch.bfloat16:  # torch always gives these to oneDNN
        return _without_copies(left, right, out)
    if out.is_cpu and out.dtype == torch.float32 and use_onednn(networks, height, width, depth):
        return partial(_in_onednn, _without_copies(left, right, out))
    if width < NARROW and height >= WIDE and depth >= NARROW:
        left, right, transposed = right.mT, left.mT, out.mT
        return lambda: transposed.copy_(torch.bmm(left, right))
    return partial(torch.bmm, left, right, out=out)


def use_onednn(networks: int, *sides: int) -> bool:
    """Whether oneDNN should take so many fp32 products with these three sides."""
    work = math.prod(sides)
    return (
        networks * work >= _ONEDNN_WORK * torch.get_num_threads()
        and work >= _ONEDNN_MEMBER_WORK
        and min(sides) >= (2 if networks == 1 else NARROW)
        and getattr(_thread, "trains", threading.current_thread() is threading.main_thread())
        and onednn_is_quicker()
        and onednn_is_exact()
    )


def mark_training_thread() -> None:
    """Let this thread use oneDNN as the main thread does, which must not train meanwhile.

    All threads share the setting in `_in_onednn`. If two changed it, their timing would decide
    which library rounds a product.
    """
    _thread.trains = True


def _without_copies(left: Tensor, right: Tensor, out: Tensor) -> Call:
    """Return a call for oneDNN, before which `bmm` copies any strided matrix and `mm` does not."""
    if len(out) > 1 and out[0].numel() * left.shape[2] < _SEPARATE_WORK:
        return partial(torch.bmm, left, right, out=out)
    matrices = list(zip(left.unbind(), right.unbind(), out.unbind(), strict=True))

    def one_at_a_time() -> None:
        for a, b, result in matrices:
            torch.mm(a, b, out=result)

    return one_at_a_time


def _in_onednn(call: Call) -> None:
    """Make a call with its fp32 products in oneDNN.

    This setting is torch's one public way there, and the only one that takes a stack, or writes
    into a given tensor. It permits oneDNN to round to bf16. oneDNN does so only on a processor with
    AMX, and `onednn_is_exact` checks that it does not here.
    """
    setting = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    setting.fp32_precision = "bf16"
    try:
        call()
    finally:
        setting.fp32_precision = "none"


@cache
def onednn_is_quicker() -> bool:
    """Whether this is an AMD processor with AVX-512. On others MKL is as quick."""
    if sys.platform != "linux":
        return False
    if not torch.backends.mkl.is_available() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    return "AuthenticAMD" in Path("/proc/cpuinfo").read_text()


@cache
def onednn_is_exact() -> bool:
    """Whether oneDNN keeps all 24 bits of fp32 here, in a product large enough to go to it."""
    values, result = torch.full((2, 128, 128), 1 + 2**-23, dtype=torch.float32)
    _in_onednn(partial(torch.mm, values, torch.eye(128, dtype=torch.float32), out=result.zero_()))
    return torch.equal(result, values)
