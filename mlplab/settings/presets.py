"""Preset files: the ones that ship with mlplab, the user's own, and any given by path."""

import math
import re
import tomllib
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mlplab.errors import InputError, did_you_mean
from mlplab.settings.edit import change
from mlplab.settings.lesson_steps import SHARED_KEYS, Step, read_steps
from mlplab.settings.recipe import TableSize, recipe
from mlplab.settings.schema import (
    GENERATED_SOURCES,
    IMAGE_SOURCES,
    TABLE_SUFFIXES,
    Settings,
    names_a_table,
)
from mlplab.settings.sweep_plan import Plan, plan_table, read_plan
from mlplab.storage import home, private_folder, typed_path, write_atomically

MAX_PRESET_BYTES = 1_000_000
_PACKAGE = Path(__file__).parent.parent
# A wheel carries the presets inside the package; a checkout has them beside it.
BUILT_IN = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "presets"


@dataclass(frozen=True)
class Lesson:
    """A preset's place in a course, and what it tells the learner. All of it is optional."""

    chapter: str = ""
    order: float = math.inf
    watch: str = ""
    attempt: str = ""  # `try` in the file
    steps: tuple[Step, ...] = ()
    start: Settings = field(default=Settings(), compare=False)  # the file's, before any --set

    def as_keys(self) -> dict[str, Any]:
        """Return the fields that are set, under the keys that a preset file uses."""
        keys = {
            "chapter": self.chapter,
            "order": self.order,
            "watch": self.watch,
            "try": self.attempt,
            "step": [step.table for step in self.steps],
        }
        return {key: value for key, value in keys.items() if value not in ("", math.inf, [])}


@dataclass(frozen=True)
class Preset:
    """Named settings, with an optional sweep and lesson."""

    name: str
    description: str
    settings: Settings
    path: Path | None = None
    sweep: Plan | None = None
    lesson: Lesson = Lesson()
    course_folder: Path | None = None  # if it was opened as one of a folder of lessons


def preset_paths() -> dict[str, Path]:
    """Return each preset's file by name. The user's own hide built-in ones of that name."""
    folders = (BUILT_IN, home() / "presets")
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def course(folder: Path | None = None) -> dict[str, Preset | InputError]:
    """Return every preset, or why it cannot be read: the user's own first, then by `order`.

    The lessons of a `folder` come before them all, and hide others of their names.
    """
    first = lessons_in(folder) if folder else {}
    return first | _in_order({n: path for n, path in preset_paths().items() if n not in first})


def lessons_in(folder: Path) -> dict[str, Preset | InputError]:
    """Return the presets in a folder by `order`, each one or why it cannot be read."""
    files = (path for path in folder.iterdir() if path.suffix.lower() == ".toml")
    # Hidden files are an editor's, or the ._ companions that macOS puts in an archive.
    found = _in_order({path.stem: path for path in files if not path.name.startswith(".")})
    return {
        name: replace(preset, course_folder=folder) if isinstance(preset, Preset) else preset
        for name, preset in found.items()
    }


def _in_order(paths: dict[str, Path]) -> dict[str, Preset | InputError]:
    found: dict[str, Preset | InputError] = {}
    places = {}
    for name, path in paths.items():
        try:
            found[name] = preset = read_preset(path)
            lesson = preset.lesson
        except InputError as error:
            found[name], lesson = error, Lesson()
        by_number = re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)  # week2, then week10
        places[name] = path.parent == BUILT_IN, lesson.order, lesson.chapter, by_number
    return {name: found[name] for name in sorted(found, key=lambda name: places[name])}


def find_preset(name_or_path: str) -> Preset:
    """Return the preset for a name, a preset file or a table file."""
    known = preset_paths()
    path = typed_path(name_or_path)
    if name_or_path in known and not (path.suffix == ".toml" and path.is_file()):
        return read_preset(known[name_or_path])
    if names_a_table(name_or_path):
        return table_preset(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it, or open it with `mlplab {path}`.")
    if path.exists():
        return _preset_file(path)
    if name_or_path in (*GENERATED_SOURCES, *IMAGE_SOURCES):
        raise InputError(
            f"{name_or_path} is a data source, not a preset. Name a preset, and add"
            f" --set data.source={name_or_path}."
        )
    raise InputError(
        f"{name_or_path} is neither a file nor a preset.{did_you_mean(path.stem, known)}"
        " `mlplab presets` lists the presets."
    )


def _preset_file(path: Path) -> Preset:
    """Read a preset with any suffix. A file that is not TOML was probably meant as a table."""
    if path.is_file() and path.suffix.lower() != ".toml":
        try:
            _read_toml(path)
        except InputError as error:
            raise InputError(
                f"mlplab reads no tables from {path.suffix or 'such'} files. A table's name ends in"
                f" one of {', '.join(TABLE_SUFFIXES)}. Nor is this a preset: {error}"
            ) from None
    return read_preset(path)


def table_preset(path: Path) -> Preset:
    """Return the recipe for a table of a typical size. `api.choose_preset` sizes it to this one."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.", "data.source")
    values = recipe(TableSize()) | {"data.source": str(path.absolute())}
    return Preset(path.stem, f"A network for {path.name}.", change(Settings(), values))


def read_preset(path: Path) -> Preset:
    """Read and validate a preset file. Paths in it are relative to its folder."""
    return parse_preset(_read_toml(path), path)


def parse_preset(document: dict[str, Any], path: Path) -> Preset:
    """Validate the content of a preset file. `path` is for messages, and nothing is read."""
    document = dict(document)
    name, description = document.pop("name", path.stem), document.pop("description", "")
    if not isinstance(name, str) or not isinstance(description, str):
        raise InputError(f"{path}: name and description must be text in quotes.")
    lesson = _take_lesson(document, path)
    _reject_misplaced_lesson_keys(document, path)
    tables = document.pop("step", [])
    shared = {key: document.pop(key) for key in SHARED_KEYS if key in document}
    sweep = document.pop("sweep") if isinstance(document.get("sweep"), dict) else None
    settings = change(Settings(), anchored(dotted(document), path.parent), str(path))
    try:
        plan = None if sweep is None else anchored_plan(read_plan(dotted(sweep)), path.parent)
    except InputError as error:
        raise InputError(f"{path}, in [sweep]: {error}", error.key) from None
    try:
        steps = read_steps(tables, shared, settings, lambda one: anchored(dotted(one), path.parent))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    lesson = replace(lesson, steps=steps, start=settings)
    return Preset(name, description.strip(), settings, path, plan, lesson)


def anchored_plan(plan: Plan, base: Path) -> Plan:
    """Return a sweep's plan with the paths among its values made absolute from `base`."""
    over = {
        key: [anchored({key: value}, base)[key] for value in axis]
        if isinstance(axis, list)
        else axis
        for key, axis in plan.over.items()
    }
    return replace(plan, over=over)


def anchored(values: dict[str, Any], base: Path) -> dict[str, Any]:
    """Return the values with paths made absolute, so that they work from any folder."""
    return values | {
        key: str((base / typed_path(path)).absolute())
        for key, path in values.items()
        if (key in ("data.folder", "data.test_file") and path and isinstance(path, str))
        or (key == "data.source" and names_a_table(path))
    }


def dotted(document: dict[str, Any]) -> dict[str, Any]:
    """Return the values of a TOML document under dotted keys."""
    values: dict[str, Any] = {}
    for key, value in document.items():
        if isinstance(value, dict):
            values |= {f"{key}.{inner}": item for inner, item in dotted(value).items()}
        else:
            values[key] = value
    return values


def require_preset_name(name: str) -> None:
    """Raise InputError unless the name is safe as a file's name."""
    if not re.fullmatch(r"\w[\w .-]{0,59}", name):
        raise InputError(
            "A preset's name is up to 60 letters, digits, spaces, dots, dashes or underscores."
        )


def save_preset(preset: Preset, overwrite: bool = False) -> Path:
    """Add to the user's presets. Raises FileExistsError rather than replace one unasked."""
    require_preset_name(preset.name)
    path = private_folder("presets") / f"{preset.name}.toml"
    if path.exists() and not overwrite:
        raise FileExistsError(path)
    parse_preset(preset_document(preset), path)  # a lesson's steps may not suit its new settings
    write_atomically(path, preset_text(preset).encode())
    return path


def preset_text(preset: Preset) -> str:
    """Return a preset as TOML."""
    import tomlkit  # only writing needs it, and it is slow to load

    return tomlkit.dumps(preset_document(preset))


def preset_document(preset: Preset) -> dict[str, Any]:
    """Return the content of a preset's file. Defaults are in it too, in case they ever change."""
    sections = preset.settings.model_dump(mode="json", exclude_none=True)
    del sections["data"]["rules"]  # earlier rules are for stored runs alone
    if preset.sweep:
        sections["sweep"] = plan_table(preset.sweep)
    words = {"name": preset.name, "description": preset.description, **preset.lesson.as_keys()}
    return words | sections


def _reject_misplaced_lesson_keys(document: dict[str, Any], path: Path) -> None:
    """Refuse a misspelt [[step]] or a misplaced lock, which would read as unknown settings."""
    for key, value in document.items():
        if key != "step" and key.lower() in ("step", "steps"):
            raise InputError(f"{path}: each step begins with the line [[step]], not [[{key}]].")
        if isinstance(value, dict) and (inner := [name for name in SHARED_KEYS if name in value]):
            raise InputError(
                f"{path}: {inner[0]} is under [{key}]. It goes above the first [section], or in a"
                " [[step]]."
            )


def _take_lesson(document: dict[str, Any], path: Path) -> Lesson:
    chapter, watch, attempt = (document.pop(key, "") for key in ("chapter", "watch", "try"))
    if not all(isinstance(words, str) for words in (chapter, watch, attempt)):
        raise InputError(f"{path}: chapter, watch and try must be text in quotes.")
    order = document.pop("order", math.inf)
    if type(order) not in (int, float) or (isinstance(order, float) and math.isnan(order)):
        raise InputError(f"{path}: order must be a number, such as 1 or 2.5, with no quotes.")
    return Lesson(chapter.strip(), order, watch.strip(), attempt.strip())


def _read_toml(path: Path) -> dict[str, Any]:
    text = ""
    try:
        if path.stat().st_size > MAX_PRESET_BYTES:
            raise InputError(f"{path} is over {MAX_PRESET_BYTES:,} bytes, too large for a preset.")
        text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
        repr(dotted(document))  # tomllib allows deeper tables and longer numbers than Python shows
        return document
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_advice(text, error)}") from None


def _advice(text: str, error: Exception) -> str:
    """Return advice on a syntax error, naming any look-alike character that was pasted in."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if found and not found.isascii():
        name = unicodedata.name(found, "character").lower()
        return f"There is a {name} there, where TOML needs a plain space, quote or letter."
    return 'Lines look like lr = 0.01 or name = "adam".'
