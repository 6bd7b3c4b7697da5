"""All the weights of a stack in one flat buffer, so that an optimizer step is one operation."""

import math
from typing import NamedTuple

import torch
from torch import Tensor


class Parameter(NamedTuple):
    value: Tensor
    grad: Tensor


class Parameters:
    """`values` and `grads` are flat. Each named tensor is a [networks, ...] view of a stretch."""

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
        """Views of any buffer laid out like `values`."""
        pieces = zip(self.shapes.items(), flat.split(self._sizes), strict=True)
        return {name: piece.view(self.networks, *shape) for (name, shape), piece in pieces}

    def by_network(self, flat: Tensor) -> list[Tensor]:
        """[networks, n] views that cover a buffer, for arithmetic with one number a network."""
        pieces = [flat] if self.networks == 1 else flat.split(self._sizes)
        return [piece.view(self.networks, -1) for piece in pieces]

    def publish_values(self) -> None:
        """Call after changing `values`, so that the layers see the change."""
        if self._mixed:
            self._working.value.copy_(self.values)

    def collect_grads(self) -> None:
        """Call after a backward pass, so that `grads` holds its result."""
        if self._mixed:
            self.grads.copy_(self._working.grad)
