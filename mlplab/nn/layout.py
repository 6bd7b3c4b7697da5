"""How matrices lie in memory. It changes only rounding, but it can change the speed tenfold.

A CPU's matrix product is quick only when each row of its result is long enough to fill the vector
registers. Where either side would do that, a much shorter one is best run along memory.
"""

import torch
from torch import Tensor

WIDE = 64  # units under which a batch's rows always run along memory
NARROW = 16  # columns under which a product is several times slower


def units_by_rows(storage: Tensor, units: int, rows: int, precision: torch.dtype) -> Tensor:
    """View flat storage as [..., units or more, rows], in the quicker order for `precision`."""
    few_rows = units if precision == torch.bfloat16 else units // 2
    if units < WIDE or NARROW <= rows <= few_rows:
        return torch.unflatten(storage, -1, (-1, rows))
    return torch.unflatten(storage, -1, (rows, -1)).mT


def inputs_by_outputs(storage: Tensor, inputs: int, outputs: int) -> Tensor:
    """View flat storage as weights, [..., inputs, outputs], in the quicker memory order.

    Threads divide a product by its output units, and the optimizer by place in memory. With each
    unit's weights together those agree, so the weights stay in the cache of one core.
    """
    if inputs < WIDE:
        return torch.unflatten(storage, -1, (inputs, outputs))
    return torch.unflatten(storage, -1, (outputs, inputs)).mT
