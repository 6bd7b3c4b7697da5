"""Measuring remedies against each other, until a run has no fault left.

Each round races some trials and trains the leader in full. If it shows another fault, or ends
behind a simple model, what might mend that enters the next round beside the earlier runners-up.
Only validation data is ever consulted.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mlplab.diagnosis.diagnose import root_fault
from mlplab.diagnosis.findings import Finding, Remedy
from mlplab.diagnosis.tuning import final_remedies, is_behind, optimizer_remedies, schedule_remedies
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import FixRecord, Outcome, fix_folder
from mlplab.search.trials import GLANCE, LOOK, WHOLE, Trial, TrialRunner, copy_run, work
from mlplab.settings.edit import change

# The smallest change that addresses the cause teaches the most, so each change carries a handicap,
# and must win it back in loss. One unit is worth about a point of accuracy.
UNIT_OF_GUESSING, UNIT_OF_OWN_LOSS = 0.008, 0.03
PER_CURING_SETTING, PER_OTHER_SETTING, PER_DOUBLING_OF_WORK = 0.3, 1.0, 0.5
# A remedy that only treats the symptom waits until those for the cause have led so many rounds.
ROUNDS_FOR_THE_CAUSE = 2

# No round starts past these costs, in runs of the faulty one's size: to cure a fault, to mend a
# shortcoming, or only to see whether a sound run can be bettered.
BUDGET_TO_CURE, BUDGET_TO_MEND, BUDGET_TO_TUNE = 10, 5, 2.2
BUDGET_TO_GLANCE = 0.7  # at a fault's remedies; any that do not fit wait until they are needed
MOST_ROUNDS = 10
IN_REACH = 1.15  # times the leader's loss: one further behind at a glance is dropped
NEARLY_PERFECT = 0.98  # a score that no further change could better by enough
CLEAR_GAIN = 0.05  # of the guessing loss, to be worth keeping though a fault remains


def fix(path: str) -> None:
    folder = RunFolder(Path(path))
    # The folder may have been deleted while this job waited.
    with (
        suppress(InputError),
        TrialRunner(fix_folder(folder), FixRecord).record_failures() as bench,
    ):
        faulty = Run(folder)
        if fault := root_fault(faulty):
            Fixer(bench, faulty, fault).run()
        else:
            bench.publish(outcome="healthy")


def _unit(loss: float) -> float:
    return UNIT_OF_GUESSING + UNIT_OF_OWN_LOSS * loss


class Fixer:
    def __init__(self, bench: TrialRunner[FixRecord], faulty: Run, fault: Finding) -> None:
        self.bench, self.faulty, self.fault = bench, faulty, fault
        self.handicaps: dict[Trial | None, float] = {None: 0}
        self.off_the_cause: set[Trial] = set()
        self.followed: list[Trial] = []  # the leaders so far

    def run(self) -> None:
        bench = self.bench
        bench.publish(fault=self.fault.title)
        self._treat(None, self.fault)
        self._require_same_rows()
        while len(self.followed) < MOST_ROUNDS and (leader := self._next_leader()):
            self.followed.append(leader)
            if not leader.broken:
                bench.advance([leader], WHOLE)
        for best in sorted(self.followed or bench.trials, key=self._standing):
            bench.advance([best], WHOLE)
            if bench.record.held_out and best.run.status == "finished" and not best.broken:
                best = self._steadied(best)
            if (outcome := self._outcome(best)) == "unhelped":
                break
            kept = self._on_all_rows(best)
            if kept.run.status == "finished":  # or else the next best has its chance
                self._keep(best, kept, "improved" if kept.fault else outcome)
                return
        bench.publish(outcome="unhelped", cost=bench.spent / self._size(None))

    def _next_leader(self) -> Trial | None:
        """The trial to train in full next, if the best so far leaves reason to look for one."""
        if self.followed:
            best, latest = min(self.followed, key=self._standing), self.followed[-1]
            broken, shortcomings, _ = self._standing(best)
            cost = self.bench.spent / self._size(best)
            if not (broken or shortcomings):
                return self._tuned(best) if cost <= BUDGET_TO_TUNE else None
            if cost > (BUDGET_TO_CURE if broken else BUDGET_TO_MEND):
                return None
            if latest.fault:
                self._treat(latest, latest.fault)
            if not broken:
                if is_behind(best.run) and (tuned := self._tuned(best)):
                    return tuned
                mends = self._fresh(self._branch(best, final_remedies(best.run)))
                # What steadies the end of a run cannot beat the runners-up at a glance.
                if mends and not is_behind(best.run):
                    return self._race(mends)
        fresh = self._fresh(self.bench.trials)
        due = [trial for trial in fresh if not (self._waits(trial) or trial.broken)]
        return self._race(due or fresh) if fresh else None

    def _tuned(self, best: Trial) -> Trial | None:
        if best.run.best and best.run.best.val_score >= NEARLY_PERFECT:
            return None
        winner = self._race([best, *self._fresh(self._branch(best, optimizer_remedies(best.run)))])
        return None if winner is best else winner

    def _steadied(self, best: Trial) -> Trial:
        """A winner that is trained again, on more rows, would not keep a lucky ending. So it takes
        a falling rate, unless that costs more than a unit."""
        trials, loss = self._branch(best, schedule_remedies(best.run)), best.loss_at(WHOLE)
        self.bench.advance(trials, WHOLE)
        sound = (trial for trial in trials if self._standing(trial)[:2] <= self._standing(best)[:2])
        return next((trial for trial in sound if trial.loss_at(WHOLE) <= loss + _unit(loss)), best)

    def _fresh(self, trials: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in trials if trial not in self.followed]

    def _race(self, trials: Sequence[Trial]) -> Trial:
        """A glance at all of them, and a longer look at the best two."""
        self.bench.advance(trials, GLANCE)
        first, *rest = sorted(trials, key=lambda trial: self._rank(trial, GLANCE))
        if first.broken:
            return first
        broken, waits, merit = self._rank(first, GLANCE)
        close = [t for t in rest[:1] if self._rank(t, GLANCE) <= (broken, waits, IN_REACH * merit)]
        self.bench.advance([first, *close], LOOK)
        looked_at = [trial for trial in trials if not trial.is_short_of(LOOK)]
        return min(looked_at, key=lambda trial: self._rank(trial, LOOK))

    def _treat(self, parent: Trial | None, fault: Finding) -> None:
        """Try a fault's remedies. If its cure uncovers another, cure that one too at once."""
        trials, seen = self._branch(parent, fault.remedies, fault), {fault.title}
        affordable = int(BUDGET_TO_GLANCE / max(GLANCE, 1 / self.faulty.planned_epochs))
        self.bench.advance(trials[: max(affordable, 1)], GLANCE)
        while trials and (hidden := trials[0].fault) and hidden.title not in seen:
            seen.add(hidden.title)
            trials = self._branch(trials[0], hidden.remedies[:1], hidden)
            self.bench.advance(trials, GLANCE)

    def _branch(
        self, parent: Trial | None, remedies: Sequence[Remedy], fault: Finding | None = None
    ) -> list[Trial]:
        cure = fault.remedies[0].changes.keys() if fault and fault.remedies else set()
        already = self.bench.changes(parent).keys() if parent else set()
        trials = []
        for remedy in remedies:
            trials.append(self.bench.add(remedy.title, remedy.changes, parent))
            handicap = self.handicaps[parent] + sum(
                PER_CURING_SETTING if key in cure or key in already else PER_OTHER_SETTING
                for key in remedy.changes
            )
            if trials[-1] not in self.handicaps:  # or it was reached another way first
                self.handicaps[trials[-1]] = handicap
                if parent in self.off_the_cause or (cure and cure.isdisjoint(remedy.changes)):
                    self.off_the_cause.add(trials[-1])
        return trials

    def _merit(self, trial: Trial, share: float) -> float:
        """The loss, with the handicap added. Lower is better."""
        growth = work(trial.run, trial.run.planned_epochs) / self._size(None)
        handicap = self.handicaps[trial] + PER_DOUBLING_OF_WORK * math.log2(max(growth, 1))
        loss = trial.loss_at(share)
        return loss + handicap * _unit(loss)

    def _rank(self, trial: Trial, share: float) -> tuple[bool, bool, float]:
        return trial.broken, self._waits(trial), self._merit(trial, share)

    def _waits(self, trial: Trial) -> bool:
        return trial in self.off_the_cause and len(self.followed) < ROUNDS_FOR_THE_CAUSE

    def _standing(self, trial: Trial) -> tuple[bool, int, float]:
        """For a trial that has been followed: any fault, its shortcomings, and its merit."""
        return trial.broken, len(trial.shortcomings), self._merit(trial, WHOLE)

    def _size(self, trial: Trial | None) -> float:
        """The work of the faulty run's epochs, on its own network or a trial's larger one."""
        runs = [self.faulty, trial.run] if trial else [self.faulty]
        return max(work(run, self.faulty.planned_epochs) for run in runs)

    def _outcome(self, best: Trial) -> Outcome:
        if best.run.status != "finished":
            return "unhelped"
        if not best.fault:
            return "cured"
        before = Trial(self.faulty.folder, "", None)
        if self.bench.record.held_out:
            before = self.bench.add("No change, to compare on the same rows", {})
            self.bench.advance([before], WHOLE)
        return (
            "improved" if best.loss_at(WHOLE) < before.loss_at(WHOLE) - CLEAR_GAIN else "unhelped"
        )

    def _on_all_rows(self, best: Trial) -> Trial:
        if not self.bench.record.held_out:
            return best
        title = "The same on all the training rows, watching the test set"
        again = self.bench.add(title, {"data.validation": "test"}, best)
        self.bench.advance([again], WHOLE)
        return again

    def _keep(self, best: Trial, kept: Trial, outcome: Outcome) -> None:
        bench = self.bench
        settings = change(self.faulty.settings, bench.changes(best))
        name = f"{self.faulty.name.removesuffix(' fixed')} fixed"
        result = RunFolder.create(settings, name, bench.record.worker)
        copy_run(kept.run.folder, result)
        cost = bench.spent / self._size(best)
        bench.publish(outcome=outcome, chosen=best.run.id, result=result.id, cost=cost)

    def _require_same_rows(self) -> None:
        data, started = self.faulty.settings.data, self.faulty.started
        for run in (trial.run for trial in self.bench.trials if trial.run.settings.data == data):
            if started and run.started and run.started.data_checksum != started.data_checksum:
                raise InputError(
                    f"{data.source} has changed since this run. Train on it again, then fix that.",
                    "data.source",
                )
