"""Causes that lie in the network: its initial weights, its layers and its size."""

import math

from mlplab.diagnosis import remedies
from mlplab.diagnosis.causes.cause import CERTAIN, LIKELY, POSSIBLE, Cause, Harm
from mlplab.diagnosis.context import EpochState, RunContext, gradient_gain
from mlplab.formatting import figure
from mlplab.model.activations import ACTIVATIONS


def _weight_gains(context: RunContext) -> list[float]:
    """Return how much each layer's initial weights scale a signal: 1.4 for Kaiming."""
    fan_ins = [context.data.inputs, *context.widths[:-1]]
    layers = zip(context.first_probe.layers, fan_ins, strict=True)
    return [layer.weight * math.sqrt(fan_in) for layer, fan_in in layers]


def zero_weights(state: EpochState) -> Cause | None:
    """Blame initial weights that are all zero."""
    context = state.context
    if not context.layers or any(_weight_gains(context)):
        return None
    return Cause(
        "Initial weights of zero",
        "Units that start equal get equal gradients, so they stay equal (symmetry), and a layer"
        " acts as one unit. The gradient also passes backwards through the weights, so zeros stop"
        " it.",
        (remedies.suited_weights(context),),
        CERTAIN,
    )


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
        CERTAIN if gain > 5 or compounded else LIKELY,
        Harm.POOR_FIT | Harm.INSTABILITY,
    )


def small_weights(state: EpochState) -> Cause | None:
    """Blame initial weights that shrink the signal from layer to layer."""
    context, gains = state.context, _weight_gains(state.context)
    if not (context.layers and any(gains) and (remedy := remedies.suited_weights(context))):
        return None
    typical = sorted(gains[1:])[len(gains[1:]) // 2]
    # ReLU needs 1.4 and tanh 1. nn.Linear's default gives 0.58, which only depth makes harmful.
    needed = 1.0 if remedy.changes["model.init"] == "xavier" else 1.4
    left = (typical / needed) ** len(context.layers)
    if left > 0.15 or context.settings.model.batch_norm or context.settings.model.residual:
        return None
    return Cause(
        "Tiny initial weights" if typical < 0.4 else "Small initial weights",
        f"The initial weights multiply the signal by {figure(typical)} in each layer, so little of"
        " it reaches the output, and little gradient comes back.",
        (remedy,),
        CERTAIN if left < 0.001 else LIKELY if left < 0.03 else POSSIBLE,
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
        LIKELY if state.context.settings.optimizer.spec.adaptive else CERTAIN,
    )


def slow_sigmoids(state: EpochState) -> Cause | None:
    """Blame one or two sigmoid layers, which are slow to become non-linear."""
    context = state.context
    if sum(layer.activation == "sigmoid" for layer in context.layers) not in (1, 2):
        return None
    return Cause(
        "Sigmoid activation",
        "A sigmoid is nearly linear around zero, and its slope is at most 0.25, so it needs many"
        " more steps than tanh or ReLU.",
        (remedies.activation(context, ("sigmoid",), "relu"), remedies.adam(context)),
        LIKELY if state.fits_only_a_line else POSSIBLE,
    )


def depth(state: EpochState) -> Cause | None:
    """Blame many layers with nothing to steady the gradient between them."""
    context, model = state.context, state.context.settings.model
    if len(context.layers) < 5 or model.residual or model.batch_norm:
        return None
    return Cause(
        "A deep network",
        f"The gradient is multiplied at each of {len(context.widths)} layers, so a small factor"
        " in each compounds to a huge one.",
        (remedies.residual(context), remedies.batch_norm(context), remedies.shallower(context, 3)),
        POSSIBLE,
        Harm.POOR_FIT | Harm.INSTABILITY,
    )


def batch_norm_on_tiny_batches(state: EpochState) -> Cause | None:
    """Blame batch normalization over so few examples that its statistics are mostly noise."""
    context, size = state.context, state.context.settings.train.batch_size
    if not (context.layers and context.settings.model.batch_norm) or size > 8:
        return None
    return Cause(
        "Batch norm on tiny batches",
        f"In training, batch norm rescales each unit by the mean and variance of just {size}"
        " examples, so an example's output depends on the others in its batch. Validation uses"
        " running averages instead, and so sees another network.",
        (remedies.no_batch_norm(context), remedies.larger_batches(context)),
        CERTAIN if size <= 4 else LIKELY,
        Harm.POOR_FIT | Harm.INSTABILITY,
    )


def heavy_dropout(state: EpochState) -> Cause | None:
    """Blame dropout that leaves too few of a layer's units."""
    context = state.context
    if not (dropping := [one for one in enumerate(context.layers, 1) if one[1].dropout >= 0.2]):
        return None
    number, layer = min(dropping, key=lambda one: one[1].width * (1 / one[1].dropout - 1))
    kept, weight = layer.width * (1 - layer.dropout), POSSIBLE
    if remedies.highest_dropout(context) > 0.6 or (layer.dropout >= 0.3 and kept < 8):
        weight = CERTAIN
    elif layer.dropout >= 0.3 and (kept < 32 or not context.data.classes):
        weight = LIKELY  # a number must be exact, where a class only has to win
    return Cause(
        "Dropout too strong",
        f"Dropout of {layer.dropout:g} leaves about {figure(kept)} of layer {number}'s"
        f" {layer.width} units in each step, and the rest are dropped.",
        (remedies.less_dropout(context),),
        weight,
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
        CERTAIN,
    )


def wrong_output_activation(state: EpochState) -> Cause | None:
    """Blame an output activation that cannot give the values that the loss asks for."""
    context, data = state.context, state.context.data
    name = context.settings.model.output_activation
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
        return Cause(title, why, remedy, CERTAIN)
    if data.target_mean is None or data.target_std is None:
        return None  # one-hot targets are within reach of them all
    if name == "softmax":
        why = "The softmax of a single output is always 1."
        return Cause("Softmax on one output", why, remedy, CERTAIN)
    room = min(data.target_mean - low, high - data.target_mean)
    if room >= 1.5 * data.target_std:
        return None
    why = (
        f"{name} keeps the output {reach}, but the targets, as the network sees them, have a mean"
        f" of {data.target_mean:z.2f} and a standard deviation of {figure(data.target_std)}."
    )
    return Cause(
        f"Output limited by {name}", why, remedy, CERTAIN if room < data.target_std else POSSIBLE
    )


def linear_model(state: EpochState) -> Cause | None:
    """Blame a linear network: for certain where a non-linear baseline beats the linear one."""
    context, baselines = state.context, state.context.baselines
    cause = no_activation(state)
    if not context.layers:
        why = "With no hidden layer the model is linear, so it cannot follow a curve."
        cause = Cause("No hidden layer", why, (remedies.deeper(context),), CERTAIN)
    if not cause or (baselines and context.baseline_loss < 0.8 * baselines.linear.loss):
        return cause
    # Behind the linear baseline, it has some other fault.
    level = baselines and state.loss < baselines.linear.loss + context.noise
    return cause._replace(weight=LIKELY if level else POSSIBLE)


def narrow_layer(state: EpochState) -> Cause | None:
    """Blame a bottleneck: a hidden layer with very few units, or fewer than the outputs."""
    context, widths = state.context, state.context.settings.model.hidden
    if not widths or min(widths) >= max(remedies.LEAST_WIDTH, context.data.outputs):
        return None
    needed = max(4, context.data.outputs)
    if min(widths) >= max(needed, context.data.inputs):  # few units, but nothing is squeezed
        why = f"With only {min(widths)} units, a layer can represent only simple shapes."
        return Cause("Network too small", why, (remedies.wider(context),), POSSIBLE)
    return Cause(
        "Network too small",
        f"Layer {widths.index(min(widths)) + 1} is a bottleneck: all information must pass through"
        f" its width of {min(widths)}.",
        (remedies.wider(context),),
        CERTAIN if min(widths) < needed / 2 else LIKELY if min(widths) <= needed else POSSIBLE,
    )


def small_network(state: EpochState) -> Cause | None:
    """Blame a network with no wide layer, or only one, that has had many steps."""
    context, widths = state.context, state.context.settings.model.hidden
    # By some hundreds of full-sized steps, a network with units to spare has had its steep fall.
    if not widths or narrow_layer(state) or state.usual_steps < 500:
        return None
    if max(widths) <= 2 * remedies.LEAST_WIDTH:
        why = f"With no layer wider than {max(widths)} units, many steps have not been enough."
        return Cause("Network too small", why, (remedies.wider(context),), POSSIBLE)
    if len(widths) > 1:
        return None
    why = "One hidden layer needs very many units for a shape that two can make with few."
    larger = (remedies.deeper(context), remedies.wider(context))
    return Cause("Network too shallow", why, larger, POSSIBLE)
