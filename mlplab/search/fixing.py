"""Measuring remedies against each other, until a run has no fault left.

Each round races some trials and trains the leader in full. If it shows another fault, or ends
behind a simple model, what might help enters the next round beside the earlier runners-up.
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
from mlplab.search.trials import (
    FULL_RUN,
    LONG_TRIAL,
    SHORT_TRIAL,
    Trial,
    TrialRunner,
    copy_run,
    work,
)
from mlplab.settings.edit import change

# The smallest change that addresses the cause teaches the most, so each change carries a handicap,
# and must win it back in loss. One unit is worth about a point of accuracy.
UNIT_OF_GUESSING, UNIT_OF_OWN_LOSS = 0.008, 0.03
PER_CAUSE_SETTING, PER_OTHER_SETTING, PER_DOUBLING_OF_WORK = 0.3, 1.0, 0.5
# A remedy that only treats the symptom waits until those for the cause have led so many rounds.
ROUNDS_FOR_THE_CAUSE = 2

# No round starts past these costs, in runs of the faulty one's size: to fix a fault, to remove
# a shortcoming, or only to see whether a sound run can be improved.
BUDGET_TO_FIX, BUDGET_TO_IMPROVE, BUDGET_TO_TUNE = 10, 5, 2.2
BUDGET_FOR_SHORT_TRIALS = 0.7  # remedies that do not fit wait until they are needed
MOST_ROUNDS = 10
RUNNER_UP_RATIO = 1.15  # times the leader's loss: one further behind stops after its short trial
NEARLY_PERFECT = 0.98  # a score that no further change could better by enough
CLEAR_GAIN = 0.05  # of the guessing loss, to be worth keeping though a fault remains


def fix(path: str) -> None:
    """Run the fix search of the run in this folder. This is a worker's job."""
    folder = RunFolder(Path(path))
    # The folder may have been deleted while this job waited.
    with (
        suppress(InputError),
        TrialRunner(fix_folder(folder), FixRecord).record_failures() as runner,
    ):
        faulty = Run(folder)
        if fault := root_fault(faulty):
            Fixer(runner, faulty, fault).run()
        else:
            runner.publish(outcome="healthy")


def _unit(loss: float) -> float:
    """Return the loss that one unit of handicap is worth, at this relative loss."""
    return UNIT_OF_GUESSING + UNIT_OF_OWN_LOSS * loss


class Fixer:
    """The search for the smallest change of settings that removes a run's fault."""

    def __init__(self, runner: TrialRunner[FixRecord], faulty: Run, fault: Finding) -> None:
        self.runner, self.faulty, self.fault = runner, faulty, fault
        self.handicaps: dict[Trial | None, float] = {None: 0}
        self.symptom_only: set[Trial] = set()
        self.leaders: list[Trial] = []  # the leaders so far

    def run(self) -> None:
        """Search in rounds, keep the best trial as a new run, and publish the outcome."""
        runner = self.runner
        runner.publish(fault=self.fault.title)
        self._try_remedies(None, self.fault)
        self._require_same_rows()
        while len(self.leaders) < MOST_ROUNDS and (leader := self._next_leader()):
            self.leaders.append(leader)
            if not leader.broken:
                runner.advance([leader], FULL_RUN)
        for best in sorted(self.leaders or runner.trials, key=self._final_rank):
            runner.advance([best], FULL_RUN)
            if runner.record.held_out and best.run.status == "finished" and not best.broken:
                best = self._with_schedule(best)
            if (outcome := self._outcome(best)) == "unhelped":
                break
            kept = self._on_all_rows(best)
            if kept.run.status == "finished":  # or else the next best has its chance
                self._keep(best, kept, "improved" if kept.fault else outcome)
                return
        runner.publish(outcome="unhelped", cost=runner.spent / self._run_work(None))

    def _next_leader(self) -> Trial | None:
        """The trial to train in full next, if the best so far leaves reason to look for one."""
        if self.leaders:
            best, latest = min(self.leaders, key=self._final_rank), self.leaders[-1]
            broken, shortcomings, _ = self._final_rank(best)
            cost = self.runner.spent / self._run_work(best)
            if not (broken or shortcomings):
                return self._tuned(best) if cost <= BUDGET_TO_TUNE else None
            if cost > (BUDGET_TO_FIX if broken else BUDGET_TO_IMPROVE):
                return None
            if latest.fault:
                self._try_remedies(latest, latest.fault)
            if not broken:
                if is_behind(best.run) and (tuned := self._tuned(best)):
                    return tuned
                candidates = self._not_yet_led(self._add_trials(best, final_remedies(best.run)))
                # What steadies the end of a run cannot win a short trial.
                if candidates and not is_behind(best.run):
                    return self._best_of(candidates)
        fresh = self._not_yet_led(self.runner.trials)
        due = [trial for trial in fresh if not (self._is_deferred(trial) or trial.broken)]
        return self._best_of(due or fresh) if fresh else None

    def _tuned(self, best: Trial) -> Trial | None:
        """Race a sound trial against other optimizer settings. None if it stays the best."""
        if best.run.best and best.run.best.val_score >= NEARLY_PERFECT:
            return None
        winner = self._best_of(
            [best, *self._not_yet_led(self._add_trials(best, optimizer_remedies(best.run)))]
        )
        return None if winner is best else winner

    def _with_schedule(self, best: Trial) -> Trial:
        """Return the winner with a learning-rate schedule, unless that costs over a unit of loss.

        It is about to be trained again on more rows, where a lucky last epoch would not recur.
        """
        trials, loss = self._add_trials(best, schedule_remedies(best.run)), best.loss_at(FULL_RUN)
        self.runner.advance(trials, FULL_RUN)
        sound = (
            trial for trial in trials if self._final_rank(trial)[:2] <= self._final_rank(best)[:2]
        )
        return next(
            (trial for trial in sound if trial.loss_at(FULL_RUN) <= loss + _unit(loss)), best
        )

    def _not_yet_led(self, trials: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in trials if trial not in self.leaders]

    def _best_of(self, trials: Sequence[Trial]) -> Trial:
        """Race the trials: a short trial for all of them, and a long one for the best two."""

        def finalists(ranked: list[Trial]) -> list[Trial]:
            leader = ranked[0]
            if leader.broken:
                return []
            broken, deferred, loss = self._rank(leader, SHORT_TRIAL)
            limit = (broken, deferred, RUNNER_UP_RATIO * loss)
            close = [trial for trial in ranked[:2] if self._rank(trial, SHORT_TRIAL) <= limit]
            # One that has already got that far, in an earlier round, competes at no cost.
            return [t for t in trials if t is leader or t in close or not t.is_short_of(LONG_TRIAL)]

        return self.runner.race(trials, SHORT_TRIAL, LONG_TRIAL, self._rank, finalists)

    def _try_remedies(self, parent: Trial | None, fault: Finding) -> None:
        """Start trials of a fault's remedies, and of any fault that the first remedy uncovers."""
        trials, seen = self._add_trials(parent, fault.remedies, fault), {fault.title}
        affordable = int(BUDGET_FOR_SHORT_TRIALS / max(SHORT_TRIAL, 1 / self.faulty.planned_epochs))
        self.runner.advance(trials[: max(affordable, 1)], SHORT_TRIAL)
        while trials and (hidden := trials[0].fault) and hidden.title not in seen:
            seen.add(hidden.title)
            trials = self._add_trials(trials[0], hidden.remedies[:1], hidden)
            self.runner.advance(trials, SHORT_TRIAL)

    def _add_trials(
        self, parent: Trial | None, remedies: Sequence[Remedy], fault: Finding | None = None
    ) -> list[Trial]:
        """Add a trial for each remedy, on top of the parent's changes, and note its handicap."""
        cause = fault.remedies[0].changes.keys() if fault and fault.remedies else set()
        already = self.runner.changes(parent).keys() if parent else set()
        trials = []
        for remedy in remedies:
            trials.append(self.runner.add(remedy.title, remedy.changes, parent))
            handicap = self.handicaps[parent] + sum(
                PER_CAUSE_SETTING if key in cause or key in already else PER_OTHER_SETTING
                for key in remedy.changes
            )
            if trials[-1] not in self.handicaps:  # or it was reached another way first
                self.handicaps[trials[-1]] = handicap
                if parent in self.symptom_only or (cause and cause.isdisjoint(remedy.changes)):
                    self.symptom_only.add(trials[-1])
        return trials

    def _penalized_loss(self, trial: Trial, fraction: float) -> float:
        """The loss, with the handicap added. Lower is better."""
        growth = work(trial.run, trial.run.planned_epochs) / self._run_work(None)
        handicap = self.handicaps[trial] + PER_DOUBLING_OF_WORK * math.log2(max(growth, 1))
        loss = trial.loss_at(fraction)
        return loss + handicap * _unit(loss)

    def _rank(self, trial: Trial, fraction: float) -> tuple[bool, bool, float]:
        """Return the sort key of a trial at this fraction of its epochs. Lower is better."""
        return trial.broken, self._is_deferred(trial), self._penalized_loss(trial, fraction)

    def _is_deferred(self, trial: Trial) -> bool:
        return trial in self.symptom_only and len(self.leaders) < ROUNDS_FOR_THE_CAUSE

    def _final_rank(self, trial: Trial) -> tuple[bool, int, float]:
        """Return the sort key of a fully trained trial: any fault, shortcomings, and then loss."""
        return trial.broken, len(trial.shortcomings), self._penalized_loss(trial, FULL_RUN)

    def _run_work(self, trial: Trial | None) -> float:
        """The work of the faulty run's epochs, on its own network or a trial's larger one."""
        runs = [self.faulty, trial.run] if trial else [self.faulty]
        return max(work(run, self.faulty.planned_epochs) for run in runs)

    def _outcome(self, best: Trial) -> Outcome:
        if best.run.status != "finished":
            return "unhelped"
        if not best.fault:
            return "cured"
        before = Trial(self.faulty.folder, "", None)
        if self.runner.record.held_out:
            before = self.runner.add("No change, to compare on the same rows", {})
            self.runner.advance([before], FULL_RUN)
        return (
            "improved"
            if best.loss_at(FULL_RUN) < before.loss_at(FULL_RUN) - CLEAR_GAIN
            else "unhelped"
        )

    def _on_all_rows(self, best: Trial) -> Trial:
        """Train the winner again on all the training rows, if some were held out to judge on."""
        if not self.runner.record.held_out:
            return best
        title = "The same on all the training rows, watching the test set"
        again = self.runner.add(title, {"data.validation": "test"}, best)
        self.runner.advance([again], FULL_RUN)
        return again

    def _keep(self, best: Trial, kept: Trial, outcome: Outcome) -> None:
        """Copy `kept` into the history as the fixed run, with the settings that `best` changed."""
        runner = self.runner
        settings = change(self.faulty.settings, runner.changes(best))
        name = f"{self.faulty.name.removesuffix(' fixed')} fixed"
        result = RunFolder.create(settings, name, runner.record.worker)
        copy_run(kept.run.folder, result)
        cost = runner.spent / self._run_work(best)
        runner.publish(outcome=outcome, chosen=best.run.id, result=result.id, cost=cost)

    def _require_same_rows(self) -> None:
        data, started = self.faulty.settings.data, self.faulty.started
        for run in (trial.run for trial in self.runner.trials if trial.run.settings.data == data):
            if started and run.started and run.started.data_checksum != started.data_checksum:
                raise InputError(
                    f"{data.source} has changed since this run. Train on it again, then fix that.",
                    "data.source",
                )
