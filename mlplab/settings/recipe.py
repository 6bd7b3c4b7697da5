"""The recipe: the settings for a table that comes with no preset, sized to the table.

docs/recipe.md lists it, and docs/performance.md has what it scores, and on which tables its
constants were chosen.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

# What every table gets, whatever its size.
RECIPE: dict[str, Any] = {
    "data.normalize": "robust",
    "data.gap_codes": True,
    "data.gap_flags": True,
    "data.date_parts": ["season", "weekday", "hour"],
    "data.target_scale": "auto",
    "model.residual": True,
    "model.input_scale": True,
    "model.init": "torch",
    "optimizer.name": "adamw",
    "optimizer.beta2": 0.95,
    "optimizer.weight_decay": 0.2,
    "optimizer.schedule": "cosine",
    "optimizer.averaging": 0.2,
    "optimizer.warmup": 0.05,
    "train.stop_rise": 0.1,
}

_FEWEST_ROWS_FOR_FOLDS = 30
_TINY_ROWS = 600  # under this, a regression needs all the regularization that it can get
_SMALL_ROWS = 4500  # under this, more folds cost little, and a smaller network does as well
_HUGE_ROWS = 200_000  # from here on, one network and one validation set are enough
_MOST_BIN_INPUTS = 1000  # the first layer's work grows with them
_MOST_BIN_VALUES = 50_000_000  # over all the rows: 200 MB, and a second or so to work out


class TableSize(NamedTuple):
    """What the recipe depends on."""

    rows: int = 2000
    columns: int = 10  # that may become inputs
    numbers: int = 10  # how many of those hold numbers
    classifies: bool = False


def recipe(size: TableSize, chosen: Collection[str] = ()) -> dict[str, Any]:
    """Return the recipe as changes by dotted key, to suit the keys that the user has `chosen`."""
    rows = max(size.rows, 1)
    small, huge = rows < _SMALL_ROWS, rows >= _HUGE_ROWS
    folds = 10 if small else 5
    if huge or rows < _FEWEST_ROWS_FOR_FOLDS or "data.validation" in chosen:
        folds = 1
    width = 192 if huge else 64 if small else 96
    batch_size = 512 if huge else 256 if rows >= 30_000 else 128
    # Early stopping needs several steps in an epoch, or it takes the first swings for a rise.
    batch_size = min(batch_size, max(16, rows // 10))
    steps = 34 * math.sqrt(rows)
    # Dropout biases a regression, which matters more as more rows make the other errors smaller.
    dropout = round(min(0.15, max(0.05, 4 / math.sqrt(rows))), 2)
    # Each input's weights move by about the rate, so many inputs add up to larger steps.
    rate = min(0.03, max(0.008, 0.6 / max(size.columns, 1)))
    if size.classifies:  # labels say less than numbers do, so they are memorised sooner
        steps, dropout = min(steps, max(200, 0.3 * rows)), 0.1
    elif rows >= _TINY_ROWS:  # it trains for longer, and gains from a lower rate's weaker decay
        rate *= 0.6
    epochs = min(150, math.ceil(steps / max(1, 0.8 * rows // batch_size)))

    sized = {
        "data.folds": folds,
        "data.bins": _bins(size),
        "model.hidden": [width] * 3,
        "model.dropout": 0.0 if huge else dropout,
        "optimizer.lr": 0.008 if huge else _rounded(rate),
        "optimizer.input_l1": _rounded(6 / rows),
        "train.batch_size": batch_size,
        "train.epochs": epochs,
        "train.patience": max(5, epochs // 2),
    }
    if "optimizer.name" in chosen:  # any optimizer but AdamW would be crippled by so much decay
        sized["optimizer.weight_decay"] = 0.0
    return RECIPE | sized


def _bins(size: TableSize) -> int:
    numbers = max(size.numbers, 1)
    wanted = 24 if size.rows < _SMALL_ROWS else 48
    affordable = min(_MOST_BIN_INPUTS // numbers, _MOST_BIN_VALUES // (numbers * size.rows + 1))
    # With few rows for each column, bins only give the network more to memorise with.
    return min(wanted, affordable) if affordable >= 4 and size.rows >= 11 * numbers else 0


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
