"""Fixing a run: diagnosis by experiment, applied until nothing more is won."""

from pathlib import Path

from mlplab.diagnosis import tested
from mlplab.diagnosis.comparison import gap_of, is_unsettled, is_worse
from mlplab.diagnosis.tested import Explanation
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import FixRecord, Outcome, fix_folder
from mlplab.search.experiments import Experiments
from mlplab.search.trials import FULL_RUN, Trial, TrialRunner, run_search

MOST_STEPS = 6
NEAR = 0.025  # a score this close to the reference's is not worth another change


def fix(path: str) -> None:
    """Run the fix search of the run in this folder. This is a worker's job."""
    folder = RunFolder(Path(path))
    run_search(fix_folder(folder), FixRecord, lambda runner: _fix(runner, Run(folder)))


def _fix(runner: TrialRunner[FixRecord], given: Run) -> None:
    """Keep the best of the steps as a new run, and publish the outcome."""
    experiments = Experiments(runner, given)
    steps = _steps(experiments)
    faults = [one for one in runner.record.findings if one["severity"] != "info"]
    runner.publish(fault=faults[0]["title"] if faults else "", chosen=None)
    while steps:
        best = experiments.trial_of(steps[-1].after)
        kept = _on_all_rows(runner, best)
        if kept.run.status == "finished":
            if is_worse(given, kept.run):
                break  # going on to another step could be a choice made on the test set
            runner.publish(
                outcome=_outcome(experiments, best, kept),
                reasons=[tested.evidence_for(step) for step in steps],
                chosen=best.run.id,
                result=runner.keep(kept, given.name, "fixed").id,
                cost=experiments.cost,
            )
            return
        steps.pop()
    runner.publish(outcome="unhelped" if faults else "healthy", cost=experiments.cost)


def _steps(experiments: Experiments) -> list[Explanation]:
    """Return the changes that win, each made on top of those before it."""
    step = experiments.diagnose()
    if tested.no_signal(experiments.subject.run, experiments.reference.run):
        return []
    step = step or _narrow_gap(experiments, experiments.subject)
    steps: list[Explanation] = []
    while step and len(steps) < MOST_STEPS:
        steps.append(step)
        best = experiments.trial_of(step.after)
        step = _narrow_gap(experiments, best) or _steady(experiments, best)
    return steps


def _narrow_gap(experiments: Experiments, best: Trial) -> Explanation | None:
    """Win more of the gap to the reference. Only a gap that matters is worth many changes."""
    gap = gap_of(best.run, experiments.reference.run)
    if not gap.is_likely or gap.gain < NEAR:
        return None
    step = experiments.best_change(best)
    return experiments.from_reference(best) if gap.matters and not step else step


def _steady(experiments: Experiments, best: Trial) -> Explanation | None:
    fault = tested.training_fault(best.run)
    return experiments.steady(best, fault) if fault or is_unsettled(best.run) else None


def _on_all_rows(runner: TrialRunner[FixRecord], best: Trial) -> Trial:
    """Train the winner again on all the training rows, if some were held out to judge on."""
    if not runner.record.held_out:
        return best
    title = "The same on all the training rows, watching the test set"
    again = runner.add(title, {"data.validation": "test"}, best)
    runner.advance([again], FULL_RUN)
    return again


def _outcome(experiments: Experiments, best: Trial, kept: Trial) -> Outcome:
    is_near = not gap_of(best.run, experiments.reference.run).matters
    return "cured" if is_near and not tested.training_fault(kept.run) else "improved"
