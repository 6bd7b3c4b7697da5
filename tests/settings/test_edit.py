import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlplab.errors import InputError
from mlplab.settings.edit import change, format_value, parse_assignments, parse_value
from mlplab.settings.keys import keys
from mlplab.settings.schema import Settings


def assigned(*assignments):
    return change(Settings(), parse_assignments(assignments), "here.toml")


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("optimizer.lr=3e-4", 0.0003),
        ("optimizer.lr = .5", 0.5),
        ("optimizer.lr=1", 1.0),
        ("optimizer.name=AdamW", "adamw"),
        ('optimizer.name="sgd"', "sgd"),
        ("model.hidden=[8, 4]", [8, 4]),
        ("model.hidden=8,4", [8, 4]),
        ("model.hidden=8", [8]),
        ("model.hidden=[]", []),
        ("model.activation=[relu, tanh]", ["relu", "tanh"]),
        ("model.batch_norm=True", True),
        ("data.validation=test", "test"),
        ("data.train_size=none", None),
        ("train.device=cuda:1", "cuda:1"),
    ],
)
def test_values_as_people_type_them(assignment, value):
    assert assigned(assignment).flat()[assignment.split("=")[0].strip()] == value


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("model.hiden=[8]", ["Did you mean model.hidden?", "[model] has: hidden, activation"]),
        ("optimizer.learning_rate=1", ["Did you mean optimizer.lr?"]),
        ("train.lr=1", ["Did you mean optimizer.lr?"]),
        ("epochs=1", ["Did you mean train.epochs?"]),
        ("model.activation=rleu", ["Did you mean relu?", "sigmoid, tanh"]),
        ("model.activation=[relu, tnah]", ["Did you mean tanh?"]),
        ("train.epochs=true", ["a whole number, at least 1"]),
        ("train.epochs=2.5", ["a whole number"]),
        ("optimizer.lr=inf", ["above 0"]),
        ("optimizer.lr=nan", ["above 0"]),
        ("optimizer.lr=0,01", ["a number"]),
        ("model.dropout=1", ["below 1"]),
        ("model.dropout=[0.1]", ["one for each layer"]),
        ("model.hidden=[0]", ["at least 1"]),
        ("train.device=gpu", ["auto, cpu, cuda"]),
        ("train.changes=5:optimizer.lr=-1", ["optimizer.lr cannot be -1"]),
        ("train.changes=5:model.hidden=3", ["These can: model.dropout, optimizer.lr"]),
        ("train.changes=soon", ["STEP:KEY=VALUE"]),
        ("data.augment=flip", ["needs images"]),
    ],
)
def test_a_mistake_names_the_file_the_key_and_what_is_allowed(assignment, words):
    key = assignment.split("=")[0]
    with pytest.raises(InputError) as caught:
        assigned(assignment)
    assert str(caught.value).startswith(f"here.toml: {key}")
    assert caught.value.key == key
    assert [word for word in words if word not in str(caught.value)] == []


def test_every_setting_has_help_and_survives_being_shown_and_typed():
    for key in keys().values():
        assert key.help.endswith(".")
        assert parse_value(key.name, format_value(key.default)) == key.default


NOISE = st.text() | st.text("0123456789[],.-+e\"' {}=:truefalsni\n") | st.from_regex(r"\d{1,30}")


@settings(max_examples=400)
@example("data.target", "\udcff")
@example("train.patience", "0x" + "f" * 4000)
@given(st.sampled_from(sorted(keys())) | st.text(), NOISE)
def test_any_text_gives_valid_settings_or_a_message(key, text):
    try:
        result = assigned(f"{key}={text}")
    except InputError as error:
        assert str(error)
    else:
        assert Settings.model_validate_json(result.model_dump_json()) == result


@pytest.mark.parametrize("key", [key for key in keys() if "number" in keys()[key].types])
def test_a_subnormal_number_is_refused_in_every_setting(key):
    for assignment in (f"{key}=1e-320", f"{key}=[0.1, 1e-320]"):
        with pytest.raises(InputError, match=f"{key} cannot be 1e-320, which would count as 0"):
            assigned(assignment)


def test_a_subnormal_number_is_refused_as_a_planned_change():
    with pytest.raises(InputError, match="would count as 0"):
        assigned("train.changes=5:optimizer.lr=1e-320")


def test_toml_values_are_taken_as_words_for_header_and_missing():
    data = change(Settings(), {"data.header": False, "data.missing": [-999, "NA", 9.5]}).data
    assert (data.header, data.missing) == ("false", ("-999", "NA", "9.5"))
