"""The bookkeeping of one run in a stack: its settings, what it keeps, and when it ends."""

import math
from collections.abc import Mapping
from typing import Any

import safetensors.torch
from torch import Tensor

from mlplab.engine.checkpoints import Checkpoint, read_checkpoint
from mlplab.engine.schedules import is_plateau
from mlplab.errors import InputError
from mlplab.home import write_atomically
from mlplab.runs.commands import COMMAND
from mlplab.runs.events import Ended, Epoch, Notice, Score, Status, Steered
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.run import Run
from mlplab.settings.edit import steered
from mlplab.settings.steering import turns, with_turn


class Member:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.earlier = Run(folder, alive=True)  # what it did before, if it is being resumed
        self.settings = self.earlier.settings  # as they hold now
        self.commands = Tail(folder.commands_file, COMMAND.validate_json)
        self.status: Status = "running"
        self.message = ""
        self.best_loss, self.best_epoch = math.inf, 0
        self.best_state: dict[str, Tensor] = {}
        self.halvings = 0
        self.closed = False
        self._plan = self.settings
        self._turns = turns(self._plan)

    @property
    def training(self) -> bool:
        return self.status == "running"

    @property
    def next_turn(self) -> float:
        return self._turns[0].step if self._turns else math.inf

    def checkpoint(self) -> Checkpoint | None:
        """One that the run's own log reaches, or the curve would have a hole."""
        checkpoint = read_checkpoint(self.folder) if self.earlier.epochs else None
        return checkpoint if checkpoint and checkpoint.epoch <= len(self.earlier.epochs) else None

    def recall(self, checkpoint: Checkpoint, steps_per_epoch: int) -> None:
        """Judge the earlier epochs again, to stand just as when the checkpoint was written."""
        for epoch in self.earlier.epochs[: checkpoint.epoch]:
            self.status, self.message = "running", ""
            self.take_turns(epoch.epoch * steps_per_epoch)
            self.judge(epoch)
        self.best_state = checkpoint.best

    def steer(self, step: int, changes: Mapping[str, Any]) -> None:
        try:
            steered(self.settings, changes)
            self._plan = with_turn(self._plan, step, changes)
        except InputError as error:
            self.folder.record(Notice(message=f"Not changed: {error}"))
            return
        self.folder.record(Steered(step=step, changes=dict(changes)))
        self._turns = [turn for turn in turns(self._plan) if turn.step >= step]

    def take_turns(self, step: int) -> bool:
        """Adopt the changes that are due, and say whether there were any."""
        before = self.settings
        while self.next_turn <= step:
            self.settings = self._turns.pop(0).settings
        return self.settings is not before

    def judge(self, epoch: Epoch) -> None:
        """Note a new best, a plateau, or the end of the run."""
        train = self.settings.train
        if epoch.val_loss < self.best_loss:
            self.best_loss, self.best_epoch = epoch.val_loss, epoch.epoch
        self.halvings += is_plateau(self.settings.optimizer, epoch.epoch - self.best_epoch)
        if epoch.epoch >= train.epochs:
            self.halt("finished")
        elif train.patience and epoch.epoch - self.best_epoch >= train.patience:
            self.halt("finished", f"Stopped early: no better since epoch {self.best_epoch}.")

    def halt(self, status: Status, message: str = "") -> None:
        if self.training:
            self.status, self.message = status, message

    def save_weights(self) -> None:
        if self.best_state:
            write_atomically(self.folder.weights_file, safetensors.torch.save(self.best_state))

    def close(self, test: Score | None = None) -> None:
        self.save_weights()
        best_epoch = self.best_epoch or None
        self.end(Ended(status=self.status, message=self.message, best_epoch=best_epoch, test=test))

    def end(self, ended: Ended) -> None:
        self.status, self.closed = ended.status, True
        self.folder.record(ended)
