"""Changes made while a run trains. They are kept in `train.changes`, so a repeat replays them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mlplab.errors import InputError
from mlplab.settings.edit import after_change, change, format_value, planned_changes
from mlplab.settings.schema import Settings


class SteeringChange(NamedTuple):
    """One change of a setting during a run."""

    step: int  # it takes effect once this many steps are done
    assignment: str  # as in `optimizer.lr=0.01`
    settings: Settings  # all that hold from then on


def steering_changes(settings: Settings) -> list[SteeringChange]:
    """Return the changes in the order in which they happen."""
    result = []
    planned = planned_changes(settings)
    settings = change(settings, {"train.changes": []}) if planned else settings
    for step, assignment in planned:
        settings = after_change(settings, assignment)
        result.append(SteeringChange(step, assignment, settings))
    return result


def settings_at(settings: Settings, step: float) -> Settings:
    """Return the settings once `step` steps are done. Infinity gives the final ones."""
    applied = [one.settings for one in steering_changes(settings) if one.step <= step]
    return applied[-1] if applied else settings


def with_change(settings: Settings, step: int, changes: Mapping[str, Any]) -> Settings:
    """Return the settings with these changes added to `train.changes`, if there is room."""
    entries = [f"{step}:{key}={format_value(value)}" for key, value in changes.items()]
    try:
        return change(settings, {"train.changes": [*settings.train.changes, *entries]})
    except InputError as error:
        raise InputError(f"The run cannot take this change. {error}", error.key) from None
