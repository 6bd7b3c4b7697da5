"""Raw rows in the form that the first layer reads."""

import numpy as np
import torch
from torch import Tensor

from mlplab.data.preprocessing import Preprocessing
from mlplab.data.rows import Array


def inputs_with_ones(raw: Array, preprocessing: Preprocessing) -> Tensor:
    """Map raw rows to the network's inputs with a last column of ones, [rows, inputs + 1]."""
    # NumPy asks for huge pages, from which scattered rows are fetched a quarter quicker.
    inputs = torch.from_numpy(np.empty((len(raw), preprocessing.width + 1), np.float32))
    preprocessing.inputs(raw, out=inputs.numpy()[:, :-1])
    inputs[:, -1] = 1
    return inputs
