"""Making real runs in tests."""

import time

from mlplab.runs.folder import RunFolder
from mlplab.runs.index import summaries
from mlplab.runs.run import Run
from mlplab.settings.edit import change, parse_assignments
from mlplab.settings.schema import Settings


def configured(assignments="", base=None):
    """Settings from a line such as "data.source=xor model.hidden=8,8", on the CPU unless told."""
    changes = parse_assignments(["train.device=cpu", *assignments.split()])
    return change(base or Settings(), changes)


def train_stack(members):
    """Train with the real engine in this process, which saves a worker's start-up."""
    from mlplab.training.train import train

    folders = [RunFolder.create(settings, "test") for settings in members]
    train(folders)
    return [Run(folder) for folder in folders]


def trained(assignments="", base=None):
    return train_stack([configured(assignments, base)])[0]


def run_folders():
    """The history, newest first."""
    return [RunFolder.of(summary.id) for summary in summaries()]


def curve(run):
    return [loss for epoch in run.epochs for loss in (epoch.train_loss, epoch.val_loss)]


def wait_until(condition, seconds=90):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def wait_for(run, condition):
    def reached():
        run.refresh()
        return condition(run)

    return wait_until(reached)
