"""What a run records of its lesson, in `lesson.json`: the lesson, the author and the goals met."""

import getpass
import json
import os
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from mlplab.errors import InputError
from mlplab.lessons.goals import GoalChecker
from mlplab.lessons.progress import Progress
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.settings.conditions import comparable
from mlplab.settings.presets import Preset, parse_preset, preset_document
from mlplab.settings.schema import Settings
from mlplab.storage import write_atomically
from mlplab.sweeps.store import Sweep, read_sweep_file, sweep_ids


class LessonRecord(NamedTuple):
    """The lesson that a run was made in, as it then stood, and who made the run."""

    lesson: Preset
    author: str


def current_author() -> str:
    """Return the name that runs are recorded under: $MLPLAB_AUTHOR, or the login name."""
    with suppress(KeyError, OSError):  # a container's user may have no name
        return os.environ.get("MLPLAB_AUTHOR", "").strip() or getpass.getuser()
    return ""


def is_on_topic(lesson: Preset, settings: Settings) -> bool:
    """Whether settings use data that one of a lesson's steps is about."""
    source = comparable(settings)["data.source"]
    if not lesson.lesson.steps:
        return bool(source == comparable(lesson.settings)["data.source"])
    return any(
        step.fixed.get("data.source", source) == source
        and all(one.accepts(source) for one in step.goal if one.name == "data.source")
        for step in lesson.lesson.steps
    )


def record_lesson(run: Run, lesson: Preset) -> None:
    """Record that a new run was made in a lesson, if that has steps and the run is on its data."""
    is_new = not run.folder.lesson_file.exists()
    if is_new and lesson.lesson.steps and is_on_topic(lesson, run.settings):
        _write(run, LessonRecord(lesson, current_author()))


def record_goals(run: Run) -> None:
    """Record the goals that an ended run met, with the run and in the user's progress."""
    if record := read_record(run.folder):
        _write(run, record)
        Progress(record.lesson).credit([run])


def record_sweep(lesson: Preset, since: datetime) -> bool:
    """Record the runs of the latest sweep under a lesson, if it was started since that time.

    Returns whether it is still training, in which case nothing is recorded yet.
    """
    newest = sweep_ids()[:1]
    if not newest or read_sweep_file(newest[0]).created < since:
        return False
    sweep = Sweep(newest[0])
    if sweep.status == "running":
        return True
    for run in sweep.runs:
        record_lesson(run, lesson)
    Progress(lesson).credit(sweep.runs)
    return False


def is_evidence(run: Run) -> bool:
    """Whether a run is what shows a goal to be met, so that handing in would need it."""
    if not (record := read_record(run.folder)):
        return False
    progress = Progress(record.lesson)
    return any(run.id in progress.runs(index) for index in range(len(progress.steps)))


def latest_run(progress: Progress, on_show: Run | None) -> Run:
    """Return the run to hand a lesson in by: the one on show, or else the last to meet a goal."""
    met = [id for index in reversed(range(len(progress.steps))) for id in progress.runs(index)]
    for folder in [*([on_show.folder] if on_show else []), *map(RunFolder.of, met)]:
        if (record := read_record(folder)) and record.lesson.name == progress.name:
            return Run(folder)
    raise InputError("A lesson is handed in with a run. Train once first.")


def read_record(folder: RunFolder) -> LessonRecord | None:
    """Return a run's record, or None if it was made in no lesson or the file is damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError, InputError):
        stored = json.loads(folder.lesson_file.read_bytes())
        return LessonRecord(parse_preset(stored["definition"], Path()), str(stored["author"]))
    return None


def goals_met(lesson: Preset, run: Run) -> list[int]:
    """Return the numbers, from 1, of the steps whose goals this run meets."""
    checker = GoalChecker(run)
    return [step.number for step in lesson.lesson.steps if checker.meets(step)]


def lesson_fields(run: Run) -> dict[str, Any] | None:
    """Return a run's lesson, author and goals as plain values, or None if it has no lesson."""
    record = read_record(run.folder)
    return _fields(run, record) if record else None


def definition(lesson: Preset) -> dict[str, Any]:
    """Return a lesson as plain values that `parse_preset` reads, less any `--set` or edit."""
    return preset_document(replace(lesson, settings=lesson.lesson.start, sweep=None))


def _fields(run: Run, record: LessonRecord) -> dict[str, Any]:
    lesson = record.lesson
    return {"name": lesson.name, "author": record.author, "goals_met": goals_met(lesson, run)}


def _write(run: Run, record: LessonRecord) -> None:
    content = _fields(run, record) | {"definition": definition(record.lesson)}
    with suppress(FileNotFoundError):  # deleted from another terminal
        write_atomically(run.folder.lesson_file, json.dumps(content).encode())
