import math
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlplab.errors import InputError
from mlplab.settings.keys import keys
from mlplab.settings.presets import Preset, find_preset, read_preset, save_preset
from mlplab.settings.schema import Settings
from mlplab.settings.sweep_plan import Plan, Range, parse_axes, trials


def planned(*axes, seeds=1, draws=0):
    return trials(Settings(), Plan(parse_axes(axes), seeds, draws))


def test_a_grid_takes_lists_and_leaves_out_repeats():
    grid = planned("model.hidden=[8, 8],[],16,[16]", "optimizer.name=sgd, Adam", seeds=3)
    assert [list(trial.changes.values()) for trial in grid] == [
        [hidden, name] for hidden in ([8, 8], [], [16]) for name in ("sgd", "adam")
    ]
    assert [run.train.seed for run in grid[0].runs] == [0, 1, 2]
    assert {run.data.seed for trial in grid for run in trial.runs} == {0}


def test_draws_are_repeatable_and_log_scaled_where_the_setting_is():
    axes = ("optimizer.lr=1e-5..0.1", "model.dropout=0..0.5", "model.hidden=4..400")
    drawn = [trial.changes for trial in planned(*axes, draws=300)]
    assert drawn == [trial.changes for trial in planned(*axes, draws=300)]
    assert statistics.mean(math.log10(d["optimizer.lr"]) for d in drawn) == pytest.approx(
        -3, abs=0.2
    )
    assert statistics.mean(d["model.dropout"] for d in drawn) == pytest.approx(0.25, abs=0.03)
    assert statistics.median(d["model.hidden"][1] for d in drawn) == pytest.approx(40, rel=0.3)


@pytest.mark.parametrize(
    ("axes", "draws", "words"),
    [
        (
            [f"{key}={','.join(map(str, range(1, 100)))}" for key in keys()][3:8],
            0,
            "9,509,900,499 runs",
        ),
        (["optimizer.lr=0.1..1"], 0, "number of draws"),
        (["optimizer.lr=0..1"], 5, "above 0"),
        (["optimizer.name=1..2"], 5, "not a number"),
        (["optimizer.lr="], 0, "no values"),
        (["optimizer.lr=1", "optimizer.lr=2"], 0, "twice"),
        (["optimiser.lr=1"], 0, "Did you mean optimizer.lr?"),
        (["model.activation=relu,tnah"], 0, "Did you mean tanh?"),
        (["train.devices=1,2"], 0, "one device"),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(axes, draws, words):
    with pytest.raises(InputError) as caught:
        planned(*axes, draws=draws)
    assert words in str(caught.value)


def test_a_preset_holds_a_plan_and_saves_it(tmp_path):
    (tmp_path / "p.toml").write_text(
        '[sweep]\nseeds = 2\ndraws = 9\nmodel.hidden = [[8], [8, 8]]\n"optimizer.lr" = "1e-4..0.1"'
    )
    plan = Plan({"model.hidden": [[8], [8, 8]], "optimizer.lr": Range(1e-4, 0.1)}, 2, 9)
    assert read_preset(tmp_path / "p.toml").sweep == plan
    save_preset(Preset("mine", "", Settings(), sweep=plan))
    assert find_preset("mine").sweep == plan


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(keys())),
    st.text("0123456789[],.-e\"' relu", max_size=20)
    | st.from_regex(r"-?\d(e\d{1,3})?\.\.\d(e\d{1,3})?", fullmatch=True),
    st.sampled_from([0, 2]),
)
def test_any_axis_gives_runs_or_a_message(key, text, draws):
    try:
        assert planned(f"{key}={text}", draws=draws)
    except InputError as error:
        assert str(error)
