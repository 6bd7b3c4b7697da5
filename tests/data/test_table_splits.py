"""A table is split so that its score holds for new rows: copies, subjects and time."""

import numpy as np
import pandas as pd
import pytest

from mlplab.data.rows import Rows, Source
from mlplab.data.splits import split
from mlplab.data.tables.copies import find_originals
from mlplab.data.tables.files import read_source
from mlplab.data.tables.source import load_table
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def load(tmp_path):
    def loaded(table, **settings):
        table.to_csv(tmp_path / "t.csv", index=False)
        data = DataSettings(source=str(tmp_path / "t.csv"), target="y", **settings)
        return load_table(read_source(data), data, np.random.default_rng(0))

    return loaded


def normal(rng, rows, columns=4):
    return pd.DataFrame(rng.normal(size=(rows, columns)).round(5)).add_prefix("x")


def shuffled(table):
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def visits(rng, subjects=60, each=6):
    """Each subject's rows are alike in the inputs and the target. `who` numbers them."""
    who = np.repeat(np.arange(subjects), each)
    table = normal(rng, subjects, 5).iloc[who].reset_index(drop=True)
    table += 0.3 * normal(rng, len(who), 5)
    return shuffled(table.rename(columns={"x4": "y"}).assign(who=who + 1001))


def walk(rng, rows=400):
    days = pd.date_range("2015-01-01", periods=rows)
    return shuffled(normal(rng, rows).assign(date=days, y=rng.normal(size=rows).cumsum()))


def panel(rng, units, times):
    levels = rng.normal(size=(units, 1)) * 5 + rng.normal(size=(units, times)).cumsum(1)
    names = [f"{chr(97 + n % 26)}{chr(97 + n // 26)}land" for n in range(units)]
    table = normal(rng, units * times).assign(unit=np.repeat(names, times), y=levels.ravel())
    return shuffled(table.assign(year=np.tile(np.arange(1900, 1900 + times), units)))


def held(values, splits):
    """The values in the training, validation and test sets."""
    return [set(np.asarray(values)[rows.numbers]) for rows in splits[:3]]


def assert_apart(values, splits):
    train, validation, test = held(values, splits)
    assert not (train & validation or train & test or validation & test)


def assert_in_order(values, splits):
    train, validation, test = held(values, splits)
    assert max(train) < min(validation) <= max(validation) < min(test)


def assert_plainly_random(table, loaded):
    rows = Rows.numbered(np.arange(len(table)), np.zeros(len(table)))
    plain = split(Source(rows), DataSettings(), np.random.default_rng(0))
    assert loaded.splits.train.numbers.tolist() == plain.train.numbers.tolist()


@pytest.mark.parametrize("kind", ["auto", "random"])
@pytest.mark.parametrize("inputs", ["numbers", "bits", "counts"])
def test_copies_stay_on_one_side_whatever_their_ids(kind, inputs, load, rng):
    table = {
        "numbers": normal(rng, 200),
        "bits": (normal(rng, 200, 24) > 0).astype(int),
        "counts": (normal(rng, 200) * 9).round(),
    }[inputs].assign(y=rng.random(200))
    table = shuffled(pd.concat([table] * 3)).assign(id=range(5000, 5600))
    loaded = load(table, split=kind)
    assert_apart(table.y, loaded.splits)
    assert "400 repeated rows" in loaded.reading.split


def test_a_few_rows_oversampled_many_times_are_copies(load, rng):
    table = normal(rng, 300).assign(y=rng.random(300))
    table = pd.concat([table, *[table[:6]] * 50])
    assert_apart(table.y, load(table).splits)


def test_one_copy_among_many_rows_is_found(rng):
    x = rng.normal(size=(5, 30_000))
    x[:, 77] = x[:, 3]
    originals = find_originals(list(x), np.arange(30_000))
    assert np.flatnonzero(originals != np.arange(30_000)).tolist() == [77]


@pytest.mark.parametrize(
    "inputs",
    [
        lambda rng: rng.integers(2, size=(800, 3)),
        lambda rng: rng.integers(2, size=(800, 12)),
        lambda rng: rng.integers(100, size=(800, 2)),
        lambda rng: (bits := rng.integers(2, size=(800, 7)), np.c_[bits, bits.cumsum(1) % 2])[1],
        lambda rng: np.eye(8)[rng.integers(8, size=(800, 2))].reshape(800, -1),
        lambda rng: rng.integers(1, 200, size=(800, 1)) ** np.array([1, 2, 0.5]),
        lambda rng: rng.normal(size=(800, 1)) + 0.5 * rng.normal(size=(800, 14)) > 0,
        lambda rng: rng.random((800, 9)) * (rng.random((800, 1)) < 0.7),
    ],
    ids=["3 bits", "12 bits", "grid", "derived", "one-hot", "powers", "correlated", "zeros"],
)
def test_rows_that_repeat_by_chance_are_no_copies(inputs, load, rng):
    table = pd.DataFrame(inputs(rng)).add_prefix("x").assign(y=rng.random(800))
    assert_plainly_random(table, load(table))


def test_the_rules_of_release_0_1_look_for_nothing(load, rng):
    table = pd.concat([visits(rng)] * 2)
    assert_plainly_random(table, load(table, rules="release-0.1"))


@pytest.mark.parametrize(
    ("name", "spelling", "subjects", "each"),
    [
        ("who", "{}", 60, 6),
        ("who", "{}", 15, 40),
        ("session", "{}", 60, 6),
        ("tag", "A-{}", 60, 6),
        ("patient_id", "{}", 150, 2),
        ("tag", "A-{}", 1100, 2),
    ],
)
def test_subjects_are_kept_apart_and_are_no_input(name, spelling, subjects, each, load, rng):
    table = visits(rng, subjects, each)
    table[name] = table.pop("who").map(spelling.format)
    loaded = load(table)
    assert_apart(table[name], loaded.splits)
    assert name not in [column.name for column in loaded.columns]
    assert f'Split by "{name}"' in loaded.reading.split


def test_subjects_numbered_in_the_order_of_their_target(load, rng):
    table = visits(rng)
    table["who"] = table.groupby("who").y.transform("mean").rank(method="dense") + 100
    assert_apart(table.who, load(table).splits)


def test_an_ignored_or_kept_id_still_splits(load, rng):
    table = visits(rng)
    assert_apart(table.who, load(table, ignore=["who"]).splits)
    kept = load(table, keep=["who"])
    assert_apart(table.who, kept.splits)
    assert kept.columns[-1].name == "who"


def test_subjects_that_share_a_copied_row_stay_together(load, rng):
    table = visits(rng)
    table = pd.concat([table, table.assign(who=table.who + 500)])
    assert_apart(table.x0, load(table, split_by="who").splits)


@pytest.mark.parametrize("name", ["date", "created_at", "day", "quarter"])
def test_a_drifting_series_is_split_by_time_though_shuffled(name, load, rng):
    table = walk(rng)
    days = table.pop("date")
    table[name] = {
        "date": days,
        "created_at": (days - pd.Timestamp(0)).dt.total_seconds(),
        "quarter": (days - days.min()).dt.days.map(lambda n: f"{1900 + n // 4}-Q{n % 4 + 1}"),
        "day": (days - days.min()).dt.days,
    }[name]
    assert_in_order(table[name], load(table).splits)


def test_few_long_series_go_by_time_and_many_short_ones_by_group(load, rng):
    long, short = panel(rng, 8, 100), panel(rng, 60, 10)
    assert_in_order(long.year, load(long).splits)
    assert_apart(short.unit, load(short).splits)


@pytest.mark.parametrize(
    "column", ["birth_date", "date", "hour", "state", "state_id", "size", "year"]
)
def test_a_column_that_only_tells_the_target_changes_nothing(column, load, rng):
    table, level = normal(rng, 1000), rng.integers(50, size=1000)
    days = pd.Timestamp("1970-01-01") + pd.to_timedelta(rng.integers(9000, size=1000), "D")
    effect, age = rng.normal(size=50)[level], rng.exponential(5, 1000).round()
    values, signal = {
        "birth_date": (days, days.year / 5),
        "date": (days, table.x0),
        "hour": (level / 2.1, level / 10),
        "state": ([chr(65 + n % 26) + chr(65 + n // 26) for n in level], effect),
        "state_id": (level, effect),
        "size": ((table.x0 * 20 + table.x1 * 20).round(), table.x0 + table.x1),
        "year": (2020 - age, age / 3),
    }[column]
    table = table.assign(**{column: values}, y=signal + 0.3 * rng.normal(size=1000))
    assert_plainly_random(table, load(table))


def test_the_settings_overrule_the_evidence(load, rng):
    table = visits(rng).assign(date=walk(rng, 360).date)
    assert_plainly_random(table, load(table, split="random"))
    assert_in_order(table.date, load(table, split="time").splits)
    assert_in_order(table.date, load(table, split_by="Date").splits)
    assert_in_order(table.x0, load(table, split="time", split_by="x0").splits)
    table["y"] = rng.random(360)
    assert_apart(table.who, load(table, split_by="who").splits)
    assert_apart(table.who, load(table, split="group").splits)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"split": "time"}, "no column looks like a time"),
        ({"split_by": "x9"}, 'no column "x9"'),
        ({"split_by": "y"}, "cannot be the target"),
        ({"split_by": "word", "split": "time"}, "neither dates nor numbers"),
        ({"split_by": "word"}, "leaves none"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(settings, message, load, rng):
    table = normal(rng, 40).assign(word=["a", "b"] * 20, y=rng.random(40))
    with pytest.raises(InputError, match=message):
        load(table, **settings)


def test_too_few_groups_never_make_auto_fail(load, rng):
    table = visits(rng, 8, 20).rename(columns={"who": "subject"})
    loaded = load(table, folds=10)
    train, _, test = held(table.subject, loaded.splits)
    assert len(loaded.splits.folds) == 10
    assert not train & test
    assert "Split at random" in load(table, test=0.9).reading.split


def test_a_test_file_is_the_test_set(load, rng, tmp_path):
    table = normal(rng, 130).assign(y=rng.choice(["no", "yes"], 130))
    path, test = tmp_path / "test.csv", table[97:]
    test[test.columns[::-1]].to_csv(path, index=False, sep=";")
    loaded = load(table[:100], test_file=str(path))
    train, validation, rows, _ = loaded.splits
    assert len(train) + len(validation) == 100
    assert rows.numbers.tolist() == list(range(100, 133))
    np.testing.assert_array_equal(rows.x, test.drop(columns="y"))
    np.testing.assert_array_equal(rows.y, test.y == "yes")
    assert "shares 3 rows with the training file" in " ".join(loaded.reading.notes)
    watched = load(table[:100], test_file=str(path), validation="test").splits
    np.testing.assert_array_equal(watched.validation.x, rows.x)

    for wrong, message in [(test.drop(columns="y"), "target"), (test.assign(y="maybe"), '"maybe"')]:
        wrong.to_csv(path, index=False)
        with pytest.raises(InputError, match=f"data.test_file: .*{message}"):
            load(table[:100], test_file=str(path))


@pytest.mark.parametrize(
    ("name", "low", "high", "odd", "codes"),
    [
        ("age", 18, 90, -999, [-999]),
        ("age", 18, 90, 999, [999]),
        ("income", 20_000, 90_000, -9999, [-9999]),
        ("rating", 1, 5, 99, [99]),
        ("price", 5, 100, 999, []),
        ("size", 5, 700, 999, []),
        ("balance", -800, 800, -999, []),
        ("weight", 900, 950, 0, []),
    ],
)
def test_only_a_far_code_is_a_gap(name, low, high, odd, codes, load, rng):
    values = np.r_[rng.integers(low, high, 90), [odd] * 10]
    table = pd.DataFrame({name: values, "x": rng.random(100), "y": rng.random(100)})
    loaded = load(table, gap_codes=True)
    assert loaded.columns[0].gap_codes == codes
    assert sum(np.isnan(rows.x).sum() for rows in loaded.splits[:3]) == 10 * len(codes)
    assert (f"{odd} read as a gap" in loaded.reading.columns[1].detail) == bool(codes)
    assert load(table).columns[0].gap_codes == []
    assert load(table, missing=[str(odd)]).columns[0].gap_codes == [odd]
