from mlplab.runs.run import Run
from mlplab.runs.workers import Worker, is_alive, log_file
from tests.support.runs import configured, wait_for

ENDLESS = "train.epochs=100000"


def test_one_worker_does_its_jobs_in_turn_and_leaves_when_closed():
    with Worker() as worker:
        endless = Run.start(configured(ENDLESS), "endless", worker)
        withdrawn = Run.start(configured(), "withdrawn", worker)
        refused = Run.start(configured("train.device=cuda:99"), "refused", worker)
        short = Run.start(configured("train.epochs=2"), "short", worker)
        wait_for(endless, lambda run: run.epochs)
        assert short.status == "running"
        withdrawn.stop()
        endless.stop()
    assert worker.process.wait(60) == 0
    runs = [Run(run.folder) for run in (endless, withdrawn, refused, short)]
    assert [run.status for run in runs] == ["stopped", "stopped", "failed", "finished"]
    assert runs[0].folder.weights_file.exists()
    assert runs[0].ended.test
    assert not is_alive(worker.name)
    assert not log_file(worker.name).exists()


def test_a_killed_worker_shows_as_interrupted_with_its_epochs():
    with Worker() as worker:
        run = Run.start(configured(ENDLESS), "endless", worker)
        wait_for(run, lambda run: run.epochs)
        worker.process.kill()
        wait_for(run, lambda run: run.ended)
    assert run.status == "interrupted"
    assert Run(run.folder).epochs[:] == run.epochs[:]
    worker.process.wait()
