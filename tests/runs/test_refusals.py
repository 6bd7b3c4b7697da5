"""What the use cases refuse, and that a refusal changes nothing."""

import errno
import resource
import subprocess

import pytest

from mlplab import api
from mlplab.errors import InputError
from mlplab.runs.commands import Stop
from mlplab.runs.events import Ended, Reopened, Steered
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.searches import FixRecord, fix_folder
from mlplab.settings.edit import change
from mlplab.settings.sweep_plan import Plan
from mlplab.sweeps.store import Sweep
from mlplab.training import train as training
from tests.support.commands import MLPLAB, mlplab
from tests.support.faults import InThisProcess
from tests.support.runs import configured, train_stack, trained

ROWS = "x,y\n" + "".join(f"{n % 9}.5,{n}.1\n" for n in range(40))


class Idle:
    """A worker that is alive and never gets round to a job."""

    name = "idle"

    def submit(self, job, **arguments):
        pass


@pytest.fixture
def idle(monkeypatch):
    monkeypatch.setattr("mlplab.runs.workers.is_alive", lambda name: name == Idle.name)
    return Idle()


def left_as(status, line=""):
    run = trained(f"train.epochs=2 {line}")
    if status == "stopped":
        run.extend(3, InThisProcess(), Stop())
    elif status == "interrupted":
        run.folder.record(Reopened())
    run = Run(run.folder)
    assert run.status == status
    return run


def standing(run):
    run = Run(run.folder)
    return run.status, run.settings, run.best, run.ended.test, run.folder.weights_file.read_bytes()


@pytest.mark.parametrize("status", ["finished", "stopped", "interrupted"])
def test_a_resume_on_changed_data_leaves_the_run_as_it_was(tmp_path, status):
    (table := tmp_path / "t.csv").write_text(ROWS)
    run = left_as(status, f"data.source={table} data.target=y")
    before = standing(run)
    table.write_text(ROWS + "1,2\n" * 9)
    for _ in range(2):
        with pytest.raises(InputError, match="has changed"):
            api.raise_if_refused(api.extend_run(Run(run.folder), 7, InThisProcess()))
        assert standing(run) == before
    table.write_text(ROWS)
    assert len(api.extend_run(Run(run.folder), 1, InThisProcess()).epochs) == 3


@pytest.mark.parametrize("status", ["finished", "stopped", "interrupted"])
@pytest.mark.parametrize("step", ["save_preprocessing", "Member.save_weights"])
def test_a_worker_that_finds_the_disk_full_leaves_the_run_as_it_was(monkeypatch, status, step):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run = left_as(status)
    before = standing(run)
    monkeypatch.setattr(f"{training.__name__}.{step}", no_room)
    with pytest.raises(InputError, match="No space"):
        api.raise_if_refused(api.extend_run(run, 1, InThisProcess()))
    assert standing(run) == before


@pytest.mark.parametrize("spare", [0, 20])
def test_a_resume_that_cannot_be_logged_leaves_the_run_as_it_was(spare):
    run = left_as("interrupted")
    before, limit = standing(run), run.folder.events_file.stat().st_size + spare
    done = subprocess.run(
        [*MLPLAB, "resume", run.id, "--epochs", "1"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert standing(run) == before


def test_a_run_that_never_began_is_not_deleted_by_a_refused_resume(tmp_path):
    folder = RunFolder.create(configured(f"data.source={tmp_path}/gone.csv data.target=y"), "test")
    with pytest.raises(InputError, match="gone"):
        api.raise_if_refused(api.resume_run(Run(folder), InThisProcess()))
    assert Run(folder).status == "interrupted"


def test_a_refused_resume_of_a_sweep_says_why_and_leaves_it_as_it_was(tmp_path):
    settings = configured(f"data.source={tmp_path}/gone.csv data.target=y")
    sweep = api.start_sweep(settings, Plan(seeds=2), "test", Idle())
    for run, status in zip(sweep.runs, ("finished", "stopped"), strict=True):
        run.folder.record(Ended(status=status))
    refused = mlplab("resume", sweep.id)
    assert (refused.exit_code, "gone.csv" in refused.stderr) == (2, True)
    assert [run.status for run in Sweep(sweep.id).runs] == ["finished", "stopped"]


def test_a_sweep_that_cannot_be_resumed_whole_is_left_as_it_was(idle):
    sweep = api.start_sweep(configured(), Plan(seeds=3), "test", idle)
    for run in sweep.runs:
        run.folder.record(Ended(status="stopped"))
    (sweep.runs[-1].folder.path / ".reopening").touch()
    with pytest.raises(InputError, match="Another mlplab"):
        api.resume_sweep(Sweep(sweep.id), idle)
    assert {run.status for run in Sweep(sweep.id).runs} == {"stopped"}


def with_changes(count):
    changes = [f"{step}:optimizer.lr=0.01" for step in range(count)]
    return change(configured("train.epochs=1"), {"train.changes": changes})


def test_more_epochs_are_trained_or_refused_at_the_limit_of_changes(idle):
    [run] = train_stack([with_changes(199)])
    run = api.extend_run(run, 1, InThisProcess())
    assert len(run.epochs) == 2
    log = run.folder.events_file.read_bytes()
    refused = mlplab("resume", run.id, "--epochs", 1)
    assert (refused.exit_code, "at most 200" in refused.stderr) == (2, True)
    assert run.folder.events_file.read_bytes() == log
    with pytest.raises(InputError, match="at most 200"):
        api.extend_run(api.start_run(with_changes(200), "running", idle), 1, idle)


def test_more_epochs_count_from_the_last_done_whatever_was_asked_since():
    run = left_as("stopped")
    run.folder.record(Steered(step=2 * run.steps_per_epoch + 1, changes={"train.epochs": 9}))
    assert len(api.extend_run(Run(run.folder), 2, InThisProcess()).epochs) == 4


def test_a_running_run_is_not_resumed_fixed_or_deleted_nor_given_epochs_in_a_sweep(idle):
    sweep, ended = api.start_sweep(configured(), Plan(seeds=2), "test", idle), left_as("finished")
    run = sweep.runs[0]
    for refused in (
        lambda: api.resume_run(run, idle),
        lambda: api.resume_sweep(sweep, idle),
        lambda: api.extend_run(run, 1, idle),
        lambda: api.start_fix(run, idle),
        lambda: api.delete(ended.folder, run.folder),
        lambda: api.delete(sweep),
    ):
        with pytest.raises(InputError, match=r"running|training"):
            refused()
    assert ended.folder.header_file.exists()


def test_neither_a_run_nor_its_sweep_is_deleted_while_its_fix_is_running(idle):
    sweep = api.start_sweep(configured(), Plan(seeds=1), "test", idle)
    folder = sweep.runs[0].folder
    folder.record(Ended(status="finished"))
    fix_folder(folder).begin(FixRecord(worker=idle.name, settings=configured(), epochs=0))
    for target in (folder, Sweep(sweep.id)):
        with pytest.raises(InputError, match="Experiments on"):
            api.delete(target)
