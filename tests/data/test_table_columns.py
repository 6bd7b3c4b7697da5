"""What the columns are taken to mean."""

import numpy as np
import pytest

from mlplab.errors import InputError
from tests.support.tables import houses, loaded, saved, trained_on


@pytest.fixture
def load(tmp_path):
    def with_columns(target="price", assignments="", rows=200, **columns):
        return loaded(
            saved(houses(rows).assign(**columns), tmp_path / "t.csv"), target, assignments
        )

    return with_columns


def roles(dataset):
    return {column.name: column.role for column in dataset.reading.columns}


def test_useless_columns_are_left_out_and_the_user_can_overrule(load):
    useless = {
        "row": range(200),
        "customer_id": np.random.default_rng(0).permutation(200) * 7,
        "code": [f"A{n}" for n in range(200)],
        "remark": [f"seen from the road {n % 40}" for n in range(200)],
        "country": "here",
        "blank": "",
    }
    read = roles(load(**useless, hour=np.arange(200) % 24))
    assert {name for name in read if read[name] == "left out"} == set(useless)
    assert [read[name] for name in ("hour", "sold", "town")] == ["number", "date", "category"]
    overruled = "data.keep=row,CODE data.ignore=tax data.categories=hour"
    read = roles(load("price", overruled, **useless, hour=np.arange(200) % 24))
    expected = {"row": "number", "code": "category", "tax": "left out", "hour": "category"}
    assert {name: read[name] for name in expected} == expected


def test_a_stray_word_or_unit_is_a_gap_that_is_told(load):
    dataset = load(area=["about 9", "3 m", *(f"{n * 7 % 300} kg" for n in range(198))])
    area = next(column for column in dataset.reading.columns if column.name == "area")
    assert area.role == "number"
    assert 'no number in 2 cells ("about 9", "3 m")' in area.detail


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["None", "猫", "", "null"], ["None", "猫"]),
        (["EU", "NA", "APAC", "N/A"], ["EU", "NA", "APAC"]),
        (["0", "1", "NA", "1"], ["0", "1"]),
        (["1", "10", "1,000", "10,000"], ["1", "10", "1,000", "10,000"]),
        (["AaBb", "AABB", "aabb", "Aabb"], ["AABB", "AaBb", "Aabb", "aabb"]),
        (["AABB", "aabb", "AAA", "Aaa"], ["AAA", "AABB", "Aaa", "aabb"]),
        (["MBps", "Mbps", "mbps", "Mbps"], ["MBps", "Mbps", "mbps"]),
        (["Yes", "yes", "YES", "Yes", "no"], ["no", "Yes"]),
        (["0"] * 19 + ["fraud"], ["0", "fraud"]),
        (["1", "10", "2.0", "2"], ["1", "2.0", "10"]),
        (["a", "A", "+", "-"], ["+", "-", "A", "a"]),
        (["yes", "Yes ", "no", "no"], ["no", "yes"]),
    ],
)
def test_labels(labels, classes, load):
    dataset = load("kind", kind=(labels * 50)[:200])
    assert dataset.summary.classes == classes
    assert set(dataset.train.y) == set(range(len(classes)))


def test_a_file_sorted_by_class_is_split_in_proportion(load):
    dataset = load("kind", kind=["a"] * 160 + ["b"] * 40)
    for rows in (dataset.train, dataset.validation, dataset.test):
        assert rows.y.mean() == pytest.approx(0.2, abs=0.04)


def test_fitting_sees_only_the_training_rows(load):
    table = houses()
    held = ~table.price.isin(load().train.y)
    changed = load(
        slope=table.slope.mask(held, 1e9),
        town=table.town.mask(held, "Elsewhere"),
        extra=np.where(held, 1e9, 0.1),
    )
    assert changed.preprocessing == load().preprocessing
    assert roles(changed)["extra"] == "left out"


def test_rare_and_unseen_categories_are_harmless(tmp_path):
    table = houses()
    table.loc[:15, "town"] = [f"Hamlet {n}" for n in range(16)]
    run = trained_on(saved(table, tmp_path / "t.csv"))
    assert run.started.data.input_max < 5
    assert run.best.val_score > 0.9


def test_limits_on_categories_and_classes(load):
    many = {"rows": 4000, "code": [f"c{n % 1001}" for n in range(4000)]}
    assert roles(load(**many))["code"] == "left out"
    with pytest.raises(InputError, match="over 1,000 categories"):
        load("price", "data.keep=code", **many)
    with pytest.raises(InputError, match="over 1,000 classes"):
        load("code", **many)


def test_the_task(load):
    grades = [3, 5, 8, 5] * 50
    assert load("grade", grade=grades).summary.classes == ["3", "5", "8"]
    assert load("grade", "data.task=regression", grade=grades).summary.task == "regression"
    with pytest.raises(InputError, match="holds words"):
        load("kind", "data.task=regression")
    with pytest.raises(InputError, match="nothing to learn"):
        load("grade", grade=1.5)


def test_short_words_for_yes_and_no_merge_whatever_their_case(load):
    dataset = load(garden=["ja", "ja", "JA", "Ja", "nein"] * 40)
    assert dataset.preprocessing.columns[-1].categories == ["ja", "nein"]


def test_an_iso_date_is_read_among_dates_of_another_form(load):
    days = houses().sold
    mixed = [*days[:3].dt.strftime("%Y-%m-%d"), *days[3:].dt.strftime("%d.%m.%Y")]
    np.testing.assert_array_equal(load(sold=mixed).train.x, load().train.x)


def test_numbers_with_leading_zeros_point_to_categories(load):
    dataset = load(postcode=["01067", "50667", "80331", "20095"] * 50)
    assert "data.categories" in dataset.reading.columns[-1].detail
