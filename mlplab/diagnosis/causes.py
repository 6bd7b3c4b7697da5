"""The causes that can lie behind a symptom.

A cause check returns a `Cause` if the evidence is there, and otherwise None. Only a rule raises a
finding, since an unusual setting that trains well is no fault.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from mlplab.diagnosis import remedies
from mlplab.diagnosis.context import EpochState, RunContext, gradient_gain, ratio
from mlplab.diagnosis.findings import Remedy
from mlplab.formatting import figure
from mlplab.model.activations import ACTIVATIONS


class Cause(NamedTuple):
    """One explanation of a symptom, with the remedies that undo it."""

    name: str  # begins the finding's title
    why: str
    remedies: tuple[Remedy | None, ...]  # the best first; None where one does not apply to the run

    @property
    def first_remedy(self) -> Remedy | None:
        """The best remedy that applies to the run."""
        return next((remedy for remedy in self.remedies if remedy), None)


CauseCheck = Callable[[EpochState], Cause | None]

# Initial weights and usual rates assume values near 1. Five times off makes the curvature of the
# loss 25 times off, which is more than a rate's margin.
SCALE_SLACK = 5


def unscaled_data(state: EpochState) -> Cause | None:
    """Blame inputs or targets that are far from 1 in size, when scaling is off."""
    context, data = state.context, state.context.data
    if context.settings.data.normalize != "none":
        return None
    sizes = {"inputs": data.input_rms}
    if data.target_mean is not None and data.target_std is not None:
        sizes["targets"] = math.hypot(data.target_mean, data.target_std)
    odd = {name: size for name, size in sizes.items() if not 0.1 < size < SCALE_SLACK}
    if not odd:
        return None
    seen = " and ".join(f"the {name} are about {figure(size)}" for name, size in odd.items())
    return Cause(
        f"Unscaled {' and '.join(odd)}",
        f"In size, {seen}. Initial weights and learning rates are made for values near 1.",
        (remedies.normalize(context),),
    )


def outliers(state: EpochState) -> Cause | None:
    """Blame an input value that is far larger than the typical one."""
    data = state.context.data
    # Normal data never reaches 30 standard deviations, where the gradient is 900 times the usual.
    if data.input_max < 30 * max(data.input_rms, 1):
        return None
    return Cause(
        "Outliers in the inputs",
        f"One input reaches {figure(data.input_max)}, where {figure(data.input_rms)} is typical."
        " One such example can cause a huge gradient step.",
        (remedies.clipping(state.context), remedies.normalize(state.context, "symmetric")),
    )


def _weight_gains(context: RunContext) -> list[float]:
    """Return how much each layer's initial weights scale a signal: 1.4 for Kaiming."""
    fan_ins = [context.data.inputs, *context.widths[:-1]]
    layers = zip(context.first_probe.layers, fan_ins, strict=True)
    return [layer.weight * math.sqrt(fan_in) for layer, fan_in in layers]


def large_weights(state: EpochState) -> Cause | None:
    """Blame initial weights that amplify the signal from layer to layer."""
    context, gain = state.context, max(_weight_gains(state.context))
    # Twice Kaiming's size in one layer, or a smaller excess compounded over many.
    compounded = (
        gradient_gain(context, context.first_probe) > 30 and not context.settings.model.batch_norm
    )
    if not (remedy := remedies.suited_weights(context)) or not (gain > 3 or compounded):
        return None
    return Cause(
        "Large initial weights",
        f"The initial weights multiply the signal by up to {figure(gain)} in a layer, and the"
        " layers compound it, forwards and backwards.",
        (remedy,),
    )


def small_weights(state: EpochState) -> Cause | None:
    """Blame initial weights that are zero, or that shrink the signal from layer to layer."""
    context, gains = state.context, _weight_gains(state.context)
    if not (context.layers and (remedy := remedies.suited_weights(context))):
        return None
    if not any(gains):
        why = (
            "The gradient passes backwards through the weights, so zeros stop it. Units that start"
            " equal also stay equal (symmetry)."
        )
        return Cause("Initial weights of zero", why, (remedy,))
    typical = sorted(gains[1:])[len(gains[1:]) // 2]
    # ReLU needs 1.4 and tanh 1. nn.Linear's default gives 0.58.
    if typical > (0.7 if remedy.changes["model.init"] == "xavier" else 1.1):
        return None
    return Cause(
        "Tiny initial weights" if typical < 0.4 else "Small initial weights",
        f"The initial weights multiply the signal by {figure(typical)} in each layer, so little of"
        " it reaches the output, and little gradient comes back.",
        (remedy,),
    )


def stacked_sigmoids(state: EpochState) -> Cause | None:
    """Blame three or more sigmoid layers."""
    count = sum(layer.activation == "sigmoid" for layer in state.context.layers)
    if count < 3:  # two cost a factor of 16, which a higher rate can still repay
        return None
    return Cause(
        f"{count} sigmoid layers",
        "A sigmoid's derivative (slope) is at most 0.25, so each layer passes back at most a"
        " quarter of the gradient. An active ReLU passes all of it.",
        (remedies.relu_throughout(state.context),),
    )


def depth(state: EpochState) -> Cause:
    """Blame the number of layers. A default cause, which checks no evidence."""
    context = state.context
    return Cause(
        "A deep network",
        f"The gradient is multiplied at each of {len(context.widths)} layers, so a small factor"
        " in each compounds to a huge one.",
        (remedies.residual(context), remedies.batch_norm(context), remedies.shallower(context, 3)),
    )


def rate_over_usual(context: RunContext) -> float:
    """Return the learning rate divided by the usual one for this optimizer and network."""
    return ratio(context.settings.optimizer.lr, remedies.usual_rate(context))


def blame_high_rate(state: EpochState) -> Cause:
    """Blame the learning rate for being too high. A default cause, which checks no evidence."""
    context, optimizer = state.context, state.context.settings.optimizer
    usual = f" About {figure(remedies.usual_rate(context))} is usual for such a network."
    return Cause(
        "Learning rate too high",
        f"At a learning rate of {optimizer.lr:g}, each step overshoots the minimum of the loss."
        + (usual if rate_over_usual(context) > 2 else ""),
        (remedies.safe_rate(context),),
    )


def is_rate_high(context: RunContext) -> bool:
    """Return whether the learning rate is far enough above the usual one to do harm."""
    # SGD turns unstable at a sharp limit. Adam's steps are bounded, so it fails more gently.
    optimizer = context.settings.optimizer
    if not optimizer.spec.adaptive:
        return rate_over_usual(context) > 4
    # A cosine spends little time at its peak, which is why it is usually started higher.
    return rate_over_usual(context) > (18 if optimizer.schedule == "cosine" else 9)


def high_rate(state: EpochState) -> Cause | None:
    """Blame a learning rate far above the usual one."""
    return blame_high_rate(state) if is_rate_high(state.context) else None


def oscillating_rate(state: EpochState) -> Cause | None:
    """Blame a high learning rate, with a milder cut if the batches are also too small.

    Larger batches steady the steps too, and a full cut on top of that would leave them tiny.
    """
    cause, context = high_rate(state), state.context
    if not (cause and small_batches(state)):
        return cause
    milder = remedies.scaled_rate(context, max(0.1, 1 / rate_over_usual(context)))
    return cause._replace(remedies=(milder, *cause.remedies))


def masked_rate(state: EpochState) -> Cause | None:
    """Blame a high learning rate whose harm is hidden for now by vanishing gradients."""
    context = state.context
    if not (is_rate_high(context) and (stacked_sigmoids(state) or small_weights(state))):
        return None
    why = (
        f"Once the gradients recover, a learning rate of {context.settings.optimizer.lr:g}"
        " will be too high."
    )
    return blame_high_rate(state)._replace(why=why)


def unstable_rate(state: EpochState) -> Cause | None:
    """Blame a high learning rate, but only if the loss has spiked or oscillated."""
    context = state.context
    spiked = context.run.epochs[0].batch_loss_max > 5 * max(
        context.first_probe.loss, context.train_trivial_loss
    )
    return high_rate(state) if spiked or state.oscillation > 0.01 * context.trivial_loss else None


def low_rate(state: EpochState) -> Cause | None:
    """Blame a learning rate far below the usual one."""
    context = state.context
    moved = max(layer.drift for layer in state.probe.layers)
    # Within a factor of about six, more epochs do as well. And weights that have travelled and
    # come to rest did not lack speed.
    if rate_over_usual(context) > 0.15 or (moved > 0.5 and not state.improving):
        return None
    return Cause(
        "Learning rate too low",
        f"At a learning rate of {context.settings.optimizer.lr:g}, no layer's weights have moved"
        f" by more than {figure(100 * moved)}%. About {figure(remedies.usual_rate(context))} is"
        " usual for such a network.",
        (remedies.faster_rate(context), remedies.rate(context, 3 * remedies.usual_rate(context))),
    )


def tight_clipping(state: EpochState) -> Cause | None:
    """Blame gradient clipping that makes SGD's steps tiny."""
    optimizer = state.context.settings.optimizer
    # Sound gradients are about 1 long. Adam divides by their size, so clipping cannot slow it.
    if optimizer.spec.adaptive or not 0 < optimizer.clip_norm < 0.1:
        return None
    return Cause(
        "Gradient clipping too tight",
        f"Every gradient is clipped to a norm of {optimizer.clip_norm:g}, which leaves tiny steps.",
        (remedies.looser_clipping(state.context),),
    )


def small_batches(state: EpochState) -> Cause | None:
    """Blame a batch size so small that the gradient is mostly noise."""
    size = state.context.settings.train.batch_size
    if size >= 16 or not (remedy := remedies.larger_batches(state.context)):  # half the usual least
        return None
    why = f"A gradient from a batch of {size} is mostly the noise of those few examples."
    return Cause("Batch size too small", why, (remedy,))


def heavy_decay(state: EpochState) -> Cause | None:
    """Blame L1 or L2 regularization far above the usual range."""
    optimizer = state.context.settings.optimizer
    if optimizer.l1 >= 0.01:
        why = f"An L1 penalty of {optimizer.l1:g} holds all but the most useful weights at zero."
        return Cause("L1 regularization too strong", why, (remedies.less_l1(state.context),))
    # Ten times the top of the usual range. AdamW's decay only holds weights under 1 / decay.
    if optimizer.weight_decay < (1 if optimizer.spec.decoupled_decay else 0.01):
        return None
    return Cause(
        "Weight decay too strong",
        f"Weight decay (L2 regularization) of {optimizer.weight_decay:g} pulls the weights to zero"
        " harder than the data can pull them away.",
        (remedies.less_decay(state.context),),
    )


def heavy_dropout(state: EpochState) -> Cause | None:
    """Blame dropout that leaves too few of a layer's units."""
    for number, layer in enumerate(state.context.layers, 1):
        kept = layer.width * (1 - layer.dropout)
        # Past the usual range, or within it on a layer with no units to spare.
        if layer.dropout > 0.6 or (layer.dropout >= 0.3 and kept < 8):
            return Cause(
                "Dropout too strong",
                f"Dropout of {layer.dropout:g} leaves about {figure(kept)} of layer {number}'s"
                f" {layer.width} units in each step, and the rest are dropped.",
                (remedies.less_dropout(state.context),),
            )
    return None


def heavy_smoothing(state: EpochState) -> Cause | None:
    """Blame label smoothing far above the usual 0.1."""
    context, smoothing = state.context, state.context.settings.train.label_smoothing
    if smoothing <= 0.2 or not context.loss.takes_logits:
        return None
    certainty = 1 - smoothing + smoothing / context.data.outputs
    return Cause(
        "Label smoothing too strong",
        f"Label smoothing of {smoothing:g} teaches the network to be only {certainty:.0%} sure of"
        " the right class, so the loss stays high even where its answers are right.",
        (remedies.less_smoothing(context),),
    )


def no_activation(state: EpochState) -> Cause | None:
    """Blame hidden layers that are all linear."""
    context = state.context
    if not context.layers or any(layer.activation != "linear" for layer in context.layers):
        return None
    return Cause(
        "No activation function",
        "With no non-linearity between them, any number of layers equals one linear layer.",
        (remedies.activation(context, ("linear",), "relu"),),
    )


def wrong_output_activation(state: EpochState) -> Cause | None:
    """Blame an output activation that cannot give the values that the loss asks for."""
    context, data, name = (
        state.context,
        state.context.data,
        state.context.settings.model.output_activation,
    )
    if name == "linear":
        return None
    low, high = ACTIVATIONS[name].output_range or (-math.inf, math.inf)
    reach = f"at {low:g} or above" if high == math.inf else f"between {low:g} and {high:g}"
    remedy = (remedies.linear_output(context),)
    if context.loss.takes_logits:
        why = (
            f"Cross-entropy applies softmax itself, and needs raw outputs (logits). {name} keeps"
            f" them {reach}, which limits how confident the network can be and weakens the"
            " gradient."
        )
        title = "Softmax applied twice" if name == "softmax" else f"Logits limited by {name}"
        return Cause(title, why, remedy)
    if data.target_mean is None or data.target_std is None:
        return None  # one-hot targets are within reach of them all
    if name == "softmax":
        return Cause("Softmax on one output", "The softmax of a single output is always 1.", remedy)
    if low <= data.target_mean - data.target_std and data.target_mean + data.target_std <= high:
        return None
    why = (
        f"{name} keeps the output {reach}, but the targets, as the network sees them, have a mean"
        f" of {data.target_mean:z.2f} and a standard deviation of {figure(data.target_std)}."
    )
    return Cause(f"Output limited by {name}", why, remedy)


def wrong_loss(state: EpochState) -> Cause | None:
    """Blame a regression loss on classes."""
    context = state.context
    if not context.data.classes or context.loss.takes_logits:
        return None
    why = (
        f"Under {context.loss.title}, a confident wrong answer gets little more gradient than"
        " a near miss. Cross-entropy is made for classes."
    )
    return Cause("A regression loss on classes", why, (remedies.default_loss(context),))


def linear_model(state: EpochState) -> Cause | None:
    """Blame a linear network, but only where k-nearest neighbours beats the linear baseline."""
    context, baselines = state.context, state.context.baselines
    if not baselines or baselines.linear.loss <= baselines.neighbours.loss + context.noise:
        return None
    if context.layers:
        return no_activation(state)
    why = "With no hidden layer the model is linear, and this data needs a non-linearity."
    return Cause("No hidden layer", why, (remedies.deeper(context),))


def narrow_layer(state: EpochState) -> Cause | None:
    """Blame a bottleneck: a hidden layer with very few units, or fewer than the outputs."""
    context, widths = state.context, state.context.settings.model.hidden
    if not widths or min(widths) >= max(remedies.LEAST_WIDTH, context.data.outputs):
        return None
    return Cause(
        "Network too small",
        f"Layer {widths.index(min(widths)) + 1} is a bottleneck: all information must pass through"
        f" its width of {min(widths)}.",
        (remedies.wider(context),),
    )


def small_network(state: EpochState) -> Cause | None:
    """Blame a network with no wide layer, whose loss still falls slowly after many steps."""
    context, widths = state.context, state.context.settings.model.hidden
    steps = state.epoch * context.data.train_rows / context.settings.train.batch_size
    # By some hundreds of full-sized steps, a network with units to spare has had its steep fall.
    if (
        not widths
        or max(widths) > 2 * remedies.LEAST_WIDTH
        or steps * rate_over_usual(context) < 500
    ):
        return None
    return Cause(
        "Network too small",
        f"With no layer wider than {max(widths)} units, the loss still falls only slowly"
        " after many steps.",
        (remedies.wider(context),),
    )


# Every cause that checks its evidence, the most basic first: each can bring on those below it.
CHECKS: tuple[CauseCheck, ...] = (
    unscaled_data,
    wrong_output_activation,
    large_weights,
    small_weights,
    linear_model,
    heavy_decay,
    heavy_dropout,
    heavy_smoothing,
    high_rate,
    stacked_sigmoids,
    narrow_layer,
    low_rate,
    tight_clipping,
    wrong_loss,
    outliers,
    small_batches,
    small_network,
)
