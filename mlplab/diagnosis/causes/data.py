"""Causes that lie in the data, or in how it is scaled."""

import math

from mlplab.diagnosis import remedies
from mlplab.diagnosis.causes.cause import CERTAIN, LIKELY, POSSIBLE, Cause, Harm
from mlplab.diagnosis.context import EpochState
from mlplab.diagnosis.wording import score
from mlplab.formatting import figure

# Initial weights and usual rates assume values near 1. Five times off makes the curvature of the
# loss 25 times off, which is more than a rate's margin.
TOO_LARGE = 5
TOO_SMALL = 0.1


def unscaled_data(state: EpochState) -> Cause | None:
    """Blame inputs or targets that are far from 1 in size, or that hardly vary."""
    context, data = state.context, state.context.data
    if context.settings.data.normalize not in ("none", "unit", "symmetric"):
        return None
    sizes = {"inputs": (data.input_rms, data.input_std or data.input_rms)}
    if data.target_mean is not None and data.target_std:
        sizes["targets"] = (math.hypot(data.target_mean, data.target_std), data.target_std)
    seen = {}
    for name, (size, std) in sizes.items():
        if size >= TOO_LARGE:
            seen[name] = f"the {name} are about {figure(size)} in size"
        elif 0 < std <= TOO_SMALL:
            seen[name] = f"the {name} vary by only about {figure(std)}"
    if not seen:
        return None
    large = any(size >= TOO_LARGE for size, _ in sizes.values())
    return Cause(
        f"Unscaled {' and '.join(seen)}",
        f"As the network sees them, {' and '.join(seen.values())}. Initial weights and learning"
        " rates are made for values near 1.",
        (remedies.normalize(context),),
        CERTAIN,
        Harm.POOR_FIT | Harm.INSTABILITY if large else Harm.POOR_FIT,
    )


def uncentred_inputs(state: EpochState) -> Cause | None:
    """Blame inputs that lie to one side of zero, as those from 0 to 1 do."""
    context, data = state.context, state.context.data
    if not (data.input_mean and data.input_std) or data.input_mean < data.input_std:
        return None
    if unscaled_data(state):
        return None
    return Cause(
        "Inputs not centred",
        f"A typical input is {figure(data.input_mean)} away from zero, and varies by only"
        f" {figure(data.input_std)}. Every example then looks much the same to a unit, which slows"
        " gradient descent.",
        (remedies.normalize(context),),
        LIKELY if data.input_mean > 4 * data.input_std or state.fits_only_a_line else POSSIBLE,
    )


def long_tails(state: EpochState) -> Cause | None:
    """Blame inputs whose few huge values hide the rest, where a baseline gains from their ranks."""
    context, baselines = state.context, state.context.baselines
    if not (baselines and baselines.ranked) or context.settings.data.bins:
        return None
    plain = min(baselines.linear, baselines.neighbours, key=lambda one: one.loss)
    gain = plain.loss - baselines.ranked.loss
    if not gain > max(context.noise, 0.05 * context.trivial_loss):
        return None
    return Cause(
        "Long tails in the inputs",
        "A few huge values set the scale of some inputs, so the other values can hardly be told"
        f" apart. A simple model reaches {score(context, plain.score)} on the inputs as they are,"
        f" and {score(context, baselines.ranked.score)} on their ranks.",
        (
            remedies.combined(remedies.normalize(context, "root"), remedies.bins(context)),
            remedies.normalize(context, "root"),
            remedies.normalize(context, "robust"),
        ),
        CERTAIN,
        Harm.POOR_FIT | Harm.INSTABILITY,
    )


def outliers(state: EpochState) -> Cause | None:
    """Blame an input value that is far larger than the typical one."""
    context, data = state.context, state.context.data
    # Normal data never reaches 30 standard deviations, where the gradient is 900 times the usual.
    if data.input_max < 30 * max(data.input_rms, 1):
        return None
    return Cause(
        "Outliers in the inputs",
        f"One input reaches {figure(data.input_max)}, where {figure(data.input_rms)} is typical."
        " One such example can cause a huge gradient step.",
        (remedies.normalize(context, "robust"), remedies.clipping(context)),
        harm=Harm.INSTABILITY,
    )


def few_examples(state: EpochState) -> Cause | None:
    """Blame a training set with fewer examples than the network has parameters."""
    context, data = state.context, state.context.data
    parameters = sum(context.settings.model.parameter_counts(data.inputs, data.outputs))
    if parameters < data.train_rows / 2:
        return None
    more, dropout = remedies.more_examples(context), remedies.more_dropout(context)
    halved = remedies.shallower(context, max(len(context.layers) // 2, 1))
    return Cause(
        "Too few examples for this network",
        f"With {parameters:,} parameters for {data.train_rows:,} training examples, the network"
        " can memorise their noise, which does not generalise. More data helps most.",
        # Any one of the three alone tends only to put the climb off. Stopping early ends it, but
        # cannot better the best weights, which are kept anyway.
        (
            remedies.combined(more, dropout, halved),
            more,
            remedies.early_stopping(context, state.best.epoch),
            dropout,
            halved,
        ),
        LIKELY if state.memorises else POSSIBLE,
        Harm.MEMORISING,
    )
