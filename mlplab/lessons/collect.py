"""Reading the files that a class hands in, and checking their goals again.

A handed-in file is untrusted. It is parsed as JSON within a size limit, its runs are rebuilt in a
temporary folder under names chosen here, and no path that it names is ever opened.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from mlplab.errors import InputError
from mlplab.export.destinations import same_file, write_outputs
from mlplab.lessons.goals import GoalChecker, largest_group
from mlplab.lessons.hand_in import FORMAT, FORMAT_KEY, MAX_BYTES, PackedRun, Submission
from mlplab.runs.events import Ended
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.settings.conditions import comparable
from mlplab.settings.lesson_steps import Step
from mlplab.settings.presets import Preset, course, lessons_in, parse_preset, read_preset


@dataclass
class Result:
    """What one handed-in file comes to. If it was refused, it has only a `file` and an `error`."""

    file: str
    error: str = ""
    author: str = ""
    lesson: str = ""
    checked_against: str = ""  # the path of the teacher's lesson, or "" for the file's own copy
    met: list[bool] = field(default_factory=list)  # for each step, as checked here
    wrong_answers: int = 0
    packed: datetime | None = None
    notes: list[str] = field(default_factory=list)
    # The rest is of the run that was handed in.
    run: str = ""
    status: str = ""
    metric: str = ""
    val_score: float | None = None
    val_loss: float | None = None
    epochs: int | None = None
    parameters: int | None = None
    changes: dict[str, Any] = field(default_factory=dict)  # from the lesson's settings
    run_keys: list[tuple[str, datetime]] = field(default_factory=list)  # of all its runs


def collect(paths: Sequence[Path], lessons: Path | None = None) -> list[Result]:
    """Check handed-in files, and the .json files under folders. A bad one gets an `error`.

    Goals come from `lessons`, a lesson's file or a folder of them. Without that, they come from
    the installed preset of the lesson's name, or else from the copy in the handed-in file.
    """
    known = _teachers_lessons(lessons)
    results = [_result(path, known, only_known=bool(lessons)) for path in _files(paths)]
    if not results:
        raise InputError("There is no .json file there. `mlplab hand-in` makes them.")
    _note_shared_runs(results)
    return sorted(results, key=lambda one: (bool(one.error), one.lesson, one.author.casefold()))


def save_table(content: bytes, results: Iterable[Result], path: Path, force: bool) -> None:
    """Write the table of results to a file, which is never one that was handed in."""
    if any(same_file(path, Path(result.file)) for result in results):
        raise InputError(f"{path} is one of the files to collect. Choose another name.")
    write_outputs({path: content}, force)


def _teachers_lessons(path: Path | None) -> list[Preset]:
    if path is None:
        return [one for one in course().values() if isinstance(one, Preset) and one.lesson.steps]
    lessons = []
    for one in lessons_in(path).values() if path.is_dir() else [read_preset(path)]:
        if isinstance(one, InputError):  # or its students would all seem to be at fault
            raise one
        if one.lesson.steps:
            lessons.append(one)
    if not lessons:
        raise InputError(f"{path} holds no lesson with a [[step]], so there are no goals to check.")
    return lessons


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file once. Course sites give each student a folder, so folders are searched in depth."""
    seen = set()
    for path in paths:
        found = sorted(_json_files(path)) if os.path.isdir(path) else [path]  # noqa: PTH112
        for file in found:
            if file.absolute() not in seen:
                seen.add(file.absolute())
                yield file


def _json_files(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):  # which follows no link to a folder
        for name in names:
            if name.lower().endswith(".json") and not name.startswith("._"):  # macOS's companions
                yield Path(parent, name)


def _result(path: Path, known: list[Preset], only_known: bool) -> Result:
    try:
        return _checked(path, _read(path), known, only_known)
    except InputError as error:
        return Result(str(path), str(error))
    except OSError as error:
        return Result(str(path), f"It cannot be read: {error.strerror}.")
    except Exception:  # the rules expect a log that a worker wrote, and this may be anything
        return Result(str(path), "Its runs make no sense: it is damaged, or was edited.")


def _read(path: Path) -> Submission:
    if path.is_symlink():  # an archive can hold one that leads to the teacher's own files
        raise InputError("It is a link, and links are not followed.")
    if path.exists() and not path.is_file():
        raise InputError("It is not an ordinary file.")
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"It is over {MAX_BYTES:,} bytes, the limit for a handed-in file.")
    try:
        document = json.loads(content)
        version = document[FORMAT_KEY]
    except (ValueError, RecursionError, LookupError, TypeError):
        raise InputError("It was not made by `mlplab hand-in`, or it was cut short.") from None
    if version != FORMAT:
        raise InputError("It is from a newer mlplab. Upgrade to open it.")
    try:
        submission = Submission.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"It is damaged, at {place}: {first['msg']}.") from None
    submission.require_quick_to_read()
    return submission


def _checked(path: Path, submission: Submission, known: list[Preset], only_known: bool) -> Result:
    copy = parse_preset(submission.lesson, Path("Its copy of the lesson"))
    teachers = _matching(copy, known)
    if only_known and not teachers:
        raise InputError(f"Its lesson, {copy.name}, is not one of yours.")
    lesson = teachers or copy
    with TemporaryDirectory() as temporary:
        folders = (Path(temporary, str(number)) for number in range(len(submission.runs)))
        runs = list(map(_rebuilt, submission.runs, folders))
        met = _goals_met(lesson.lesson.steps, submission, runs)
    run, start = runs[0], comparable(lesson.lesson.start)
    written = run.settings.flat()
    result = Result(
        file=str(path),
        author=submission.author,
        lesson=lesson.name,
        checked_against=str(teachers.path) if teachers else "",
        met=met,
        wrong_answers=sum(
            answer != step.answer
            for step, submitted in zip(lesson.lesson.steps, submission.steps, strict=False)
            for answer in submitted.answers
        ),
        packed=submission.packed,
        run=submission.runs[0].id,
        status=run.status,
        metric=run.metric,
        val_score=run.best.val_score if run.best else None,
        val_loss=run.best.val_loss if run.best else None,
        epochs=len(run.epochs),
        parameters=run.started.parameters if run.started else None,
        changes={
            key: written[key]
            for key, value in comparable(run.settings).items()
            if value != start[key] and written[key] != lesson.lesson.start.flat()[key]
        },
        run_keys=[(one.id, run.created) for one, run in zip(submission.runs, runs, strict=True)],
    )
    if not teachers:
        result.notes.append("Checked against its own copy of the lesson.")
    elif _fingerprints(copy) != _fingerprints(teachers):
        result.notes.append("Its copy of the lesson differs from yours.")
    claims = enumerate(zip(submission.steps, met, strict=False), 1)
    if false := [str(number) for number, (claim, is_met) in claims if claim.met and not is_met]:
        result.notes.append(f"It claims step {', '.join(false)}, which its data does not meet.")
    return result


def _matching(copy: Preset, known: list[Preset]) -> Preset | None:
    """The lesson of this name; or of these goals, since a download may have been renamed."""
    named = [one for one in known if one.name == copy.name]
    alike = [one for one in named or known if _fingerprints(one) == _fingerprints(copy)]
    return next(iter(alike or named), None)


def _fingerprints(lesson: Preset) -> list[str]:
    return [step.fingerprint for step in lesson.lesson.steps]


def _rebuilt(packed: PackedRun, path: Path) -> Run:
    folder, events = RunFolder(path), packed.needed_events
    path.mkdir()
    folder.header_file.write_text(json.dumps(packed.header))
    folder.events_file.write_text("".join(f"{json.dumps(event)}\n" for event in events))
    kinds = [event["kind"] for event in events if event.get("kind") in ("ended", "reopened")]
    if kinds[-1:] != ["ended"]:  # its worker was killed
        folder.record(Ended(status="interrupted"))
    try:
        return Run(folder, alive=False)
    except InputError:  # which would name the temporary folder
        raise InputError(f"Its run {packed.id} is damaged, or from a newer mlplab.") from None


def _goals_met(steps: Sequence[Step], submission: Submission, runs: list[Run]) -> list[bool]:
    checkers = [GoalChecker(run) for run in runs]
    answers = dict(enumerate(submitted.answers for submitted in submission.steps))
    return [
        answers.get(index, [])[-1:] == [step.answer]
        if step.choices
        else len(largest_group(one.evidence for one in checkers if one.meets(step))) >= step.seeds
        for index, step in enumerate(steps)
    ]


def _note_shared_runs(results: list[Result]) -> None:
    """Note the files that hold the very same run under different authors."""
    authors = defaultdict(set)
    for result in results:
        for key in result.run_keys:
            authors[key].add(result.author)
    for result in results:
        if others := {name for key in result.run_keys for name in authors[key]} - {result.author}:
            result.notes.append(f"It shares a run with {', '.join(sorted(others))}.")
