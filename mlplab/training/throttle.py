"""Holding a run back, so that a person can follow it: pausing, stepping and pacing."""

import math
import time

from mlplab.runs.commands import Command, Pace, Pause, Play

TICK_SECONDS = 0.03


class Throttle:
    """Limits how many steps may be taken, by the commands Pause, Play and Pace."""

    def __init__(self) -> None:
        self.pause_at = math.inf
        self.pace_seconds = 0.0
        self._due = 0.0  # when a paced run may take its next step

    @property
    def engaged(self) -> bool:
        """Whether the run is paused, about to pause, or paced."""
        return self.pause_at < math.inf or self.pace_seconds > 0

    def apply(self, command: Command, step: int) -> None:
        """Apply a command that arrived at this step."""
        match command:
            case Pause():
                # Steps asked for in quick succession add up.
                start = self.pause_at if command.steps and self.pause_at < math.inf else step
                self.pause_at = start + command.steps
            case Play():
                self.pause_at = math.inf
            case Pace():
                self.pace_seconds, self._due = command.seconds, 0.0

    def allowed_steps(self, step: int, total_steps: int) -> float:
        """Return how many steps may be taken now. If 0, it has slept a little: ask again."""
        now = time.perf_counter()
        if step >= self.pause_at:
            time.sleep(TICK_SECONDS)
            return 0
        if not self.pace_seconds or self.pause_at < math.inf:
            return self.pause_at - step
        if now < self._due:
            time.sleep(min(TICK_SECONDS, self._due - now))
            return 0
        return math.ceil(TICK_SECONDS * total_steps / self.pace_seconds)

    def record_steps(self, steps: int, total_steps: int) -> None:
        """Set when the next step is due. Lost time is not made up later in a rush."""
        begun = max(self._due, time.perf_counter() - TICK_SECONDS)
        self._due = begun + steps * self.pace_seconds / total_steps
