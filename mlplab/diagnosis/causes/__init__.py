"""The causes that can lie behind a symptom.

A cause check returns a `Cause` if the evidence is there, and otherwise None. Only a rule raises a
finding, since an unusual setting that trains well is no fault.
"""

from collections.abc import Collection

from mlplab.diagnosis.causes import data, network, training
from mlplab.diagnosis.causes.cause import LIKELY, Cause, CauseCheck, Harm
from mlplab.diagnosis.context import EpochState

__all__ = ["CHECKS", "Cause", "has_likely_cause", "weighed"]

# The most basic first, which decides between causes of equal weight.
CHECKS: tuple[CauseCheck, ...] = (
    network.zero_weights,
    network.wrong_output_activation,
    data.long_tails,
    data.unscaled_data,
    network.large_weights,
    network.linear_model,
    network.batch_norm_on_tiny_batches,
    training.heavy_decay,
    network.heavy_dropout,
    training.heavy_smoothing,
    training.tight_clipping,
    training.high_rate,
    network.stacked_sigmoids,
    network.small_weights,
    network.narrow_layer,
    training.low_rate,
    training.early_decay,
    training.wrong_loss,
    training.small_batches,
    training.large_batches,
    data.outliers,
    data.uncentred_inputs,
    network.slow_sigmoids,
    network.small_network,
    training.short_training,
    training.plain_sgd,
    network.depth,
    data.few_examples,
    training.no_regularization,
)


def weighed(
    state: EpochState, harm: Harm = Harm.ANY, usual: Collection[CauseCheck] = ()
) -> list[Cause]:
    """Return every cause that has evidence and can do this harm, the most likely first.

    The `usual` causes of a symptom go ahead of others, unless they are only possible.
    """
    found = [(cause, check) for check in CHECKS if (cause := check(state)) and cause.harm & harm]
    found.sort(key=lambda one: (one[0].weight < LIKELY, one[1] not in usual, -one[0].weight))
    return [cause for cause, _ in found]


def has_likely_cause(state: EpochState, weight: int = LIKELY) -> bool:
    """Return whether some setting is likely to hold the network back, with at least this weight."""
    return any(cause.weight >= weight for cause in weighed(state, Harm.POOR_FIT))
