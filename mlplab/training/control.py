"""Between steps: hearing what the readers ask for, and deciding how far to go next."""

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

_LISTEN_SECONDS_EACH = 0.005


class RunControl:
    def __init__(self, members: Sequence[Member], epochs: Stepper, easel: PictureServer) -> None:
        self.members, self.epochs, self.group = members, epochs, epochs.stack.group
        self.throttle, self.easel = Throttle(), easel
        # The processes of a team work in lockstep, on shares of the cores that were cut to fit.
        self.cores = CpuSlots(torch.get_num_threads() if self.group.world_size == 1 else 1)
        self.waited = 0.0  # seconds held back, which are no part of an epoch's time
        self._paused_at: int | None = None
        self._next_listen = 0.0

    @property
    def about_to_pause(self) -> bool:
        return self.epochs.step >= self.throttle.pause_at

    def allowance(self) -> float:
        """How many steps to take now. It waits out any pause, and gives 0 if all have stopped."""
        began, rested = time.perf_counter(), False
        while True:
            self._hear()
            if not any(member.training for member in self.members):
                return 0
            step = self.epochs.step
            self._announce(step if self.about_to_pause else None)
            self.easel.serve(step / self.epochs.steps_per_epoch, paused=self.about_to_pause)
            if allowed := self.group.broadcast(self.throttle.allowance(step, self._total_steps())):
                self.waited += time.perf_counter() - began if self.throttle.engaged else 0
                if not rested:  # a run that is held back uses too little to wait for the cores
                    self.cores.wait_for_turn()
                return min(allowed, *(member.next_turn - step for member in self.members))
            self.cores.give_up()
            rested = True

    def took(self, steps: int) -> None:
        self.throttle.spend(steps, self._total_steps())
        self._take_turns()

    @contextmanager
    def last_call(self, epoch: int) -> Iterator[None]:
        """Around the close of an epoch. If it is the run's last, a wish for more is either heard
        now, or kept waiting by the lock until its sender can see that the run has ended."""
        first, *others = self.members
        if others or epoch < first.settings.train.epochs:
            yield
            return
        with first.folder.locked():
            self._next_listen = 0.0
            self._hear()
            yield

    def _hear(self) -> None:
        for member, commands in zip(
            self.members, self.group.broadcast(self._listen()), strict=False
        ):
            self._obey(member, commands)
        self._take_turns()

    def _take_turns(self) -> None:
        changed = [member.take_turns(self.epochs.step) for member in self.members]
        if any(changed):
            self.epochs.steer([member.settings for member in self.members])

    def _listen(self) -> list[list[Command]]:
        if time.perf_counter() < self._next_listen:
            return []
        # Each member's file is opened, which on NFS is a trip to the server.
        pause = max(TICK_SECONDS / 2, min(len(self.members) * _LISTEN_SECONDS_EACH, 1))
        self._next_listen = time.perf_counter() + pause
        return [[*member.commands.read()] if member.training else [] for member in self.members]

    def _obey(self, member: Member, commands: list[Command]) -> None:
        for command in commands:
            if isinstance(command, Stop):
                member.halt("stopped")
            elif len(self.members) > 1:
                if isinstance(command, Steer | Pause):
                    words = (
                        "This run trains in step with others, so it cannot be steered or paused."
                    )
                    member.folder.record(Notice(message=words))
            elif isinstance(command, Steer):
                member.steer(self.epochs.step, command.changes)
            else:
                self.throttle.obey(command, self.epochs.step)

    def _announce(self, paused_at: int | None) -> None:
        if paused_at != self._paused_at:
            self._paused_at = paused_at
            self.members[0].save_weights()  # so that `predict` has the weights on show
            self.members[0].folder.record(Paused(step=paused_at))

    def _total_steps(self) -> int:
        return self.members[0].settings.train.epochs * self.epochs.steps_per_epoch
