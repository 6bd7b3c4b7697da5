"""A whole run, for every member of a stack: train, validate, probe, and score the best weights."""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from mlplab.data.dataset import Dataset
from mlplab.data.rows import Array
from mlplab.engine import devices, sizes
from mlplab.engine.baselines import fit_baselines
from mlplab.engine.epochs import Batches, Epochs
from mlplab.engine.evaluation import Predictor, Scorer
from mlplab.engine.examples import upload
from mlplab.engine.member import Member
from mlplab.engine.network import Network
from mlplab.engine.objectives import objective_for
from mlplab.engine.probes import Prober, is_probed
from mlplab.engine.stack import Stack
from mlplab.runs.events import Blowup, Epoch, Event, Notice, Progress, Score, Started

REPORT_SECONDS = 0.05  # between progress points, and between looks for a command
_BLOWUP_LOSSES = 6


class Loop:
    def __init__(self, members: Sequence[Member], dataset: Dataset, device: torch.device) -> None:
        self.members, self.dataset = members, dataset
        self.shared, data = members[0].settings, dataset.summary
        devices.require_room(self.shared, data, len(members), device)
        name = devices.claim(device, sizes.is_worth_threads(self.shared, data, len(members)))
        dtype = self._choose_precision(device)
        self.stack = Stack([member.settings for member in members], dataset, device, dtype)
        self.epochs = Epochs(self.stack, lambda message: self._tell(Notice(message=message)))
        self.probe = Prober(self.stack)
        self.state = self.stack.network.state()
        self.validation = upload(dataset.validation, dataset, device, dtype)
        self.predict = Predictor(self.stack.network, self.validation.inputs)
        self.objective = objective_for(data, self.shared.train, device, smoothed=False)
        self.scorer = Scorer(self.objective, self.validation, data.outputs)
        self.began = time.perf_counter()
        self.next_report = 0.0
        self._tell(
            Started(
                device=str(device),
                device_name=name,
                parameters=sizes.parameter_count(self.shared, data),
                steps_per_epoch=self.epochs.steps_per_epoch,
                data=data,
            )
        )

    def run(self) -> None:
        probes = self.probe(0)
        for index, member in self._training():
            member.folder.record(probes[index])
        for epoch in range(1, self.shared.train.epochs + 1):
            started = time.perf_counter()
            batches = self._train(epoch)
            if any(self._training()):
                self._finish_epoch(epoch, batches, started)
            if epoch == 1 and any(member.best_epoch for member in self.members):
                stack = self.stack
                self._tell(fit_baselines(stack.train, self.validation, stack.data, self.scorer))
            for member in self.members:
                if not member.training and not member.closed:
                    member.close(self._test(member))
            if not any(self._training()):
                break

    def _train(self, epoch: int) -> list[Batches]:
        done: list[Batches] = []
        reported = 0
        for batches in self.epochs.train(epoch):
            done.append(batches)
            if not np.isfinite(batches.losses).all():
                self._halt_diverged(epoch, done)
            if time.perf_counter() >= self.next_report:
                self._report(done[reported:])
                reported = len(done)
            if not any(self._training()):
                break
        return done

    def _report(self, recent: list[Batches]) -> None:
        step = recent[-1].first_step + len(recent[-1].losses)
        losses, scores = self._means(recent)
        for index, member in self._training():
            member.folder.record(Progress(step=step, loss=losses[index], score=scores[index]))
            member.obey()
        # Points thin out as the run ages, or an hour's log would be mostly these.
        now = time.perf_counter()
        pause = min(max(REPORT_SECONDS, (now - self.began) / 200), 0.5)
        self.next_report = now + pause

    def _finish_epoch(self, epoch: int, done: list[Batches], started: float) -> None:
        validation = self.scorer(self.predict())
        due = is_probed(epoch, self.shared.train, self.stack.data.train_rows)
        probes = self.probe(epoch) if due else None
        train_losses, train_scores = self._means(done)
        # A short last batch is noisier for that reason alone, so it is left out of the swings.
        losses = np.concatenate([block.losses for block in done if block.rows == done[0].rows])
        stds, peaks, rates = losses.std(0), losses.max(0), done[-1].rates[-1]
        for index, member in self._training():
            if not math.isfinite(validation[index].loss):
                trail = [*losses[1 - _BLOWUP_LOSSES :, index], validation[index].loss]
                self._blow_up(member, epoch, epoch * self.epochs.steps_per_epoch, trail)
                continue
            summary = Epoch(
                epoch=epoch,
                train_loss=train_losses[index],
                train_score=train_scores[index],
                val_loss=validation[index].loss,
                val_score=validation[index].score,
                seconds=time.perf_counter() - started,
                lr=rates[index],
                batch_loss_std=stds[index],
                batch_loss_max=peaks[index],
            )
            member.judge(summary, self.state, index)
            self.epochs.schedules[index].after_epoch(epoch - member.best_epoch)
            if probes is None and not member.training:
                probes = self.probe(epoch)
            wanted = probes and (due or not member.training)
            member.folder.record(*([probes[index]] if probes and wanted else []), summary)

    def _means(self, done: list[Batches]) -> tuple[Array, list[float]]:
        """Each network's loss and score over these batches, with every row counted once."""
        rows = sum(block.rows * len(block.losses) for block in done)
        losses = np.sum([block.losses.sum(0) * block.rows for block in done], 0) / rows
        merits = np.sum([block.merits.sum(0) * block.rows for block in done], 0) / rows
        variance = self.stack.train.label_variance
        return losses, [self.stack.objective.score(merit, variance) for merit in merits]

    def _halt_diverged(self, epoch: int, done: list[Batches]) -> None:
        for index, member in self._training():
            if not np.isfinite(done[-1].losses[:, index]).all():
                losses = np.concatenate([block.losses[:, index] for block in done])
                count = int(np.isfinite(losses).argmin()) + 1
                trail = losses[:count][-_BLOWUP_LOSSES:].tolist()
                self._blow_up(member, epoch, done[0].first_step + count, trail)

    def _blow_up(self, member: Member, epoch: int, step: int, losses: list[float]) -> None:
        member.folder.record(Blowup(epoch=epoch, step=step, losses=losses))
        member.halt("diverged", f"The loss became {losses[-1]} at step {step:,}.")

    def _test(self, member: Member) -> Score | None:
        """The only use of the test set: once, with the weights of the best validation epoch."""
        if self.dataset.test is None or not member.best_state:
            return None
        data, device, dtype = self.stack.data, self.stack.network.device, self.stack.network.dtype
        network = Network(member.settings.model, data.inputs, data.outputs, 1, device, dtype)
        network.load(0, member.best_state)
        test = upload(self.dataset.test, self.dataset, device, dtype)
        return Scorer(self.objective, test, data.outputs)(Predictor(network, test.inputs)())[0]

    def _choose_precision(self, device: torch.device) -> torch.dtype:
        if self.shared.train.precision == "bf16":
            if devices.has_bf16(device):
                return torch.bfloat16
            self._tell(Notice(message="Training in fp32: this device has no fast bf16."))
        return torch.float32

    def _training(self) -> Iterator[tuple[int, Member]]:
        return ((index, member) for index, member in enumerate(self.members) if member.training)

    def _tell(self, event: Event) -> None:
        for member in self.members:
            if not member.closed:
                member.folder.record(event)
