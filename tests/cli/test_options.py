import pytest
from click.testing import CliRunner

from mlplab.cli.main import main
from mlplab.cli.options import chosen_preset
from tests.support.commands import mlplab, mlplab_json
from tests.support.runs import trained
from tests.support.tables import houses, saved


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run a.csv --target kind --json --target=price", "given 'kind' and 'price'"),
        ("a.csv --target kind --target price", "--target takes one value"),
        ("find-lr a.csv --target kind --target price", "--target takes one value"),
        ("run a.csv --target kind --set data.target=price", "A run predicts one column"),
        ("sweep xor --seeds 2 --seeds 3", "--seeds takes one value"),
        ("resume last --epochs 2 --epochs 3", "--epochs takes one value"),
        ("report last --force -oa.html --output b.html", "--output takes one value"),
        ("export last --format csv --format onnx -o -", "--format takes one value"),
        ("label last --name a --name b", "--name takes one value"),
    ],
)
def test_two_values_for_one_option_are_refused(line, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(houses(60), tmp_path / "a.csv")
    result = mlplab(*line.split())
    assert (result.exit_code, mlplab_json("runs")) == (2, [])
    assert words in result.stderr


def test_repeats_that_are_not_in_doubt_are_taken(tmp_path):
    trained("train.epochs=1")
    assert mlplab("label", "last", "--name", "a", "--note", "--name", "--name", "a").exit_code == 0
    assert mlplab_json("show", "last", "--json")["note"] == "--name"
    assignments = ["data.target=kind", "train.epochs=2", "train.epochs=3"]
    chosen = chosen_preset(str(saved(houses(60), tmp_path / "a.csv")), assignments, "kind")
    assert (chosen.settings.data.target, chosen.settings.train.epochs) == ("kind", 3)


def test_shell_completion_starts_no_worker(home):
    asked = {"_MLPLAB_COMPLETE": "bash_complete", "COMP_WORDS": "mlplab run --", "COMP_CWORD": "2"}
    assert "--json" in CliRunner().invoke(main, prog_name="mlplab", env=asked).stdout
    assert not (home / "workers").exists()
