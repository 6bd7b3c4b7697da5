"""Causes that lie in the training: the rate, the batches, the loss and the regularization."""

from mlplab.diagnosis import remedies
from mlplab.diagnosis.causes.cause import CERTAIN, LIKELY, POSSIBLE, Cause, Harm
from mlplab.diagnosis.causes.data import unscaled_data
from mlplab.diagnosis.context import EpochState, RunContext
from mlplab.formatting import counted, figure


def is_rate_high(context: RunContext) -> bool:
    """Return whether the learning rate is far enough above the usual one to do harm."""
    # SGD turns unstable at a sharp limit. Adam's steps are bounded, so it fails more gently.
    optimizer = context.settings.optimizer
    if not optimizer.spec.adaptive:
        activations = [layer.activation for layer in context.layers]
        gentle = activations in (["sigmoid"], ["sigmoid"] * 2)  # its slope is at most a quarter
        return context.rate_over_usual > (16 if gentle else 4)
    # A cosine spends little time at its peak, which is why it is usually started higher.
    return context.rate_over_usual > (18 if optimizer.schedule == "cosine" else 9)


def _is_unsteady(state: EpochState) -> bool:
    """Whether the loss has overflowed, spiked or oscillated."""
    context = state.context
    if context.run.blowup or not state.epoch:
        return bool(context.run.blowup)
    start = max(context.first_probe.loss, context.train_trivial_loss)
    spiked = max(context.run.epochs[0].batch_loss_max, state.latest.batch_loss_max) > 5 * start
    return spiked or state.oscillation > 0.01 * context.trivial_loss


def high_rate(state: EpochState) -> Cause | None:
    """Blame a learning rate far above the usual one, or any rate at which the loss is unsteady."""
    context, unsteady = state.context, _is_unsteady(state)
    lr, excess = context.settings.optimizer.lr, context.rate_over_usual
    if is_rate_high(context):
        weight = CERTAIN if unsteady and excess > 20 else LIKELY
    elif unsteady and excess > 0.3:
        weight = LIKELY if context.run.blowup and excess > 2 else POSSIBLE
    else:
        return None
    why = f"At a learning rate of {lr:g}, a step can overshoot the minimum of the loss."
    cuts = (remedies.safe_rate(context), remedies.scaled_rate(context, 0.1))
    if excess <= 2 and not context.run.blowup:  # a usual rate is too high only for the last steps
        gentler = (remedies.falling_rate(context), *cuts)
        return Cause("Learning rate too high", why, gentler, weight, Harm.INSTABILITY)
    if excess > 2:
        why += f" About {figure(context.usual_rate)} is usual for such a network."
    # Large steps also make a network overconfident, which raises its validation loss.
    harm = Harm.ANY if weight >= LIKELY else Harm.INSTABILITY | Harm.POOR_FIT
    return Cause("Learning rate too high", why, cuts, weight, harm)


def low_rate(state: EpochState) -> Cause | None:
    """Blame a learning rate far below the usual one."""
    context = state.context
    moved = max(layer.drift for layer in state.probe.layers)
    # Within a factor of about six, more epochs do as well.
    if context.rate_over_usual > 0.15:
        return None
    # Weights that have travelled and come to rest did not lack speed.
    at_rest = moved > 0.5 and not state.improving and state.usual_steps > 500
    return Cause(
        "Learning rate too low",
        f"At a learning rate of {context.settings.optimizer.lr:g}, each step is short. About"
        f" {figure(context.usual_rate)} is usual for such a network.",
        (remedies.faster_rate(context), remedies.rate(context, 3 * context.usual_rate)),
        POSSIBLE if at_rest else CERTAIN if context.rate_over_usual < 0.02 else LIKELY,
    )


def early_decay(state: EpochState) -> Cause | None:
    """Blame a schedule that has cut the learning rate to almost nothing early in the run."""
    context, optimizer = state.context, state.context.settings.optimizer
    if optimizer.schedule not in ("step", "plateau") or state.epoch < 3:
        return None
    third = context.run.epochs[state.epoch // 3]
    if third.lr > 0.05 * min(optimizer.lr, context.usual_rate):
        return None
    return Cause(
        "Learning rate cut too soon",
        f"By epoch {third.epoch} the {optimizer.schedule} schedule had cut the learning rate from"
        f" {optimizer.lr:g} to {figure(third.lr)}, so the later epochs changed little.",
        (remedies.constant_rate(context),),
        LIKELY if optimizer.schedule == "step" else POSSIBLE,  # a plateau is its own symptom
    )


def short_training(state: EpochState) -> Cause | None:
    """Blame too few steps, or an end that came while the loss was still falling."""
    context, steps = state.context, state.steps
    few = steps * min(max(context.rate_over_usual, 0.3), 1) < remedies.FEW_STEPS
    falling = state.improving and state.epoch * state.pace > 0.05 * state.train_loss
    past_its_best = state.fits_training_set and state.best.epoch < 0.75 * state.epoch
    if not state.epoch or not (few or falling) or past_its_best or context.run.blowup:
        return None
    why = f"The network has had only {counted(steps, 'step')}"
    if falling:
        why = f"After {counted(steps, 'step')} the loss is still falling"
    longer, faster = remedies.longer(context), remedies.faster_rate(context)
    slow = context.rate_over_usual < 0.5
    is_slowed = low_rate(state) or unscaled_data(state)  # either keeps a loss falling for long
    return Cause(
        "Too little training",
        f"{why}.",
        (remedies.combined(longer, faster) if slow else None, longer, faster),
        LIKELY if few and falling and not is_slowed else POSSIBLE,
    )


def plain_sgd(state: EpochState) -> Cause | None:
    """Blame SGD without momentum, whose one rate must suit the steepest direction."""
    context, optimizer = state.context, state.context.settings.optimizer
    if optimizer.spec.adaptive or optimizer.momentum:
        return None
    return Cause(
        "Plain SGD is slow",
        "Without momentum, a rate that is safe where the loss is steep crawls where it is flat.",
        (remedies.adam(context), remedies.momentum(context, rate_factor=0.3)),
        POSSIBLE,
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
        CERTAIN,
    )


def small_batches(state: EpochState) -> Cause | None:
    """Blame a batch size so small that the gradient is mostly noise."""
    size = state.context.settings.train.batch_size
    if size >= 16 or not (remedy := remedies.larger_batches(state.context)):  # half the usual least
        return None
    why = f"A gradient from a batch of {size} is mostly the noise of those few examples."
    weight = LIKELY if size <= 4 and not is_rate_high(state.context) else POSSIBLE
    return Cause("Batch size too small", why, (remedy,), weight, Harm.INSTABILITY)


def large_batches(state: EpochState) -> Cause | None:
    """Blame a batch size so large that the run has few steps."""
    context = state.context
    steps = context.run.steps_per_epoch * context.run.planned_epochs
    if steps > remedies.FEW_STEPS or not (remedy := remedies.smaller_batches(context)):
        return None
    why = (
        f"With batches of {context.settings.train.batch_size:,}, the whole run has only"
        f" {counted(steps, 'step')}."
    )
    return Cause("Batch size too large", why, (remedy,))


def heavy_decay(state: EpochState) -> Cause | None:
    """Blame L1 or L2 regularization at or above the top of the usual range."""
    context, optimizer = state.context, state.context.settings.optimizer
    # AdamW's decay only holds weights under 1 / decay.
    decay = optimizer.weight_decay / (0.3 if optimizer.spec.decoupled_decay else 0.001)
    if (excess := max(decay, optimizer.l1 / 0.0003)) < 1:
        return None
    weight = CERTAIN if excess >= 10 else LIKELY if excess >= 3 else POSSIBLE
    if excess > decay:
        why = f"An L1 penalty of {optimizer.l1:g} holds all but the most useful weights at zero."
        return Cause("L1 regularization too strong", why, (remedies.less_l1(context),), weight)
    return Cause(
        "Weight decay too strong",
        f"Weight decay (L2 regularization) of {optimizer.weight_decay:g} pulls the weights to zero"
        " harder than the data can pull them away.",
        (remedies.less_decay(context),),
        weight,
    )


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


def wrong_loss(state: EpochState) -> Cause | None:
    """Blame a regression loss on classes."""
    context = state.context
    if not context.data.classes or context.loss.takes_logits:
        return None
    why = (
        f"Under {context.loss.title}, a confident wrong answer gets little more gradient than"
        " a near miss. Cross-entropy is made for classes."
    )
    # Cross-entropy needs logits, so the output activation that suited the old loss must go too.
    remedy = remedies.combined(remedies.default_loss(context), remedies.linear_output(context))
    weight = CERTAIN if context.settings.train.loss == "mae" else LIKELY
    return Cause("A regression loss on classes", why, (remedy,), weight)


def no_regularization(state: EpochState) -> Cause | None:
    """Blame the lack of dropout, weight decay and augmentation."""
    context, settings = state.context, state.context.settings
    penalty = settings.optimizer.weight_decay or settings.optimizer.l1
    if penalty or settings.data.augment or remedies.highest_dropout(context):
        return None
    return Cause(
        "No regularization",
        "There is no dropout, weight decay or augmentation to hold it back.",
        (remedies.more_dropout(context), remedies.more_decay(context), remedies.augment(context)),
        LIKELY if state.memorises else POSSIBLE,
        Harm.MEMORISING,
    )
