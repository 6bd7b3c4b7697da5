"""The remedies: small changes to a run's settings.

Each function returns None where its change does not apply to the run.
"""

import math
from itertools import pairwise
from typing import Any

from mlplab.diagnosis.context import RunContext
from mlplab.diagnosis.findings import Remedy
from mlplab.diagnosis.wording import and_joined
from mlplab.model.activations import ACTIVATIONS
from mlplab.runs.run import Run
from mlplab.settings.edit import format_value
from mlplab.settings.schema import MAX_EPOCHS

SATURATING = tuple(name for name, spec in ACTIVATIONS.items() if spec.peak_slope)
DYING = tuple(name for name, spec in ACTIVATIONS.items() if spec.can_die)
LEAST_WIDTH = 8  # each ReLU unit adds one linear piece, and few functions need fewer
FEW_STEPS = 300  # at a usual rate, even a toy problem needs about so many


def combined(*parts: Remedy | None) -> Remedy | None:
    """Join remedies into one. Where two would change the same setting, the first is kept."""
    titles: list[str] = []
    changes: dict[str, Any] = {}
    for remedy in parts:
        if remedy and changes.keys().isdisjoint(remedy.changes):
            titles.append(remedy.title)
            changes |= remedy.changes
    return Remedy(and_joined(titles), changes) if changes else None


def _set(context: RunContext, action: str, key: str, value: Any) -> Remedy | None:
    """Return a remedy titled "ACTION from OLD to NEW", or None if the value would not change."""
    section, name = key.split(".")
    old = getattr(getattr(context.settings, section), name)
    if _shown(old) == _shown(value):
        return None
    return Remedy(f"{action} from {_shown(old)} to {_shown(value)}", {key: value})


def _shown(value: Any) -> str:
    """Format a setting's value for a remedy's title."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple) and len(value) > 3 and len(set(value)) == 1:
        return f"{len(value)} × {value[0]}"
    if isinstance(value, float):
        return f"{value:g}"
    return "none" if value in ((), [], None) else format_value(value).replace('"', "")


# The optimizer


def rate(context: RunContext, value: float) -> Remedy | None:
    """Set the learning rate, rounded to two significant digits."""
    action = "Raise" if value > context.settings.optimizer.lr else "Lower"
    value = min(float(f"{value:.2g}"), 1e6)
    return _set(context, f"{action} the learning rate", "optimizer.lr", value) if value else None


def scaled_rate(context: RunContext, factor: float) -> Remedy | None:
    """Multiply the learning rate by a factor."""
    return rate(context, context.settings.optimizer.lr * factor)


def safe_rate(context: RunContext) -> Remedy | None:
    """Lower the learning rate to the usual one, and at least fivefold."""
    return rate(context, min(context.usual_rate, context.settings.optimizer.lr / 5))


def faster_rate(context: RunContext) -> Remedy | None:
    """Raise the learning rate at least threefold, unless it is already over twice the usual."""
    lr, usual = context.settings.optimizer.lr, context.usual_rate
    return rate(context, max(usual, 3 * lr)) if lr <= 2 * usual else None


def adam(context: RunContext) -> Remedy | None:
    """Change from SGD to Adam, at Adam's usual learning rate."""
    if context.settings.optimizer.spec.adaptive:
        return None
    return combined(
        _set(context, "Change the optimizer", "optimizer.name", "adam"),
        rate(context, context.usual_adam_rate),
    )


def momentum(context: RunContext, rate_factor: float = 1) -> Remedy | None:
    """Add momentum of 0.9, which makes steps ten times longer unless `rate_factor` offsets it."""
    if not context.settings.optimizer.spec.has_momentum or context.settings.optimizer.momentum:
        return None
    slower = scaled_rate(context, rate_factor) if rate_factor != 1 else None
    return combined(_set(context, "Raise momentum", "optimizer.momentum", 0.9), slower)


def falling_rate(context: RunContext) -> Remedy | None:
    """Change a constant learning rate to a cosine schedule."""
    if context.settings.optimizer.schedule != "constant":
        return None
    return _set(context, "Change the learning rate schedule", "optimizer.schedule", "cosine")


def constant_rate(context: RunContext) -> Remedy | None:
    """Turn off the learning rate schedule."""
    return _set(context, "Change the learning rate schedule", "optimizer.schedule", "constant")


def clipping(context: RunContext) -> Remedy | None:
    """Clip the gradient's norm to 1, unless it is already clipped as tightly."""
    if 0 < context.settings.optimizer.clip_norm <= 1:
        return None
    return _set(context, "Change gradient clipping", "optimizer.clip_norm", 1.0)


def looser_clipping(context: RunContext) -> Remedy | None:
    """Raise the limit on the gradient's norm to 1."""
    return _set(context, "Loosen gradient clipping", "optimizer.clip_norm", 1.0)


def more_decay(context: RunContext) -> Remedy | None:
    """Raise weight decay to a strong value for the optimizer."""
    # AdamW's decay is multiplied by the rate and nothing else, so it needs a far larger number.
    value = 1.0 if context.settings.optimizer.spec.decoupled_decay else 0.01
    if context.settings.optimizer.weight_decay >= value:
        return None
    return _set(context, "Raise weight decay", "optimizer.weight_decay", value)


def less_l1(context: RunContext) -> Remedy | None:
    """Lower the L1 penalty to a usual value."""
    return _set(context, "Lower the L1 penalty", "optimizer.l1", 0.0001)


def less_decay(context: RunContext) -> Remedy | None:
    """Lower weight decay to a usual value for the optimizer."""
    value = 0.01 if context.settings.optimizer.spec.decoupled_decay else 0.0001
    if context.settings.optimizer.weight_decay <= value:
        return None
    return _set(context, "Lower weight decay", "optimizer.weight_decay", value)


# The training


def less_smoothing(context: RunContext) -> Remedy | None:
    """Lower label smoothing to its usual value."""
    return _set(context, "Lower label smoothing", "train.label_smoothing", 0.1)


def default_loss(context: RunContext) -> Remedy | None:
    """Go back to the task's default loss."""
    return _set(context, "Change the loss", "train.loss", "auto")


def larger_batches(context: RunContext) -> Remedy | None:
    """Raise the batch size, to between 32 and 256, with more epochs to keep the number of steps."""
    size, rows = context.settings.train.batch_size, context.data.train_rows
    if (larger := min(max(32, 4 * size), 256, rows)) <= size:
        return None
    steps = context.settings.train.epochs * context.run.steps_per_epoch
    epochs = min(math.ceil(steps / math.ceil(rows / larger)), MAX_EPOCHS)
    more = _set(context, "For as many steps raise the epochs", "train.epochs", epochs)
    return combined(_set(context, "Raise the batch size", "train.batch_size", larger), more)


def smaller_batches(context: RunContext) -> Remedy | None:
    """Lower a batch size of over 256 to 64."""
    if min(context.settings.train.batch_size, context.data.train_rows) <= 256:
        return None
    return _set(context, "Lower the batch size", "train.batch_size", 64)


def longer(context: RunContext) -> Remedy | None:
    """At least triple the epochs, or the patience if early stopping ended the run."""
    train = context.settings.train
    if context.run.status == "finished" and len(context.run.epochs) < train.epochs:
        return _set(
            context, "Raise the early stopping patience", "train.patience", 3 * train.patience
        )
    enough = math.ceil(3 * FEW_STEPS / context.run.steps_per_epoch)
    epochs = min(max(3 * train.epochs, enough), MAX_EPOCHS)
    return _set(context, "Raise the epochs", "train.epochs", epochs)


def early_stopping(context: RunContext, best_epoch: int) -> Remedy | None:
    """Turn on early stopping, with more patience for a run whose best epoch came late."""
    patience = max(3, best_epoch // 4)
    if 0 < context.settings.train.patience <= patience:
        return None
    return _set(context, "Use early stopping: change the patience", "train.patience", patience)


def best_threshold(run: Run) -> Remedy:
    """Use the decision threshold that gives the best validation F1."""
    was = run.settings.train.threshold or "none"
    title = f"Change the decision threshold from {was} to auto, which gives the best F1"
    return Remedy(title, {"train.threshold": "auto"})


# The data


def normalize(context: RunContext, method: str = "standard") -> Remedy | None:
    """Set how the data is scaled."""
    return _set(context, "Change the scaling", "data.normalize", method)


def bins(context: RunContext) -> Remedy | None:
    """Give each number quantile bins, which are the same however long its tail is."""
    if context.data.image_shape or context.settings.data.bins or context.data.inputs > 100:
        return None
    return _set(context, "Raise the bins of each number", "data.bins", 8)


def more_examples(context: RunContext) -> Remedy | None:
    """Raise `data.train_size` tenfold, if it is what limits the training set."""
    cap, data = context.settings.data.train_size, context.data
    used = data.train_rows if data.folds == 1 else max(data.train_rows, data.validation_rows)
    if not cap or used < 0.95 * cap:  # a cut between groups falls a little short
        return None
    return _set(context, "Use more of the data: raise the cap", "data.train_size", 10 * cap)


def all_columns(context: RunContext) -> Remedy | None:
    """Use the columns of a table that were left out."""
    return _set(context, "Change the columns left out", "data.ignore", [])


def leave_out(context: RunContext, columns: list[str]) -> Remedy:
    """Leave out more of a table's columns. Only the user can know whether that is right."""
    names = ", ".join(f'"{name}"' for name in columns)
    ignored = [*context.settings.data.ignore, *columns]
    return Remedy(f"If not, leave out {names}", {"data.ignore": ignored})


def augment(context: RunContext) -> Remedy | None:
    """Add augmentation: shifts and rotations for images, and otherwise noise."""
    used = context.settings.data.augment
    kinds = ("shift", "rotate") if context.data.image_shape else ("noise",)
    more = [*used, *(kind for kind in kinds if kind not in used)]
    return _set(context, "Change augmentation", "data.augment", more)


# The network


def suited_weights(context: RunContext) -> Remedy | None:
    """Use the initialization that suits the activation: "auto" for a mix, or residual layers."""
    if context.settings.model.init == "auto":
        return None
    suited = {ACTIVATIONS[layer.activation].init for layer in context.layers}
    mixed = len(suited) != 1 or any(layer.residual for layer in context.layers)
    scheme = "auto" if mixed else suited.pop()
    return _set(context, "Change the initial weights", "model.init", scheme)


def activation(context: RunContext, old: tuple[str, ...], new: str) -> Remedy | None:
    """Replace each activation that is in `old` by `new`."""
    names = [new if layer.activation in old else layer.activation for layer in context.layers]
    if not any(layer.activation in old for layer in context.layers):
        return None
    value = new if set(names) == {new} else names
    return _set(context, "Change the activation", "model.activation", value)


def relu_throughout(context: RunContext) -> Remedy | None:
    """Replace saturating activations by ReLU, with the initialization that suits it."""
    if not (swap := activation(context, SATURATING, "relu")):
        return None
    if context.settings.model.init == "auto":
        return swap
    return combined(swap, _set(context, "Change the initial weights", "model.init", "kaiming"))


def linear_output(context: RunContext) -> Remedy | None:
    """Remove the output activation."""
    return _set(context, "Change the output activation", "model.output_activation", "linear")


def batch_norm(context: RunContext) -> Remedy | None:
    """Turn on batch normalization, unless the batches are too small for it."""
    # The statistics of a handful of rows are mostly noise.
    if not context.layers or context.settings.train.batch_size < 8:
        return None
    return _set(context, "Change batch norm", "model.batch_norm", True)


def no_batch_norm(context: RunContext) -> Remedy | None:
    """Turn off batch normalization."""
    return _set(context, "Change batch norm", "model.batch_norm", False)


def residual(context: RunContext) -> Remedy | None:
    """Turn on residual connections, if two consecutive layers have the same width."""
    widths = context.settings.model.hidden
    if not any(width == before for before, width in pairwise(widths)):
        return None
    return _set(context, "Change residual connections", "model.residual", True)


def highest_dropout(context: RunContext) -> float:
    """Return the highest dropout probability of any hidden layer."""
    return max((layer.dropout for layer in context.layers), default=0.0)


def more_dropout(context: RunContext) -> Remedy | None:
    """Raise dropout to 0.5, or to 0.2 for narrow layers that have less."""
    if not context.layers or highest_dropout(context) >= 0.5:
        return None
    narrow = min(context.settings.model.hidden) < 64 and highest_dropout(context) < 0.2
    return _set(context, "Raise dropout", "model.dropout", 0.2 if narrow else 0.5)


def less_dropout(context: RunContext) -> Remedy | None:
    """Remove dropout, or lower it to 0.2 where it is heavy on a wide classifier."""
    if not highest_dropout(context):
        return None
    wide = min(context.settings.model.hidden) >= 64 and highest_dropout(context) > 0.4
    milder = 0.2 if wide and context.data.classes else 0.0
    return _set(context, "Lower dropout", "model.dropout", milder)


def _ample_width(context: RunContext) -> int:
    return 128 if context.data.inputs > 100 else 64


def wider(context: RunContext) -> Remedy | None:
    """Widen the narrow layers, to at least twice the narrowest."""
    widths = context.settings.model.hidden
    if not widths or min(widths) >= 512:
        return None
    least = max(_ample_width(context), 2 * min(widths))
    return _hidden(context, "Widen the layers", [max(least, width) for width in widths])


def deeper(context: RunContext) -> Remedy | None:
    """Add a hidden layer, unless there are four already or one is a bottleneck."""
    widths = context.settings.model.hidden
    if len(widths) >= 4 or any(width < LEAST_WIDTH for width in widths):
        return None
    added = widths[-1] if widths else _ample_width(context)
    return _hidden(context, "Add a layer: change the layers", [*widths, added])


def narrower(context: RunContext) -> Remedy | None:
    """Cut each layer to an eighth of its width, but leave no bottleneck."""
    widths = context.settings.model.hidden
    least = max(LEAST_WIDTH, 2 * context.data.outputs)
    smaller = [min(width, max(least, width // 8)) for width in widths]
    return _hidden(context, "Narrow the layers", smaller)


def shallower(context: RunContext, depth: int) -> Remedy | None:
    """Keep only the first `depth` hidden layers."""
    widths = context.settings.model.hidden
    return _hidden(context, "Cut the layers", list(widths[:depth]))


def _hidden(context: RunContext, action: str, widths: list[int]) -> Remedy | None:
    """Set the hidden widths, and resize the settings that are listed layer by layer."""
    if not (remedy := _set(context, action, "model.hidden", widths)):
        return None
    changes = dict(remedy.changes)
    for name, blank in (("activation", "relu"), ("dropout", 0.0)):
        values = getattr(context.settings.model, name)
        if isinstance(values, tuple) and len(values) != len(widths):
            changes[f"model.{name}"] = [*values, values[-1] if values else blank][: len(widths)]
    return Remedy(remedy.title, changes)
