"""How far the user has come in each lesson. It is kept in `lessons/`, in mlplab's home."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from pydantic import BaseModel

from mlplab.lessons.goals import Evidence, GoalChecker, largest_group
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.settings.presets import Preset
from mlplab.storage import home, private_folder, write_atomically

MAX_ANSWERS = 100  # kept for one question
_MAX_EVIDENCE = 200  # runs remembered for one step


class _Stored(BaseModel):
    """A lesson's file. Steps go by their fingerprints, so a changed goal must be met anew."""

    position: int = 0
    evidence: dict[str, list[Evidence]] = {}
    answers: dict[str, list[str]] = {}


class Progress:
    """The user's place in one lesson, with the runs and the answers that met its goals.

    Steps are given by their index, from 0.
    """

    def __init__(self, preset: Preset) -> None:
        self.name, self.steps = preset.name, preset.lesson.steps
        name = hashlib.sha256(ascii(preset.name).encode()).hexdigest()[:16]  # it may be any text
        self._path = home() / "lessons" / f"{name}.json"
        self._stored = _Stored()
        self.refresh()
        self.position = self._stored.position if 0 <= self._stored.position < len(self.steps) else 0

    @property
    def met_count(self) -> int:
        """The number of steps whose goals are met."""
        return sum(map(self.is_met, range(len(self.steps))))

    @property
    def finished(self) -> bool:
        """Whether the lesson has steps, and all their goals are met."""
        return bool(self.steps) and self.met_count == len(self.steps)

    @property
    def hides_diagnosis(self) -> bool:
        """Whether the diagnosis is hidden now. Steps in a row that hide it do so to their end."""
        for index in range(self.position, len(self.steps)):
            if not self.steps[index].hides_diagnosis:
                break
            if not self.is_met(index):
                return True
        return False

    def is_met(self, index: int) -> bool:
        """Whether a step's goal has been met, or its question answered rightly."""
        step = self.steps[index]
        if step.choices:
            return step.answer in self.answers(index)
        return len(self.runs(index)) >= step.seeds

    def runs(self, index: int) -> list[str]:
        """Return the ids of the latest runs that count towards a step, as many as it asks for."""
        step = self.steps[index]
        evidence = self._stored.evidence.get(step.fingerprint, [])
        group = largest_group(evidence if step.seeds > 1 else evidence[-1:])
        return [one.run for one in group[: step.seeds]]

    def answers(self, index: int) -> list[str]:
        """Return the answers given to a step's question, in order."""
        return self._stored.answers.get(self.steps[index].fingerprint, [])

    def credit(self, runs: Iterable[Run]) -> None:
        """Count ended runs towards every step whose goal they meet."""
        checkers = map(GoalChecker, runs)
        met = [(step, one.evidence) for one in checkers for step in self.steps if one.meets(step)]
        if not met:
            return
        with self._changing() as stored:
            for step, new in met:
                others = [one for one in stored.evidence.get(step.fingerprint, []) if one != new]
                stored.evidence[step.fingerprint] = [*others, new][-_MAX_EVIDENCE:]

    def answer(self, index: int, choice: str) -> None:
        """Record an answer to a step's question, unless it has been answered rightly."""
        with self._changing() as stored:
            if not self.is_met(index):
                given = [*self.answers(index), choice]
                stored.answers[self.steps[index].fingerprint] = given[-MAX_ANSWERS:]

    def move_to(self, index: int) -> None:
        """Make a step the present one, and the one that the lesson next opens on."""
        with self._changing() as stored:
            self.position = stored.position = index

    def start_again(self) -> None:
        """Forget the goals met, and go back to the first step. The runs stay in the history."""
        with self._changing() as stored:
            self.position = stored.position = 0
            for step in self.steps:
                stored.evidence.pop(step.fingerprint, None)
                stored.answers.pop(step.fingerprint, None)

    def forget_deleted_runs(self) -> None:
        """Stop counting the runs that are no longer in the history, and so cannot be handed in."""
        with self._changing() as stored:
            for evidence in stored.evidence.values():
                evidence[:] = [
                    one for one in evidence if RunFolder.of(one.run).header_file.exists()
                ]

    def refresh(self) -> None:
        """Read the file again, since a run or another mlplab may have added to it."""
        with suppress(OSError, ValueError):  # none yet, or damaged: the lesson starts afresh
            self._stored = _Stored.model_validate_json(self._path.read_bytes())

    @contextmanager
    def _changing(self) -> Iterator[_Stored]:
        """Give the record to change, and save it."""
        self.refresh()
        yield self._stored
        private_folder("lessons")
        write_atomically(self._path, self._stored.model_dump_json().encode())
