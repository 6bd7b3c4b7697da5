"""The bookkeeping of one run in a stack: its settings, what it keeps, and when it ends."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

import safetensors.torch
from torch import Tensor

from mlplab.errors import InputError
from mlplab.model.threshold import Threshold
from mlplab.runs.checkpoints import Checkpoint, read_checkpoint
from mlplab.runs.commands import COMMAND
from mlplab.runs.events import Ended, Epoch, FinalScore, Notice, Status, Steered
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.run import Run
from mlplab.runs.weights import EPOCH_KEY, THRESHOLD_KEY
from mlplab.settings.edit import steered
from mlplab.settings.schema import RISE_FLOOR, RISE_PATIENCE, Settings
from mlplab.settings.steering import steering_changes, with_change
from mlplab.storage import write_atomically


class Member:
    """One run of a stack: its folder, its current settings, its best weights and its status."""

    # The trainer sets this, since it takes the validation set.
    choose_threshold: Callable[[Settings, dict[str, Tensor]], Threshold | None]

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.earlier = Run(folder, alive=True)  # what it did before, if it is being resumed
        self.settings = self.earlier.settings  # as they hold now
        self.commands = Tail(folder.commands_file, COMMAND.validate_json)
        self.status: Status = "running"
        self.message = ""
        self.best_loss, self.best_epoch = math.inf, 0
        self.best_state: dict[str, Tensor] = {}
        self.threshold: Threshold | None = None  # of the weights that were saved last
        self.closed = False
        self._saved_epoch = 0
        self._plan = self.settings
        self._pending_changes = steering_changes(self._plan)

    @property
    def training(self) -> bool:
        """Whether it has not yet finished, stopped or diverged."""
        return self.status == "running"

    @property
    def next_change_step(self) -> float:
        """The step at which its settings next change, or infinity."""
        return self._pending_changes[0].step if self._pending_changes else math.inf

    def checkpoint(self) -> Checkpoint | None:
        """Return its checkpoint, if that is sound and the log has every epoch up to it."""
        if not (checkpoint := read_checkpoint(self.folder)):
            return None
        logged = self.earlier.epochs.column("epoch")[: checkpoint.epoch].tolist()
        return checkpoint if logged == list(range(1, checkpoint.epoch + 1)) else None

    def steer(self, step: int, changes: Mapping[str, Any]) -> None:
        """Schedule and log a change of settings from this step on, or log why it is refused."""
        try:
            steered(self.settings, changes)
            self._plan = with_change(self._plan, step, changes)
        except InputError as error:
            self.folder.record(Notice(message=f"Not changed: {error}"))
            return
        self.folder.record(Steered(step=step, changes=dict(changes)))
        self._pending_changes = [
            change for change in steering_changes(self._plan) if change.step >= step
        ]

    def apply_due_changes(self, step: int) -> bool:
        """Adopt the changes that are due, and say whether there were any."""
        before = self.settings
        while self.next_change_step <= step:
            self.settings = self._pending_changes.pop(0).settings
        return self.settings is not before

    def judge(self, epoch: Epoch) -> None:
        """Note a new best epoch, and finish the run at its last epoch or by early stopping."""
        train = self.settings.train
        if epoch.val_loss < self.best_loss:
            self.best_loss, self.best_epoch = epoch.val_loss, epoch.epoch
        patience = train.patience
        rise = (epoch.val_loss - self.best_loss) / max(self.best_loss, RISE_FLOOR)
        if 0 < train.stop_rise < rise:
            patience = min(patience, RISE_PATIENCE)
        if epoch.epoch >= train.epochs:
            self.halt("finished")
        elif patience and epoch.epoch - self.best_epoch >= patience:
            self.halt("finished", f"Stopped early: no better since epoch {self.best_epoch}.")

    def halt(self, status: Status, message: str = "") -> None:
        """Set how the run ends, unless that is already set. `close` logs it."""
        if self.training:
            self.status, self.message = status, message

    def save_weights(self) -> None:
        """Write the best weights with their epoch, if they are new. Log that epoch first."""
        if self.best_state and self._saved_epoch != self.best_epoch:
            metadata = {EPOCH_KEY: str(self.best_epoch)}
            self.threshold = self.choose_threshold(self.settings, self.best_state)
            if self.threshold:
                metadata[THRESHOLD_KEY] = json.dumps(self.threshold._asdict())
            content = safetensors.torch.save(self.best_state, metadata)
            write_atomically(self.folder.weights_file, content)
            self._saved_epoch = self.best_epoch

    def close(self, test: FinalScore | None = None) -> None:
        """Save the best weights, and log the end of the run."""
        self.save_weights()
        self.closed, best = True, self.best_epoch or None
        self.folder.record(
            Ended(status=self.status, message=self.message, best_epoch=best, test=test)
        )
