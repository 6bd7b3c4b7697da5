"""A whole run, for every member of a stack: train, validate, probe, and score the best weights."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from torch import Tensor

from mlplab.data.dataset import Dataset
from mlplab.nn.losses import loss_for
from mlplab.nn.schedules import is_plateau
from mlplab.pictures.compute.server import PictureServer
from mlplab.runs.checkpoints import Checkpoint, write_checkpoint
from mlplab.runs.events import Blowup, Epoch, Event, FinalScore, Notice, Rewound
from mlplab.storage import flush_to_disk
from mlplab.training.baselines import fit_baselines
from mlplab.training.control import RunControl
from mlplab.training.epoch_metrics import EpochMetrics
from mlplab.training.evaluation import (
    Scorer,
    WeightsEvaluator,
    validation_predictor,
)
from mlplab.training.examples import upload
from mlplab.training.member import Member
from mlplab.training.probes import Prober, is_probed
from mlplab.training.stack import Stack
from mlplab.training.stepper import Stepper

REPORT_SECONDS = 0.05  # between progress points, at first
CHECKPOINT_SECONDS = 5.0
_CHECKPOINT_SHARE = 0.02  # of the time, at most, where writing one is slow
_SAVING_SHARE = 0.005  # of the time, at most, for saving better weights between checkpoints


class Trainer:
    """The training loop for a stack: epochs, validation, probes and checkpoints.

    `members[i]` keeps the records of the run that `stack.members[i]` are the settings of.
    """

    def __init__(self, members: Sequence[Member], stack: Stack, dataset: Dataset) -> None:
        self.members, self.stack, self.dataset = members, stack, dataset
        network, data = stack.network, stack.data
        # Nothing may refer back to the trainer. A cycle would keep its tensors long after the run,
        # and freeing one CUDA graph late, during the capture of another, ruins that capture.
        self.stepper = Stepper(
            stack, lambda message: _record_for_all(members, Notice(message=message))
        )
        pictures = _picture_server(members, stack, dataset)
        self.control = RunControl(members, self.stepper, pictures)
        self.probe = Prober(stack)
        self.validation = upload(dataset.validation, dataset, network.device, network.dtype)
        self.predict = validation_predictor(stack.model, self.validation.inputs, dataset)
        train = members[0].settings.train
        self.loss = loss_for(data, train, network.device, smoothed=False)
        self.scorer = Scorer(self.loss, self.validation)
        self.evaluator = WeightsEvaluator(dataset, self.validation, self.loss)
        for member in members:
            member.choose_threshold = self.evaluator.threshold
        # A stop comes in the middle of an epoch, and a resume needs the state from its start.
        self.epoch_start = {name: view.clone() for name, view in stack.state.items()}
        self.best_parts = [stack.part_of(index, stack.best) for index in range(len(members))]
        self.input_l1 = np.array([member.settings.optimizer.input_l1 for member in members], float)
        self.began = time.perf_counter()
        self.next_report, self.next_checkpoint = 0.0, self.began + CHECKPOINT_SECONDS
        self.next_save = 0.0

    def run(self, until: float = math.inf) -> None:
        """Train until every member has ended. Any still going after epoch `until` are left open."""
        epoch = self._resume()
        if epoch == 0:
            for member, probe in zip(self.members, self.probe(0), strict=True):
                member.folder.record(probe)
        self._close_ended()
        while any(self._active_members()) and epoch < until:
            epoch += 1
            started, self.control.waited = time.perf_counter(), 0.0
            metrics = self._train_epoch(epoch)
            with self.control.final_commands(epoch):
                self._close_epoch(metrics, started + self.control.waited)
        for index, member in self._active_members():
            member.save_weights()
            self._checkpoint(index, epoch, self.stack.state)

    def _train_epoch(self, epoch: int) -> EpochMetrics:
        """Take one epoch's steps, or fewer if every member stops or diverges."""
        metrics = EpochMetrics(self.stack, epoch)
        self.stack.optimizer.set_input_l1(self.input_l1.repeat(self.stack.folds).tolist())
        for name, view in self.stack.state.items():
            self.epoch_start[name].copy_(view)
        while self.stepper.step < epoch * self.stepper.steps_per_epoch:
            if not (allowed := self.control.allowed_steps()):
                break
            batches = self.stepper.advance(allowed)
            self.control.after_steps(len(batches.losses))
            metrics.results.append(batches)
            for index in np.flatnonzero(~np.isfinite(batches.losses).all(0)).tolist():
                self._diverge(self.members[index], metrics.blowup(index))
            if time.perf_counter() >= self.next_report or self.control.about_to_pause:
                self._report(metrics)
        return metrics

    def _close_epoch(self, metrics: EpochMetrics, started: float) -> None:
        """Validate, save whatever is due, and close the runs that have ended."""
        for index, member in enumerate(self.members):
            if member.status == "stopped" and not member.closed and metrics.epoch > 1:
                self._checkpoint(index, metrics.epoch - 1, self.epoch_start)
        if any(self._active_members()):
            self._validate(metrics, started)
        if time.perf_counter() >= self.next_save:
            self._save_weights()
        if metrics.epoch == 1 and any(
            m.best_epoch and not m.earlier.baselines for m in self.members
        ):
            baselines = fit_baselines(self.stack.train, self.validation, self.dataset, self.scorer)
            _record_for_all(self.members, baselines)
        if time.perf_counter() >= self.next_checkpoint:
            self._checkpoint_all(metrics.epoch)
        self._close_ended()

    def _report(self, metrics: EpochMetrics) -> None:
        """Log the loss and score of the latest batches."""
        points = metrics.progress()
        for index, member in self._active_members():
            member.folder.record(points[index])
        # Points thin out as the run ages, or an hour's log would be mostly these.
        now = time.perf_counter()
        self.next_report = now + min(max(REPORT_SECONDS, (now - self.began) / 200), 0.5)

    def _validate(self, metrics: EpochMetrics, started: float) -> None:
        """Score the validation set, keep any new best weights, and log the epoch."""
        epoch = metrics.epoch
        self.stack.model.parameters.publish_values()
        scores = self.stack.group.broadcast(self.scorer(self.predict()))
        due = is_probed(epoch, self.members[0].settings.train, self.stack.data.train_rows)
        probes = self.probe(epoch) if due else []
        summaries = metrics.summaries(scores, time.perf_counter() - started)
        for index, member in self._active_members():
            if not math.isfinite(scores[index].loss):
                self._diverge(member, metrics.blowup(index, scores[index].loss))
        validated = list(self._active_members())
        for index, _ in validated:
            self._track_progress(index, summaries[index])
        self.stack.keep_weights([member.best_epoch == epoch for member in self.members])
        for index, member in validated:
            if member.best_epoch == epoch:
                member.best_state = self.best_parts[index]
            if due or not member.training:
                probes = probes or self.probe(epoch)
                member.folder.record(probes[index], summaries[index])
            else:
                member.folder.record(summaries[index])
            if not member.training:
                self._checkpoint(index, epoch, self.stack.state)  # to train for more epochs from

    def _track_progress(self, index: int, summary: Epoch) -> None:
        """Update the best epoch, early stopping, and the settings that follow the loss."""
        member = self.members[index]
        member.judge(summary)
        stalled_for = summary.epoch - member.best_epoch
        if is_plateau(member.settings.optimizer, stalled_for):
            self.stepper.halvings[index] += 1
        if self.stack.data.task == "regression":  # the noisier the target, the stronger the penalty
            self.input_l1[index] = member.settings.optimizer.input_l1 * min(summary.val_loss, 1)

    def _diverge(self, member: Member, blowup: Blowup) -> None:
        """End a run whose loss is NaN or infinite."""
        if member.training:
            member.folder.record(blowup)
            member.halt("diverged", f"The loss became {blowup.losses[-1]} at step {blowup.step:,}.")

    def _close_ended(self) -> None:
        for member in self.members:
            if not member.training and not member.closed:
                member.save_weights()  # before anything is logged about them
                member.close(self._evaluate_best(member))

    def _evaluate_best(self, member: Member) -> FinalScore | None:
        """Log the best weights' metrics, and return their test score: the test set's only use."""
        if not member.best_state:
            return None
        best = member.settings, member.best_state, member.threshold
        member.folder.record(*self.evaluator.validation_metrics(*best))
        return self.evaluator.test_score(*best)

    def _save_weights(self) -> None:
        """Save the best weights, and set a next time that keeps the cost negligible."""
        began = time.perf_counter()
        for member in self.members:
            member.save_weights()
        self.next_save = began + (time.perf_counter() - began) / _SAVING_SHARE

    def _checkpoint_all(self, epoch: int) -> None:
        began = time.perf_counter()
        for index, member in self._active_members():
            flush_to_disk(member.folder.events_file)
            member.save_weights()
            self._checkpoint(index, epoch, self.stack.state, durable=True)
        now = time.perf_counter()
        self.next_checkpoint = now + max(CHECKPOINT_SECONDS, (now - began) / _CHECKPOINT_SHARE)

    def _checkpoint(
        self, index: int, epoch: int, state: Mapping[str, Tensor], durable: bool = False
    ) -> None:
        member, current = self.members[index], self.stack.copy_of(index, state)
        write_checkpoint(member.folder, Checkpoint(epoch, current, member.best_state), durable)

    def _resume(self) -> int:
        """Restore the checkpoints, and return their epoch: 0 unless all are sound and agree."""
        checkpoints = [found for member in self.members if (found := member.checkpoint())]
        complete = (
            len(checkpoints) == len(self.members) and len({c.epoch for c in checkpoints}) == 1
        )
        epoch = checkpoints[0].epoch if complete else 0
        for index, member in enumerate(self.members):
            if complete:
                self._restore(index, checkpoints[index])
                member.save_weights()  # the file may be of an epoch that is about to be undone
            elif member.earlier.epochs:
                member.folder.record(
                    Notice(message="No sound checkpoint: training from the start.")
                )
            if member.earlier.started:
                member.folder.record(Rewound(epoch=epoch))
        if epoch:
            self.stepper.step = epoch * self.stepper.steps_per_epoch
            self.stepper.steer([member.settings for member in self.members])
        return epoch

    def _restore(self, index: int, checkpoint: Checkpoint) -> None:
        """Load one member's checkpoint, and replay its logged epochs to rebuild the rest."""
        member = self.members[index]
        for summary in islice(member.earlier.epochs, checkpoint.epoch):
            member.status, member.message = "running", ""  # it went on, whatever was judged
            member.apply_due_changes(summary.epoch * self.stepper.steps_per_epoch)
            self._track_progress(index, summary)
        member.best_state = checkpoint.best
        self.stack.load(index, checkpoint.current)

    def _active_members(self) -> Iterator[tuple[int, Member]]:
        """Yield each member that is still training, with its index in the stack."""
        return ((index, member) for index, member in enumerate(self.members) if member.training)


def _record_for_all(members: Sequence[Member], event: Event) -> None:
    for member in members:
        if not member.closed:
            member.folder.record(event)


def _picture_server(members: Sequence[Member], stack: Stack, dataset: Dataset) -> PictureServer:
    """Make the server that draws these members. Of several processes, only the first draws."""

    def weights_of(index: int) -> dict[str, Tensor] | None:
        if not members[index].training:  # its weights in the stack go on changing
            return None
        return stack.part_of(index, stack.state)

    folders = [member.folder for member in members] if stack.group.rank == 0 else []
    return PictureServer(folders, stack.members[0], dataset, weights_of)
