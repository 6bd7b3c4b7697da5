"""A file as people save it gives the same rows as a clean one, or a message with the cause."""

from decimal import Decimal

import numpy as np
import pytest

from mlplab.data.tables import files
from mlplab.errors import InputError
from tests.support.tables import houses, loaded, saved

TABLE = houses(60)
SHUFFLED_INDEX = TABLE.set_axis(np.random.default_rng(0).permutation(len(TABLE)))
CLEAN = TABLE.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()


def lines(*rows):
    return "\n".join(rows) + "\n"


def written(column, spell, **options):
    cells = TABLE[column].map(spell, na_action="ignore")
    return TABLE.assign(**{column: cells}).to_csv(index=False, **options)


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


TEXTS = {
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands": written("tax", "{:,}".format),
    "thousands with points": written("tax", european, sep=";", decimal=","),
    "currency": written("price", "${:,.2f}".format),
    "units": written("area", "{} m²".format),
    "negatives in brackets": written("slope", lambda n: f"({-n})" if n < 0 else n),
    "a real minus": written("slope", lambda n: str(n).replace("-", "−")),
    "day first": TABLE.to_csv(index=False, date_format="%d/%m/%Y"),
    "month first": TABLE.to_csv(index=False, date_format="%m/%d/%y"),
    "times of day": TABLE.to_csv(index=False, date_format="%d.%m.%Y %H:%M"),
    "years first": TABLE.to_csv(index=False, date_format="%Y/%m/%d"),
    "month names": TABLE.to_csv(index=False, date_format="%d %b %Y"),
    "a BOM": "\ufeff" + CLEAN,
    "NUL padding": CLEAN.replace("Northam", "Northam\0"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "a title": lines("Sales, 2024", "", HEADER, *ROWS),
    "a padded title": lines("price,,,,,,", ",,,,,,", HEADER, *ROWS),
    "a row of units": lines(HEADER, ",m2,EUR,%,,,EUR", *ROWS),
    "totals": lines(HEADER, *ROWS, "Total,1,2,3,,,4"),
    "empty rows": lines(HEADER, *ROWS[:9], "", "  ", ",,,,,,", *ROWS[9:], ",,"),
    "names in capitals": lines(HEADER.upper().replace(",", " , "), *ROWS),
    "spaces after separators": CLEAN.replace(",", ", ").replace(",  Ville", ", Ville"),
    "trailing separators": lines(HEADER, *(row + "," for row in ROWS)),
    "some trailing separators": lines(
        HEADER, *(r + "," * (n % 3 == 0) for n, r in enumerate(ROWS))
    ),
    "a row index": TABLE.to_csv(),
    "a shuffled row index": SHUFFLED_INDEX.to_csv(),
    "a category respelt": CLEAN.replace("Northam", " NORTHAM.", 1),
    **{f"{gap} for gaps": TABLE.to_csv(index=False, na_rep=gap) for gap in ("NA", "N/A", "?", "-")},
}


def assert_same_rows(path, tmp_path, assignments=""):
    clean, other = loaded(saved(TABLE, tmp_path / "clean.csv")), loaded(path, "price", assignments)
    np.testing.assert_allclose(other.train.x, clean.train.x)
    np.testing.assert_allclose(other.train.y, clean.train.y)


@pytest.mark.parametrize("kind", TEXTS)
def test_text_as_people_save_it(kind, tmp_path):
    path = tmp_path / "x[1].CSV"
    path.write_bytes(TEXTS[kind].encode())
    assert_same_rows(path, tmp_path)


def test_a_workbook_with_a_title_on_a_later_sheet(tmp_path):
    import pandas as pd

    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        TABLE[["town", "area"]].to_excel(book, sheet_name="Notes")
        TABLE.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
        book.sheets["Sales"]["A1"] = "Sales in 2024"
    assert_same_rows(tmp_path / "book.xlsx", tmp_path)
    with pytest.raises(InputError, match=r'no sheet "Other"\. It has "Notes", "Sales"'):
        loaded(tmp_path / "book.xlsx", "price", "data.sheet=Other")


def test_parquet(tmp_path):
    table = SHUFFLED_INDEX.astype({"town": "category"}).assign(
        area=[Decimal(f"{area:.3f}") for area in TABLE["area"]],
        photo=b"\xff\xd8",
        rooms=[[1, 2]] * len(TABLE),
    )
    table.to_parquet(tmp_path / "t.parquet")
    assert_same_rows(tmp_path / "t.parquet", tmp_path, "data.decimal=comma")
    assert '"photo", "rooms"' in loaded(tmp_path / "t.parquet").reading.notes[0]


def test_npz_needs_no_target_and_is_never_unpickled(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 2, 3))
    np.savez(tmp_path / "t.npz", x=x.astype(">f4"), y=np.array(["a", "b"] * 20))
    summary = loaded(tmp_path / "t.npz", "").summary
    assert (summary.inputs, summary.classes) == (6, ["a", "b"])
    np.savez(tmp_path / "t.npz", x=x, y=np.array([{}] * 40))
    with pytest.raises(InputError, match="Object arrays cannot be loaded"):
        loaded(tmp_path / "t.npz", "")


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["Château", "Résidence à étages"]),
        ("gbk", ["公寓", "独立住宅"]),
        ("gbk", ["男", "女"]),
        ("big5", ["台北", "高雄"]),
        ("utf-8", ["é", "猫"]),
        ("cp1251", ["дом", "квартира"]),
        ("utf-16", ["公寓", "дом"]),
    ],
)
def test_encodings(encoding, labels, tmp_path):
    table = TABLE.assign(kind=TABLE.kind.map(dict(zip(["flat", "house"], labels, strict=True))))
    path = saved(table, tmp_path / "t.csv", encoding=encoding)
    assert set(loaded(path, "kind").summary.classes) == set(labels)


def test_dates_that_could_be_either_name_the_setting(tmp_path):
    table = TABLE.assign(sold=["01/02/2024", "03/02/2024"] * 30)
    path = saved(table, tmp_path / "t.csv")
    with pytest.raises(InputError, match=r'"sold", "01/02/2024".*data\.dates'):
        loaded(path)
    for order, last in (("day-first", "2024-02-03"), ("month-first", "2024-03-02")):
        columns = loaded(path, "price", f"data.dates={order}").reading.columns
        assert last in next(column.detail for column in columns if column.name == "sold")


def test_numbers_that_could_be_either_name_the_setting(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("size;price\n" + "".join(f"{n};{n},250\n" for n in range(10, 40)))
    with pytest.raises(InputError, match=r'"10,250".*data\.decimal'):
        loaded(path)
    assert loaded(path, "price", "data.decimal=comma").train.y.max() < 40
    assert loaded(path, "price", "data.decimal=point").train.y.min() > 10_000


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", HEADER, "no rows of data"),
        ("t.csv", lines(HEADER, *ROWS[:5], ROWS[5] + ",9", *ROWS[6:]), "Line 7 has 8 cells"),
        ("t.csv", lines(HEADER, *(f"r,{row}" for row in ROWS)), "7 column names"),
        ("t.csv", "a,price,b\n" + "1,2,x\n3,4,y\n" * 9 + '5,6,"z\n' + "7,8,x\n" * 9, "quote"),
        ("t.csv", CLEAN.replace("price", "prices"), "Did you mean prices"),
        ("t.xlsx", CLEAN, "as .xlsx"),
        ("t.parquet", CLEAN, "as .parquet"),
        ("t.npz", CLEAN, "as .npz"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_files_are_refused_with_the_cause(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        loaded(tmp_path / name)


def test_skipped_and_short_rows_are_told(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(lines("Sales", HEADER, *ROWS[:9], "", "Eastby,20", *ROWS[9:], "Total,,,,,,9"))
    notes = " ".join(loaded(path).reading.notes)
    for words in ('"Sales"', "1 empty row", "line 13", '"Total"', '1 row with no "price"'):
        assert words in notes


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 2 GB"):
        loaded(tmp_path / "t.csv")
