"""Undo and redo for the builder."""

from collections import deque
from typing import NamedTuple

from mlplab.settings.edit import differences
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings

_DEPTH = 200


class Draft(NamedTuple):
    preset: Preset
    settings: Settings


class Undo:
    def __init__(self, first: Draft) -> None:
        self.present = first
        self._past: deque[Draft] = deque(maxlen=_DEPTH)
        self._future: deque[Draft] = deque()
        self._edit: object = None

    def record(self, draft: Draft, field: object) -> None:
        """Keys typed one after another in a field are one step."""
        changed = differences(self.present.settings, draft.settings).keys()
        if changed:
            edit = field, draft.preset.name, changed - {"train.changes"}
            if edit != self._edit:
                self._past.append(self.present)
            self._edit = edit
            self._future.clear()
        self.present = draft

    def end_step(self) -> None:
        """The next change is a step of its own."""
        self._edit = None

    def back(self) -> Draft | None:
        return self._move(self._past, self._future)

    def forward(self) -> Draft | None:
        return self._move(self._future, self._past)

    def _move(self, source: deque[Draft], destination: deque[Draft]) -> Draft | None:
        if not source:
            return None
        self.end_step()
        destination.append(self.present)
        self.present = source.pop()
        return self.present
