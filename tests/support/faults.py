"""Killing a run's processes at random moments, for the tests and for the soak."""

import time
from contextlib import suppress

import psutil

from mlplab.runs.events import EVENT, Started
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.run import Run
from tests.support.commands import spawn
from tests.support.runs import wait_for, wait_until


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
