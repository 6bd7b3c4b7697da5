"""What lies behind a symptom. Each suspect is a function that gives a Cause if the evidence is
there. None raises an alarm by itself: an unusual setting that trains well is no fault."""

import math
from collections.abc import Callable
from typing import NamedTuple

from mlplab.diagnosis import remedies
from mlplab.diagnosis.context import EpochState, RunContext, backflow_gain, ratio
from mlplab.diagnosis.remedies import Offer
from mlplab.formatting import figure
from mlplab.model.activations import ACTIVATIONS


class Cause(NamedTuple):
    name: str
    why: str
    offers: tuple[Offer, ...]  # the first is the cure


CauseCheck = Callable[[EpochState], Cause | None]

# Initial weights and usual rates assume values near 1. Five times off makes the curvature of the
# loss 25 times off, which is more than a rate's margin.
SCALE_SLACK = 5


def raw_data(now: EpochState) -> Cause | None:
    case, data = now.case, now.case.data
    if case.settings.data.normalize != "none":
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
        (remedies.normalize(case),),
    )


def outliers(now: EpochState) -> Cause | None:
    data = now.case.data
    # No bell curve reaches 30 spreads, and one such row has a gradient 900 times the usual.
    if data.input_max < 30 * max(data.input_rms, 1):
        return None
    return Cause(
        "Outliers in the inputs",
        f"One input reaches {figure(data.input_max)}, where {figure(data.input_rms)} is typical."
        " A single such row can throw the weights far off.",
        (remedies.clipping(now.case), remedies.normalize(now.case, "symmetric")),
    )


def _weight_gains(case: RunContext) -> list[float]:
    """How much each layer's first weights magnify a signal: 1.4 for Kaiming, near 1 for Xavier."""
    fan_ins = [case.data.inputs, *case.widths[:-1]]
    layers = zip(case.first_probe.layers, fan_ins, strict=True)
    return [layer.weight * math.sqrt(fan_in) for layer, fan_in in layers]


def large_weights(now: EpochState) -> Cause | None:
    case, gain = now.case, max(_weight_gains(now.case))
    # Twice Kaiming's size in one layer, or a smaller excess compounded over many.
    compounded = backflow_gain(case, case.first_probe) > 30 and not case.settings.model.batch_norm
    if not (cure := remedies.suited_weights(case)) or not (gain > 3 or compounded):
        return None
    return Cause(
        "Large initial weights",
        f"The first weights multiply the signal by up to {figure(gain)} in a layer, and the layers"
        " compound it, forwards and backwards.",
        (cure,),
    )


def small_weights(now: EpochState) -> Cause | None:
    case, gains = now.case, _weight_gains(now.case)
    if not (case.layers and (cure := remedies.suited_weights(case))):
        return None
    if not any(gains):
        why = (
            "The gradient passes backwards through the weights, so zeros stop it. Units that start"
            " alike also stay alike."
        )
        return Cause("Initial weights of zero", why, (cure,))
    typical = sorted(gains[1:])[len(gains[1:]) // 2]
    # ReLU needs 1.4 and tanh 1. nn.Linear's default gives 0.58.
    if typical > (0.7 if cure.changes["model.init"] == "xavier" else 1.1):
        return None
    return Cause(
        "Tiny initial weights" if typical < 0.4 else "Small initial weights",
        f"The first weights multiply the signal by {figure(typical)} in each layer, so little of"
        " it reaches the output, and little gradient comes back.",
        (cure,),
    )


def stacked_sigmoids(now: EpochState) -> Cause | None:
    count = sum(layer.activation == "sigmoid" for layer in now.case.layers)
    if count < 3:  # two cost a factor of 16, which a higher rate can still repay
        return None
    return Cause(
        f"{count} sigmoid layers",
        "A sigmoid's slope is at most 0.25, so each layer passes back a quarter of the gradient at"
        " best. ReLU passes all of it.",
        (remedies.relu_throughout(now.case),),
    )


def depth(now: EpochState) -> Cause:
    case = now.case
    return Cause(
        "A deep network",
        f"The gradient is multiplied at each of {len(case.widths)} layers, so a small loss or gain"
        " in each becomes a vast one.",
        (remedies.residual(case), remedies.batch_norm(case), remedies.shallower(case, 3)),
    )


def rate_excess(case: RunContext) -> float:
    return ratio(case.settings.optimizer.lr, remedies.usual_rate(case))


def long_steps(now: EpochState) -> Cause:
    case, optimizer = now.case, now.case.settings.optimizer
    usual = f" About {figure(remedies.usual_rate(case))} is usual for such a network."
    return Cause(
        "Learning rate too high",
        f"At a rate of {optimizer.lr:g}, each step overshoots the low ground that it aims for."
        + (usual if rate_excess(case) > 2 else ""),
        (remedies.safe_rate(case),),
    )


def is_fast(case: RunContext) -> bool:
    # SGD turns unstable at a sharp limit. Adam's steps are bounded, so it fails more gently.
    optimizer = case.settings.optimizer
    if not optimizer.spec.adaptive:
        return rate_excess(case) > 4
    # A cosine spends little time at its peak, which is why it is usually started higher.
    return rate_excess(case) > (18 if optimizer.schedule == "cosine" else 9)


def high_rate(now: EpochState) -> Cause | None:
    return long_steps(now) if is_fast(now.case) else None


def swinging_rate(now: EpochState) -> Cause | None:
    """Larger batches calm the steps too, and a full cut on top of that would leave them tiny."""
    cause, case = high_rate(now), now.case
    if not (cause and small_batches(now)):
        return cause
    milder = remedies.scaled_rate(case, max(0.1, 1 / rate_excess(case)))
    return cause._replace(offers=(milder, *cause.offers))


def masked_rate(now: EpochState) -> Cause | None:
    case = now.case
    if not (is_fast(case) and (stacked_sigmoids(now) or small_weights(now))):
        return None
    why = f"Once the gradients are back, a rate of {case.settings.optimizer.lr:g} will be too high."
    return long_steps(now)._replace(why=why)


def restless_rate(now: EpochState) -> Cause | None:
    """A high rate is only to blame for a poor fit if it has been seen to throw the loss about."""
    case = now.case
    thrown = case.run.epochs[0].batch_loss_max > 5 * max(case.first_probe.loss, case.train_guess)
    return high_rate(now) if thrown or now.swing > 0.01 * case.guess else None


def low_rate(now: EpochState) -> Cause | None:
    case = now.case
    moved = max(layer.drift for layer in now.probe.layers)
    # Within a factor of about six, more epochs do as well. And weights that have travelled and
    # come to rest did not lack speed.
    if rate_excess(case) > 0.15 or (moved > 0.5 and not now.improving):
        return None
    return Cause(
        "Learning rate too low",
        f"At a rate of {case.settings.optimizer.lr:g}, no layer's weights have moved by more than"
        f" {figure(100 * moved)}%. About {figure(remedies.usual_rate(case))} is usual for such a"
        " network.",
        (remedies.faster_rate(case), remedies.rate(case, 3 * remedies.usual_rate(case))),
    )


def tight_clipping(now: EpochState) -> Cause | None:
    optimizer = now.case.settings.optimizer
    # Sound gradients are about 1 long. Adam divides by their size, so clipping cannot slow it.
    if optimizer.spec.adaptive or not 0 < optimizer.clip_norm < 0.1:
        return None
    return Cause(
        "Clipping too tight",
        f"Every gradient is cut to a length of {optimizer.clip_norm:g}, which leaves tiny steps.",
        (remedies.looser_clipping(now.case),),
    )


def small_batches(now: EpochState) -> Cause | None:
    size = now.case.settings.train.batch_size
    if size >= 16 or not (cure := remedies.larger_batches(now.case)):  # half the usual least
        return None
    why = f"A gradient from a batch of {size} is mostly the noise of those rows."
    return Cause("Batches too small", why, (cure,))


def heavy_decay(now: EpochState) -> Cause | None:
    optimizer = now.case.settings.optimizer
    if optimizer.l1 >= 0.01:
        why = f"L1 decay of {optimizer.l1:g} holds all but the most useful weights at zero."
        return Cause("L1 decay too strong", why, (remedies.less_l1(now.case),))
    # Ten times the top of the usual range. AdamW's decay only holds weights under 1 / decay.
    if optimizer.weight_decay < (1 if optimizer.spec.decoupled_decay else 0.01):
        return None
    return Cause(
        "Weight decay too strong",
        f"Decay of {optimizer.weight_decay:g} pulls the weights to zero harder than the data can"
        " pull them away.",
        (remedies.less_decay(now.case),),
    )


def heavy_dropout(now: EpochState) -> Cause | None:
    for number, layer in enumerate(now.case.layers, 1):
        kept = layer.width * (1 - layer.dropout)
        # Past the usual range, or within it on a layer with no units to spare.
        if layer.dropout > 0.6 or (layer.dropout >= 0.3 and kept < 8):
            return Cause(
                "Dropout too strong",
                f"Dropout of {layer.dropout:g} leaves about {figure(kept)} of layer {number}'s"
                f" {layer.width} units in each step, so noise drowns the signal.",
                (remedies.less_dropout(now.case),),
            )
    return None


def no_activation(now: EpochState) -> Cause | None:
    case = now.case
    if not case.layers or any(layer.activation != "linear" for layer in case.layers):
        return None
    return Cause(
        "No activation",
        "Layers with no activation between them are one linear layer, however many there are.",
        (remedies.activation(case, ("linear",), "relu"),),
    )


def wrong_output_activation(now: EpochState) -> Cause | None:
    """Blame an output activation that cannot give the values that the loss asks for."""
    case, data, name = now.case, now.case.data, now.case.settings.model.output_activation
    if name == "linear":
        return None
    low, high = ACTIVATIONS[name].output_range or (-math.inf, math.inf)
    reach = f"at {low:g} or above" if high == math.inf else f"between {low:g} and {high:g}"
    cure = (remedies.linear_output(case),)
    if case.loss.takes_logits:
        why = (
            f"Cross-entropy applies softmax itself, and needs raw outputs (logits). {name} keeps"
            f" them {reach}, which limits how confident the network can be and weakens the"
            " gradient."
        )
        title = "Softmax applied twice" if name == "softmax" else f"Logits limited by {name}"
        return Cause(title, why, cure)
    if data.target_mean is None or data.target_std is None:
        return None  # one-hot targets are within reach of them all
    if name == "softmax":
        return Cause("Softmax on one output", "The softmax of a single output is always 1.", cure)
    if low <= data.target_mean - data.target_std and data.target_mean + data.target_std <= high:
        return None
    why = (
        f"{name} keeps the output {reach}, but the targets, as the network sees them, have a mean"
        f" of {data.target_mean:z.2f} and a standard deviation of {figure(data.target_std)}."
    )
    return Cause(f"Output limited by {name}", why, cure)


def wrong_loss(now: EpochState) -> Cause | None:
    """Blame a regression loss on classes."""
    case = now.case
    if not case.data.classes or case.loss.takes_logits:
        return None
    why = (
        f"Under {case.loss.title}, a confident wrong answer gets little more gradient than a near"
        " miss. Cross-entropy is made for classes."
    )
    return Cause("A regression loss on classes", why, (remedies.default_loss(case),))


def straight_model(now: EpochState) -> Cause | None:
    """Being linear is only to blame where a model that bends does better."""
    case, simple = now.case, now.case.baselines
    if not simple or simple.linear.loss <= simple.neighbours.loss + case.noise:
        return None
    if case.layers:
        return no_activation(now)
    why = "With no hidden layer the model is linear, and this data needs a curve."
    return Cause("No hidden layer", why, (remedies.deeper(case),))


def narrow_layer(now: EpochState) -> Cause | None:
    case, widths = now.case, now.case.settings.model.hidden
    if not widths or min(widths) >= max(remedies.LEAST_WIDTH, case.data.outputs):
        return None
    return Cause(
        "Network too small",
        f"All that the network knows must pass through layer {widths.index(min(widths)) + 1},"
        f" whose width is {min(widths)}.",
        (remedies.wider(case),),
    )


def slim_network(now: EpochState) -> Cause | None:
    """A slim network creeps on for ever, so a loss that is still falling does not clear it."""
    case, widths = now.case, now.case.settings.model.hidden
    steps = now.epoch * case.data.train_rows / case.settings.train.batch_size
    # By some hundreds of full-sized steps, a network with units to spare has had its steep fall.
    if not widths or max(widths) > 2 * remedies.LEAST_WIDTH or steps * rate_excess(case) < 500:
        return None
    return Cause(
        "Network too small",
        f"With no layer wider than {max(widths)} units, the loss only creeps down, though the"
        " network has had its time.",
        (remedies.wider(case),),
    )
