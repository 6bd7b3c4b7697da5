"""Changes made while a run trains. They are kept in `train.changes`, so a repeat replays them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mlplab.errors import InputError
from mlplab.settings.edit import change, format_value, parse_assignments
from mlplab.settings.schema import Settings

STEERABLE = (
    "optimizer.lr",
    "optimizer.weight_decay",
    "model.dropout",
    "train.epochs",
    "train.patience",
)


class Turn(NamedTuple):
    step: int  # it takes effect once this many steps are done
    assignment: str  # as in `optimizer.lr=0.01`
    settings: Settings  # all that hold from then on


def turns(settings: Settings) -> list[Turn]:
    """The changes in the order in which they happen."""
    result = []
    entries = [entry.split(":", 1) for entry in settings.train.changes]
    for step, assignment in sorted(entries, key=lambda entry: int(entry[0])):
        try:
            settings = steered(settings, parse_assignments([assignment]))
        except InputError as error:
            raise InputError(f"train.changes: {error}", "train.changes") from None
        result.append(Turn(int(step), assignment.strip(), settings))
    return result


def settings_at(settings: Settings, step: float) -> Settings:
    """What holds once `step` steps are done. At infinity, what the run ends with."""
    return [settings, *(turn.settings for turn in turns(settings) if turn.step <= step)][-1]


def steered(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    if fixed := [key for key in changes if key not in STEERABLE]:
        allowed = ", ".join(STEERABLE)
        raise InputError(f"{fixed[0]} cannot change during a run. These can: {allowed}.", fixed[0])
    return change(settings, changes)


def with_turn(settings: Settings, step: int, changes: Mapping[str, Any]) -> Settings:
    entries = [f"{step}:{key}={format_value(value)}" for key, value in changes.items()]
    return change(settings, {"train.changes": [*settings.train.changes, *entries]})
