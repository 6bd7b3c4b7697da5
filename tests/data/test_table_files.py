"""A file as people save it gives the same rows as a clean one, or a message with the cause."""

import bz2
import gzip
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from mlplab.data.dataset import load_dataset
from mlplab.data.tables import unpacking
from mlplab.errors import InputError
from mlplab.settings.presets import find_preset
from tests.support.tables import houses, loaded, saved, settings_for

TABLE = houses(60)
SHUFFLED_INDEX = TABLE.set_axis(np.random.default_rng(0).permutation(len(TABLE)))
CLEAN = TABLE.to_csv(index=False)
SUMS = TABLE.sum(numeric_only=True)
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
    "totals with no label": lines(HEADER, *ROWS, f",{SUMS.area:.0f},,,,,{SUMS.price:.0f}"),
    "totals with another label": lines(
        HEADER, *ROWS, f"All,{SUMS.area},{SUMS.tax},0,x,x,{SUMS.price}"
    ),
    "the header again": lines(HEADER, *ROWS[:30], "\ufeff" + HEADER.upper(), *ROWS[30:]),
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
        ("t.csv", lines("a,price", "x,1", '"big,2', "x,3", '"big,4', "x,5"), "line 3.*line 5"),
        ("t.csv", lines("a,price", "x,1", '"big,2', "x,3", 'big",4', "x,5"), "line 3.*line 5"),
        ("t.csv", lines("a,price", "1,2", "3,4", "price,a", "5,6"), "in another order"),
        ("t.csv.gz", CLEAN, "Not a gzipped file"),
        ("t.csv.xz", CLEAN, "as .xz"),
        ("t.csv.zst", CLEAN, "Cannot read"),
        ("t.zip", CLEAN, "as .zip"),
        ("t.tar.gz", CLEAN, r"does not read compressed \.tar files"),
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
        file.truncate(unpacking.MAX_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 2 GB"):
        loaded(tmp_path / "t.csv")


def test_a_large_last_row_and_a_cell_of_several_lines_are_data(tmp_path):
    path = tmp_path / "t.csv"
    last = f'"Up,\nthe ""hill""",{SUMS.area},1,1,,flat,1'
    path.write_text(lines(HEADER, *ROWS, last))
    reading = loaded(path).reading
    assert (reading.rows, reading.notes) == (len(ROWS) + 1, [])


def test_data_header_settles_whether_the_first_row_is_data(tmp_path):
    path = tmp_path / "t.data"
    path.write_text(lines("e,x,y", *["e,b,y", "p,x,s"] * 5))
    with pytest.raises(InputError, match=r"looks like the others.*data\.header"):
        loaded(path, "e")
    assert loaded(path, "e", "data.header=true").reading.rows == 10
    assert loaded(path, "column1").reading.rows == 11
    path.write_text(lines("rare,z,t", *["e,b,y", "p,x,s"] * 5))
    assert loaded(path, "column1", "data.header=false").reading.rows == 11


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def packed(path, content):
    if path.suffix == ".zip":
        return zipped(path, {"a/t.csv": content, "__MACOSX/a/._t.csv": "x"})
    packers = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
    pack = packers.get(path.suffix, lambda content: pa.compress(content, "zstd", asbytes=True))
    path.write_bytes(pack(content))
    return path


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst", ".zip"])
def test_compressed_text_within_the_limit_on_its_unpacked_size(suffix, tmp_path, monkeypatch):
    path = packed(tmp_path / f"t.csv{suffix}", CLEAN.encode())
    assert_same_rows(path, tmp_path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="Cannot read"):
        loaded(path)
    monkeypatch.setattr(unpacking, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="the limit is"):
        loaded(packed(path, b"1,2\n" * 25_001))


def test_an_archive_of_several_files_names_them(tmp_path):
    with pytest.raises(InputError, match=r'2 files: "a\.csv", "b\.csv"'):
        loaded(zipped(tmp_path / "t.zip", {"a.csv": CLEAN, "b.csv": CLEAN}))


def test_another_suffix_is_named(tmp_path):
    np.save(tmp_path / "t.npy", np.ones((9, 2)))
    with pytest.raises(InputError, match=r"no tables from \.npy files.*\.npz"):
        find_preset(str(tmp_path / "t.npy"))


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576", "XFD2"])
def test_a_far_cell_is_named_before_its_sheet_is_filled_in(cell, tmp_path):
    path = tmp_path / "t.xlsx"
    TABLE.to_excel(path, sheet_name="Sales", index=False)
    book = openpyxl.load_workbook(path)
    book["Sales"][cell].number_format = "0.0"  # a style alone does no harm
    book.create_sheet("Notes", 0)[cell] = "x"
    book.save(path)
    assert_same_rows(path, tmp_path)
    book["Sales"][cell] = "x"
    book.save(path)
    with pytest.raises(InputError, match=f"far from the table: .*{cell}"):
        loaded(path, "price", "data.sheet=Sales")


def test_a_wide_table_reports_its_progress(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 600))).add_prefix("g")
    events = []
    load_dataset(settings_for(saved(table, tmp_path / "t.csv"), "g0").data, events.append)
    assert [event.message for event in events] == ["Reading 599 columns"]
    assert 0 < events[0].done < events[0].total
