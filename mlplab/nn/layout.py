"""How matrices lie in memory. It changes only rounding, but it can change the speed tenfold.

A CPU's matrix product is quick only when each row of its result is long enough to fill the vector
registers. Where either side would do that, the shorter is best run along memory, by 5 to 25%.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

_WIDE = 64  # units under which a batch's rows always run along memory
_NARROW = 16  # columns under which a product is several times slower


def units_by_rows(storage: Tensor, units: int, rows: int) -> Tensor:
    """View flat storage as [..., units or more, rows], in the quicker memory order."""
    if units < _WIDE or _NARROW <= rows <= units:
        return torch.unflatten(storage, -1, (-1, rows))
    return torch.unflatten(storage, -1, (rows, -1)).mT


def product(left: Tensor, right: Tensor, out: Tensor) -> Callable[[], object]:
    """Return a call that sets out = left @ right, arranged once in the quickest way."""
    if not out.is_contiguous() and out.mT.is_contiguous():
        left, right, out = right.mT, left.mT, out.mT
    if out.shape[2] < _NARROW and out.shape[1] >= _WIDE and left.shape[2] >= _NARROW:
        left, right, transposed = right.mT, left.mT, out.mT
        return lambda: transposed.copy_(torch.bmm(left, right))
    return partial(torch.bmm, left, right, out=out)
