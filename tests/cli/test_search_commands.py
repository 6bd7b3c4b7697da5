"""`diagnose`, `fix` and `find-lr`, with real workers."""

import signal

from mlplab.runs.searches import latest_fix
from mlplab.settings.presets import find_preset
from tests.support.commands import mlplab, mlplab_json, spawn
from tests.support.runs import run_folders, trained, wait_until


def test_diagnose_tests_the_findings_and_they_stay_with_the_run():
    faulty = trained("", find_preset("broken-vanishing").settings)
    assert [finding["tested"] for finding in mlplab_json("show", "last")["findings"]] == [False]
    assert f"mlplab diagnose {faulty.id}" in mlplab("show", "last").stdout

    diagnosed = mlplab_json("diagnose", "last")
    assert (diagnosed["id"], diagnosed["findings"][0]["tested"]) == (faulty.id, True)
    assert mlplab_json("show", "last")["findings"] == diagnosed["findings"]
    assert "A reference network" in mlplab("diagnose", "last").stdout
    assert len(run_folders()) == 1

    longer = mlplab_json("resume", "last", "--epochs", 1)  # no longer the run that was tested
    assert not longer["findings"][0]["tested"]


def test_fix_prints_the_fixed_run_and_what_was_tried_and_saves_a_preset():
    faulty = trained("", find_preset("broken-nan").settings)
    fixed = mlplab_json("fix", "last")
    assert (fixed["status"], fixed["fix"]["of"]) == ("finished", faulty.id)
    assert fixed["fix"]["set"]["optimizer.lr"] == fixed["settings"]["optimizer"]["lr"] < 1
    assert [trial["set"] for trial in fixed["fix"]["trials"] if trial["chosen"]] == [
        fixed["fix"]["set"]
    ]

    again = mlplab("fix", faulty.id, "--save", "mended")
    assert "optimizer.lr 2.0 →" in again.stdout
    assert len(run_folders()) == 2
    assert find_preset("mended").settings.model_dump(mode="json") == fixed["settings"]
    assert mlplab("fix", faulty.id, "--save", "mended").exit_code == 2

    healthy = mlplab_json("fix", fixed["id"])
    assert (healthy["id"], healthy["fix"]["outcome"]) == (fixed["id"], "healthy")
    assert "Nothing to fix" in mlplab("fix", fixed["id"]).stdout


def test_a_fix_outlives_its_terminal_and_can_be_stopped_from_another():
    faulty = trained("optimizer.name=sgd optimizer.lr=1e6 train.epochs=100000")
    with spawn("fix", faulty.id) as first:
        try:
            wait_until(lambda: (fix := latest_fix(faulty.folder)) and fix.live)
            first.send_signal(signal.SIGHUP)
            first.wait()
            assert latest_fix(faulty.folder).status == "running"
            assert mlplab("delete", faulty.id).exit_code == 2
            assert "stopped" in mlplab("stop", faulty.id).stdout
        finally:
            latest_fix(faulty.folder).stop()
    assert latest_fix(faulty.folder).status == "stopped"
    assert len(run_folders()) == 1


def test_find_lr_suggests_a_rate_that_trains_and_leaves_nothing_behind(home):
    found = mlplab_json("find-lr", "broken-nan")
    rates, losses = zip(*((point["lr"], point["loss"]) for point in found["curve"]), strict=True)
    assert list(rates) == sorted(rates)
    assert min(losses) < 0.8 * losses[0]
    assert rates[-1] < 2
    assert not run_folders()
    assert not list((home / "rate-tests").iterdir())
    run = trained(f"optimizer.lr={found['lr']}", find_preset("broken-nan").settings)
    assert run.best.val_score > 0.9


def test_find_lr_names_bad_input(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n" + "1,2\n3,4\n" * 20)
    refused = mlplab("find-lr", tmp_path / "a.csv", "--target", "c")
    assert refused.exit_code == 2
    assert 'no column "c"' in refused.stderr
