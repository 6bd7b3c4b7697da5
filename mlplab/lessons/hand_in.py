"""The file that a student hands in: one JSON document with a lesson's runs and answers.

It holds no weights and no file names to unpack. Reading one is `collect`'s job.
"""

import json
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from mlplab.errors import InputError
from mlplab.export.destinations import write_outputs
from mlplab.lessons.progress import MAX_ANSWERS, Progress
from mlplab.lessons.record import LessonRecord, definition, read_record, record_goals
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.settings.lesson_steps import MAX_STEPS

FORMAT = 1
FORMAT_KEY = "mlplab_hand_in"
MAX_BYTES = 16_000_000
MAX_RUNS = 100
MAX_NAME = 100  # characters
# Each of these makes a reader go over a run again, so their number bounds the time to read a file.
MAX_REPLAYS = 1000
_REPLAYS = ("steered", "reopened", "rewound")
_ONLY_FOR_DISPLAY = ("progress", "preparing", "notice", "paused")


class PackedRun(BaseModel):
    """One run: the content of its `run.json` and of its `events.jsonl`."""

    id: str = Field(pattern=r"^[0-9a-f]{8}$")
    header: dict[str, Any]
    events: list[dict[str, Any]] = Field(fail_fast=True)

    @property
    def needed_events(self) -> list[dict[str, Any]]:
        """The events that goals can depend on."""
        return [event for event in self.events if event.get("kind") not in _ONLY_FOR_DISPLAY]


class SubmittedStep(BaseModel):
    """What the student's mlplab says of one step. `met` is a claim, which `collect` checks."""

    met: bool
    answers: list[str] = Field(max_length=MAX_ANSWERS)


class Submission(BaseModel):
    """The content of a handed-in file."""

    author: str = Field(max_length=MAX_NAME)
    packed: datetime
    lesson: dict[str, Any]  # the student's copy, as `parse_preset` reads it
    steps: list[SubmittedStep] = Field(max_length=MAX_STEPS)
    # The run that was handed in, then those that met goals.
    runs: Annotated[list[PackedRun], Field(min_length=1, max_length=MAX_RUNS)]

    def require_quick_to_read(self) -> None:
        """Raise InputError if the runs were steered and resumed more than a file may hold."""
        count = 0
        for run in self.runs:
            count += sum(event.get("kind") in _REPLAYS for event in run.events)
            with suppress(LookupError, TypeError):  # reading the header will refuse it
                count += len(run.header["settings"]["train"]["changes"])
        if count > MAX_REPLAYS:
            raise InputError(
                f"Its runs were steered or resumed {count:,} times, and the limit is"
                f" {MAX_REPLAYS:,}."
            )


def lesson_of(run: Run) -> LessonRecord:
    """Return a run's record of its lesson. Raises InputError if it cannot be handed in."""
    record = read_record(run.folder)
    if record is None:
        raise InputError(
            f"Run {run.id} was not made in a lesson. Open the lesson with `mlplab LESSON`, and"
            " train there."
        )
    if not run.ended:
        raise InputError(f"Run {run.id} is still running. Wait for it, or stop it first.")
    return record


def hand_in(
    run: Run, author: str | None = None, path: Path | None = None, force: bool = False
) -> tuple[Path, Progress]:
    """Write a run, with the other runs and the answers that met its lesson's goals, to one file.

    By default the file is AUTHOR-LESSON.json, here. Returns its path, and the progress in it.
    """
    record = lesson_of(run)
    author = " ".join((record.author if author is None else author).split())
    if not 0 < len(author) <= MAX_NAME or re.search("[\ud800-\udfff]", author):
        raise InputError(f"Give the author's name, as UTF-8 text of up to {MAX_NAME} characters.")
    record_goals(run)  # it may have ended with nobody watching
    progress = Progress(record.lesson)
    progress.forget_deleted_runs()
    indexes = range(len(progress.steps))
    others = dict.fromkeys(id for n in indexes for id in progress.runs(n) if id != run.id)
    if len(others) >= MAX_RUNS:
        raise InputError(f"The lesson's goals take over {MAX_RUNS} runs, too many for one file.")
    submission = Submission(
        author=author,
        packed=datetime.now().astimezone(),
        lesson=definition(record.lesson),
        steps=[SubmittedStep(met=progress.is_met(n), answers=progress.answers(n)) for n in indexes],
        runs=[_packed(folder) for folder in (run.folder, *map(RunFolder.of, others))],
    )
    submission.require_quick_to_read()
    # Not pydantic's JSON, which would write a diverged run's NaN as null.
    content = json.dumps({FORMAT_KEY: FORMAT} | submission.model_dump(), default=str).encode()
    if len(content) > MAX_BYTES:
        raise InputError(
            f"These runs come to {len(content):,} bytes, and the limit is {MAX_BYTES:,}. Meet the"
            " goals with fewer epochs."
        )
    words = re.findall(r"\w+", f"{author} {record.lesson.name}")
    path = path or Path(f"{'-'.join(words)[:60] or 'lesson'}.json")
    # An earlier file is replaced only if it has the same author.
    signature = json.dumps({FORMAT_KEY: FORMAT, "author": author}).encode()[:-1]
    write_outputs({path: content}, force, signature)
    return path, progress


def _packed(folder: RunFolder) -> PackedRun:
    events = []
    with suppress(FileNotFoundError), folder.events_file.open("rb") as log:
        for line in log:
            with suppress(ValueError):  # a damaged line, which every reader skips
                events.append(json.loads(line))
    run = PackedRun(
        id=folder.id if re.fullmatch("[0-9a-f]{8}", folder.id) else "0" * 8,  # renamed by hand
        header=folder.header().model_dump(mode="json"),
        events=[event for event in events if isinstance(event, dict)],
    )
    return run.model_copy(update={"events": run.needed_events})
