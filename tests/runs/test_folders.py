import math
import os

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlplab import api
from mlplab.errors import InputError
from mlplab.runs.events import EVENT, Blowup, Notice
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.runs.labels import Label, write_label
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from mlplab.runs.workers import Worker
from tests.support.runs import configured, run_folders, wait_for


def new_folder():
    return RunFolder.create(configured(), "test")


def test_runs_are_found_by_id_prefix_or_last_and_never_share_a_folder():
    folders = [new_folder() for _ in range(20)]
    assert run_folders() == folders[::-1]
    assert find_run("last") == folders[-1]
    assert find_run(folders[3].id[:7]) == folders[3]
    firsts = [folder.id[0] for folder in folders]
    with pytest.raises(InputError, match="Type more"):
        find_run(max(firsts, key=firsts.count))
    for missing in ("", "zz", "../runs"):
        with pytest.raises(InputError, match="No run"):
            find_run(missing)


@pytest.mark.parametrize("copied", [False, True], ids=["new home", "copied home"])
def test_other_users_can_neither_read_nor_control_a_run(home, copied):
    def open_to_others(folders):
        return [folder for folder in folders if folder.stat().st_mode & 0o077]

    umask = os.umask(0)
    try:
        for name in ("runs", "workers") if copied else ():
            (home / name).mkdir(parents=True)
        with Worker() as worker:
            run = Run.start(configured("train.epochs=100000"), "test", worker)
    finally:
        os.umask(umask)
    try:
        wait_for(run, lambda run: run.epochs)
        assert not psutil.Process(worker.process.pid).net_connections("all")
        assert not open_to_others([*home.iterdir(), run.folder.path])
        assert copied or not open_to_others([home])
    finally:
        run.stop()
        worker.process.wait()


def test_nan_and_infinity_survive_the_log():
    folder = new_folder()
    folder.record(Blowup(epoch=1, step=3, losses=[1.0, math.inf, math.nan]))
    assert str(Run(folder).blowup.losses) == "[1.0, inf, nan]"


def test_a_half_written_line_waits_for_its_end(tmp_path):
    line, path = Notice(message="é").model_dump_json().encode() + b"\n", tmp_path / "log"
    tail = Tail(path, EVENT.validate_json)
    path.write_bytes(line + line[:-4])
    assert len([*tail.read()]) == 1
    path.write_bytes(line * 2)
    assert [*tail.read()] == [Notice(message="é")]


@given(st.binary() | st.sampled_from([b"{}", b"[]", b'{"kind": "epoch"}', b'{"kind": 3}']))
def test_a_damaged_line_hides_no_other(damage):
    folder = new_folder()
    folder.record(Notice(message="before"))
    with folder.events_file.open("ab") as file:
        file.write(damage + b"\n")
    folder.record(Notice(message="after"))
    assert Run(folder).notices == ["before", "after"]


def test_a_run_from_a_newer_release_is_named_as_such():
    folder = new_folder()
    folder.header_file.write_text(
        folder.header_file.read_text().replace('"format": 2', '"format": 9')
    )
    with pytest.raises(InputError, match="newer mlplab"):
        Run(folder)


def test_a_run_is_found_by_its_label_unless_an_id_or_another_label_is_the_same():
    first, second, third = (RunFolder.create(configured(), "xor") for _ in range(3))
    for name in ("wider net", "small", "s1"):
        write_label(first.path, Label(name))
        assert find_run(name) == api.find(name).folder == first
    write_label(first.path, Label(second.id))
    assert find_run(second.id) == second
    for folder in (first, third):
        write_label(folder.path, Label("same"))
    with pytest.raises(InputError, match="2 runs are named 'same'"):
        find_run("same")
