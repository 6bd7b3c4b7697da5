"""Faults for the tests and the soak: kills at any moment, and homes that lack something."""

import os
import time
from contextlib import contextmanager, suppress
from unittest import mock

import psutil

from mlplab.runs import journal
from mlplab.runs.events import EVENT, Started
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.run import Run
from tests.support.commands import spawn
from tests.support.runs import wait_for, wait_until


class InThisProcess:
    """Stands where a Worker would, and trains at once."""

    name = ""

    def submit(self, job, path):
        from mlplab.training.train import train

        train([RunFolder.of(path)])


@contextmanager
def states_after_each_write(folder):
    """Collects the run's files as a kill would leave them, at every moment of the block."""
    states = []

    def recording(write):
        def write_and_record(*args, **kwargs):
            write(*args, **kwargs)
            states.append(folder.pack())

        return write_and_record

    with (
        mock.patch.object(journal, "append", recording(journal.append)),
        mock.patch.object(os, "replace", recording(os.replace)),
    ):
        yield states


def run_in_every_python(code, folder):
    """Has each Python process that is started from now on begin with this code."""
    (folder / "sitecustomize.py").write_text(code)
    os.environ["PYTHONPATH"] = str(folder)


def kill_and_resume(run_id, dice, within):
    """Resume in a real command, and kill it or its worker up to `within` seconds into training."""
    folder = RunFolder.of(run_id)
    log = Tail(folder.events_file, EVENT.validate_json)
    list(log.read())  # so that only this start counts
    with spawn("resume", run_id, "--json") as command:
        [worker] = wait_until(psutil.Process(command.pid).children)
        wait_until(lambda: any(isinstance(event, Started) for event in log.read()))
        time.sleep(dice.uniform(0, within))  # the moment itself is what is random
        if dice.random() < 0.5:
            command.kill()
            command.wait()
            assert Run(folder).status in ("running", "finished")
        with suppress(psutil.NoSuchProcess):  # it finished first
            worker.kill()
        _, errors = command.communicate()
    assert "Traceback" not in errors
    run = Run(folder)
    wait_for(run, lambda run: run.ended)
    assert run.status in ("interrupted", "finished")
    assert [epoch.epoch for epoch in run.epochs] == list(range(1, len(run.epochs) + 1))
    return run
