import gzip
import resource
import subprocess

import pytest

from mlplab.data.images import FILES
from mlplab.errors import InputError
from mlplab.pictures.protocol import (
    Blank,
    PendingPicture,
    Picture,
    PictureRequest,
    requests_folder,
    respond,
)
from mlplab.report.writing import write_report
from mlplab.runs.folder import RunFolder
from tests.support.commands import MLPLAB, mlplab
from tests.support.runs import configured, trained
from tests.support.tables import houses, saved, trained_on

WRITERS = [("report",), ("export", "--format", "csv")]


def stored_run(assignments):
    return RunFolder.create(configured(assignments), "other")


@pytest.mark.parametrize("command", WRITERS)
def test_nothing_that_a_run_reads_is_replaced_under_any_name(command, tmp_path, home):
    own, other = (saved(houses(60), tmp_path / name) for name in ("own.csv", "other.csv"))
    run = trained_on(own, "kind", "train.epochs=1")
    (tmp_path / "linked.csv").symlink_to(other)
    stored_run(f"data.source={tmp_path / 'linked.csv'}")
    images = [tmp_path / f"{name}.gz" for name in FILES]
    for image in images:
        image.write_bytes(gzip.compress(b"pixels"))
    stored_run(f"data.source=mnist data.folder={tmp_path}")
    preset = tmp_path / "mine.toml"
    preset.write_text("name = 'mine'")
    for number, file in enumerate([own, other, images[1], run.folder.weights_file, preset]):
        before = file.read_bytes()
        soft, hard = tmp_path / f"soft{number}", tmp_path / f"hard{number}{file.suffix}"
        soft.symlink_to(file)
        hard.hardlink_to(file)
        for name in (file, soft, hard, file.parent / ".." / file.parent.name / file.name):
            result = mlplab(*command, run.id, "-o", name, "--force")
            assert (result.exit_code, name.read_bytes()) == (2, before), name
    assert mlplab(*command, run.id, "-o", run.folder.path / "new").exit_code == 2
    assert mlplab(*command, run.id, "-o", home / "new").exit_code == 0
    with pytest.raises(InputError, match=f"the table that run {run.id} trained on"):
        write_report([run], own, force=True)


def test_a_scripts_second_file_is_guarded_before_either_is_written(tmp_path):
    untidy = houses(60).assign(tax=lambda table: table.tax.map("${:,}".format))
    run = trained_on(saved(untidy, tmp_path / "a.csv"), "kind", "train.epochs=1")
    export = ("export", run.id, "--format", "script", "--force", "-o", tmp_path / "a.py")
    assert mlplab(*export).exit_code == 0
    (tmp_path / "a.py").unlink()
    table = tmp_path / "a.tidy.parquet"
    assert table.exists()
    table.write_bytes(b"edited")
    stored_run(f"data.source={table}")
    assert (mlplab(*export).exit_code, table.read_bytes()) == (2, b"edited")
    assert not (tmp_path / "a.py").exists()


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("mode", [0o600, 0o775])
def test_a_replaced_file_keeps_its_mode(command, mode, tmp_path):
    run, path = stored_run(""), tmp_path / "out"
    path.write_text("old")
    path.chmod(mode)
    assert mlplab(*command, run.id, "-o", path, "--force").exit_code == 0
    assert (path.stat().st_mode & 0o777, path.read_text() != "old") == (mode, True)


def test_a_report_is_printed_with_its_picture_though_the_disk_is_full(tmp_path):
    trained("data.source=xor train.epochs=1")
    import matplotlib.font_manager  # noqa: F401 (its cache must be written before the limit)

    result = subprocess.run(
        [*MLPLAB, "report", "last", "-o", "-"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
        capture_output=True,
        text=True,
        cwd=tmp_path,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("<!doctype html>")
    assert "Decision boundary" in result.stdout
    assert not (tmp_path / "-").exists()


def test_a_withdrawn_request_leaves_no_picture_behind():
    folder = stored_run("")
    order = PendingPicture(folder, PictureRequest(subject="fit", columns=2))
    [request] = requests_folder(folder).iterdir()
    order.cancel()
    respond(request, Picture(epoch=0, content=Blank(reason="late")))
    assert list(requests_folder(folder).iterdir()) == []
