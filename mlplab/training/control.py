"""Between chunks of steps: obeying commands to pause, steer or stop, and serving pictures."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from mlplab.pictures.compute.server import PictureServer
from mlplab.runs.commands import Command, Pause, Steer, Stop
from mlplab.runs.events import Notice, Paused
from mlplab.training.hardware.cpu_slots import CpuSlots
from mlplab.training.member import Member
from mlplab.training.stepper import Stepper
from mlplab.training.throttle import TICK_SECONDS, Throttle

_READ_SECONDS_EACH = 0.005


class RunControl:
    """Reads the members' commands, and tells the `Trainer` how many steps to take next."""

    def __init__(
        self, members: Sequence[Member], stepper: Stepper, pictures: PictureServer
    ) -> None:
        self.members, self.stepper, self.group = members, stepper, stepper.stack.group
        self.throttle, self.pictures = Throttle(), pictures
        # The processes of a group work in lockstep, and their threads already fit the cores.
        self.cpu_slots = CpuSlots(torch.get_num_threads() if self.group.world_size == 1 else 1)
        self.waited = 0.0  # seconds held back, which are no part of an epoch's time
        self._paused_at: int | None = None
        self._next_read = 0.0

    @property
    def about_to_pause(self) -> bool:
        """Whether the run has reached the step at which it is to pause."""
        return self.stepper.step >= self.throttle.pause_at

    def allowed_steps(self) -> float:
        """Return how many steps to take now, after waiting out any pause: 0 if all have stopped."""
        began, was_held_back = time.perf_counter(), False
        while True:
            self._handle_commands()
            if not any(member.training for member in self.members):
                return 0
            step = self.stepper.step
            self._record_pause(step if self.about_to_pause else None)
            self.pictures.serve(step / self.stepper.steps_per_epoch, paused=self.about_to_pause)
            allowed = self.group.broadcast(self.throttle.allowed_steps(step, self._total_steps()))
            if allowed:
                if self.throttle.engaged:
                    self.waited += time.perf_counter() - began
                if not was_held_back:  # such a run uses too little CPU to queue for it
                    self.cpu_slots.acquire()
                return min(allowed, *(member.next_change_step - step for member in self.members))
            self.cpu_slots.release()
            was_held_back = True

    def after_steps(self, steps: int) -> None:
        """Count steps just taken against the pace, and apply the changes that are now due."""
        self.throttle.record_steps(steps, self._total_steps())
        self._apply_due_changes()

    @contextmanager
    def final_commands(self, epoch: int) -> Iterator[None]:
        """Read the commands once more, and hold the run's lock, while its last epoch closes.

        A request for more epochs is then either read now, or waits until its sender can see that
        the run has ended.
        """
        first, *others = self.members
        if others or epoch < first.settings.train.epochs:
            yield
            return
        with first.folder.locked():
            self._next_read = 0.0
            self._handle_commands()
            yield

    def _handle_commands(self) -> None:
        by_member = self.group.broadcast(self._read_commands())
        for member, commands in zip(self.members, by_member, strict=False):
            self._apply_commands(member, commands)
        self._apply_due_changes()

    def _apply_due_changes(self) -> None:
        changed = [member.apply_due_changes(self.stepper.step) for member in self.members]
        if any(changed):
            self.stepper.steer([member.settings for member in self.members])

    def _read_commands(self) -> list[list[Command]]:
        """Return each member's new commands, or an empty list if it is too soon to look again."""
        if time.perf_counter() < self._next_read:
            return []
        # Each member's file is opened, which on NFS is a trip to the server.
        pause = max(TICK_SECONDS / 2, min(len(self.members) * _READ_SECONDS_EACH, 1))
        self._next_read = time.perf_counter() + pause
        return [[*member.commands.read()] if member.training else [] for member in self.members]

    def _apply_commands(self, member: Member, commands: list[Command]) -> None:
        for command in commands:
            if isinstance(command, Stop):
                member.halt("stopped")
            elif len(self.members) > 1:
                if isinstance(command, Steer | Pause):
                    message = (
                        "This run trains in step with others, so it cannot be steered or paused."
                    )
                    member.folder.record(Notice(message=message))
            elif isinstance(command, Steer):
                member.steer(self.stepper.step, command.changes)
            else:
                self.throttle.apply(command, self.stepper.step)

    def _record_pause(self, paused_at: int | None) -> None:
        if paused_at != self._paused_at:
            self._paused_at = paused_at
            self.members[0].save_weights()  # so that `predict` has the weights on show
            self.members[0].folder.record(Paused(step=paused_at))

    def _total_steps(self) -> int:
        return self.members[0].settings.train.epochs * self.stepper.steps_per_epoch
