"""The conditions that make up a lesson's goal, such as `accuracy >= 97%`.

A condition is a name, a comparison and a value. It is parsed as data, and never evaluated as code.
`mlplab.lessons.goals` measures a run against it.
"""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from mlplab.errors import InputError, did_you_mean
from mlplab.model.activations import ALIASES
from mlplab.settings.edit import parse_value, require_key
from mlplab.settings.keys import keys
from mlplab.settings.schema import Settings

# Those of the rules. Experiments are left out, since a teacher could not check them again.
FINDING_CODES = (
    "exploding_gradients",
    "non_finite",
    "diverging",
    "identical_units",
    "saturated_units",
    "vanishing_gradients",
    "dead_units",
    "oscillation",
    "overfitting",
    "underfitting",
    "no_signal",
    "target_leak",
    "majority_class",
    "validation_ahead",
    "unscaled_data",
    "linear_stack",
    "unusual_setting",
    "weak_features",
)


class Measure(NamedTuple):
    """Something about an ended run that a condition can name."""

    title: str
    is_share: bool = False  # from 0 to 1, and shown as a percentage
    choices: tuple[str, ...] = ()  # for one that is a word, and not a number


MEASURES = {
    "accuracy": Measure("accuracy", is_share=True),
    "r2": Measure("R²"),
    "val_loss": Measure("validation loss"),
    "balanced_accuracy": Measure("balanced accuracy", is_share=True),
    "auc": Measure("AUC"),
    "f1": Measure("F1"),
    "rmse": Measure("RMSE"),
    "mae": Measure("MAE"),
    "train_loss": Measure("training loss"),
    "gap": Measure("gap between the losses"),
    "last_lr": Measure("last learning rate"),
    "dead_units": Measure("dead units", is_share=True),
    "epochs": Measure("epochs trained"),
    "parameters": Measure("parameters"),
    "layers": Measure("hidden layers"),
    "units": Measure("hidden units"),
    "status": Measure("status", choices=("finished", "diverged")),
    "finding": Measure("finding", choices=("none", *FINDING_CODES)),
}

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
_FORM = re.compile(r"([\w.]+) ?(<=|>=|==|!=|[<>=≤≥≠]| has ) ?([^<>= ].*)")
PER_LAYER = ("model.activation", "model.dropout")
_PATHS = ("data.source", "data.test_file")
_LONGEST = 200  # characters


@dataclass(frozen=True)
class Condition:
    """One comparison of a measure or a setting with a value."""

    name: str  # a key of MEASURES, or a setting's dotted key
    comparison: str  # =, !=, <, <=, >, >= or has
    value: Any

    @property
    def is_setting(self) -> bool:
        """Whether it is about a setting, and so can be checked before any training."""
        return self.name not in MEASURES

    def accepts(self, found: Any) -> bool:
        """Whether a value meets the condition. A list meets an ordering if every item does."""
        if self.comparison == "has":
            return self.value in (found if isinstance(found, list) else [found])
        items = found if isinstance(found, list) else [found]
        if compare := _ORDERINGS.get(self.comparison):
            numbers = all(isinstance(item, int | float) for item in items)
            return bool(items) and numbers and all(compare(item, self.value) for item in items)
        if self.name in PER_LAYER and not isinstance(self.value, list):
            wanted = self.comparison == "="
            return bool(items) and all((item == self.value) == wanted for item in items)
        return bool(found == self.value) == (self.comparison == "=")


def comparable(settings: Settings) -> dict[str, Any]:
    """Return the settings by dotted key, in the form in which lessons compare them.

    Activations and dropouts are listed for each layer, however they were written. A table goes by
    its file's name, since its folder differs from one machine to the next.
    """
    layers = settings.model.layers
    values = settings.flat()
    values["model.activation"] = [layer.activation for layer in layers]
    values["model.dropout"] = [layer.dropout for layer in layers]
    return values | {key: _file_name(values[key]) for key in _PATHS}


def parse_condition(text: str) -> Condition:
    """Parse `NAME COMPARISON VALUE`. Raises InputError, with the cause, if it makes no sense."""
    form = _FORM.fullmatch(" ".join(text.split())) if len(text) <= _LONGEST else None
    if not form:
        raise InputError(
            'A condition is a name, one of = != < <= > >= has, and a value, as in "accuracy >= 95%"'
            ' or "model.activation = relu".'
        )
    name, comparison, value = form[1].lower(), form[2].strip(), form[3]
    comparison = _SPELLINGS.get(comparison, comparison)
    if re.search(r"[<>=≤≥≠]", value):
        raise InputError('Give each condition its own quotes, as in ["layers = 1", "units <= 4"].')
    if name in MEASURES:
        return Condition(name, comparison, _measure_value(name, comparison, value))
    if "." not in name:
        settings = [key for key in keys() if key.endswith(f".{name}")]
        hint = f" Did you mean {settings[0]}?" if settings else did_you_mean(name, MEASURES)
        raise InputError(
            f"{name} is not something that mlplab measures.{hint} A goal can name any setting, or:"
            f" {', '.join(MEASURES)}."
        )
    require_key(name)
    return Condition(name, comparison, _setting_value(name, comparison, value))


def _measure_value(name: str, comparison: str, text: str) -> str | float:
    measure = MEASURES[name]
    if measure.choices:
        word = text.strip("'\"").lower()
        if comparison not in ("=", "!="):
            raise InputError(f"{name} is compared with = or !=.")
        if word not in measure.choices:
            hint = did_you_mean(word, measure.choices)
            raise InputError(
                f"{name} cannot be {word}.{hint} Allowed: {', '.join(measure.choices)}."
            )
        return word
    if comparison == "has":
        raise InputError(f"{name} is a number, and has is for lists.")
    value = _number(text)
    if measure.is_share and not 0 <= value <= 1:
        raise InputError(f"{name} is from 0 to 1, or from 0% to 100%, so it cannot be {text}.")
    return value


def _setting_value(key: str, comparison: str, text: str) -> Any:
    setting = keys()[key]
    if comparison in _ORDERINGS:
        if not setting.types & {"integer", "number"} and key != "model.hidden":
            raise InputError(f"{key} is not a number, so it is compared with = or !=.")
        return _number(text)
    if comparison == "has" and "array" not in setting.types:
        raise InputError(f"{key} is not a list, so it is compared with = or !=.")
    try:
        adapter = _adapter(key)
        value = adapter.dump_python(adapter.validate_python(parse_value(key, text)), mode="json")
    except ValidationError:
        hint = did_you_mean(text, setting.choices)
        raise InputError(f"{key} cannot be {text}.{hint} Allowed: {setting.allowed}.") from None
    if key == "model.activation":
        names = [ALIASES.get(name, name) for name in (value if type(value) is list else [value])]
        value = names if type(value) is list else names[0]
    if comparison == "has" and isinstance(value, list):
        if len(value) != 1:
            raise InputError("has takes one value. Write a condition for each.")
        return value[0]
    return _file_name(value) if key in _PATHS else value


@cache
def _adapter(key: str) -> TypeAdapter[Any]:
    """Return a check of one setting alone, since a goal does not say what the others will be."""
    section, name = key.split(".")
    field = type(getattr(Settings(), section)).model_fields[name]
    return TypeAdapter(Annotated[field.annotation, *field.metadata])  # type: ignore[arg-type]


def _number(text: str) -> float:
    text = text.replace("−", "-")
    try:
        # By the exponent, since 97.3 / 100 is not quite 0.973.
        value = float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{text} is not a number. Write it as 0.95, 95%, 1e-3 or 2000.")
    return value


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]
