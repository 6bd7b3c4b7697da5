"""Diagnosis by experiment.

A reference network shows what is within reach. Then variants of the run each change one thing, and
the cause is the smallest change that wins most of the gap. Only validation data is consulted.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlplab.diagnosis import hypotheses, remedies, tested
from mlplab.diagnosis.comparison import (
    compare,
    describe_changes,
    gap_of,
    is_better,
    is_unsettled,
    is_worse,
    leading_metric,
    measured,
)
from mlplab.diagnosis.findings import Finding, Remedy
from mlplab.diagnosis.hypotheses import Hypothesis
from mlplab.diagnosis.reference import RELATED_KEYS, estimated_seconds, references
from mlplab.diagnosis.tested import Explanation
from mlplab.diagnosis.wording import and_joined
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import ExperimentRecord, diagnosis_folder
from mlplab.search.trials import FULL_RUN, Trial, TrialRunner, run_search, work
from mlplab.settings.edit import change, changes_between

# Shares of the gap to the reference. A cause must win most of it, and one that wins nearly all
# spares the remaining trials.
MOST, NEARLY_ALL = 0.6, 0.85
AS_GOOD = 0.8  # of the best gain: an earlier, more basic hypothesis that wins this much is chosen
MOST_STEPS = 3  # changes added one at a time, before working back from the reference instead
# Variants that take longer than this are first compared after a fraction of their epochs.
COSTLY_SECONDS, SCREENING, FINALISTS = 2.0, 0.2, 2

Variants = dict[Trial, Hypothesis]


def diagnose(path: str) -> None:
    """Diagnose the run in this folder by experiment. This is a worker's job."""
    folder = RunFolder(Path(path))
    run_search(
        diagnosis_folder(folder),
        ExperimentRecord,
        lambda runner: Experiments(runner, Run(folder)).diagnose(),
    )


class Experiments:
    """The trials that show what holds one run back.

    `subject` stands for the run among them. It is the run itself, or a repeat of it if the run was
    cut short, validated on the test set, or stored without its metrics.
    """

    def __init__(self, runner: TrialRunner[Any], run: Run) -> None:
        assert run.started
        self.runner, self.run, self.data = runner, run, run.started.data
        self._require_same_rows()
        sound = references(runner.settings, self.data)
        titles = ["A reference network", "The reference network with dropout"]
        candidates = [runner.add(*pair) for pair in zip(titles, sound, strict=False)]
        self._train(candidates)
        self.reference = max(candidates, key=lambda trial: compare(None, trial.run).after)
        if (ended := self.reference.run.ended) and ended.status == "failed":
            raise InputError(f"The reference network could not train. {ended.message}")
        runner.publish(references=[trial.run.id for trial in candidates])
        is_complete = run.status == "diverged" or (run.status == "finished" and run.metrics)
        if runner.record.held_out or not is_complete:
            self.subject = runner.add("No change", {})
            self._train([self.subject])
        else:
            self.subject = Trial(run.folder, "No change", None)

    def diagnose(self) -> Explanation | None:
        """Publish the run's tested findings, and return the change that mends it, if one does."""
        subject, reference = self.subject.run, self.reference.run
        fault, gap = tested.training_fault(self.run), gap_of(subject, reference)
        explanation = None
        if not tested.no_signal(subject, reference):
            if gap.matters or (fault and gap.is_likely):
                explanation = self.close_gap(self.subject)
            if fault and not (explanation or tested.is_harmless(fault, subject, reference)):
                explanation = self.steady(self.subject, fault)
            explanation = explanation or self._stopped_too_soon()
        findings = tested.tested_findings(self.run, subject, reference, explanation)
        if not explanation and (note := self._threshold_note(findings)):
            findings = sorted([note, *findings], key=lambda finding: finding.severity == "info")
        self.runner.publish(
            findings=[asdict(self._with_leak_scores(finding)) for finding in findings],
            chosen=explanation.after.id if explanation else None,
            cost=self.cost,
        )
        return explanation

    @property
    def cost(self) -> float:
        """The work of all the trials so far, in runs of the diagnosed one's size."""
        return self.runner.spent / work(self.run, self.run.planned_epochs)

    def trial_of(self, run: Run) -> Trial:
        """Return the trial that this is the run of."""
        return next(trial for trial in self.runner.trials if trial.run is run)

    def close_gap(self, start: Trial) -> Explanation | None:
        """Find the smallest change that wins most of what the reference gains on a trial."""
        steps: Variants = {}
        rivals: list[Trial] = []
        best = start
        while len(steps) < MOST_STEPS and self._share(start, best) < MOST:
            variants = self._try_causes(best)
            rivals = rivals or list(variants)
            if not (winner := self._most_basic(best, variants)):
                break
            best, steps[winner] = winner, variants[winner]
        if self._share(start, best) >= MOST:
            return self._explanation(start, best, self._needed(steps), rivals)
        return self.from_reference(start, rivals)

    def best_change(self, start: Trial) -> Explanation | None:
        """Find the one change that wins the most of the gap, however little that is."""
        variants = self._try_causes(start)
        if not (winner := self._most_basic(start, variants)):
            return None
        return self._explanation(start, winner, [variants[winner]], list(variants))

    def steady(self, start: Trial, fault: Finding | None) -> Explanation | None:
        """Find a change that removes a fault or an unsettled ending, and makes no worse a model."""

        def troubles(trial: Trial) -> tuple[bool, bool]:
            return is_unsettled(trial.run), bool(tested.training_fault(trial.run))

        def helps(trial: Trial) -> bool:
            """Whether it has fewer troubles, and keeps what the earlier changes won."""
            run = trial.run
            if run.status != "finished" or troubles(trial) >= before:
                return False
            loses = is_worse(self.subject.run, run) or compare(run, start.run).is_likely
            return is_better(start.run, run) and not loses

        before = (is_unsettled(start.run) or start.run.status == "diverged", bool(fault))
        candidates = hypotheses.offered(start.run, fault) if fault else []
        variants: Variants = {}
        sound: list[Trial] = []
        for group in (candidates, hypotheses.steadying(start.run)):
            for trial, hypothesis in self._variants(start, group).items():
                variants.setdefault(trial, hypothesis)
            self._train(list(variants))
            sound = list(filter(helps, variants))
            if any(not any(troubles(trial)) for trial in sound):
                break
        if not sound:
            return None
        fewest = [trial for trial in sound if troubles(trial) == min(map(troubles, sound))]
        best = max(fewest, key=lambda trial: measured(trial.run) or 0)
        winner = next(trial for trial in fewest if not compare(trial.run, best.run).is_likely)
        return self._explanation(start, winner, [variants[winner]], list(variants))

    def _stopped_too_soon(self) -> Explanation | None:
        """Return what a run that was cut short gains from being trained to its end, if much."""
        run, whole = self.run, self.subject.run
        if not run.resumable or self.runner.record.held_out or not compare(run, whole).matters:
            return None
        why = f"It ended after {len(run.epochs):,} of {run.planned_epochs:,} epochs. Resume it."
        hypothesis = Hypothesis("Stopped too soon", why, Remedy("Train to the end", {}))
        return Explanation(run, whole, (hypothesis,), hypothesis.remedy, ())

    def _try_causes(self, parent: Trial) -> Variants:
        """Train variants of a trial: for the rules' suspects, and if need be the usual causes."""
        run, usual = parent.run, hypotheses.usual(parent.run)
        suspected = hypotheses.suspected(run)
        if fault := tested.training_fault(run):
            suspected += hypotheses.offered(run, fault)[:1]
        variants: Variants = {}
        for group in (suspected, usual):
            if not any(self._share(parent, trial) >= NEARLY_ALL for trial in variants):
                variants |= self._try_in_order(parent, group, variants)
        # The rate is the commonest cause, so the evidence should say what it does alone.
        rates = [one for one in usual if set(one.remedy.changes) == {"optimizer.lr"}]
        return variants | self._try_in_order(parent, rates[:1], variants)

    def _try_in_order(
        self, parent: Trial, candidates: Sequence[Hypothesis], known: Variants
    ) -> Variants:
        """Train new variants until one wins nearly all of the gap, since none later could lead."""
        variants: Variants = {}
        costly: list[Trial] = []
        for one in candidates:
            trial = self.runner.add(one.remedy.title, one.remedy.changes, parent)
            if trial in known or trial in variants:
                continue
            variants[trial] = one
            if estimated_seconds(trial.run.settings, self.data) > COSTLY_SECONDS:
                costly.append(trial)
                continue
            self._train([trial])
            if self._share(parent, trial) >= NEARLY_ALL:
                break
        for trial in self._promising(parent, costly):
            self._train([trial])
            if self._share(parent, trial) >= NEARLY_ALL:
                break
        return variants

    def _variants(self, parent: Trial, candidates: Sequence[Hypothesis]) -> Variants:
        """Return the trial of each hypothesis, in order. The first names a trial that two share."""
        variants: Variants = {}
        for one in candidates:
            variants.setdefault(self.runner.add(one.remedy.title, one.remedy.changes, parent), one)
        return variants

    def _promising(self, parent: Trial, trials: list[Trial]) -> list[Trial]:
        """Return the costly trials that are worth training in full."""
        if len(trials) <= FINALISTS:
            return trials
        self.runner.advance(trials, SCREENING)
        ranked = sorted(trials, key=lambda trial: trial.loss_at(SCREENING))
        # The most basic of those that have come about as far as the leader gets its chance too.
        level = ranked[0].loss_at(SCREENING)
        level += (1 - AS_GOOD) * max(min(parent.loss_at(SCREENING), 1) - level, 0)
        close = [trial for trial in trials if trial.loss_at(SCREENING) <= level]
        return list(dict.fromkeys([*close[:1], *ranked]))[:FINALISTS]

    def _most_basic(self, parent: Trial, variants: Variants) -> Trial | None:
        """Return the first variant that wins about as much as the best, if any wins at all."""
        shares = {trial: self._share(parent, trial) for trial in variants}
        best = max(shares.values(), default=0)
        enough = min(AS_GOOD * min(best, 1), NEARLY_ALL)
        if best >= MOST:
            enough = max(enough, MOST)
        return next((trial for trial in variants if best and shares[trial] >= enough), None)

    def _share(self, start: Trial, trial: Trial) -> float:
        """Return how much of the gap from `start` to the reference a trial wins, beyond noise."""
        won, gap = compare(start.run, trial.run), gap_of(start.run, self.reference.run)
        if trial.run.status != "finished" or not won.is_likely:
            return 0
        return won.gain / max(gap.gain, won.standard_error)

    def _needed(self, steps: Variants) -> list[Hypothesis]:
        """Return the hypotheses of several steps, leaving out any that a later step overrode."""
        last = list(steps)[-1].run.settings.flat()
        kept = [one for one in steps.values() if last | one.remedy.changes == last]
        return kept or list(steps.values())

    def from_reference(self, start: Trial, rivals: Sequence[Trial] = ()) -> Explanation | None:
        """Give the reference the trial's own settings back, one by one, while it stays ahead."""
        best, own = self.reference, start.run.settings.flat()
        if self._share(start, best) < MOST:
            return None
        differing = list(changes_between(start.run.settings, best.run.settings))
        related = [key for keys in RELATED_KEYS for key in keys]
        for keys in (*RELATED_KEYS, *([key] for key in differing if key not in related)):
            with suppress(InputError):  # such as a list of activations for other layers
                changes = {key: own[key] for key in keys}
                if change(best.run.settings, changes) == start.run.settings:
                    continue  # that is the trial itself
                fewer = self.runner.add("Part of the reference", changes, best)
                self._train([fewer])
                if self._share(start, fewer) >= AS_GOOD:
                    best = fewer
        changed = changes_between(start.run.settings, best.run.settings).keys()
        candidates = hypotheses.suspected(start.run)
        named = [one for one in candidates if one.remedy.changes.keys() & changed]
        title = f"Change {describe_changes(start.run.settings, best.run.settings)}"
        together = Hypothesis(
            "" if named else "Several settings together",
            "No smaller change that was tried wins most of the gap.",
            Remedy(title, {}),
        )
        return self._explanation(start, best, [*named, together], rivals, title)

    def _explanation(
        self,
        start: Trial,
        winner: Trial,
        borne_out: Sequence[Hypothesis],
        others: Sequence[Trial],
        title: str = "",
    ) -> Explanation:
        changed = changes_between(start.run.settings, winner.run.settings)
        remedy = Remedy(title or and_joined([one.remedy.title for one in borne_out]), changed)
        rivals = tuple(
            trial.run
            for trial in others
            if trial.run.ended
            and not changes_between(start.run.settings, trial.run.settings).keys() >= changed.keys()
        )
        return Explanation(start.run, winner.run, tuple(borne_out), remedy, rivals)

    def _with_leak_scores(self, finding: Finding) -> Finding:
        """Train without the columns of a suspected leak, so that the user can judge it."""
        if finding.code != tested.LEAK or not finding.remedies:
            return finding
        remedy = finding.remedies[0]
        without = self.runner.add(remedy.title, remedy.changes)
        self._train([without])
        if not without.run.best or leading_metric(without.run) != leading_metric(self.subject.run):
            return finding
        return tested.with_leak_scores(finding, self.subject.run, without.run)

    def _threshold_note(self, findings: Sequence[Finding]) -> Finding | None:
        """Measure a decision threshold that the user fixed against the one with the best F1."""
        run = self.subject.run
        is_fixed = isinstance(run.settings.train.threshold, float) and bool(self.data.classes)
        if not is_fixed or any(
            one.code in (tested.NO_SIGNAL, "majority_class") for one in findings
        ):
            return None
        remedy = remedies.best_threshold(run)
        best = self.runner.add(remedy.title, remedy.changes, self.subject)
        self._train([best])
        return tested.costly_threshold(run, best.run, remedy)

    def _train(self, trials: Sequence[Trial]) -> None:
        self.runner.advance(trials, FULL_RUN)

    def _require_same_rows(self) -> None:
        """Refuse data that has changed, since no trial would compare with the run."""
        data, started = self.run.settings.data, self.run.started
        assert started
        if (
            data.is_table
            and self.runner.load(data, lambda _: None).checksum != started.data_checksum
        ):
            raise InputError(
                f"{data.source} has changed since this run. Train on it again, then diagnose that.",
                "data.source",
            )
