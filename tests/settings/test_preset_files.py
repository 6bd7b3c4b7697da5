import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlplab.errors import InputError
from mlplab.settings.keys import keys
from mlplab.settings.presets import Lesson, Preset, course, find_preset, read_preset, save_preset
from mlplab.settings.sweep_plan import Plan, checked_count
from tests.support.runs import configured

CLEAN = 'name = "é"\n[model]\nhidden = [8, 4]\n[optimizer]\nlr = 0.5\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        'name = "é"\nmodel.hidden = [8, 4]\noptimizer = { lr = 5e-1 }'.encode(),
        'name = "é"\n"model.hidden" = [8, 4]\n"optimizer.lr" = 0.5'.encode(),
    ],
)
def test_a_preset_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "p.toml").write_bytes(content)
    preset = find_preset(str(tmp_path / "p.toml"))
    assert preset.name == "é"
    assert preset.settings == configured("model.hidden=8,4 optimizer.lr=0.5 train.device=auto")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[optimizer]\nname = adam\n", "line 2"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        ("a = 1\r\nname = “x”".encode(), "left double quotation mark"),
        ("name =\u00a0'x'".encode(), "no-break space"),
        (b"name = 3", "must be text"),
        (b"[modle]\nhidden = [3]", "Did you mean model.hidden?"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b"#" * 1_000_001, "too large"),
    ],
    ids=["bare word", "utf-16", "quotes", "space", "name", "section", "nesting", "size"],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, words):
    (tmp_path / "p.toml").write_bytes(content)
    with pytest.raises(InputError, match=r"p\.toml") as caught:
        read_preset(tmp_path / "p.toml")
    assert words in str(caught.value)


def test_an_unknown_preset_suggests_the_nearest():
    with pytest.raises(InputError, match=r"Did you mean spirals\?"):
        find_preset("spirlas")


def test_a_folder_is_relative_to_its_preset(tmp_path):
    (tmp_path / "p.toml").write_text('data.folder = "images"')
    assert read_preset(tmp_path / "p.toml").settings.data.folder == str(tmp_path / "images")


def test_a_saved_preset_comes_back_whole_and_is_not_replaced_unasked():
    mine = Preset("my own", 'Two "lines"\n[here]', configured("model.dropout=0.1,0.2"))
    save_preset(mine)
    with pytest.raises(FileExistsError):
        save_preset(Preset("my own", "", configured()))
    found = find_preset("my own")
    assert (found.description, found.settings) == (mine.description, mine.settings)


@pytest.mark.parametrize("name", ["", "../escape", "a/b", ".hidden", "x" * 61, "a\n"])
def test_a_name_cannot_leave_the_presets_folder(name):
    with pytest.raises(InputError):
        save_preset(Preset(name, "", configured()))


def test_a_teachers_lessons_lead_the_course_in_their_order(home):
    (home / "presets").mkdir(parents=True)
    (home / "presets/a.toml").write_text('order = 2\nwatch = "The loss"\ntry = "More"')
    (home / "presets/b.toml").write_text('order = 1.5\nchapter = "Week 1"')
    (home / "presets/c.toml").write_text('order = "first"')
    listed = course()
    assert list(listed)[:5] == ["b", "a", "c", "welcome", "line"]
    assert "order must be a number" in str(listed["c"])
    assert read_preset(save_preset(listed["a"], overwrite=True)).lesson == Lesson(
        "", 2, "The loss", "More"
    )


def test_a_name_that_begins_with_a_tilde_is_only_a_name(tmp_path):
    (tmp_path / "p.toml").write_text('data.source = "~draft.csv"')
    assert read_preset(tmp_path / "p.toml").settings.data.source == str(tmp_path / "~draft.csv")
    with pytest.raises(InputError, match="neither a file nor a preset"):
        find_preset("~draft")


NAMES = st.sampled_from(
    [*keys(), "name", "order", "try", "data", "seeds", "draws", "a." * 1200 + "a"]
)
PLAIN = "0 1 2 -1 0.5 1e999 nan true 1979-05-27 {} {a=1} [] 'none' 'relu' '1..2' '0..1e999'"
ODD = ["'~a/b.csv'", "'1:train.epochs=2'", '"\\u0000"', "9" * 400, "0x" + "f" * 4000]
ATOMS = st.sampled_from([*PLAIN.split(), *ODD])
VALUES = ATOMS | st.lists(ATOMS, max_size=3).map(lambda items: f"[{','.join(items)}]")
LINES = st.builds("{}{} = {}\n".format, st.sampled_from(["", "sweep."]), NAMES, VALUES)


@settings(max_examples=300)
@given(st.lists(LINES, max_size=2).map(lambda lines: "".join(lines).encode()) | st.binary())
def test_any_file_gives_a_message_or_a_preset_that_can_be_saved(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_bytes(content)
    try:
        preset = read_preset(path)
        checked_count(preset.settings, preset.sweep or Plan())
    except InputError as error:
        assert str(error)
    else:
        assert read_preset(save_preset(preset, overwrite=True)).settings == preset.settings
