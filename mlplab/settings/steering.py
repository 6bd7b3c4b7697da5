"""Changes made while a run trains. They are kept in `train.changes`, so a repeat replays them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mlplab.errors import InputError
from mlplab.settings.edit import after_change, change, format_value, planned_changes
from mlplab.settings.schema import Settings


class SteeringChange(NamedTuple):
    step: int  # it takes effect once this many steps are done
    assignment: str  # as in `optimizer.lr=0.01`
    settings: Settings  # all that hold from then on


def steering_changes(settings: Settings) -> list[SteeringChange]:
    """The changes in the order in which they happen."""
    result = []
    planned = planned_changes(settings)
    settings = change(settings, {"train.changes": []}) if planned else settings
    for step, assignment in planned:
        settings = after_change(settings, assignment)
        result.append(SteeringChange(step, assignment, settings))
    return result


def settings_at(settings: Settings, step: float) -> Settings:
    """What holds once `step` steps are done. At infinity, what the run ends with."""
    return [settings, *(turn.settings for turn in steering_changes(settings) if turn.step <= step)][
        -1
    ]


def with_change(settings: Settings, step: int, changes: Mapping[str, Any]) -> Settings:
    """Return the settings with these changes added to `train.changes`, if there is room."""
    entries = [f"{step}:{key}={format_value(value)}" for key, value in changes.items()]
    try:
        return change(settings, {"train.changes": [*settings.train.changes, *entries]})
    except InputError as error:
        raise InputError(f"The run cannot take this change. {error}", error.key) from None
