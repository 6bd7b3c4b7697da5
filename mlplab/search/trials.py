"""Trials: ordinary runs, kept out of the history and trained a stretch at a time.

A trial has the full run's settings, schedule included, and waits at a checkpoint between
stretches. So the winner carries on from where it stands, and comes out as a fresh run would.
"""

import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Generic, Self

from mlplab.diagnosis.diagnose import root_fault
from mlplab.diagnosis.findings import Finding
from mlplab.diagnosis.tuning import shortcomings
from mlplab.errors import InputError
from mlplab.runs.events import Ended, Reopened
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import R, SearchFolder, TrialRecord
from mlplab.search.stacks import LatestData, groups
from mlplab.settings.edit import change, differences
from mlplab.settings.schema import Settings
from mlplab.training import sizes
from mlplab.training.hardware import devices
from mlplab.training.train import AllStopped, ended_by, train

# Shares of a trial's epochs. A tenth tells the hopeless from the rest; by a third the diagnosis
# judges slow faults, and the order of the leaders has mostly settled.
GLANCE, LOOK, WHOLE = 0.1, 1 / 3, 1.0
HELD_OUT = 0.1  # of the training rows, to judge on where the settings watch the test set


def work(run: Run, epochs: float) -> float:
    """What so many epochs cost on any machine: parameters × training rows × epochs."""
    if not run.started:
        return 0
    data = run.started.data
    return sizes.parameter_count(run.settings, data) * data.train_rows * epochs


class Trial:
    def __init__(self, folder: RunFolder, title: str, parent: "Trial | None") -> None:
        self.title, self.parent = title, parent
        self.run = Run(folder, alive=True)
        self.fault: Finding | None = None
        self.shortcomings: list[str] = []
        self.inherited = len(self.run.epochs)  # trained by its parent, and not paid for again

    def refresh(self) -> None:
        self.run.refresh(alive=True)
        self.fault = root_fault(self.run)
        if self.run.status == "finished" and not self.fault:
            self.shortcomings = shortcomings(self.run)

    def epoch_at(self, share: float) -> int:
        return max(1, round(share * self.run.planned_epochs))

    def is_short_of(self, share: float) -> bool:
        return not self.run.ended and len(self.run.epochs) < self.epoch_at(share)

    def loss_at(self, share: float) -> float:
        """The best validation loss by then, over that of guessing, so that scaling cancels out."""
        run = self.run
        if run.status in ("diverged", "failed") or not (run.best and run.baselines):
            return math.inf
        return run.best_within(self.epoch_at(share)).val_loss / (run.baselines.trivial.loss or 1)

    @property
    def broken(self) -> bool:
        return bool(self.fault) or self.run.status == "failed"

    @property
    def spent(self) -> float:
        return work(self.run, self.run.epochs_reached - self.inherited)


class TrialRunner(Generic[R]):
    """Makes and trains the trials of one search, and keeps its record up to date."""

    def __init__(self, folder: SearchFolder, kind: type[R]) -> None:
        self.folder, self.record = folder, folder.read(kind)
        self.trials: list[Trial] = []
        self.notices: list[str] = []  # from work that belongs to no trial
        self.load = LatestData()
        self.settings = self.record.settings
        if self.settings.data.validation == "test":
            self.settings = change(self.settings, {"data.validation": HELD_OUT})
            self.publish(held_out=True)

    @contextmanager
    def record_failures(self) -> Iterator[Self]:
        """However the search inside ends, the record says so and the trials are cleared away."""
        try:
            yield self
            # The trials are about to go, and with them what they said of their devices.
            notices = self.notices + [text for trial in self.trials for text in trial.run.notices]
            ended = Ended(status="finished", message="\n".join(dict.fromkeys(notices)))
        except Exception as error:
            ended = ended_by(error)
        shutil.rmtree(self.folder.trials, ignore_errors=True)
        with suppress(OSError):  # its folder has been deleted
            self.publish(ended=ended)

    def publish(self, training: Sequence[Trial] = (), **fields: Any) -> None:
        fields["trials"] = [
            self._described(trial, trial in training)
            for trial in self.trials
            if trial in training or trial.run.started or trial.run.ended
        ]
        self.record = self.record.model_copy(update=fields)
        self.folder.write(self.record)

    def check_for_stop(self) -> None:
        if self.folder.stop_file.exists():
            raise AllStopped

    def add(self, title: str, changes: Mapping[str, Any], parent: Trial | None = None) -> Trial:
        """A trial of the parent's settings with these changes. None is ever made twice."""
        settings = change(parent.run.settings if parent else self.settings, changes)
        if twin := next((trial for trial in self.trials if trial.run.settings == settings), None):
            return twin
        folder = RunFolder.create(settings, title, self.record.worker, self.folder.trials)
        if parent and _only_goes_further(parent.run, settings):
            copy_run(parent.run.folder, folder)
            folder.record(Reopened())
        self.trials.append(Trial(folder, title, parent))
        return self.trials[-1]

    def advance(self, trials: Sequence[Trial], share: float) -> None:
        """Train each to this share of its epochs, in stacks where their shapes allow."""
        due = {trial.run.folder: trial for trial in trials if trial.is_short_of(share)}
        for group in groups(list(due), self.load):
            place = devices.Place(group.preferred_device)
            on_gpu = place.device.type != "cpu" and bool(devices.listed(place.device))
            for stack in group.split(on_gpu):
                members = [due[folder] for folder in stack.folders]
                self.check_for_stop()
                self._share_baselines(members)
                self.publish(members)
                train(stack.folders, place, self.load, members[0].epoch_at(share), may_move=True)
                for trial in members:
                    trial.refresh()
        for trial in due.values():
            trial.refresh()  # those whose data was refused joined no stack
        self.check_for_stop()
        started = [trial.run for trial in self.trials if trial.run.started]
        if not started and (ended := self.trials[0].run.ended):
            raise InputError(ended.message, ended.key)
        self.publish(metric=started[0].metric)

    @property
    def spent(self) -> float:
        return sum(trial.spent for trial in self.trials)

    def changes(self, trial: Trial) -> dict[str, Any]:
        changed = differences(self.settings, trial.run.settings)
        return {key: new for key, (_, new) in changed.items()}

    def _share_baselines(self, members: Sequence[Trial]) -> None:
        """Fitting the simple models again would cost more than many a short trial."""

        def problem(run: Run) -> object:
            return run.settings.data, run.settings.train.class_weights

        known = {problem(t.run): t.run.baselines for t in self.trials if t.run.baselines}
        for run in (member.run for member in members):
            if not run.baselines and (baselines := known.get(problem(run))):
                run.folder.record(baselines)

    def _described(self, trial: Trial, training: bool) -> TrialRecord:
        run = trial.run
        failure = run.ended.message if run.ended and run.status == "failed" else ""
        return TrialRecord(
            id=run.id,
            title=trial.title,
            parent=trial.parent.run.id if trial.parent else None,
            changes=self.changes(trial),
            epochs=len(run.epochs),
            planned_epochs=run.planned_epochs,
            val_loss=run.best.val_loss if run.best else None,
            val_score=run.best.val_score if run.best else None,
            fault=failure or (trial.fault.title if trial.fault else ""),
            shortcomings=trial.shortcomings,
            training=training,
        )


def copy_run(source: RunFolder, target: RunFolder) -> None:
    """Everything but the header, which holds the target's own name and settings."""
    files = source.pack()
    del files[source.header_file.name]
    target.unpack(files)


def _only_goes_further(run: Run, settings: Settings) -> bool:
    """Whether a run of these settings would begin by repeating this one, step for step."""
    optimizer = settings.optimizer
    return (
        set(differences(run.settings, settings)) == {"train.epochs"}
        and settings.train.epochs > run.settings.train.epochs
        and optimizer.schedule in ("constant", "plateau")
        and not (optimizer.warmup or settings.train.patience or run.blowup)
    )
