"""The search space of `tune`: for each setting, a short list of values around the starting one."""

from collections.abc import Collection, Iterable
from typing import Any

from mlplab.settings.schema import MAX_EPOCHS, TRAITS, Settings

Space = dict[str, list[Any]]

EPOCH_FACTORS = (0.25, 0.5, 1, 2)
DECAY_FACTORS = (1 / 9, 1 / 3, 1, 3)
INPUT_L1_FACTORS = (1 / 9, 1 / 3, 1, 3, 9)
DROPOUTS = (0.0, 0.05, 0.1, 0.2, 0.3)
_NARROW = 32  # units, below which four times the width is still cheap


def search_space(settings: Settings, pinned: Collection[str]) -> Space:
    """Return the values to try for each key that applies and is not pinned.

    Each list holds the starting value, and is in order, so that neighbours train alike.
    """
    data, model, optimizer = settings.data, settings.model, settings.optimizer
    epochs = (round(settings.train.epochs * factor) for factor in EPOCH_FACTORS)
    space: Space = {
        "optimizer.lr": _learning_rates(settings),
        "optimizer.weight_decay": _weight_decays(settings),
        "optimizer.input_l1": _multiples(optimizer.input_l1, INPUT_L1_FACTORS),
        "optimizer.schedule": list(dict.fromkeys([optimizer.schedule, "cosine"])),
        "train.epochs": sorted({min(max(count, 1), MAX_EPOCHS) for count in epochs}),
    }
    if model.hidden:
        factors = (1, 2, 4) if max(model.hidden) < _NARROW else (1, 2)
        space["model.hidden"] = [[width * factor for width in model.hidden] for factor in factors]
        # Values that were given layer by layer stay as they are.
        if isinstance(model.activation, str):
            space["model.activation"] = list(dict.fromkeys([model.activation, "relu", "silu"]))
        if not isinstance(model.dropout, tuple):
            space["model.dropout"] = sorted({model.dropout, *DROPOUTS})
    if data.is_table:
        others = (data.bins // 4, min(2 * data.bins, 48)) if data.bins else (8,)
        space["data.bins"] = sorted({data.bins, *others})
    values = settings.flat()
    return {
        key: choices
        for key, choices in space.items()
        if len(choices) > 1 and key not in pinned and TRAITS[key].applies(values)
    }


def _learning_rates(settings: Settings) -> list[float]:
    """Doublings of the starting rate, reaching at least across the optimizer's usual range."""
    start = settings.optimizer.lr
    low, high = (0.005, 0.03) if settings.optimizer.spec.adaptive else (0.03, 0.5)
    low, high = min(low, start / 4), max(high, start * 2)
    factors = (2.0**power for power in range(-30, 31))
    return _multiples(start, (factor for factor in factors if low <= start * factor <= high))


def _weight_decays(settings: Settings) -> list[float]:
    if start := settings.optimizer.weight_decay:
        return _multiples(start, DECAY_FACTORS)
    # AdamW multiplies its decay by the learning rate, so it needs far larger values.
    return [0.0, 0.01, 0.1] if settings.optimizer.name == "adamw" else [0.0, 1e-5, 1e-4, 1e-3]


def _multiples(start: float, factors: Iterable[float]) -> list[float]:
    """The starting value as it is, and its other multiples to two significant digits."""
    return sorted({start, *(float(f"{start * factor:.2g}") for factor in factors if factor != 1)})
