"""The bookkeeping of one run in a stack: what it reports, what it keeps, and when it ends."""

import math
from collections.abc import Mapping

import safetensors.torch
from torch import Tensor

from mlplab.home import write_atomically
from mlplab.runs.events import Command, Ended, Epoch, Score, Status
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail


class Member:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.settings = folder.header().settings
        self.commands = Tail(folder.commands_file, Command.model_validate_json)
        self.status: Status = "running"
        self.message = ""
        self.best_loss = math.inf
        self.best_epoch = 0
        self.best_state: dict[str, Tensor] = {}
        self.closed = False

    @property
    def training(self) -> bool:
        return self.status == "running"

    def obey(self) -> None:
        if any(command.kind == "stop" for command in self.commands.read()):
            self.halt("stopped")

    def halt(self, status: Status, message: str = "") -> None:
        if self.training:
            self.status, self.message = status, message

    def judge(self, epoch: Epoch, state: Mapping[str, Tensor], index: int) -> None:
        """Keep the weights if they are the best yet, and halt if the run is over."""
        train = self.settings.train
        if epoch.val_loss < self.best_loss:
            self.best_loss, self.best_epoch = epoch.val_loss, epoch.epoch
            self.best_state = {name: tensor[index].clone() for name, tensor in state.items()}
        if epoch.epoch == train.epochs:
            self.halt("finished")
        elif train.patience and epoch.epoch - self.best_epoch >= train.patience:
            self.halt("finished", f"Stopped early: no better since epoch {self.best_epoch}.")

    def close(self, test: Score | None = None) -> None:
        if self.best_state:
            write_atomically(self.folder.weights_file, safetensors.torch.save(self.best_state))
        best_epoch = self.best_epoch or None
        self.end(Ended(status=self.status, message=self.message, best_epoch=best_epoch, test=test))

    def end(self, ended: Ended) -> None:
        self.status, self.closed = ended.status, True
        self.folder.record(ended)
