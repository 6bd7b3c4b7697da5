"""What a setting is declared with: the types of its values, and its traits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

T = TypeVar("T")


def _lowercase(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _as_name(value: object) -> object:
    """Turn a whole number into text: a column may be called 2024, which TOML reads as a number."""
    return str(value) if type(value) is int else value


def _as_word(value: object) -> object:
    """Turn what TOML reads as a number or a boolean, such as -999 or true, back into text."""
    return str(value).lower() if isinstance(value, int | float) else value


# Strict, because pydantic would otherwise take `true` for 1 and `inf` for a rate.
Whole = Annotated[int, Field(strict=True)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Share = Annotated[Number, Field(ge=0, lt=1)]
Seed = Annotated[Whole, Field(ge=0, le=2**32 - 1)]
Choice = Annotated[T, BeforeValidator(_lowercase)]
ListOf = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
Name = Annotated[str, BeforeValidator(_as_name)]
Word = Annotated[T, BeforeValidator(_as_word)]

Values = Mapping[str, Any]  # every setting, under its dotted key


@dataclass(frozen=True)
class Traits:
    """What the rest of mlplab needs to know about a setting, beyond its allowed values."""

    label: str  # in the form, if its key would not do
    synonyms: str  # other names that a search finds it by, with commas between
    basic: bool  # whether the form shows it from the start
    usual: str  # the range to suggest, in words
    log: bool  # whether it is searched by factors, and not by steps
    steerable: bool  # whether it can change while a run trains
    stackable: bool  # whether networks that train as one stack may differ in it
    changes_split: bool  # whether it decides which examples a run is scored on
    applies: Callable[[Values], bool]  # whether it has any effect beside these other values


def setting(
    default: object,
    help: str,
    *,
    label: str = "",
    synonyms: str = "",
    basic: bool = False,
    usual: str = "",
    log: bool = False,
    steerable: bool = False,
    stackable: bool = False,
    changes_split: bool = False,
    applies: Callable[[Values], bool] = lambda values: True,
    **bounds: Any,
) -> Any:
    """Declare a setting with its `Traits`. The `bounds` are arguments of pydantic's `Field`."""
    field: Any = Field(default, description=help, **bounds)
    field.metadata.append(
        Traits(label, synonyms, basic, usual, log, steerable, stackable, changes_split, applies)
    )
    return field


class Section(BaseModel):
    """A group of settings, as one table of a preset holds them. It cannot be changed."""

    model_config = ConfigDict(frozen=True, extra="forbid")
