"""Killing a run's processes at random moments, for the tests and for the soak."""

import signal
import time

import psutil

from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.workers import is_alive
from tests.support.commands import spawn
from tests.support.runs import wait_for, wait_until


def kill_and_resume(run_id, dice, within):
    """Resume in a real command, and kill it or its worker up to `within` seconds into training."""
    folder = RunFolder.of(run_id)
    before = folder.worker_name()
    with spawn("resume", run_id, "--json") as command:
        wait_until(lambda: folder.worker_name() != before)
        run = wait_until(lambda: (run := Run(folder)).status == "running" and run)
        size = folder.events_file.stat().st_size
        wait_until(lambda: folder.events_file.stat().st_size > size)
        [worker] = psutil.Process(command.pid).children()
        time.sleep(dice.uniform(0, within))  # the moment itself is what is random
        if dice.random() < 0.5:
            command.kill()
            command.wait()
            assert Run(folder).status in ("running", "finished")
        if is_alive(run.folder.worker_name()):
            worker.send_signal(signal.SIGKILL)
        _, errors = command.communicate()
    assert "Traceback" not in errors
    wait_for(run, lambda run: run.ended)
    assert run.status in ("interrupted", "finished")
    assert [epoch.epoch for epoch in run.epochs] == list(range(1, len(run.epochs) + 1))
    return run
