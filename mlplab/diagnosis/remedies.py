"""Small changes to a run's settings. Each gives None where it makes no sense for the run."""

from itertools import pairwise
from typing import Any

from mlplab.diagnosis.context import RunContext
from mlplab.diagnosis.findings import Remedy
from mlplab.model.activations import ACTIVATIONS
from mlplab.model.tasks import TASKS
from mlplab.settings.edit import format_value
from mlplab.settings.schema import MAX_EPOCHS

Offer = Remedy | None

SATURATING = tuple(name for name, spec in ACTIVATIONS.items() if spec.peak_slope)
DYING = tuple(name for name, spec in ACTIVATIONS.items() if spec.can_die)
LEAST_WIDTH = 8  # each unit adds one fold, and few shapes can be made of fewer


def combined(*offers: Offer) -> Offer:
    """Several changes as one. Where two would change the same setting, the first is kept."""
    titles: list[str] = []
    changes: dict[str, Any] = {}
    for offer in offers:
        if offer and changes.keys().isdisjoint(offer.changes):
            titles.append(offer.title[0].lower() + offer.title[1:] if titles else offer.title)
            changes |= offer.changes
    return Remedy(", and ".join(titles), changes) if changes else None


def _set(case: RunContext, action: str, key: str, value: Any) -> Offer:
    section, name = key.split(".")
    old = getattr(getattr(case.settings, section), name)
    if _shown(old) == _shown(value):
        return None
    return Remedy(f"{action} from {_shown(old)} to {_shown(value)}", {key: value})


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple) and len(value) > 3 and len(set(value)) == 1:
        return f"{len(value)} × {value[0]}"
    if isinstance(value, float):
        return f"{value:g}"
    return "none" if value in ((), []) else format_value(value).replace('"', "")


# The optimizer


def usual_rate(case: RunContext) -> float:
    """A rate that trains most networks on scaled data."""
    optimizer = case.settings.optimizer
    momentum = optimizer.momentum if optimizer.spec.has_momentum else 0
    if optimizer.spec.adaptive:
        # Every weight moves by about the rate, so wide layers add up to larger steps.
        plain = 0.001 if max(case.data.inputs, *case.widths) > 100 else 0.003
    else:
        plain = TASKS[case.data.task].usual_sgd_rate
    return plain * (1 - momentum)  # momentum piles steps up


def rate(case: RunContext, value: float) -> Offer:
    action = "Raise" if value > case.settings.optimizer.lr else "Lower"
    value = min(float(f"{value:.2g}"), 1e6)
    return _set(case, f"{action} the learning rate", "optimizer.lr", value) if value else None


def scaled_rate(case: RunContext, factor: float) -> Offer:
    return rate(case, case.settings.optimizer.lr * factor)


def safe_rate(case: RunContext) -> Offer:
    return rate(case, min(usual_rate(case), case.settings.optimizer.lr / 5))


def faster_rate(case: RunContext) -> Offer:
    lr, usual = case.settings.optimizer.lr, usual_rate(case)
    return rate(case, max(usual, 3 * lr)) if lr <= 2 * usual else None


def adam(case: RunContext) -> Offer:
    if case.settings.optimizer.spec.adaptive:
        return None
    return combined(_set(case, "Change the optimizer", "optimizer.name", "adam"), rate(case, 0.001))


def momentum(case: RunContext, rate_factor: float = 1) -> Offer:
    """Momentum of 0.9 makes steps ten times longer, unless the rate falls to match."""
    if not case.settings.optimizer.spec.has_momentum or case.settings.optimizer.momentum:
        return None
    slower = scaled_rate(case, rate_factor) if rate_factor != 1 else None
    return combined(_set(case, "Raise momentum", "optimizer.momentum", 0.9), slower)


def falling_rate(case: RunContext) -> Offer:
    if case.settings.optimizer.schedule != "constant":
        return None
    return _set(case, "Change the schedule", "optimizer.schedule", "cosine")


def clipping(case: RunContext) -> Offer:
    if 0 < case.settings.optimizer.clip_norm <= 1:
        return None
    return _set(case, "Change gradient clipping", "optimizer.clip_norm", 1.0)


def looser_clipping(case: RunContext) -> Offer:
    return _set(case, "Loosen gradient clipping", "optimizer.clip_norm", 1.0)


def more_decay(case: RunContext) -> Offer:
    # AdamW's decay is multiplied by the rate and nothing else, so it needs a far larger number.
    value = 1.0 if case.settings.optimizer.spec.decoupled_decay else 0.01
    if case.settings.optimizer.weight_decay >= value:
        return None
    return _set(case, "Raise weight decay", "optimizer.weight_decay", value)


def less_l1(case: RunContext) -> Offer:
    return _set(case, "Lower L1 decay", "optimizer.l1", 0.0001)


def less_decay(case: RunContext) -> Offer:
    value = 0.01 if case.settings.optimizer.spec.decoupled_decay else 0.0001
    if case.settings.optimizer.weight_decay <= value:
        return None
    return _set(case, "Lower weight decay", "optimizer.weight_decay", value)


# The training


def default_loss(case: RunContext) -> Offer:
    return _set(case, "Change the loss", "train.loss", "auto")


def larger_batches(case: RunContext) -> Offer:
    size = case.settings.train.batch_size
    larger = min(max(64, 4 * size), 256, case.data.train_rows)
    return _set(case, "Raise the batch size", "train.batch_size", larger) if larger > size else None


def smaller_batches(case: RunContext) -> Offer:
    if min(case.settings.train.batch_size, case.data.train_rows) <= 256:
        return None
    return _set(case, "Lower the batch size", "train.batch_size", 64)


def longer(case: RunContext) -> Offer:
    train = case.settings.train
    if case.run.status == "finished" and len(case.run.epochs) < train.epochs:
        return _set(case, "Raise the patience", "train.patience", 3 * train.patience)
    return _set(
        case, "Raise the epochs", "train.epochs", min(max(10, 3 * train.epochs), MAX_EPOCHS)
    )


def early_stopping(case: RunContext, best_epoch: int) -> Offer:
    """Slow runs wander for longer between records, so they get more patience."""
    patience = max(3, best_epoch // 4)
    if 0 < case.settings.train.patience <= patience:
        return None
    return _set(case, "Stop early: change the patience", "train.patience", patience)


# The data


def normalize(case: RunContext, method: str = "standard") -> Offer:
    return _set(case, "Change the scaling", "data.normalize", method)


def standardize(case: RunContext) -> Offer:
    return None if case.settings.data.normalize == "auto" else normalize(case)


def all_columns(case: RunContext) -> Offer:
    return _set(case, "Change the columns left out", "data.ignore", [])


def augment(case: RunContext) -> Offer:
    used = case.settings.data.augment
    kinds = ("shift", "rotate") if case.data.image_shape else ("noise",)
    more = [*used, *(kind for kind in kinds if kind not in used)]
    return _set(case, "Change augmentation", "data.augment", more)


# The network


def suited_weights(case: RunContext) -> Offer:
    """Only auto suits a mix of activations, or shrinks residual branches."""
    if case.settings.model.init == "auto":
        return None
    suited = {ACTIVATIONS[layer.activation].init for layer in case.layers}
    mixed = len(suited) != 1 or any(layer.residual for layer in case.layers)
    scheme = "auto" if mixed else suited.pop()
    return _set(case, "Change the initial weights", "model.init", scheme)


def activation(case: RunContext, old: tuple[str, ...], new: str) -> Offer:
    names = [new if layer.activation in old else layer.activation for layer in case.layers]
    if not any(layer.activation in old for layer in case.layers):
        return None
    value = new if set(names) == {new} else names
    return _set(case, "Change the activation", "model.activation", value)


def relu_throughout(case: RunContext) -> Offer:
    """With the weights that suit it, or a deep network would trade one fading for another."""
    if not (swap := activation(case, SATURATING, "relu")):
        return None
    if case.settings.model.init == "auto":
        return swap
    return combined(swap, _set(case, "Change the initial weights", "model.init", "kaiming"))


def linear_output(case: RunContext) -> Offer:
    return _set(case, "Change the output activation", "model.output_activation", "linear")


def batch_norm(case: RunContext) -> Offer:
    # The statistics of a handful of rows are mostly noise.
    if not case.layers or case.settings.train.batch_size < 8:
        return None
    return _set(case, "Turn batch norm", "model.batch_norm", True)


def residual(case: RunContext) -> Offer:
    widths = case.settings.model.hidden
    if not any(width == before for before, width in pairwise(widths)):
        return None
    return _set(case, "Turn residual connections", "model.residual", True)


def highest_dropout(case: RunContext) -> float:
    return max((layer.dropout for layer in case.layers), default=0.0)


def more_dropout(case: RunContext) -> Offer:
    if not case.layers or highest_dropout(case) >= 0.5:
        return None
    narrow = min(case.settings.model.hidden) < 64 and highest_dropout(case) < 0.2
    return _set(case, "Raise dropout", "model.dropout", 0.2 if narrow else 0.5)


def less_dropout(case: RunContext) -> Offer:
    if not highest_dropout(case):
        return None
    wide = min(case.settings.model.hidden) >= 64 and highest_dropout(case) > 0.4
    return _set(case, "Lower dropout", "model.dropout", 0.2 if wide else 0.0)


def _ample_width(case: RunContext) -> int:
    return 128 if case.data.inputs > 100 else 64


def wider(case: RunContext) -> Offer:
    widths = case.settings.model.hidden
    if not widths or min(widths) >= 512:
        return None
    least = max(_ample_width(case), 2 * min(widths))
    return _hidden(case, "Widen the layers", [max(least, width) for width in widths])


def deeper(case: RunContext) -> Offer:
    """Depth is seldom what is lacking past four layers, and never behind a narrow one."""
    widths = case.settings.model.hidden
    if len(widths) >= 4 or any(width < LEAST_WIDTH for width in widths):
        return None
    added = widths[-1] if widths else _ample_width(case)
    return _hidden(case, "Add a layer: change the layers", [*widths, added])


def narrower(case: RunContext) -> Offer:
    widths = case.settings.model.hidden
    least = max(LEAST_WIDTH, 2 * case.data.outputs)
    smaller = [min(width, max(least, width // 8)) for width in widths]
    return _hidden(case, "Narrow the layers", smaller)


def shallower(case: RunContext, depth: int) -> Offer:
    widths = case.settings.model.hidden
    return _hidden(case, "Cut the layers", list(widths[:depth]))


def _hidden(case: RunContext, action: str, widths: list[int]) -> Offer:
    """Settings listed layer by layer must keep in step with the layers."""
    if not (remedy := _set(case, action, "model.hidden", widths)):
        return None
    changes = dict(remedy.changes)
    for name, blank in (("activation", "relu"), ("dropout", 0.0)):
        values = getattr(case.settings.model, name)
        if isinstance(values, tuple) and len(values) != len(widths):
            changes[f"model.{name}"] = [*values, values[-1] if values else blank][: len(widths)]
    return Remedy(remedy.title, changes)
