"""Changing settings by dotted key, with a clear message for each kind of mistake."""

import json
import sys
import tomllib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from mlplab.errors import InputError, did_you_mean
from mlplab.settings.keys import keys
from mlplab.settings.schema import STEERABLE, Settings

_DEFAULTS = Settings().flat()


def change(settings: Settings, changes: Mapping[str, Any], origin: str = "") -> Settings:
    """Return a validated copy with changes. `origin`, a file or option, opens any error message."""
    try:
        _require_storable(changes)
        _reject_subnormal_numbers(changes)
        return _validated(settings.flat() | dict(changes))
    except InputError as error:
        raise InputError(f"{origin}: {error}" if origin else str(error), error.key) from None


def steered(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """Return a copy like `change`, but refuse keys that cannot change during a run."""
    if fixed := [key for key in changes if key not in STEERABLE]:
        allowed = ", ".join(STEERABLE)
        raise InputError(f"{fixed[0]} cannot change during a run. These can: {allowed}.", fixed[0])
    return change(settings, changes)


@lru_cache(maxsize=1024)  # each new change to a run is checked along with all those before it
def after_change(settings: Settings, assignment: str) -> Settings:
    """Return the settings after one `KEY=VALUE` change during a run."""
    return steered(settings, parse_assignments([assignment]))


def planned_changes(settings: Settings) -> list[tuple[int, str]]:
    """Return the steps and assignments of `train.changes`, in order of step."""
    entries = (entry.split(":", 1) for entry in settings.train.changes)
    return sorted(((int(step), text.strip()) for step, text in entries), key=lambda pair: pair[0])


def require_key(key: str) -> None:
    """Raise InputError, with a suggestion, unless this dotted key is a setting."""
    if key not in keys():
        raise _unknown_key(key)


def differences(before: Settings, after: Settings) -> dict[str, tuple[Any, Any]]:
    """Return the old and new value of each setting that differs."""
    old, new = before.flat(), after.flat()
    return {key: (old[key], new[key]) for key in old if old[key] != new[key]}


def changes_between(before: Settings, after: Settings) -> dict[str, Any]:
    """Return the changes that turn the first settings into the second."""
    return {key: new for key, (_, new) in differences(before, after).items()}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Return the changes that `KEY=VALUE` arguments ask for."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment} should be KEY=VALUE, as in optimizer.lr=0.01.")
        changes[key.strip()] = parse_value(key.strip(), text)
    return changes


def parse_value(key: str, text: str) -> Any:
    """Parse what was typed for a setting: a TOML value, a bare word, or a list of bare words."""
    types = keys()[key].types if key in keys() else frozenset()
    text = text.strip()
    if "null" in types and text.lower() in ("", "none"):
        return None
    if types == {"string"} and not text.startswith(('"', "'")):
        return text
    value = _toml_or_word(text)
    if "array" in types and value == text and (not text or "," in text or text[0] == "["):
        return [_toml_or_word(item.strip()) for item in text.strip("[]").split(",") if item.strip()]
    return value


def format_value(value: Any) -> str:
    """Return a value as text that `parse_value` reads back."""
    if isinstance(value, list | tuple):
        return json.dumps(list(value), ensure_ascii=False)
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    return str(value)


def _toml_or_word(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        pass
    try:
        return float(text)  # TOML wants a digit before the point, and people type .5
    except ValueError:
        return {"true": True, "false": False}.get(text.lower(), text)


def _require_storable(changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        try:
            json.dumps(value, ensure_ascii=False, default=str).encode()
        except ValueError:
            raise InputError(
                f"{key} is too long a number, or text that is not UTF-8.", key
            ) from None


def _reject_subnormal_numbers(changes: Mapping[str, Any]) -> None:
    """Refuse subnormal numbers, which the worker flushes to zero for speed."""
    for key, value in changes.items():
        for number in value if isinstance(value, list | tuple) else [value]:
            if isinstance(number, float) and 0 < abs(number) < sys.float_info.min:
                raise InputError(
                    f"{key} cannot be {number}, which would count as 0 in training. The smallest"
                    " number above 0 is about 2.3e-308.",
                    key,
                )


def _validated(flat: Mapping[str, Any]) -> Settings:
    sections: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        if key not in _DEFAULTS:
            raise _unknown_key(key)
        section, name = key.split(".")
        # TOML has no null, so a file switches such a setting off with the word.
        unset = _DEFAULTS[key] is None and value == "none"
        sections.setdefault(section, {})[name] = None if unset else value
    try:
        settings = Settings.model_validate(sections)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"][:2]))
        raise _bad_value(key, flat[key]) from None
    if planned := planned_changes(settings):
        stage = change(settings, {"train.changes": []})
        try:
            for _, assignment in planned:
                stage = after_change(stage, assignment)
        except InputError as error:
            raise InputError(f"train.changes: {error}", "train.changes") from None
    return settings


def _unknown_key(key: str) -> InputError:
    section, _, name = key.rpartition(".")
    same_name = [known for known in keys() if known.endswith(f".{name.lower()}")]
    # A short name's help opens by spelling it out, which leads from learning_rate to lr.
    spelt_out = name.lower().replace("_", " ") + ":"
    meant = [known.name for known in keys().values() if known.help.lower().startswith(spelt_out)]
    close = same_name or meant
    hint = f" Did you mean {' or '.join(close)}?" if close else did_you_mean(key, keys())
    siblings = [known.split(".")[1] for known in keys() if known.startswith(f"{section}.")]
    allowed = f"[{section}] has" if siblings else "The sections are"
    names = ", ".join(siblings or Settings.model_fields)
    return InputError(f"{key} is not a setting.{hint} {allowed}: {names}.", key)


def _bad_value(key: str, value: Any) -> InputError:
    choices = keys()[key].choices
    words = value if isinstance(value, list) else [value]
    wrong = [word for word in words if isinstance(word, str) and word.lower() not in choices]
    hint = did_you_mean(wrong[0], choices) if wrong else ""
    shown = json.dumps(value, ensure_ascii=False, default=str)
    shown = shown if len(shown) <= 60 else f"{shown[:60]}…"
    return InputError(f"{key} cannot be {shown}.{hint} Allowed: {keys()[key].allowed}.", key)
