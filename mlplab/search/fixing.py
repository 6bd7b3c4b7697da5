"""Measuring remedies against each other, until a run has no fault left.

Each round races some trials and takes the leader on. If it shows another fault, that fault's
remedies enter the next round, beside the earlier runners-up. Only validation losses are compared.
"""

import math
from collections.abc import Sequence
from pathlib import Path

from mlplab.diagnosis.diagnose import root_fault
from mlplab.diagnosis.findings import Finding, Remedy
from mlplab.diagnosis.tuning import early_tunings, is_behind, is_unsettled, late_tunings
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import FixRecord, Outcome, fix_folder
from mlplab.search.trials import GLANCE, LOOK, WHOLE, Bench, Trial, copy_run, work
from mlplab.settings.edit import change

# The smallest change that addresses the cause teaches the most, so each change carries a handicap,
# and must win it back in loss. One unit is worth about a point of accuracy.
UNIT_OF_GUESSING, UNIT_OF_OWN_LOSS = 0.008, 0.03
PER_CURING_SETTING, PER_OTHER_SETTING, FOR_MISSING_THE_CAUSE = 0.3, 2.0, 2.0
PER_DOUBLING_OF_WORK = 0.5

# No new round starts past these costs, in runs of the faulty one's size.
BUDGET_TO_POLISH, BUDGET_TO_CURE = 3, 10
MOST_ROUNDS = 8
IN_REACH = 1.15  # times the leader's loss: one further behind at a glance is dropped
CLEAR_GAIN = 0.05  # of the guessing loss, to be worth keeping though a fault remains


def fix(path: str) -> None:
    folder = RunFolder(Path(path))
    try:
        bench = Bench(fix_folder(folder), FixRecord)
    except InputError:
        return  # the run was deleted while this job waited
    with bench.last_words():
        faulty = Run(folder)
        if fault := root_fault(faulty):
            Fixer(bench, faulty, fault).run()
        else:
            bench.publish(outcome="healthy")


class Fixer:
    def __init__(self, bench: Bench[FixRecord], faulty: Run, fault: Finding) -> None:
        self.bench, self.faulty, self.fault = bench, faulty, fault
        self.handicaps: dict[Trial | None, float] = {None: 0}
        self.followed: list[Trial] = []  # the leaders so far

    def run(self) -> None:
        bench = self.bench
        bench.publish(fault=self.fault.title)
        self._treat(None, self.fault)
        self._require_same_rows()
        for _ in range(MOST_ROUNDS):
            waiting = [t for t in bench.trials if t not in self.followed]
            if not waiting or not self._follow(self._race(waiting)):
                break
        best = min(self.followed or bench.trials, key=self._standing)
        bench.advance([best], WHOLE)
        outcome = self._outcome(best)
        if outcome == "unhelped":
            bench.publish(outcome=outcome, cost=bench.spent / self._size(None))
        else:
            self._keep(best, outcome)

    def _follow(self, leader: Trial) -> bool:
        """Take a leader as far as it deserves, and say whether to hold another round."""
        bench = self.bench
        if not (self.followed and self._standing(self.followed[-1])[0] == 0):
            leader = self._tuned(leader)
        self.followed.append(leader)
        if not leader.fault:
            bench.advance([leader], WHOLE)
        best = min(self.followed, key=self._standing)
        faulty, shortcomings, _ = self._standing(best)
        budget = BUDGET_TO_CURE if faulty else BUDGET_TO_POLISH
        if not (faulty or shortcomings) or bench.spent > budget * self._size(best):
            return False
        if leader.fault:
            self._treat(leader, leader.fault)
        elif leader.run.status == "finished":
            self._branch(leader, late_tunings(leader.run))
        return True

    def _tuned(self, leader: Trial) -> Trial:
        """Skipped where even a loss of zero could not win back the handicap."""
        while not leader.fault and UNIT_OF_GUESSING < leader.loss_at(LOOK) < math.inf:
            if self.bench.spent > BUDGET_TO_POLISH * self._size(leader) / 2 and leader.parent:
                break
            challengers = self._branch(leader, early_tunings(leader.run))
            winner = self._race([leader, *(t for t in challengers if t not in self.followed)])
            if winner is leader:
                break
            leader = winner
        return leader

    def _race(self, trials: Sequence[Trial]) -> Trial:
        """A glance at all of them, and a longer look at the best two."""
        self.bench.advance(trials, GLANCE)
        first, *rest = sorted(trials, key=lambda trial: self._rank(trial, GLANCE))
        if first.fault:
            return first
        reach = IN_REACH * self._merit(first, GLANCE)
        close = [t for t in rest[:1] if not t.fault and self._merit(t, GLANCE) <= reach]
        self.bench.advance([first, *close], LOOK)
        return min([first, *close], key=lambda trial: self._rank(trial, LOOK))

    def _treat(self, parent: Trial | None, fault: Finding) -> None:
        """Try a fault's remedies. If its cure uncovers another, cure that one too at once."""
        trials = self._branch(parent, fault.remedies, fault)
        self.bench.advance(trials, GLANCE)
        seen = {fault.title}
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
            if cure and cure.isdisjoint(remedy.changes):
                handicap += FOR_MISSING_THE_CAUSE
            self.handicaps.setdefault(trials[-1], handicap)
        return trials

    def _merit(self, trial: Trial, share: float) -> float:
        """The loss, with the handicap added. Lower is better."""
        growth = work(trial.run, trial.run.planned_epochs) / self._size(None)
        handicap = self.handicaps[trial] + PER_DOUBLING_OF_WORK * math.log2(max(growth, 1))
        loss = trial.loss_at(share)
        return loss + handicap * (UNIT_OF_GUESSING + UNIT_OF_OWN_LOSS * loss)

    def _rank(self, trial: Trial, share: float) -> tuple[bool, float]:
        return bool(trial.fault) or trial.run.status == "failed", self._merit(trial, share)

    def _standing(self, trial: Trial) -> tuple[bool, int, float]:
        """For a trial that has been followed: any fault, its shortcomings, and its merit."""
        broken, merit = self._rank(trial, WHOLE)
        return broken, 0 if broken else is_behind(trial.run) + is_unsettled(trial.run), merit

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

    def _keep(self, best: Trial, outcome: Outcome) -> None:
        bench, kept = self.bench, best
        if bench.record.held_out:
            title = "The same on all the training rows, watching the test set"
            kept = bench.add(title, {"data.validation": "test"}, best)
            bench.advance([kept], WHOLE)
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
