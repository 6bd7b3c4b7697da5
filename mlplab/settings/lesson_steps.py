"""The steps of a lesson: the `[[step]]` tables of a preset file, and what each may hold."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mlplab.errors import InputError, did_you_mean
from mlplab.settings.conditions import PER_LAYER, Condition, comparable, parse_condition
from mlplab.settings.edit import change, require_key
from mlplab.settings.schema import TRAITS, Settings

MAX_STEPS = 50
MAX_SEEDS = 20
_MAX_ITEMS = 100  # in a list of conditions, choices or locks

# A step's text writes {key:train}, and the playground fills in the key that it has for that.
KEY_PLACEHOLDER = re.compile(r"\{key:\s*([^{}]{0,40})\}")
KEY_NAMES = (
    "train",
    "stop",
    "steer",
    "next_tab",
    "inspect",
    "backprop",
    "log_scale",
    "diagnosis",
    "remedy",
    "fix",
    "find_lr",
    "sweep",
    "history",
    "presets",
    "undo",
    "add_layer",
    "remove_layer",
    "commands",
    "help",
    "lesson",
    "lesson_menu",
)
TABS = (
    "Network",
    "Backprop",
    "Boundary",
    "Curves",
    "Weights",
    "Misclassified",
    "Confusion",
    "Importance",
)
SHARED_KEYS = ("lock", "unlock", "hide_diagnosis")  # these may also be given once, for every step
_STEP_KEYS = ("text", "goal", "seeds", "choices", "answer", "explanation", "set", "solution", "tab")
# These depend on the student's machine. Steering is checked by the settings that it changes.
_NEVER_LOCKED = ("data.folder", "train.device", "train.devices", "train.changes")
LOCKABLE = tuple(key for key in TRAITS if key not in _NEVER_LOCKED)

ReadChanges = Callable[[dict[str, Any]], dict[str, Any]]  # from a TOML table to dotted keys


@dataclass(frozen=True)
class Step:
    """One step of a lesson: a goal for a run to meet, or a question to answer."""

    number: int  # from 1
    text: str
    settings: Settings  # what it starts from, which gives the locked settings their values
    resets_form: bool = False  # whether the form takes `settings` when the step begins
    goal: tuple[Condition, ...] = ()
    seeds: int = 1  # how many runs must meet the goal, alike but for their seeds
    choices: tuple[str, ...] = ()
    answer: str = ""
    explanation: str = ""  # shown once the goal is met
    locked: tuple[str, ...] = ()
    hides_diagnosis: bool = False
    solution: Settings | None = None
    tab: str = ""
    table: dict[str, Any] = field(default_factory=dict, compare=False)  # as a file would hold it

    @cached_property
    def fixed(self) -> dict[str, Any]:
        """The values that a run must have to count: the locked ones, and the lesson's data."""
        free_data = any(condition.name == "data.source" for condition in self.goal)
        values = comparable(self.settings)
        return {key: values[key] for key in (*([] if free_data else ["data.source"]), *self.locked)}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what the step asks for. Rewording its text leaves it the same."""
        defaults = comparable(Settings())  # so that a new setting changes no fingerprint
        fixed = {key: value for key, value in self.fixed.items() if value != defaults[key]}
        asked = (self.number, self.goal, self.seeds, fixed, sorted(self.choices), self.answer)
        return hashlib.sha256(ascii(asked).encode()).hexdigest()[:16]

    def changed_keys(self, values: dict[str, Any]) -> list[str]:
        """Return the keys at which `comparable` settings depart from the fixed ones."""
        changed = []
        for key, fixed in self.fixed.items():
            found = values[key]
            if key in PER_LAYER and len(found) != len(fixed):
                # Layers were added or removed, which counts as a change to model.hidden.
                departs = bool(fixed) and not set(found) <= set(fixed)
            else:
                departs = found != fixed
            if departs:
                changed.append(key)
        return changed


def read_steps(
    tables: object, shared: dict[str, Any], settings: Settings, read_changes: ReadChanges
) -> tuple[Step, ...]:
    """Read a file's `[[step]]` tables. `shared` holds the keys that it gives for every step."""
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError("each step begins with the line [[step]], in two pairs of brackets.")
    if len(tables) > MAX_STEPS:
        raise InputError(f"a lesson has at most {MAX_STEPS} steps, and this has {len(tables):,}.")
    if shared and not tables:
        raise InputError(f"{next(iter(shared))} is for a lesson with steps. Add a [[step]].")
    _locked(shared)  # a mistake in these is no step's
    _flag(shared, "hide_diagnosis")
    steps: list[Step] = []
    for number, table in enumerate(tables, 1):
        try:
            start = steps[-1].settings if steps and "set" not in table else settings
            steps.append(_read_step(number, shared | table, start, read_changes))
        except InputError as error:
            raise InputError(f"step {number}: {error}") from None
    return tuple(steps)


def _read_step(
    number: int, table: dict[str, Any], settings: Settings, read_changes: ReadChanges
) -> Step:
    known = (*_STEP_KEYS, *SHARED_KEYS)
    if unknown := [key for key in table if key not in known]:
        raise InputError(
            f"{unknown[0]} is not a key of a step.{did_you_mean(unknown[0], known)} A step has:"
            f" {', '.join(known)}. Other keys go above the first [[step]] or [section]."
        )
    for key in ("set", "solution"):
        if key in table:
            if not isinstance(table[key], dict):
                raise InputError(f"{key} holds settings, as in {key} = {{ optimizer.lr = 0.1 }}.")
            table[key] = read_changes(table[key])
    settings = change(settings, table["set"], "set") if "set" in table else settings
    solution = change(settings, table["solution"], "solution") if "solution" in table else None
    choices, answer = _question(table)
    step = Step(
        number=number,
        text=_text(table, "text"),
        settings=settings,
        resets_form="set" in table,
        goal=tuple(map(_condition, _words(table, "goal"))),
        seeds=_seeds(table),
        choices=choices,
        answer=answer,
        explanation=_text(table, "explanation"),
        locked=_locked(table),
        hides_diagnosis=_flag(table, "hide_diagnosis"),
        solution=solution,
        tab=_tab(table),
        table=table,
    )
    _require_possible(step)
    return step


def _require_possible(step: Step) -> None:
    """Refuse a step that nobody could follow or finish."""
    if not step.text:
        raise InputError('it needs a text, as in text = "Train the network."')
    if bool(step.goal) == bool(step.choices):
        raise InputError(
            'it needs either a goal, as in goal = "accuracy >= 95%", or choices and an answer.'
        )
    if step.choices and (step.seeds > 1 or step.solution):
        raise InputError("seeds and solution go with a goal, and this step is a question.")
    if step.seeds > 1 and "train.seed" in step.locked:
        raise InputError('it asks for several seeds, but locks them. Add unlock = "train.seed".')
    for condition in step.goal:
        if condition.name in step.locked and not condition.accepts(step.fixed[condition.name]):
            raise InputError(f"its goal needs a change to {condition.name}, which it locks.")
    if step.solution and (keys := step.changed_keys(comparable(step.solution))):
        raise InputError(f"its solution changes {keys[0]}, which the step does not allow.")


def _condition(text: str) -> Condition:
    try:
        return parse_condition(text)
    except InputError as error:
        raise InputError(f'in the goal "{text[:60]}": {error}') from None


def _question(table: dict[str, Any]) -> tuple[tuple[str, ...], str]:
    choices, answers = _words(table, "choices"), _words(table, "answer")
    if not choices and not answers:
        return (), ""
    if len(set(choices)) < max(len(choices), 2) or not all(choices):
        raise InputError('choices must be two or more that differ, as in choices = ["Yes", "No"].')
    if len(answers) != 1 or answers[0] not in choices:
        hint = did_you_mean(answers[0], choices) if answers else ""
        raise InputError(f"answer must be one of the choices, written out as it is there.{hint}")
    return choices, answers[0]


def _locked(table: dict[str, Any]) -> tuple[str, ...]:
    locked = _setting_keys(table, "lock") - _setting_keys(table, "unlock")
    return tuple(key for key in LOCKABLE if key in locked)


def _setting_keys(table: dict[str, Any], list_name: str) -> set[str]:
    """Return the settings that a list names, one by one, by section, or as "all"."""
    found = set()
    for name in _words(table, list_name):
        members = {key for key in TRAITS if name in ("all", key, key.partition(".")[0])}
        if not members:
            try:
                require_key(name)
            except InputError as error:
                raise InputError(f"in {list_name}: {error}") from None
        found |= members
    return found


def _seeds(table: dict[str, Any]) -> int:
    seeds = table.get("seeds", 1)
    if type(seeds) is not int or not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"seeds must be a whole number from 1 to {MAX_SEEDS}.")
    return seeds


def _tab(table: dict[str, Any]) -> str:
    tab = _text(table, "tab").capitalize()
    if tab and tab not in TABS:
        raise InputError(f"there is no tab {tab}.{did_you_mean(tab, TABS)} Use: {', '.join(TABS)}.")
    return tab


def _flag(table: dict[str, Any], key: str) -> bool:
    if not isinstance(value := table.get(key, False), bool):
        raise InputError(f"{key} must be true or false, with no quotes.")
    return value


def _text(table: dict[str, Any], key: str) -> str:
    if not isinstance(text := table.get(key, ""), str):
        raise InputError(f"{key} must be text in quotes.")
    for name in KEY_PLACEHOLDER.findall(text):
        if name not in KEY_NAMES:
            raise InputError(
                f"in {key}: {{key:{name}}} names no action.{did_you_mean(name, KEY_NAMES)}"
                f" Allowed: {', '.join(KEY_NAMES)}."
            )
    return text.strip()


def _words(table: dict[str, Any], key: str) -> tuple[str, ...]:
    """Read a list of texts. One alone needs no brackets, and a number needs no quotes."""
    value = table.get(key, [])
    items = value if isinstance(value, list) else [value]
    if not all(type(item) in (str, int, float) for item in items):
        raise InputError(f'{key} must be text in quotes, or a list of texts as in ["a", "b"].')
    if len(items) > _MAX_ITEMS:
        raise InputError(f"{key} lists {len(items):,}, and can list at most {_MAX_ITEMS}.")
    return tuple(str(item).strip() for item in items)
