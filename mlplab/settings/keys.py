"""The schema as a flat catalogue, for forms, error messages and the reference page."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from mlplab.settings.schema import TRAITS, Settings

JsonSchema = dict[str, Any]

_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


@dataclass(frozen=True)
class Key:
    """The description of one setting: its default, help and allowed values."""

    name: str  # dotted, as in `optimizer.lr`
    label: str  # for people, as in `learning rate`
    default: Any
    help: str
    usual: str
    allowed: str  # in words
    types: frozenset[str]  # JSON Schema's names: integer, number, string, boolean, array, null
    choices: tuple[str, ...]
    log: bool


@cache
def keys() -> dict[str, Key]:
    """Return every setting's description, by dotted key."""
    sections = Settings.model_json_schema()["$defs"]
    catalogue = {}
    for name, default in Settings().flat().items():
        section, field = name.split(".")
        schema = sections[f"{section.title()}Settings"]["properties"][field]
        forms = schema.get("anyOf", [schema])
        words = [word for form in forms for word in _choices(form.get("items", form))]
        catalogue[name] = Key(
            name=name,
            label=TRAITS[name].label or field.replace("_", " "),
            default=default,
            help=schema["description"],
            usual=TRAITS[name].usual,
            allowed="; or ".join(_in_words(form, forms[0]) for form in forms),
            types=frozenset(form["type"] for form in forms),
            choices=tuple(dict.fromkeys(words)),
            log=TRAITS[name].log,
        )
    return catalogue


def _choices(form: JsonSchema) -> list[str]:
    words: list[str] = form.get("enum") or form.get("examples") or []
    return [form["const"]] if "const" in form else words


def _in_words(form: JsonSchema, first: JsonSchema | None = None) -> str:
    if _choices(form):
        return ", ".join(_choices(form))
    match form["type"]:
        case "array" if form["items"] == first:
            return "a list of those"
        case "array":
            most = f" of at most {form['maxItems']}" if "maxItems" in form else ""
            return f"a list{most}, each: {_in_words(form['items'])}"
        case "integer" | "number":
            noun = "a whole number" if form["type"] == "integer" else "a number"
            bounds = [
                f"{say} {form[bound]:,.0f}" for bound, say in _BOUNDS.items() if bound in form
            ]
            return f"{noun}, {' and '.join(bounds)}" if bounds else noun
        case "boolean":
            return "true or false"
        case "null":
            return "none"
        case _:
            return str(form["title"]) if "pattern" in form else "text"
