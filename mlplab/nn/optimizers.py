"""The update rules for the records in `mlplab.model.optimizers`, as `torch.optim` defines them.

Each network of a stack has its own settings, as a column of numbers, [networks, 1].
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mlplab.model.architecture import INPUT_SCALE
from mlplab.nn.parameters import Parameters
from mlplab.settings import schema


class StepState(NamedTuple):
    """One step's number and learning rates, as tensors so that a CUDA graph sees them change."""

    number: Tensor  # counted from 1
    rates: Tensor  # [networks, 1]
    first_rate: Tensor  # a view of rates[0, 0]


def share_one_rate(settings: Sequence[schema.OptimizerSettings]) -> bool:
    """Whether all these networks have the same learning rate at every step."""
    rates_may_differ = len(settings) > 1 and settings[0].schedule == "plateau"
    return len({(each.lr, each.warmup) for each in settings}) == 1 and not rates_may_differ


class Optimizer:
    """What all update rules share: gradient clipping, the L1 penalty and weight decay.

    `values` and `grads` are lists of [networks, n] views that cover all the parameters. A subclass
    gives the rule itself, in `_update`.
    """

    def __init__(
        self, parameters: Parameters, settings: Sequence[schema.OptimizerSettings]
    ) -> None:
        self.parameters = parameters
        self.values = parameters.by_network(parameters.values)
        self.grads = parameters.by_network(parameters.grads)
        self.state: list[Tensor] = []
        self.clip_norm = self._column([each.clip_norm for each in settings])
        if self.clip_norm is not None:
            self.clip_norm.masked_fill_(self.clip_norm == 0, torch.inf)
        self.input_l1 = None
        if INPUT_SCALE in parameters.shapes:
            self.input_l1 = self._column([each.input_l1 for each in settings])
            self.scale = parameters.named(parameters.values)[INPUT_SCALE].squeeze(2)
            self.scale_grad = parameters.named(parameters.grads)[INPUT_SCALE].squeeze(2)
        self.configure(settings)

    def configure(self, settings: Sequence[schema.OptimizerSettings]) -> None:
        """Read the settings that can change during a run."""
        self.decay = self._column([each.weight_decay for each in settings])
        self.l1 = self._column([each.l1 for each in settings])

    def set_input_l1(self, strengths: Sequence[float]) -> None:
        """Change each network's penalty on the input scale: in place, for a CUDA graph to see."""
        if self.input_l1 is not None:
            self.input_l1.copy_(torch.tensor(strengths).view(-1, 1))

    def step(self, position: StepState) -> None:
        """Update the parameters from their gradients, which it may overwrite."""
        if self.clip_norm is not None:
            self._clip(self.clip_norm)
        if self.l1 is not None:
            for value, grad in zip(self.values, self.grads, strict=True):
                grad.addcmul_(value.sign(), self.l1)  # the slope of l1 · |weight|
        if self.input_l1 is not None:
            self.scale_grad.addcmul_(self.scale.sign(), self.input_l1)
        if self.decay is not None:
            self._decay(self.decay, position)
        self._update(position)
        self.parameters.publish_values()  # a no-op unless the layers work in bf16

    def _clip(self, limit: Tensor) -> None:
        """Scale down each network's gradient whose norm is over `limit`, [networks, 1]."""
        squares = sum(torch.linalg.vecdot(grad, grad) for grad in self.grads)
        factor = (limit / (squares**0.5 + 1e-6).view(-1, 1)).clamp_(max=1)
        for grad in self.grads:
            grad.mul_(factor)

    def _decay(self, decay: Tensor, position: StepState) -> None:
        """Add the gradient of the L2 penalty: decay · weight."""
        for value, grad in zip(self.values, self.grads, strict=True):
            grad.addcmul_(value, decay)

    def _update(self, position: StepState) -> None:
        """Apply the update rule."""
        raise NotImplementedError

    def _descend(self, directions: list[Tensor], position: StepState) -> None:
        """Take a step: weight −= rate · direction."""
        for value, direction in zip(self.values, directions, strict=True):
            value.addcmul_(direction, position.rates, value=-1)

    def _column(self, numbers: list[float]) -> Tensor | None:
        """Return a setting as [networks, 1], or None if it is 0 for all, to skip the work."""
        device = self.parameters.values.device
        return torch.tensor(numbers, device=device).view(-1, 1) if any(numbers) else None

    def _new_state(self) -> Tensor:
        """Add a buffer with one number for each parameter, which checkpoints will save."""
        self.state.append(torch.zeros_like(self.parameters.values))
        return self.state[-1]


class SGD(Optimizer):
    """Stochastic gradient descent with momentum.

    velocity = momentum · velocity + gradient, then weight −= rate · velocity.
    """

    def __init__(
        self, parameters: Parameters, settings: Sequence[schema.OptimizerSettings]
    ) -> None:
        super().__init__(parameters, settings)
        self.momentum = self._column([each.momentum for each in settings])
        self.velocities = self.grads
        if self.momentum is not None:
            self.velocities = parameters.by_network(self._new_state())

    def _update(self, position: StepState) -> None:
        if self.momentum is not None:
            for velocity, grad in zip(self.velocities, self.grads, strict=True):
                torch.addcmul(grad, velocity, self.momentum, out=velocity)
        self._descend(self.velocities, position)


class RMSprop(SGD):
    """SGD on gradient / (√v + ε), where v is a running mean of the gradient's square."""

    ALPHA, EPSILON = 0.99, 1e-8

    def __init__(
        self, parameters: Parameters, settings: Sequence[schema.OptimizerSettings]
    ) -> None:
        super().__init__(parameters, settings)
        self.mean_square = self._new_state()
        # Checkpoints number the buffers, so the velocity goes last: a run may resume in a stack
        # that has none.
        self.state.reverse()

    def _update(self, position: StepState) -> None:
        grads = self.parameters.grads
        self.mean_square.mul_(self.ALPHA).addcmul_(grads, grads, value=1 - self.ALPHA)
        grads.div_(self.mean_square.sqrt().add_(self.EPSILON))
        super()._update(position)


def _pieces(flat: Tensor) -> list[Tensor]:
    """Cut a buffer up for Adam's kernel on CUDA, and leave it whole elsewhere.

    That kernel gives one block of threads to each 65,536 values of a tensor, so a small network in
    one tensor would leave most of a card idle. One launch takes up to 36 tensors.
    """
    return list(flat.split(1024 * math.ceil(len(flat) / (36 * 1024)))) if flat.is_cuda else [flat]


class Adam(Optimizer):
    """Adam: weight −= rate · m / (√v + ε).

    m and v are running means of the gradient and of its square, corrected for starting at zero. As
    separate operations that is six passes over every weight, which costs as much as the network
    itself. So this calls the one-pass kernel behind `torch.optim.Adam(fused=True)`.
    """

    kernel = staticmethod(torch._fused_adam_)

    def __init__(
        self, parameters: Parameters, settings: Sequence[schema.OptimizerSettings]
    ) -> None:
        super().__init__(parameters, settings)
        self.beta2 = settings[0].beta2
        self.moments = _pieces(self._new_state()), _pieces(self._new_state())
        self.value_pieces, self.grad_pieces = _pieces(parameters.values), _pieces(parameters.grads)

    def configure(self, settings: Sequence[schema.OptimizerSettings]) -> None:
        super().configure(settings)
        self.one_rate = share_one_rate(settings)
        self.kernel_decay = 0.0
        if self.one_rate and len({each.weight_decay for each in settings}) == 1:
            self.kernel_decay, self.decay = settings[0].weight_decay, None  # in the same pass
        if not self.one_rate:
            self.direction = torch.zeros_like(self.parameters.values)
            self.directions = self.parameters.by_network(self.direction)
            self.direction_pieces = _pieces(self.direction)
            self.minus_one = torch.tensor(-1.0, device=self.direction.device)

    def _update(self, position: StepState) -> None:
        if self.one_rate:
            self._fused(self.value_pieces, position.first_rate, position.number)
        else:
            # The kernel takes one rate. A step of −1 from zero yields the bare direction.
            self.direction.zero_()
            self._fused(self.direction_pieces, self.minus_one, position.number)
            self._descend(self.directions, position)

    def _fused(self, values: list[Tensor], rate: Tensor, number: Tensor) -> None:
        self.kernel(
            values,
            self.grad_pieces,
            *self.moments,
            [],
            [number] * len(values),
            lr=rate,
            beta1=0.9,
            beta2=self.beta2,
            weight_decay=self.kernel_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


class AdamW(Adam):
    """Adam with decoupled weight decay: it shrinks the weights, and leaves the gradient alone."""

    kernel = staticmethod(torch._fused_adamw_)

    def _decay(self, decay: Tensor, position: StepState) -> None:
        kept = 1 - position.rates * decay
        for value in self.values:
            value.mul_(kept)


OPTIMIZER_CLASSES: dict[str, type[Optimizer]] = {
    "sgd": SGD,
    "adam": Adam,
    "adamw": AdamW,
    "rmsprop": RMSprop,
}
