import csv
import io
import tomllib

from mlplab import api
from tests.support.commands import exported, mlplab
from tests.support.runs import curve, train_stack, trained
from tests.support.tables import houses, saved, trained_on


def test_kept_cells_are_copied_as_written_and_never_run_as_formulas(tmp_path):
    run, path = trained("train.epochs=1"), tmp_path / "new.csv"
    ids = ["007", "1.50", "NA", "", " a, b ", "-5", "12345678901234567890", "=1+1"]
    with path.open("w") as file:
        csv.writer(file).writerows([["@id", "x1", "x2"], *([id, "0.10", 1] for id in ids)])
    printed = mlplab("predict", run.id, path, "--keep", "@id", "--keep", "X1").stdout
    header, *rows = csv.reader(io.StringIO(printed))
    assert header[:3] == ["'@id", "x1", "prediction"]
    assert [row[:2] for row in rows] == [[id, "0.10"] for id in [*ids[:-1], "'=1+1"]]
    refused = mlplab("predict", run.id, path, "--keep", "name")
    assert (refused.exit_code, 'no column "name"' in refused.stderr) == (2, True)


def test_predictions_go_to_a_file_but_never_over_their_input(tmp_path):
    run, path, out = trained("train.epochs=1"), tmp_path / "new.csv", tmp_path / "out.csv"
    path.write_text("x1,x2\n0,1\n")
    out.write_text("mine")
    assert (mlplab("predict", run.id, path, "-o", out).exit_code, out.read_text()) == (2, "mine")
    assert mlplab("predict", run.id, path, "-o", out, "--force").stdout == ""
    assert out.read_text() == mlplab("predict", run.id, path).stdout
    (tmp_path / "link.csv").symlink_to(path)
    for name in ("new.csv", "link.csv"):
        assert mlplab("predict", run.id, path, "-o", tmp_path / name, "--force").exit_code == 2
    assert path.read_text() == "x1,x2\n0,1\n"


def test_an_exported_preset_has_only_what_differs_and_trains_the_same_run(tmp_path):
    changes = "train.epochs=3 model.hidden=8 train.threshold=auto train.changes=5:optimizer.lr=0.1"
    run = trained_on(saved(houses(), tmp_path / "houses.csv"), "kind", changes)
    path = exported(run, "preset", tmp_path / "again.toml")
    written = tomllib.loads((tmp_path / "again.toml").read_text())
    assert written["train"]["epochs"] == 3
    assert "seed" not in written["train"]
    settings = api.choose_preset(path, {}).settings
    assert settings == run.settings
    assert curve(train_stack([settings])[0]) == curve(run)
