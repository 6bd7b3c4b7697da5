"""Pausing, steering and resuming all give the run that was never disturbed."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mlplab.runs.commands import Pace, Pause, Play, Steer, Stop
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from mlplab.settings.edit import change
from mlplab.training import control, trainer
from mlplab.training.member import Member
from mlplab.training.stepper import Stepper
from mlplab.training.train import train
from tests.support.commands import mlplab
from tests.support.faults import InThisProcess
from tests.support.runs import configured, curve, train_stack, trained, wait_for
from tests.support.stacks import EVERYTHING

LINE = f"{EVERYTHING} train.epochs=12 optimizer.lr=0.05 optimizer.schedule=plateau"


class Watched(Run):
    def refresh(self, alive=None):
        return super().refresh(True)


@pytest.fixture
def paused():
    """A run in a thread, paused before its first step."""
    threads = []

    def start(line):
        folder = RunFolder.create(configured(line), "test")
        folder.send(Pause())
        run, thread = Watched(folder), threading.Thread(target=train, args=([folder],))
        threads.append((run, thread))
        thread.start()
        wait_for(run, lambda run: run.paused_at == 0)
        return run

    yield start
    for run, thread in threads:
        run.stop()
        thread.join()


def step_on(run, steps):
    target = run.paused_at + steps
    run.folder.send(Pause(steps=steps))
    wait_for(run, lambda run: run.paused_at == target)


def play_out(run, *commands):
    for command in (*commands, Play()):
        run.folder.send(command)
    wait_for(run, lambda run: run.ended)


def test_stepping_and_pacing_change_nothing(paused):
    run = paused(LINE)
    step_on(run, 1)
    assert (run.progress[-1].step, len(run.epochs)) == (1, 0)
    step_on(run, run.started.steps_per_epoch - 1)
    assert len(run.epochs) == 1
    play_out(run, Pace(seconds=0.5))
    assert curve(run) == pytest.approx(curve(trained(LINE)), rel=1e-6)


def test_steering_takes_hold_at_once_and_is_replayed(paused):
    line = f"{LINE} model.dropout=0 optimizer.weight_decay=0 optimizer.schedule=constant"
    run = paused(line)
    step_on(run, 20)
    changes = {"optimizer.lr": 0.002, "model.dropout": [0.1, 0, 0.3], "optimizer.weight_decay": 0.1}
    play_out(run, Steer(changes={"model.hidden": [3]}), Steer(changes=changes))
    assert "model.hidden cannot change" in run.notices[0]
    assert run.settings.train.changes[0] == "20:optimizer.lr=0.002"
    assert [epoch.lr for epoch in run.epochs[:2]] == [0.05, 0.002]
    assert curve(run) == pytest.approx(curve(train_stack([run.settings])[0]), rel=1e-6)
    for entry in run.settings.train.changes:
        others = [other for other in run.settings.train.changes if other != entry]
        [without] = train_stack([change(run.settings, {"train.changes": others})])
        assert curve(without)[:2] == pytest.approx(curve(run)[:2], rel=1e-6)
        assert curve(without)[2:4] != pytest.approx(curve(run)[2:4], rel=1e-6)


def stopped_in_epoch_eight(paused, line=LINE):
    run = paused(line)
    step_on(run, 7 * run.started.steps_per_epoch + 3)
    run.stop()
    wait_for(run, lambda run: run.ended)
    return run


@pytest.mark.parametrize("optimizer", ["adamw", "sgd optimizer.momentum=0.9"])
def test_a_stopped_run_resumes_to_the_very_same_losses(paused, optimizer):
    line = f"{LINE} optimizer.name={optimizer}"
    run = stopped_in_epoch_eight(paused, line)
    with run.folder.events_file.open("a") as log:
        log.write('{"kind": "epo')
    resumed, unbroken = run.resume(InThisProcess()), trained(line)
    assert (resumed.status, resumed.notices) == ("finished", [])
    assert resumed.epochs[:7] == run.epochs[:]  # kept, times and all, rather than done again
    assert curve(resumed) == curve(unbroken)
    assert resumed.probes == unbroken.probes
    assert resumed.ended == unbroken.ended


def test_a_run_resumes_from_a_checkpoint_that_was_written_on_the_way(paused, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(trainer, "_CHECKPOINT_SHARE", 1e9)
    run = paused(LINE)
    step_on(run, 7 * run.started.steps_per_epoch + 3)
    as_if_killed = RunFolder.create(run.settings, "copy")
    as_if_killed.unpack(run.folder.pack())
    resumed = Run(as_if_killed).resume(InThisProcess())
    assert resumed.epochs[:7] == run.epochs[:]
    assert curve(resumed) == curve(trained(LINE))


def test_stopping_again_just_after_a_resume_loses_nothing(paused):
    run = stopped_in_epoch_eight(paused)
    weights = run.folder.weights_file.read_bytes()
    again = Watched(run.folder)
    again.reopen(InThisProcess())
    again.folder.send(Pause(steps=2))
    with ThreadPoolExecutor() as pool:
        pool.submit(train, [run.folder])
        again = Watched(run.folder)
        try:
            wait_for(again, lambda run: run.paused_at)
        finally:
            again.stop()
    again.refresh()
    assert (again.epochs[:], again.ended, again.notices) == (run.epochs[:], run.ended, [])
    assert run.folder.weights_file.read_bytes() == weights


def test_a_resume_that_is_stopped_before_it_trains_keeps_the_scores():
    run = trained(LINE)
    stopped = run.extend(1, InThisProcess(), Stop())
    assert (stopped.status, stopped.epochs[:]) == ("stopped", run.epochs[:])
    assert (stopped.ended.test, stopped.ended.best_epoch) == (run.ended.test, run.best.epoch)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-50], lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]],
    ids=["cut short", "one bit"],
)
def test_a_damaged_checkpoint_costs_only_time(paused, damage):
    run = stopped_in_epoch_eight(paused)
    run.folder.checkpoint_file.write_bytes(damage(run.folder.checkpoint_file.read_bytes()))
    resumed = run.resume(InThisProcess())
    assert "from the start" in resumed.notices[0]
    assert curve(resumed) == curve(trained(LINE))


@pytest.mark.parametrize("extra", ["optimizer.schedule=cosine", "train.patience=1"])
def test_more_epochs_follow_on_and_are_replayed(extra):
    run = trained(f"{LINE} {extra}")
    longer = run.extend(3, InThisProcess())
    assert longer.epochs[:-3] == run.epochs[:]
    assert longer.planned_epochs == len(longer.epochs)
    assert curve(longer) == curve(train_stack([longer.settings])[0])


@pytest.mark.parametrize(
    "method", [(Stepper, "advance"), (Member, "save_weights")], ids=["steps", "end"]
)
def test_more_epochs_are_not_lost_when_asked_for_as_a_run_ends(monkeypatch, method):
    """During the last steps, or once the run is over in all but its last word."""
    with Worker() as worker:
        folder = RunFolder.create(
            configured("train.epochs=1 train.batch_size=9999"), "", worker.name
        )
        asker = threading.Thread(target=Run(folder).extend, args=(2, worker))
        original = getattr(*method)

        def ask_first(*args):
            if not asker.ident:
                asker.start()
                asker.join(0.3)  # it may have to wait for the end of the run
            return original(*args)

        monkeypatch.setattr(*method, ask_first)
        monkeypatch.setattr(control, "TICK_SECONDS", 1000)
        train([folder])
        asker.join()
    worker.process.wait()
    run = Run(folder)
    assert (run.status, len(run.epochs)) == ("finished", 3)
    assert curve(run) == pytest.approx(curve(train_stack([run.settings])[0]), rel=1e-6)


def test_requests_for_more_epochs_add_up_before_the_worker_reads_them():
    with Worker() as worker:
        run = Run(RunFolder.create(configured("train.epochs=1"), "", worker.name))
        run.extend(2, worker).extend(2, worker)
        train([run.folder])
    assert len(Run(run.folder).epochs) == 5


def test_a_line_lost_from_the_middle_of_the_log_leaves_no_hole():
    run = trained(LINE)
    log = run.folder.events_file
    log.write_bytes(log.read_bytes().replace(b'"epoch":3,"train_loss"', b"\0" * 9))
    run.folder.record(*run.epochs[-1:])  # so that their count alone does not show it
    (partial := run.folder.path / ".checkpoint.safetensors.1.partial").touch()
    assert curve(Run(run.folder).resume(InThisProcess())) == curve(run)
    assert not partial.exists()


@pytest.mark.parametrize("content", ["x,y\n" + "1,2\n3,5\n" * 20, None], ids=["changed", "deleted"])
def test_a_run_is_not_resumed_on_other_data(tmp_path, content):
    table, original = tmp_path / "t.csv", "x,y\n" + "".join(f"{n % 9}.5,{n}.1\n" for n in range(40))
    table.write_text(original)
    run = trained(f"data.source={table} data.target=y train.epochs=2")
    table.write_text(content) if content else table.unlink()
    refused = run.extend(1, InThisProcess())
    assert "t.csv" in refused.refusal.message
    assert "t.csv" in refused.notices[0]
    assert (refused.ended, refused.settings, refused.planned_epochs) == (run.ended, run.settings, 2)
    assert refused.epochs[:] == run.epochs[:]
    typed = mlplab("resume", run.id, "--epochs", 1)
    assert (typed.exit_code, typed.stderr.count(refused.refusal.message)) == (2, 1)
    table.write_text(original)
    longer = refused.extend(1, InThisProcess())
    assert (len(longer.epochs), len(longer.settings.train.changes)) == (
        3,
        1 + bool(run.settings.train.patience),
    )
    assert (longer.refusal, longer.notices) == (None, [])


def test_a_member_of_a_stack_says_that_it_cannot_be_steered():
    folders = [RunFolder.create(configured("train.epochs=2"), "test") for _ in range(2)]
    folders[0].send(Pause())
    train(folders)
    assert [(Run(f).status, len(Run(f).notices)) for f in folders] == [
        ("finished", 1),
        ("finished", 0),
    ]
