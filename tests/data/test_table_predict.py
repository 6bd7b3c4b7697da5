"""`predict` reads a file as training did, or names the cell that it cannot."""

import numpy as np
import pandas as pd
import pytest

from mlplab.data.dataset import load_dataset
from mlplab.data.tables.matching import raw_rows, read_labels, read_new_table
from mlplab.errors import InputError
from mlplab.settings.schema import DataSettings
from tests.support.tables import predictions, saved, settings_for, trained_on

DAYS = pd.date_range("1950-01-01", "2005-01-01", periods=40)
TABLE = pd.DataFrame(
    {
        "day": DAYS.strftime("%d/%m/%y"),
        "rate": [f"{n * 7 % 100}%" for n in range(40)],
        "size": [f"{n % 9 + 1}.25 kg" for n in range(40)],
        "y": np.sin(range(40)),
    }
)
PLAIN = pd.DataFrame({"a": np.cos(range(40)), "y": np.sin(range(40)), "b": ["p", "q"] * 20})


def days(text):
    return (pd.Timestamp(text) - pd.Timestamp(0)).days


def read_new_rows(path, preprocessing, training, given):
    table, data = read_new_table(path, preprocessing, training, given, labelled=False)
    return raw_rows(table, preprocessing.columns, data), table.notes


def read_labelled_rows(path, preprocessing, training):
    table, data = read_new_table(path, preprocessing, training, DataSettings(), labelled=True)
    labelled, y = read_labels(table, preprocessing, data)
    return raw_rows(table, preprocessing.columns, data)[labelled], y, table.notes


@pytest.fixture
def read(tmp_path):
    def as_trained(text, table=TABLE, target="y", assignments="", given=None, **options):
        data = settings_for(saved(table, tmp_path / "t.csv", **options), target, assignments).data
        (tmp_path / "new.csv").write_text(text)
        raw, notes = read_new_rows(
            tmp_path / "new.csv", load_dataset(data).preprocessing, data, given or DataSettings()
        )
        return raw, " ".join(notes)

    return as_trained


def test_one_odd_date_is_named_and_flips_no_other(read):
    raw, notes = read("day,rate,size\n01/12/55,5%,1\n02/11/2003,5%,1\n03/13/03,5%,1\n")
    np.testing.assert_array_equal(raw[:, 0], [days("1955-12-01"), days("2003-11-02"), np.nan])
    assert '"03/13/03"' in notes


def test_a_file_in_the_other_date_order_is_refused_until_that_is_said(read):
    text = "day,rate,size\n12/01/55,5%,1\n03/13/03,5%,1\n03/14/03,5%,1\n"
    with pytest.raises(InputError, match=r'"03/13/03".*data\.dates=month-first'):
        read(text)
    assert read(text, given=DataSettings(dates="month-first"))[0][0, 0] == days("1955-12-01")


def test_units_are_those_of_training(read):
    raw, notes = read("day,rate,size\n01/12/55,50%,500 g\n01/12/55,0.5,2\n01/12/55,50%,3 m\n")
    np.testing.assert_array_equal(raw[:, 1:], [[0.5, 0.5], [0.5, 2], [0.5, np.nan]])
    assert '"3 m"' in notes


def test_one_odd_decimal_mark_flips_no_other(read):
    raw, notes = read('a,b\n1.234,p\n2.345,p\n"1,5",p\n', PLAIN)
    np.testing.assert_array_equal(raw[:, 0], [1.234, 2.345, np.nan])
    assert '"1,5"' in notes
    assert read("a;b\n1,234;p\n1,5;p\n", PLAIN)[0][0, 0] == 1.234


def test_the_decimal_mark_of_training_holds(read):
    assert read("a;b\n1,234;p\n", PLAIN, sep=";", decimal=",")[0][0, 0] == 1.234
    assert read("a,b\n1.234,p\n2.345,p\n1.5,p\n", PLAIN, sep=";", decimal=",")[0][0, 0] == 1234


def test_a_workbook_s_numbers_are_never_thousands(tmp_path):
    data = settings_for(saved(PLAIN, tmp_path / "t.csv", sep=";", decimal=","), "y").data
    pd.DataFrame({"a": [1.234], "b": ["p"]}).to_excel(tmp_path / "new.xlsx", index=False)
    raw, _ = read_new_rows(
        tmp_path / "new.xlsx", load_dataset(data).preprocessing, data, DataSettings()
    )
    assert raw[0, 0] == 1.234


@pytest.mark.parametrize("text", ["a b\n2 q\n", "a,b\n2,q\n"])
def test_the_separator_of_training_is_tried_first(text, read):
    raw, _ = read(text, PLAIN, assignments="data.separator=space", sep=" ")
    assert raw.tolist() == [[2, 1]]


@pytest.mark.parametrize("text", ["2,9,q\n", "2,q\n", "column3,column1\nq,2\n"])
def test_a_model_of_a_table_with_no_header(text, read):
    raw, _ = read(text, PLAIN, "column2", "data.header=false", header=False)
    assert raw.tolist() == [[2, 1]]


def test_the_gaps_are_those_of_training(read):
    table = PLAIN.assign(b=["p", "-", "q", "p"] * 10)
    raw, _ = read("a,b\n-999,-\n1,q\n", table, assignments="data.missing=-999,-")
    np.testing.assert_array_equal(raw, [[np.nan, 0], [1, 2]])


def test_a_number_that_would_overflow_is_refused_by_name(read):
    with pytest.raises(InputError, match='"1e60" in row 2'):
        read("a,b\n1,p\n1e60,p\n", PLAIN)


def test_a_prediction_for_every_row_and_the_same_from_a_workbook(tmp_path):
    run = trained_on(saved(TABLE, tmp_path / "t.csv"), "y", "train.epochs=2")
    row = "01/12/55,50%,2"
    rows = ["02/12/55,51%,unknown", row, "", ",,", row, "Total,,"]
    (tmp_path / "new.csv").write_text("\n".join(["day,rate,size", *rows, "", ""]))
    written, notes = predictions(run.id, tmp_path / "new.csv")
    assert len(written) == len(rows)
    assert written.prediction[1] == written.prediction[4] != written.prediction[2]
    assert '"unknown"' in notes

    book = pd.DataFrame({"day": [pd.Timestamp("1955-12-01")], "rate": [0.5], "size": [2]})
    book.to_excel(tmp_path / "new.xlsx", index=False)
    from_book, _ = predictions(run.id, tmp_path / "new.xlsx")
    assert from_book.prediction[0] == pytest.approx(written.prediction[1], abs=1e-5)


def test_only_inputs_far_outside_the_training_range_are_named(read):
    assert read("a,b\n1.3,p\n-1.3,q\n", PLAIN)[1] == ""
    _, notes = read("a,b\n0,p\n40,p\n-70,q\n,q\n", PLAIN)
    assert '"a": far outside the training range' in notes
    assert "in 2 rows, as far as -70." in notes


def test_labelled_rows_have_the_classes_of_training(tmp_path):
    data = settings_for(saved(PLAIN, tmp_path / "t.csv"), "b").data
    preprocessing = load_dataset(data).preprocessing

    def read(text):
        (tmp_path / "new.csv").write_text(text)
        return read_labelled_rows(tmp_path / "new.csv", preprocessing, data)

    raw, y, notes = read("B,y,a\nq,0,1\n,0,0\nq,1,0\n")
    assert (raw.tolist(), y.tolist()) == ([[1, 0], [0, 1]], [1, 1])
    assert notes == ['Left out 1 row with no "B".']
    with pytest.raises(InputError, match='never saw: "r"'):
        read("a,y,b\n1,0,p\n1,0,r\n")
    with pytest.raises(InputError, match='lacks the target column "b"'):
        read("a,y\n1,0\n")


def test_a_code_in_the_target_leaves_its_row_out_of_training_and_scoring(tmp_path):
    table = PLAIN.assign(y=PLAIN.y.mask(PLAIN.index % 10 == 0, -999))
    data = settings_for(saved(table, tmp_path / "t.csv"), "y", "data.gap_codes=true").data
    dataset = load_dataset(data)
    y = np.r_[dataset.train.y, dataset.validation.y, dataset.test.y]
    assert (len(y), y.min() > -1) == (36, True)

    (tmp_path / "new.csv").write_text("a,y,b\n1,-999,p\n1,0.5,q\n")
    _, y, notes = read_labelled_rows(tmp_path / "new.csv", dataset.preprocessing, data)
    assert (y.tolist(), notes) == ([0.5], ['Left out 1 row with no "y".'])


def test_a_code_that_training_found_is_a_gap(read):
    table = PLAIN.assign(a=PLAIN.a.mask(PLAIN.index % 9 == 0, -999))
    raw, notes = read("a,b\n-999,p\n", table, assignments="data.gap_codes=true")
    assert np.isnan(raw[0, 0])
    assert "range" not in notes
