"""Runs and presets that a release has stored must open, whole, in every later one.

Never regenerate these files. A new format gets a new folder beside them.
"""

import csv
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlplab.engine.checkpoints import read_checkpoint
from mlplab.runs.events import EVENT
from mlplab.runs.folder import RunFolder, find_run
from mlplab.settings.presets import read_preset
from tests.support.commands import mlplab, mlplab_json

STORED = Path(__file__).with_name("format-1")


def test_a_run_in_format_1(home, tmp_path):
    shutil.copytree(STORED, home / "runs" / "0f0f0f0f")
    run = mlplab_json("show", "0f0f")
    assert (run["status"], len(run["epochs"]), run["best_epoch"]) == ("finished", 4, 4)
    assert run["settings"]["train"]["changes"] == ["10:optimizer.lr=0.03"]
    assert run["test"]["score"] > 0.97
    events = map(EVENT.validate_json, (STORED / "events.jsonl").read_text().splitlines())
    assert {"started", "probe", "epoch", "baselines", "ended"} < {event.kind for event in events}
    assert read_checkpoint(find_run("0f0f")).epoch == 4

    (tmp_path / "new.csv").write_text("x1,x2\n0.5,0.5\n0.5,-0.5\n")
    predicted = csv.DictReader(mlplab("predict", "0f0f", tmp_path / "new.csv").stdout.splitlines())
    assert [row["prediction"] for row in predicted] == ["A", "B"]


def test_a_preset_in_format_1():
    preset = read_preset(STORED / "preset.toml")
    assert preset.settings.model.hidden == (256,)
    assert (preset.sweep.seeds, preset.sweep.over) == (8, {"model.hidden": [[128], [256], [1024]]})


LOG = (STORED / "events.jsonl").read_text()
NUMBERS = [found.span() for found in re.finditer(r"(?<=:)-?\d[-+.e\d]*", LOG)]


@settings(max_examples=200)
@given(st.sampled_from(NUMBERS), st.sampled_from(["0", "-1", "NaN", "Infinity", "[]", "9" * 400]))
def test_a_run_can_be_shown_whichever_number_in_its_log_is_damaged(span, damage):
    folder = RunFolder.of("0f0f0f0f")
    shutil.copytree(STORED, folder.path, dirs_exist_ok=True)
    folder.events_file.write_text(LOG[: span[0]] + damage + LOG[span[1] :])
    assert folder.id in mlplab("show", folder.id).stdout


@pytest.mark.parametrize("name", sorted(set(re.findall(r'"(\w+)":\[[^][]*\]', LOG))))
def test_a_run_can_be_shown_whichever_list_in_its_log_is_emptied(name):
    folder = RunFolder.of("0f0f0f0f")
    shutil.copytree(STORED, folder.path)
    folder.events_file.write_text(re.sub(rf'"{name}":\[[^][]*\]', f'"{name}":[]', LOG))
    assert folder.id in mlplab("show", folder.id).stdout
