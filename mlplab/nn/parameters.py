"""All the weights of a stack in one flat buffer, so that an optimizer step is one operation."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from mlplab.nn.layout import inputs_by_outputs


class Parameter(NamedTuple):
    """One named parameter and its gradient, each [networks, ...]."""

    value: Tensor
    grad: Tensor


class Parameters:
    """All parameters in two flat tensors, `values` and `grads`, with a view for each name."""

    def __init__(
        self,
        shapes: dict[str, tuple[int, ...]],
        networks: int,
        device: torch.device,
        compute_dtype: torch.dtype,
    ) -> None:
        self.shapes = shapes
        self.networks = networks
        self._sizes = [networks * math.prod(shape) for shape in shapes.values()]
        self.values = torch.zeros(sum(self._sizes), device=device)
        self.grads = torch.zeros_like(self.values)
        # Layers work on these. In bf16 they are copies, since small steps would round away.
        self._working = Parameter(self.values.to(compute_dtype), self.grads.to(compute_dtype))
        self._mixed = compute_dtype != self.values.dtype
        values, grads = map(self.named, self._working)
        self._by_name = {name: Parameter(values[name], grads[name]) for name in shapes}

    def __getitem__(self, name: str) -> Parameter:
        return self._by_name[name]

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Return [networks, ...] views, by name, of any buffer laid out like `values`."""
        pieces = zip(self.shapes.items(), flat.split(self._sizes), strict=True)
        return {
            name: inputs_by_outputs(piece.view(self.networks, -1), *shape)
            for (name, shape), piece in pieces
        }

    def by_network(self, flat: Tensor) -> list[Tensor]:
        """Return [networks, n] views that cover a buffer, to broadcast [networks, 1] over."""
        pieces = [flat] if self.networks == 1 else flat.split(self._sizes)
        return [piece.view(self.networks, -1) for piece in pieces]

    def publish_values(self) -> None:
        """Copy `values` to the layers' bf16 copy, if there is one. Call it after any change."""
        if self._mixed:
            self._working.value.copy_(self.values)

    def collect_grads(self) -> None:
        """Copy the layers' bf16 gradients, if any, to `grads`. Call it after a backward pass."""
        if self._mixed:
            self.grads.copy_(self._working.grad)
