"""Reading a run's findings, at its end and as it went."""

from mlplab.diagnosis.diagnose import diagnose
from mlplab.runs.events import EVENT, Progress
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.run import Run


def alarms(run):
    """The warnings and errors among a run's findings."""
    return [finding for finding in diagnose(run) if finding.severity != "info"]


def replayed(run):
    """The run as a watcher would have had it, after each of its events."""
    watched = Run(RunFolder.create(run.settings, "replay"), alive=True)
    for event in Tail(run.folder.events_file, EVENT.validate_json).read():
        if not isinstance(event, Progress):
            watched.apply(event)
            yield watched


def history(run):
    """Each change of the leading alarm, as (epochs done, its code or None)."""
    changes = [(0, None)]
    for watched in replayed(run):
        code = next((finding.code for finding in alarms(watched)), None)
        if code != changes[-1][1]:
            changes.append((len(watched.epochs), code))
    return changes[1:]
