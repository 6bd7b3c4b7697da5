"""Runs and presets that a release has stored must open, whole, in every later one.

Never regenerate these files. A new format gets a new folder beside them.
"""

import csv
import json
import re
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlplab.data.dataset import load_dataset
from mlplab.pictures.compute.server import draw_picture
from mlplab.pictures.protocol import Blank, PendingPicture, PictureRequest, requests_folder
from mlplab.runs.checkpoints import read_checkpoint
from mlplab.runs.events import EVENT
from mlplab.runs.folder import RunFolder
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from mlplab.runs.searches import FixRecord, fix_folder, latest_fix
from mlplab.search.fixing import fix
from mlplab.settings.presets import Preset, read_preset, save_preset
from tests.support.commands import mlplab, mlplab_json
from tests.support.tables import predictions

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


HOME = Path(__file__).with_name("format-1-home")  # a stopped run, a sweep and a saved preset
STOPPED, SWEEP = "5857f8d0", "scb1fad62"


@pytest.fixture
def old_home(home):
    shutil.copytree(HOME, home, dirs_exist_ok=True)


def test_a_stopped_run_in_format_1_opens_and_resumes_to_the_losses_of_an_unbroken_run(old_home):
    stopped = mlplab_json("show", STOPPED)
    assert (stopped["status"], stopped["epochs_done"], stopped["best_epoch"]) == ("stopped", 2, 2)

    resumed = mlplab_json("resume", STOPPED)
    assert (resumed["status"], resumed["notices"]) == ("finished", [])
    assert resumed["epochs"][:2] == stopped["epochs"]  # times and all, so they were not repeated
    unbroken = [0.9283484, 0.8224897, 0.7521234, 0.7099017]  # as release 0.1.0 trained it
    assert [epoch["val_loss"] for epoch in resumed["epochs"]] == pytest.approx(unbroken, rel=1e-4)


def test_a_run_in_format_1_keeps_its_dropout_masks_and_its_augmentation(home):
    """Its layers have both memory orders, and its chunks are limited by their work."""
    shutil.copytree(STORED.with_name("format-1-dropout"), home / "runs" / "0d0d0d0d")
    losses = [epoch["train_loss"] for epoch in mlplab_json("resume", "0d0d")["epochs"]]
    assert losses == pytest.approx([0.7644518, 0.6777030], rel=1e-4)  # as 0.1.0 trained it


def test_a_sweep_in_format_1_is_listed_and_ranked(old_home):
    (listed,) = mlplab_json("sweeps")
    assert (listed["id"], listed["status"], listed["size"]) == (SWEEP, "finished", 2)
    sweep = mlplab_json("show", SWEEP)
    losses = {row["set"]["optimizer.lr"]: row["val_loss"]["mean"] for row in sweep["leaderboard"]}
    assert losses == pytest.approx({0.001: 1.0526637, 0.1: 0.6832414})
    assert [run["epochs_done"] for run in sweep["runs"]] == [2, 2]


def test_a_preset_saved_in_format_1_keeps_every_value(old_home):
    stored = tomllib.loads((HOME / "presets" / "saved.toml").read_text())
    (preset,) = (one for one in mlplab_json("presets") if one["name"] == "saved")
    assert preset["description"] == stored["description"]
    for section in ("data", "model", "optimizer", "train"):
        assert stored[section].items() <= preset["settings"][section].items()


@pytest.mark.parametrize(
    "log", sorted(HOME.glob("runs/*/events.jsonl")), ids=lambda p: p.parent.name
)
def test_no_event_in_format_1_is_skipped_as_damaged(log):
    events = [EVENT.validate_json(line) for line in log.read_text().splitlines()]
    assert events[-1].kind == "ended"


TABLES = Path(__file__).with_name("format-1-tables")


def stored_run(target):
    """A run on a table that has each thing which release 0.1 read differently."""
    folder = RunFolder.of("0f0f0f0f")
    shutil.copytree(TABLES / target, folder.path)
    header = json.loads(folder.header_file.read_text())
    header["settings"]["data"]["source"] = str(TABLES / "table.csv")
    folder.header_file.write_text(json.dumps(header))
    return Run(folder)


@pytest.mark.parametrize("target", ["share", "region"])
def test_a_table_in_format_1_gives_the_rows_and_predictions_that_it_gave(target):
    run = stored_run(target)
    assert load_dataset(run.settings.data).checksum == run.started.data_checksum
    then = pd.read_csv(TABLES / f"{target}.predicted.csv")
    now, _ = predictions(run.id, TABLES / "table.csv")
    pd.testing.assert_frame_equal(now, then, atol=1e-4)


def test_a_run_on_a_table_in_format_1_resumes_and_is_fixed_on_its_rows():
    run = stored_run("share")
    assert len(mlplab_json("resume", run.id, "--epochs", "1")["epochs"]) == 3
    folder = fix_folder(run.folder)
    folder.begin(FixRecord(settings=run.settings, epochs=3))
    fix(str(run.folder.path))
    assert latest_fix(run.folder).status == "finished"


def test_a_run_on_a_table_in_format_1_is_drawn():
    run = stored_run("region")
    order = PendingPicture(run.folder, PictureRequest(subject="weights", columns=8, rows=6))
    (wish,) = requests_folder(run.folder).iterdir()
    draw_picture(str(wish))
    picture = order.collect()
    assert picture.epoch == 2
    assert not isinstance(picture.content, Blank)


def test_a_preset_saved_from_such_a_run_reads_its_table_by_today_s_rules():
    saved = save_preset(Preset("again", "", stored_run("share").settings))
    assert read_preset(saved).settings.data.rules == "current"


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
