"""A cell that can be read keeps its value: it is never merged, rescaled or made a gap."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from mlplab.data.tables.files import read_source
from mlplab.data.tables.source import load_table
from mlplab.errors import InputError
from mlplab.views.columns import reading_view
from tests.support.tables import saved, settings_for


def load(data):
    return load_table(read_source(data), data, np.random.default_rng(0))


@pytest.fixture
def read(tmp_path):
    """Loads a column "c", and gives the table and that column's raw value in each row."""

    def column(cells, assignments="", name="c"):
        table = pd.DataFrame({name: cells, "x": np.sin(range(len(cells)))})
        path = saved(table.assign(y=table.index + 0.5), tmp_path / "t.csv")
        loaded = load(settings_for(path, "y", assignments).data)
        raw = np.concatenate([rows.x[:, 0] for rows in loaded.splits[:3]])
        return loaded, raw[np.argsort(np.concatenate([rows.y for rows in loaded.splits[:3]]))]

    return column


@pytest.mark.parametrize(
    "values",
    [
        {"64GB": 64, "128GB": 128, "512 GB": 512, "1TB": 1000, "500MB": 0.5},
        {"2 kg": 2, "3 kg": 3, "500 g": 0.5, "4": 4},
        {"30 min": 30, "45 min": 45, "2 h": 120},
        {"$500": 500, "$1.5k": 1500, "$2M": 2e6, "20": 20},
        {"300K": 300, "280K": 280},
        {"1": 1, "2": 2, "3": 3, "3+": 3.5},
        {"0.7": 0.7, "0.5": 0.5, "<0.5": 0.45, "> 10": 10.5, "≥4": 4},
        {"45%": 0.45, "0.45": 0.45, "7 %": 0.07, "0.9": 0.9},
        {"45%": 0.45, "35%": 0.35, "-3%": -0.03},
    ],
    ids=" ".join,
)
def test_units_bounds_and_percentages_keep_their_place(values, read):
    assert list(read([*values] * 10)[1]) == [*values.values()] * 10


@pytest.mark.parametrize(
    "cells",
    [
        ["0"] * 18 + ["fraud"] * 2,
        ["1", "2", "3"] * 6 + ["many"] * 2,
        ["64", "128"] * 9 + ["1TB"] * 2,
    ],
)
def test_a_word_among_a_few_numbers_is_a_category(cells, read):
    assert set(read(cells * 3)[0].columns[0].categories) == set(cells)


@pytest.mark.parametrize(
    "years", [range(1940, 2000), range(1950, 2010), range(1941, 1966), range(1995, 2045)]
)
def test_two_digit_years_stay_together(years, read):
    days = [date(year, 2, 28 if year % 4 else 29) for year in years]
    _, raw = read([day.strftime("%d/%m/%y") for day in days])
    assert list(raw) == [(day - date(1970, 1, 1)).days for day in days]


def test_a_few_dates_in_another_form_are_read(read):
    usual = [f"{day}/01/1970" for day in range(10, 30)]
    _, raw = read([*usual, "2 Jan 1970", "03/01/70", "04.01.1970 12:00"])
    assert list(raw[-3:]) == [1, 2, 3.5]


@pytest.mark.parametrize("name", ["NO", "air quality index", "Reynolds number", "key"])
def test_a_name_alone_makes_no_id(name, read):
    random = np.random.default_rng(0)
    assert read(random.choice(5000, 60, replace=False), name=name)[0].columns[0].name == name
    assert read(100 + random.permutation(60), name=name)[0].columns[0].name == "x"


def test_data_missing_names_the_gaps(read):
    regions = ["EU", "NA", "?", "APAC"] * 10
    assert read(regions)[0].columns[0].categories == ["", "EU", "NA", "APAC"]
    assert read(regions, "data.missing=NA")[0].columns[0].categories == ["", "?", "EU", "APAC"]
    _, raw = read(["1.5", "-999", "-999.0", "Unknown", "2.5"] * 8, "data.missing=-999,unknown")
    np.testing.assert_array_equal(raw[:5], [1.5, np.nan, np.nan, np.nan, 2.5])


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_number_that_would_overflow_is_refused_by_name(column, tmp_path):
    table = pd.DataFrame({"x": np.sin(range(40)), "y": np.cos(range(40))})
    table.loc[3, column] = 1e200
    path = saved(table, tmp_path / "t.csv")
    with pytest.raises(InputError, match=rf'"{column}", "1e\+200" in row 4'):
        load(settings_for(path, "y").data)
    load(settings_for(path, "y", "data.missing=1e200").data)


def test_the_column_table_says_which_rows_its_ranges_are_of(read):
    loaded, _ = read(np.arange(40) * 1.5, "data.train_size=5")
    seen = loaded.splits.train.x[:, 0]
    assert loaded.reading.columns[1].detail == f"{seen.min():g} to {seen.max():g}"
    table, *notes = reading_view(loaded.reading).renderables
    assert not any("40" in column.header for column in table.columns)
    assert "40 rows. The range of an input is that of the training rows." in map(str, notes)
