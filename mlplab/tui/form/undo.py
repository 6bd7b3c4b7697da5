"""Undo and redo for the form."""

from collections import deque
from typing import NamedTuple

from mlplab.settings.edit import differences
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings

_DEPTH = 200


class Draft(NamedTuple):
    """One state of the form: its settings, and the preset that they came from."""

    preset: Preset
    settings: Settings


class Undo:
    """The form's earlier and later states."""

    def __init__(self, first: Draft) -> None:
        self.present = first
        self._past: deque[Draft] = deque(maxlen=_DEPTH)
        self._future: deque[Draft] = deque()
        self._edit: object = None

    def record(self, draft: Draft, field: object) -> None:
        """Record a new state. Keys typed one after another in a field are one step."""
        changed = differences(self.present.settings, draft.settings).keys()
        if changed:
            edit = field, draft.preset.name, changed - {"train.changes"}
            if edit != self._edit:
                self._past.append(self.present)
            self._edit = edit
            self._future.clear()
        self.present = draft

    def amend(self, draft: Draft) -> None:
        """Replace the latest state, for a change that belongs to the step that made it."""
        self.present = draft

    def end_step(self) -> None:
        """Make the next change a step of its own."""
        self._edit = None

    def back(self) -> Draft | None:
        """Undo a step and return the state before it, or None if there is none."""
        return self._move(self._past, self._future)

    def forward(self) -> Draft | None:
        """Redo a step and return the state after it, or None if there is none."""
        return self._move(self._future, self._past)

    def _move(self, source: deque[Draft], destination: deque[Draft]) -> Draft | None:
        if not source:
            return None
        self.end_step()
        destination.append(self.present)
        self.present = source.pop()
        return self.present
