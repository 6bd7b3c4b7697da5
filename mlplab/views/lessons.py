"""What a preset tells the learner, and how a run stands against a lesson's goals."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.text import Text

from mlplab.formatting import counted, figure, listed
from mlplab.lessons.goals import Check, GoalChecker, check_settings, ran_to_end
from mlplab.lessons.progress import Progress
from mlplab.lessons.record import read_record
from mlplab.runs.run import Run
from mlplab.settings.conditions import MEASURES, PER_LAYER, Condition, comparable
from mlplab.settings.edit import changes_between, format_value
from mlplab.settings.keys import keys
from mlplab.settings.lesson_steps import KEY_PLACEHOLDER, LOCKABLE, Step
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.views.text import one_line, plain, printable

_OWN_CHAPTER = "Your own"  # for presets that name none

_SYMBOLS = {"<=": "≤", ">=": "≥", "!=": "≠"}
_SEPARATOR = Text.assemble((" · ", "dim"))  # a style of its own would dim all that it joins


def chapter_of(preset: Preset) -> str:
    """Return the heading that a preset is listed under."""
    folder = preset.course_folder.absolute().name if preset.course_folder else ""
    return preset.lesson.chapter or folder or _OWN_CHAPTER


def lesson_parts(preset: Preset) -> list[Text]:
    """Return those of a preset's description, "Watch" and "Try" that it has."""
    lesson = preset.lesson
    parts = {"": preset.description, "Watch: ": lesson.watch, "Try: ": lesson.attempt}
    return [Text.assemble((lead, "bold"), plain(words)) for lead, words in parts.items() if words]


def lesson_text(preset: Preset) -> Text:
    """Return a preset's lesson, with a line for each part."""
    return Text("\n").join(lesson_parts(preset))


def with_keys(words: str, key_label: Callable[[str], str]) -> Text:
    """Return a step's words with each {key:NAME} replaced by that action's key, in bold."""
    text = Text()
    for place, part in enumerate(KEY_PLACEHOLDER.split(printable(words))):
        text.append(*((key_label(part), "bold underline") if place % 2 else (part, "")))
    return text


def condition_words(condition: Condition) -> str:
    """Return a condition as people read it: accuracy ≥ 97%, no fault."""
    name, comparison, value = condition.name, condition.comparison, condition.value
    if name == "finding":
        if value == "none":
            return "no fault" if comparison == "=" else "a fault"
        return f"{'diagnosed:' if comparison == '=' else 'no'} {value.replace('_', ' ')}"
    if name == "status":
        return f"a run that has {'' if comparison == '=' else 'not '}{value}"
    if (name, comparison) == ("model.hidden", "has"):
        return f"a layer of {counted(value, 'unit')}"
    title = keys()[name].label if condition.is_setting else MEASURES[name].title
    if isinstance(value, float):  # in full, since it is a limit
        is_share = name in MEASURES and MEASURES[name].is_share
        value = f"{100 * value:.10g}%" if is_share else f"{value:,.10g}"
    return one_line(f"{title} {_SYMBOLS.get(comparison, comparison)} {_value_words(value)}")


def goal_words(step: Step) -> str:
    """Return all that a step's goal asks for."""
    seeds = [f"with each of {step.seeds} seeds"] if step.seeds > 1 else []
    return " · ".join([*map(condition_words, step.goal), *seeds]) or "the right answer"


def goal_standing(step: Step, settings: Settings, run: Run | None, seeds_met: int = 0) -> Text:
    """Return each part of a goal, marked ✓ or ✗ as far as an ended run, or the settings, tell."""
    checker = GoalChecker(run) if run and ran_to_end(run) else None
    values = comparable(settings)
    parts = []
    for condition in step.goal:
        check = checker.check(condition) if checker else check_settings(condition, values)
        parts.append(Text(condition_words(condition)) + _mark(check, step.hides_diagnosis))
    if step.seeds > 1:
        parts.append(Text(f"{seeds_met} of {step.seeds} seeds"))
    if changed := checker.broken_locks(step) if checker else step.changed_keys(values):
        fixed = _value_words(_collapsed(changed[0], step.fixed[changed[0]]))
        parts.append(plain(f"✗ {keys()[changed[0]].label} must stay {fixed}", "red"))
    return _SEPARATOR.join(parts)


def locked_words(step: Step) -> str:
    """Return what a step locks. A section that is mostly locked is named, and not its settings."""
    names = []
    for section in Settings.model_fields:
        members = [key for key in LOCKABLE if key.startswith(f"{section}.")]
        locked = [keys()[key].label for key in members if key in step.locked]
        free = ", ".join(keys()[key].label for key in members if key not in step.locked)
        if 2 * len(locked) > len(members):
            names.append(f"the {section} settings" + f" (but not {free})" * bool(free))
        else:
            names += locked
    return ", ".join(names)


def solution_words(step: Step) -> str:
    """Return the changes that a step's solution makes, or "" if it has none."""
    changes = changes_between(step.settings, step.solution or step.settings)
    return ", ".join(f"{keys()[key].label} {_value_words(new)}" for key, new in changes.items())


def run_goals(run: Run) -> Text:
    """Return how an ended run stands against each goal of its lesson. It is empty with none."""
    record = read_record(run.folder)
    if not (record and ran_to_end(run)):
        return Text()
    author = f", by {record.author}" if record.author else ""
    lines = [Text(one_line(f"Lesson {record.lesson.name}{author}"), "bold")]
    for step in record.lesson.lesson.steps:
        if GoalChecker(run).meets(step):
            lines.append(Text.assemble(("✓", "green"), f" Step {step.number}: {goal_words(step)}"))
        elif step.goal:
            lines.append(Text(f"○ Step {step.number}: ") + goal_standing(step, run.settings, run))
    return Text("\n").join(lines)


def handed_in(path: Path, progress: Progress) -> str:
    """Return what to tell a student whose file has been written."""
    left = [str(n + 1) for n in range(len(progress.steps)) if not progress.is_met(n)]
    goals = f"{progress.met_count} of {counted(len(progress.steps), 'goal')} met"
    return one_line(
        f"Wrote {path}, with {goals}." + f" Not yet: step {', '.join(left)}." * bool(left)
    )


def _mark(check: Check | None, hides_diagnosis: bool) -> Text:
    """Return a tick, or a cross with what was found instead."""
    if check is None:
        return Text()
    if check.met:
        return Text(" ✓", "green")
    name, found = check.condition.name, check.found
    if name == "finding" and hides_diagnosis:
        return Text(" ✗", "red")
    if found is None:
        words = "not measured"
    elif isinstance(found, float) and name in MEASURES:
        words = f"{found:.1%}" if MEASURES[name].is_share else figure(found)
    elif name == "finding":
        words = found.replace("_", " ")
    elif name == "model.hidden" and found:
        words = f"{'layers' if found[1:] else 'a layer'} of {_value_words(found)}"
    else:
        words = _value_words(_collapsed(name, found))
    return Text(f" ✗ ({one_line(words)})", "red")


def _value_words(value: Any) -> str:
    """Format a setting's value, with a list written out as "8, 4 and 2"."""
    if not isinstance(value, list | tuple):
        return format_value(value)
    return listed([format_value(item) for item in value] or ["none"])


def _collapsed(key: str, value: Any) -> Any:
    """Return one value in place of a list that has it for every layer."""
    return value[0] if key in PER_LAYER and len(set(value)) == 1 else value
