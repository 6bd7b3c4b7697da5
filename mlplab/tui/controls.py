"""Pausing, stepping, steering and extending the run that is on show."""

from typing import Any

from mlplab import api
from mlplab.errors import InputError
from mlplab.runs.commands import Pause, Play, Steer
from mlplab.runs.run import Run
from mlplab.tui.session import Session


class Controls:
    def __init__(self, session: Session) -> None:
        self.session = session
        # Where the steps asked for will leave a run. Keys can come faster than the run answers.
        self._bound_for: tuple[Run, int] | None = None

    def require_steerable(self) -> None:
        """Raise if the run on show is one that a sweep is training."""
        if self.session.running and not self.session.steerable:
            sweep = self.session.watched.sweep_id
            raise InputError(f"Sweep {sweep} is training this run, so it cannot be steered.")

    def pause_or_play(self, run: Run) -> None:
        if self._resting_place(run) is None:
            self.session.send(Pause())
        else:
            self._bound_for = None
            self.session.send(self.session.pace(run.planned_epochs), Play())

    def step(self, run: Run, whole_epoch: bool) -> None:
        """A run that is not paused yet only pauses."""
        place = self._resting_place(run)
        if place is None or run.started is None:
            self.session.send(Pause())
            return
        per_epoch = run.started.steps_per_epoch
        steps = per_epoch - place % per_epoch if whole_epoch else 1
        self._bound_for = run, place + steps
        self.session.send(Pause(steps=steps))

    def steer(self, changes: dict[str, Any]) -> None:
        if changes:
            self.session.send(Steer(changes=changes))

    def more_epochs(self, changes: dict[str, Any]) -> None:
        """As many again as the run began with, with these changes from the first of them."""
        run = self.session.watched.run
        if run is None:
            raise InputError("There is no run to train further. Train first.")
        more = run.settings.train.epochs
        first = [self.session.pace(run.planned_epochs + more)]
        steering = [Steer(changes=changes)] if changes else []
        self.session.watch(api.extend_run(run, more, self.session.warm(), [*first, *steering]))

    def _resting_place(self, run: Run) -> int | None:
        if self._bound_for and self._bound_for[0] is run:
            if run.paused_at is None or run.paused_at < self._bound_for[1]:
                return self._bound_for[1]
            self._bound_for = None
        return run.paused_at
