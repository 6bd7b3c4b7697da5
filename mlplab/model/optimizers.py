"""The optimizers: what the settings, the diagnosis and the exported script know about each.

To add one, add its record here and its update rule to `mlplab/nn/optimizers.py`.
"""

from typing import NamedTuple


class OptimizerSpec(NamedTuple):
    """One optimizer, as `torch.optim` defines it with its default arguments."""

    summary: str  # what it is, in the few words that fit beside its name in a list
    torch_name: str  # its class in torch.optim
    state_copies: int  # buffers as large as the weights that it keeps, at most
    has_momentum: bool = False  # whether `optimizer.momentum` applies
    has_beta2: bool = False  # whether `optimizer.beta2` applies
    # Whether it divides each step by the recent size of the gradient. Its steps are then about as
    # long as the learning rate, however large or small the gradient is.
    adaptive: bool = False
    # Whether weight decay shrinks the weights directly, instead of being added to the gradient.
    decoupled_decay: bool = False


OPTIMIZERS = {
    "sgd": OptimizerSpec(
        "Plain gradient descent, with optional momentum", "SGD", state_copies=1, has_momentum=True
    ),
    "adam": OptimizerSpec(
        "Adapts each weight's step. The usual choice",
        "Adam",
        state_copies=2,
        has_beta2=True,
        adaptive=True,
    ),
    "adamw": OptimizerSpec(
        "Adam with decoupled weight decay",
        "AdamW",
        state_copies=2,
        has_beta2=True,
        adaptive=True,
        decoupled_decay=True,
    ),
    "rmsprop": OptimizerSpec(
        "Divides each step by the recent gradients' size",
        "RMSprop",
        state_copies=2,
        has_momentum=True,
        adaptive=True,
    ),
}
