import os
import subprocess
import sys

import pytest

from mlplab.runs.events import Ended, Epoch, Reopened
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import summaries
from mlplab.runs.labels import Label, write_label
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from tests.support.commands import mlplab, mlplab_json
from tests.support.runs import configured


def epoch(number, loss):
    figures = dict.fromkeys(Epoch.model_fields.keys() - {"kind", "epoch"}, loss)
    return Epoch(epoch=number, **figures)


def finished(name="run", loss=0.5):
    folder = RunFolder.create(configured(), name)
    folder.record(epoch(1, loss), Ended(status="finished"))
    return folder


def listed(*fields):
    return [tuple(getattr(one, field) for field in fields) for one in summaries()]


def test_a_second_list_reads_no_log_and_loads_no_pydantic():
    finished("one")
    summaries()
    code = "from mlplab.cli.history import runs; import sys; runs([], standalone_mode=False)"
    code += "; print('pydantic' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.split()[-2:] == ["one", "False"]


def test_it_follows_a_run_that_is_extended_replaced_damaged_and_deleted():
    folder, other = finished(), finished("other", 0.25)
    assert listed("status", "epochs_done")[1] == ("finished", 1)

    folder.record(Reopened(), epoch(2, 0.4), Ended(status="stopped"))
    assert listed("status", "epochs_done", "val_loss")[1] == ("stopped", 2, 0.4)

    # As from a cluster, and with the same size and date as the log that it replaces.
    before, files = folder.events_file.stat(), folder.pack()
    folder.unpack(files | {"events.jsonl": files["events.jsonl"].replace(b":0.4,", b":0.3,")})
    os.utime(folder.events_file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert listed("val_loss")[1] == (0.3,)

    other.header_file.write_text("{")
    assert listed("id", "damaged") == [(folder.id, False), (other.id, True)]
    assert find_run("last") == folder
    folder.delete()
    assert listed("id") == [(other.id,)]


def test_a_run_whose_worker_dies_is_interrupted_though_no_file_changed():
    with Worker() as worker:
        RunFolder.create(configured(), "run", worker.name)
        assert listed("status") == listed("status") == [("running",)]
        worker.process.kill()
        worker.process.wait()
    assert listed("status") == [("interrupted",)]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:40] + b"x" + b[41:], bytes.upper]
)
def test_a_damaged_index_is_made_again(home, damage):
    finished()
    before, index = summaries(), home / "runs" / "index.json.gz"
    index.write_bytes(damage(index.read_bytes()))
    assert summaries() == before


@pytest.mark.parametrize("file", ["run.json", "events.jsonl", "worker", "label.json"])
@pytest.mark.parametrize("content", [b"\xff\x00", b"[]", None])
def test_one_damaged_run_hides_no_other(home, file, content):
    sound, path = finished("sound"), finished().path / file
    path.unlink(missing_ok=True)
    path.write_bytes(content) if content else path.mkdir()
    (home / "runs" / "stray").mkdir()
    records = {record["id"]: record for record in mlplab_json("runs")}
    assert (len(records), records[sound.id]["status"]) == (2, "finished")
    assert len(mlplab("runs").stdout.splitlines()) == 2


def test_a_label_shows_everywhere_and_survives_the_trip_to_a_cluster():
    folder = finished("first")
    write_label(folder.path, Label("old"))
    sent = folder.pack()
    mlplab("label", "last", "--name", "[b]\x1b[2J best", "--note", "keep\nthis")
    folder.unpack(sent)
    assert mlplab("runs").stdout.split("\t")[-1] == "[b]\ufffd[2J best (keep this)\n"
    mlplab("label", "last", "--name", "")
    assert listed("name", "note") == [("first", "keep\nthis")]
    assert (Run(folder).name, mlplab_json("show", "last")["note"]) == ("first", "keep\nthis")
