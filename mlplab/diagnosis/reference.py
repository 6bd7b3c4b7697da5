"""The reference network: a plain, sound one, which shows what score the data allows."""

import math
from typing import Any

from mlplab.runs.events import DataSummary
from mlplab.settings.edit import change, changes_between
from mlplab.settings.schema import Settings

_MANY_INPUTS = 100  # from here on the first layer does most of the work, and needs a lower rate
_LEAST_STEPS, _MOST_EPOCHS = 1500, 150
_CHEAP_SECONDS = 1.0  # under this, a second reference is trained beside the first

# The reference's settings that only make sense together, in the order in which to give them up.
RELATED_KEYS = (
    ("model.hidden",),
    ("train.epochs", "train.batch_size", "train.patience", "train.stop_rise"),
    ("optimizer.name", "optimizer.lr", "optimizer.momentum", "optimizer.weight_decay"),
    ("model.init", "model.init_std"),
)


def estimated_seconds(settings: Settings, data: DataSummary) -> float:
    """Return about how long a run takes on two cores. It rests on no timing, so results repeat."""
    weights = data.folds * sum(settings.model.parameter_counts(data.inputs, data.outputs))
    steps = math.ceil(data.train_rows / settings.train.batch_size)
    calls = steps * (len(settings.model.hidden) + 1) * 20e-6
    arithmetic = weights * (data.train_rows * 4e-11 + steps * 1e-9)
    return settings.train.epochs * (calls + arithmetic + 4e-4)


def references(settings: Settings, data: DataSummary) -> list[dict[str, Any]]:
    """Return the changes that make references of these settings, on the same examples.

    Noisy data wants dropout, and clean data wants none. Where it is cheap, there is one of each.
    """
    is_wide = data.inputs > _MANY_INPUTS
    batch_size = 512 if data.train_rows >= 200_000 else 128 if data.train_rows >= 3000 else 64
    batch_size = min(batch_size, max(8, data.train_rows // 4))
    steps = max(_LEAST_STEPS, 20 * math.sqrt(data.train_rows))
    epochs = min(_MOST_EPOCHS, math.ceil(steps * batch_size / data.train_rows))
    defaults = Settings().flat()
    sound = {key: defaults[key] for key in defaults if key.startswith(("model.", "optimizer."))}
    sound |= {
        "data.normalize": "robust" if settings.data.is_table else _scaling(settings),
        "data.augment": [],
        "model.hidden": [256, 128] if is_wide else [64, 64, 64],
        "optimizer.schedule": "cosine",
        "train.loss": "auto",
        "train.label_smoothing": 0.0,
        "train.batch_size": batch_size,
        "train.epochs": epochs,
        "train.patience": max(5, epochs // 2),
        "train.stop_rise": 0.2,
        "train.changes": [],
    }
    plain = sound | {"optimizer.lr": 0.002 if is_wide else 0.01}
    regularized = sound | {"optimizer.lr": 0.001 if is_wide else 0.003, "model.dropout": 0.2}
    is_cheap = estimated_seconds(change(settings, plain), data) < _CHEAP_SECONDS
    chosen = [plain, regularized] if is_cheap else [regularized if is_wide else plain]
    return [changes_between(settings, change(settings, values)) for values in chosen]


def _scaling(settings: Settings) -> str:
    return "auto" if settings.data.normalize == "none" else settings.data.normalize
