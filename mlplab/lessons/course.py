"""Moving through a course: the lesson to open first, and the one that comes next."""

from collections.abc import Mapping
from pathlib import Path

from mlplab.errors import InputError
from mlplab.lessons.progress import Progress
from mlplab.settings.presets import Preset, course, lessons_in, preset_paths
from mlplab.storage import typed_path


def names_a_folder(name_or_path: str) -> bool:
    """Whether an argument means a folder of lessons. A preset wins over a folder of its name."""
    is_folder = bool(name_or_path) and typed_path(name_or_path).is_dir()
    return is_folder and name_or_path not in preset_paths()


def opening_lesson(folder: Path) -> Preset:
    """Return a folder's first lesson that the user has not finished, or else its first."""
    found = lessons_in(folder.absolute())
    lessons = _readable(found)
    if not found:
        raise InputError(f"{folder} holds no lessons. A lesson is a file whose name ends in .toml.")
    if not lessons:
        raise InputError(
            "\n".join([f"No lesson in {folder} can be read.", *map(str, found.values())])
        )
    progress = [Progress(lesson) for lesson in lessons]
    # A preset with no steps is never finished, so it is passed once a later lesson is.
    start = 0
    for index, one in enumerate(progress):
        if one.finished:
            start = index + 1
        elif one.steps:
            break
    return lessons[start % len(lessons)]


def next_lesson(lesson: Preset) -> Preset | None:
    """Return the lesson after this one in its folder or its course, or None after the last."""
    lessons = _readable(lessons_in(lesson.course_folder) if lesson.course_folder else course())
    paths = [one.path for one in lessons]
    if lesson.path not in paths:
        return None
    later = lessons[paths.index(lesson.path) + 1 :]
    # The user's saved presets lead the list, but are no part of a course.
    return next((one for one in later if one.course_folder or one.lesson.as_keys()), None)


def _readable(presets: Mapping[str, Preset | InputError]) -> list[Preset]:
    return [preset for preset in presets.values() if isinstance(preset, Preset)]
