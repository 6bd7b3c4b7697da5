"""Trials: ordinary runs, kept out of the history and trained some epochs at a time.

A trial has the full run's settings, schedule included, and waits at a checkpoint in between. So the
winner carries on from where it stands, and comes out as a fresh run would.
"""

import math
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any, Generic

from mlplab.diagnosis.diagnose import root_fault
from mlplab.diagnosis.findings import Finding
from mlplab.errors import InputError
from mlplab.runs.events import DataSummary, Ended, Reopened
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import R, SearchFolder, TrialRecord
from mlplab.search.pools import Pool
from mlplab.search.stacks import Group, LatestData, groups, is_listed_gpu, without_augmentation
from mlplab.settings.edit import change, changes_between
from mlplab.settings.schema import Settings
from mlplab.training import sizes
from mlplab.training.hardware import devices
from mlplab.training.train import AllStopped, ended_by, train

# Fractions of a trial's epochs. A tenth tells the hopeless from the rest; by a third the diagnosis
# judges slow faults, and the order of the leaders has mostly settled.
SHORT_TRIAL, LONG_TRIAL, FULL_RUN = 0.1, 1 / 3, 1.0
HELD_OUT = 0.1  # of the training rows, to judge on where the settings watch the test set
_POLL_SECONDS = 0.02


def work(run: Run, epochs: float) -> float:
    """Return the cost of so many epochs on any machine: parameters × training rows × epochs."""
    if not run.started:
        return 0
    data = run.started.data
    return sizes.parameter_count(run.settings, data) * data.train_rows * epochs


class Trial:
    """One candidate in a search: its run, the trial that it changes further, and its diagnosis."""

    def __init__(self, folder: RunFolder, title: str, parent: "Trial | None") -> None:
        self.title, self.parent = title, parent
        self.run = Run(folder, alive=True)
        self.fault: Finding | None = None
        self.inherited = len(self.run.epochs)  # trained by its parent, and not paid for again

    def refresh(self) -> None:
        """Read the run's new events, and diagnose it again if there are any."""
        if self.run.refresh(alive=True):
            self.fault = root_fault(self.run)

    def epoch_at(self, fraction: float) -> int:
        """Return the epoch at this fraction of the planned ones, and at least 1."""
        return max(1, round(fraction * self.run.planned_epochs))

    def is_short_of(self, fraction: float) -> bool:
        """Return whether it has yet to train to this fraction of its epochs, or to end."""
        has_epochs_left = len(self.run.epochs) < self.epoch_at(fraction)
        return not self.run.ended and (has_epochs_left or fraction >= FULL_RUN)

    def loss_at(self, fraction: float) -> float:
        """Return the best validation loss by then, over that of guessing, so scaling cancels."""
        run = self.run
        if run.status in ("diverged", "failed") or not (run.best and run.baselines):
            return math.inf
        return run.best_within(self.epoch_at(fraction)).val_loss / (run.baselines.trivial.loss or 1)

    @property
    def seconds_per_epoch(self) -> float:
        """The mean time of the later half of its epochs. The first ones are slow."""
        seconds = self.run.epochs.column("seconds")
        return max(fmean(seconds[len(seconds) // 2 :]) if seconds else 0, 1e-4)

    @property
    def spent(self) -> float:
        """The work of the epochs that it trained itself."""
        return work(self.run, self.run.epochs_reached - self.inherited)


class TrialRunner(Generic[R]):
    """Makes and trains the trials of one search, and keeps its record up to date."""

    def __init__(self, folder: SearchFolder, kind: type[R]) -> None:
        self.folder, self.record = folder, folder.read(kind)
        self.trials: list[Trial] = []
        self.training: dict[RunFolder, Trial] = {}  # those that a pool has now
        self.notices: list[str] = []  # from work that belongs to no trial
        self.load = LatestData()
        self.settings = self.record.settings
        if self.settings.data.validation == "test":
            self.settings = change(self.settings, {"data.validation": HELD_OUT})
            self.publish(held_out=True)

    def run(self, search: Callable[["TrialRunner[R]"], object]) -> None:
        """Call a search, record how it ends, whichever way, and delete its trials."""
        try:
            search(self)
            # The trials are about to go, and with them what they said of their devices.
            notices = self.notices + [text for trial in self.trials for text in trial.run.notices]
            ended = Ended(status="finished", message="\n".join(dict.fromkeys(notices)))
        except Exception as error:
            ended = ended_by(error)
        shutil.rmtree(self.folder.trials, ignore_errors=True)
        with suppress(OSError):  # its folder has been deleted
            self.publish(ended=ended)

    def publish(self, training: Sequence[Trial] = (), **fields: Any) -> None:
        """Write the record with these fields changed, marking the trials that are training."""
        training = [*training, *self.training.values()]
        fields["trials"] = [
            self._trial_record(trial, trial in training)
            for trial in self.trials
            if trial in training or trial.run.started or trial.run.ended
        ]
        self.record = self.record.model_copy(update=fields)
        self.folder.write(self.record)

    def check_for_stop(self) -> None:
        """Raise AllStopped if a reader has asked the search to stop."""
        if self.folder.stop_file.exists():
            raise AllStopped

    def add(self, title: str, changes: Mapping[str, Any], parent: Trial | None = None) -> Trial:
        """Return the trial of the parent's settings with these changes, making it if it is new."""
        settings = change(parent.run.settings if parent else self.settings, changes)
        if same := next((trial for trial in self.trials if trial.run.settings == settings), None):
            return same
        folder = RunFolder.create(settings, title, self.record.worker, self.folder.trials)
        if parent and _begins_by_repeating(parent.run, settings):
            _copy_run(parent.run.folder, folder)
            folder.record(Reopened())
        self.trials.append(Trial(folder, title, parent))
        return self.trials[-1]

    def advance(self, trials: Sequence[Trial], fraction: float) -> None:
        """Train each to this fraction of its epochs, in stacks where their shapes allow."""
        due = {trial.run.folder: trial for trial in trials if trial.is_short_of(fraction)}
        for group in groups(list(due), self.load):
            place = devices.Place(group.preferred_device)
            for stack in group.split(is_listed_gpu(place.device)):
                members = [due[folder] for folder in stack.folders]
                self.check_for_stop()
                self._share_baselines(members)
                self.publish(members)
                train(stack.folders, place, self.load, members[0].epoch_at(fraction), may_move=True)
                for trial in members:
                    trial.refresh()
        for trial in due.values():
            trial.refresh()  # those whose data was refused joined no stack
        self.check_for_stop()
        started = [trial.run for trial in self.trials if trial.run.started]
        if not started and (ended := self.trials[0].run.ended):
            raise InputError(ended.message, ended.key)
        self.publish(metric=started[0].metric)

    def submit(
        self,
        pool: Pool,
        stack: Sequence[Trial],
        fraction: float,
        data: DataSummary,
        alone: bool = False,
    ) -> None:
        """Have a pool train one stack to this fraction of its epochs, and return at once."""
        self.check_for_stop()
        self._share_baselines(stack)
        folders = [trial.run.folder for trial in stack]
        pool.submit(Group(folders, stack[0].run.settings, data), stack[0].epoch_at(fraction), alone)
        self.training.update(zip(folders, stack, strict=True))
        self.publish()

    def collect(self, pool: Pool) -> list[list[Trial]]:
        """Return the stacks that a pool has finished with. If there are none, wait a moment."""
        if not (stacks := self._take_back(pool)):
            time.sleep(_POLL_SECONDS)
        self.check_for_stop()
        return stacks

    def cancel(self, pool: Pool) -> None:
        """Stop the trials that a pool is training, and read how far they got."""
        pool.cancel()
        self._take_back(pool)

    def _take_back(self, pool: Pool) -> list[list[Trial]]:
        stacks = [[self.training.pop(folder) for folder in one.folders] for one in pool.collect()]
        for stack in stacks:
            for trial in stack:
                trial.refresh()
        if stacks:
            self.publish()
        return stacks

    @property
    def spent(self) -> float:
        """The work of all the trials so far."""
        return sum(trial.spent for trial in self.trials)

    def changes(self, trial: Trial) -> dict[str, Any]:
        """Return the settings in which a trial differs from where the search began."""
        return changes_between(self.settings, trial.run.settings)

    def keep(self, trial: Trial, name: str, suffix: str) -> RunFolder:
        """Copy a trial into the history, under a name that ends in the suffix once."""
        settings = trial.run.folder.header().settings  # any steering is among its events
        name = f"{name.removesuffix(f' {suffix}')} {suffix}"
        folder = RunFolder.create(settings, name, self.record.worker)
        _copy_run(trial.run.folder, folder)
        return folder

    def _share_baselines(self, members: Sequence[Trial]) -> None:
        """Reuse other trials' baselines: fitting them again costs more than a short trial."""

        def problem(run: Run) -> object:
            """Return what baselines depend on: the examples, and the loss that scores them."""
            train = run.settings.train
            return without_augmentation(run.settings.data), train.loss, train.class_weights

        known = {problem(t.run): t.run.baselines for t in self.trials if t.run.baselines}
        for run in (member.run for member in members):
            if not run.baselines and (baselines := known.get(problem(run))):
                run.folder.record(baselines)

    def _trial_record(self, trial: Trial, training: bool) -> TrialRecord:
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
            training=training,
        )


def run_search(
    folder: SearchFolder, kind: type[R], search: Callable[[TrialRunner[R]], object]
) -> None:
    """Run the search in a folder, unless that was deleted while the job waited."""
    with suppress(InputError):
        TrialRunner(folder, kind).run(search)


def _copy_run(source: RunFolder, target: RunFolder) -> None:
    """Copy a run's files, except the header, which holds the target's own name and settings."""
    files = source.pack()
    del files[source.header_file.name]
    target.unpack(files)


def _begins_by_repeating(run: Run, settings: Settings) -> bool:
    """Return whether a run of these settings would begin by repeating this one, step for step."""
    changed, optimizer = set(changes_between(run.settings, settings)), settings.optimizer
    if changed == {"train.threshold"}:  # which plays no part in training
        return run.status == "finished" and not settings.train.changes
    return (
        changed == {"train.epochs"}
        and settings.train.epochs > run.settings.train.epochs
        and optimizer.schedule in ("constant", "plateau")
        and not (optimizer.warmup or settings.train.patience or run.blowup)
    )
