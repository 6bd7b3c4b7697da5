"""Fixing a run: diagnosis by experiment, applied until nothing more is won."""

from contextlib import suppress
from pathlib import Path

from mlplab.diagnosis import tested
from mlplab.diagnosis.comparison import compare, is_unsettled, is_worse
from mlplab.diagnosis.tested import Explanation
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import FixRecord, Outcome, fix_folder
from mlplab.search.experiments import Experiments
from mlplab.search.trials import FULL_RUN, Trial, TrialRunner, copy_run

MOST_STEPS = 6


def fix(path: str) -> None:
    """Run the fix search of the run in this folder. This is a worker's job."""
    folder = RunFolder(Path(path))
    # The folder may have been deleted while this job waited.
    with (
        suppress(InputError),
        TrialRunner(fix_folder(folder), FixRecord).record_failures() as runner,
    ):
        _fix(runner, Experiments(runner, Run(folder)))


def _fix(runner: TrialRunner[FixRecord], experiments: Experiments) -> None:
    """Keep the best of the steps as a new run, and publish the outcome."""
    given, steps = experiments.run, _steps(experiments)
    faults = [one for one in runner.record.findings if one["severity"] != "info"]
    runner.publish(fault=faults[0]["title"] if faults else "", chosen=None)
    while steps:
        best = experiments.trial_of(steps[-1].after)
        kept = _on_all_rows(runner, best)
        if kept.run.status == "finished" and not is_worse(given, kept.run):
            name = f"{given.name.removesuffix(' fixed')} fixed"
            result = RunFolder.create(kept.run.settings, name, runner.record.worker)
            copy_run(kept.run.folder, result)
            runner.publish(
                outcome=_outcome(experiments, best, kept),
                reasons=[tested.evidence_for(step) for step in steps],
                chosen=best.run.id,
                result=result.id,
                cost=experiments.cost,
            )
            return
        steps.pop()
    runner.publish(outcome="unhelped" if faults else "healthy", cost=experiments.cost)


def _steps(experiments: Experiments) -> list[Explanation]:
    """Return the changes that win, each made on top of those before it."""
    step, best, steps = experiments.diagnose(), experiments.subject, []
    if tested.has_no_signal(best.run, experiments.reference.run):
        return []
    if not step and compare(best.run, experiments.reference.run).is_clear:
        step = experiments.close_gap(best)  # too small a gap to warn of, but one to win
    while step and len(steps) < MOST_STEPS:
        steps.append(step)
        best = experiments.trial_of(step.after)
        step = _next_step(experiments, best)
    return steps


def _next_step(experiments: Experiments, best: Trial) -> Explanation | None:
    """Close what is left of the gap, and then remove any fault or unsettled ending."""
    if compare(best.run, experiments.reference.run).is_likely and (
        step := experiments.close_gap(best)
    ):
        return step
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
    is_near = not compare(best.run, experiments.reference.run).matters
    return "cured" if is_near and not tested.training_fault(kept.run) else "improved"
