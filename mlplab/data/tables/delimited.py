"""CSV and TSV files. Every cell is read as text, so that nothing is retyped on the way."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from mlplab.data.tables.cells import Cells, Table, name_key, quoted
from mlplab.data.tables.layout import HEAD_ROWS, Hints, assemble, find_header
from mlplab.data.tables.unpacking import unpacked_bytes
from mlplab.errors import InputError
from mlplab.formatting import counted
from mlplab.settings.schema import DataSettings

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# What spreadsheets save in. With rarer ones on offer, a few accents are too little to go on.
_LEGACY = ("cp1252", "cp1251", "gb18030", "big5", "cp932", "cp949")
_SNIFFED_CHARACTERS = 20_000
_BLOCK_BYTES = 1 << 22  # also the longest row


def read_delimited(
    path: Path, data: DataSettings, expected: Collection[str], hints: Hints
) -> Table:
    """The table in a text file, which may be compressed."""
    content, encoding = _as_utf8(path, data.encoding, hints.encoding)
    if hints.every_row:
        content = content.rstrip(b" \r\n")  # blank lines at the very end are no rows
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    separator = SEPARATORS.get(data.separator) or _find_separator(lines, expected, hints)
    lines.seek(0)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    numbered = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    head = [row for row, _ in numbered]
    if not any(cell.strip() for row in head for cell in row):
        raise InputError(f"{path} is empty.", "data.source")
    names, start, notes = find_header(list(head), data, expected, hints)
    if encoding not in _UNICODE and data.encoding == "auto":
        notes.append(f"Read as {encoding} text. If words look wrong, set data.encoding.")
    widths = Counter(len(row) for row in head[start:] if row) or Counter([len(names)])
    skipped = numbered[start - 1][1] if start else 0
    columns = _columns(content, separator, skipped, widths.most_common(1)[0][0], names, notes)
    if (
        data.rules == "current"
        and b'"' in content
        and _line_count(content) > skipped + len(columns[0])
    ):
        _reject_stray_quotes(content, separator, len(columns))
    table = assemble(names, columns, notes, data, hints)
    if names and (extra := f"column{len(names) + 1}") in table.columns and extra not in names:
        raise InputError(
            f"{path} has {len(names)} column names, but more cells than that in its rows. Name"
            " every column, or set data.separator.",
            "data.separator",
        )
    table.separator, table.encoding = separator, encoding
    return table


def _as_utf8(path: Path, encoding: str, trained_on: str) -> tuple[bytes, str]:
    content = unpacked_bytes(path)
    if encoding == "auto":
        likely = [trained_on] if trained_on and trained_on not in _UNICODE else _LEGACY
        found = chardet.detect(
            _foreign_words(content),
            include_encodings=[*_UNICODE, *likely],
            no_match_encoding=likely[0],
        )
        encoding = str(found["encoding"]).lower()
    if encoding in ("ascii", "utf-8") and content.isascii():  # which spares two large copies
        return content.replace(b"\0", b""), encoding
    try:
        return content.decode(encoding).removeprefix("\ufeff").replace("\0", "").encode(), encoding
    except (LookupError, UnicodeError):
        raise InputError(
            f"Cannot read {path} as text. Save it as UTF-8, or set data.encoding to the one it"
            " has, such as cp1252 or gb18030.",
            "data.encoding",
        ) from None


def _foreign_words(content: bytes) -> bytes:
    """The sample for chardet, which expects prose: a table's digits and repeats mislead it."""
    if content.isascii():
        return b""
    first = int((np.frombuffer(content, np.uint8) > 127).argmax())
    end = content.find(b"\n", first + _SNIFFED_CHARACTERS)
    stretch = content[max(0, first - 20) : end if end > 0 else None]
    words = re.findall(rb"[@-~\x80-\xff]+", stretch)
    return b" ".join(word for word in dict.fromkeys(words) if not word.isascii())


def _find_separator(lines: TextIO, expected: Collection[str], hints: Hints) -> str:
    """Training's separator if it divides this file too, or else the likeliest."""
    if hints.separator:
        wanted = set(map(name_key, expected))
        head = [line.split(hints.separator) for line in islice(lines, HEAD_ROWS) if line.strip()]
        named = any(wanted <= {name_key(cell.replace('"', "")) for cell in row} for row in head)
        if named or (hints.headerless and all(len(row) >= max(2, len(wanted)) for row in head)):
            return hints.separator
        lines.seek(0)
    text = lines.read(_SNIFFED_CHARACTERS)
    if not re.search("[;\t|]", text):
        return ","
    import clevercsv  # slow to load, and most tables leave no choice

    try:
        dialect = clevercsv.Detector().detect(text, delimiters=list(",;\t|"), method="consistency")
    except clevercsv.Error as error:
        raise csv.Error(error) from None
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def _columns(
    content: bytes, separator: str, skipped: int, width: int, names: list[str], notes: list[str]
) -> list[Cells]:
    """Arrow reads the rows of the usual width, and hands over the others to be fitted in."""
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number] = row.text
        return "skip"

    labels = [str(place) for place in range(width)]
    table = pyarrow.csv.read_csv(
        # One empty row is added, so that a header alone is a table, and an open quote shows.
        pa.BufferReader(content + (b"\n" if content.endswith(b"\n") else b"\n\n")),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=_BLOCK_BYTES, skip_rows=skipped, column_names=labels
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    if len(table) and (table.column(width - 1)[-1].as_py() or "").endswith("\n\n"):
        raise _open_quote(skipped + len(table) + len(uneven))  # it has swallowed the rows below
    table = table[:-1]
    full_width = max(width, len(names))
    columns = [cells.combine_chunks() for cells in table.columns]
    columns += [pa.repeat("", len(table))] * (full_width - width)
    if not uneven:
        return columns
    rows = [_fitted(text, line, separator, full_width) for line, text in uneven.items()]
    if short := [line for line, row in zip(uneven, rows, strict=True) if row[-1] is None]:
        notes.append(
            f"Too few cells in {counted(len(short), 'row')}, first on line {short[0]:,}."
            " The last columns count as gaps there."
        )
    places = np.array(list(uneven)) - skipped - 1 - np.arange(len(uneven))
    order = np.insert(np.arange(len(table)), places, len(table) + np.arange(len(rows)))
    return [
        pa.concat_arrays([cells, pa.array(extra, pa.string())]).take(order)
        for cells, extra in zip(columns, zip(*rows, strict=True), strict=True)
    ]


def _line_count(content: bytes) -> int:
    newline = b"\n" if b"\n" in content else b"\r"
    return content.count(newline) + (not content.endswith(newline))


def _reject_stray_quotes(content: bytes, separator: str, width: int) -> None:
    """Two stray quotes make one cell of the lines between them, and those rows would be lost."""
    lines = [line.decode() for line in content.splitlines(keepends=True)]
    csv.field_size_limit(_BLOCK_BYTES)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    for _ in reader:
        first, spanned = start + 1, lines[start : reader.line_num]
        start = reader.line_num
        if len(spanned) == 1:
            continue
        like_rows = width > 1 and all(line.count(separator) == width - 1 for line in spanned)
        if like_rows or not _is_well_quoted(spanned, separator):
            raise InputError(
                f"A quote opens on line {first:,}, and makes one cell of all up to line {start:,}:"
                f" {quoted([spanned[0].strip()])}. Remove the stray quote, or write the cell in"
                ' quotes with its own doubled, as in "12"" pipe".',
                "data.source",
            )


def _is_well_quoted(lines: list[str], separator: str) -> bool:
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _open_quote(line: int) -> InputError:
    return InputError(f"A quote opens on line {line:,} and never closes.", "data.source")


def _fitted(text: str, line: int, separator: str, width: int) -> list[str | None]:
    row = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    if "\n" in text and text.count('"') % 2:
        raise _open_quote(line)
    if any(row[width:]):
        raise InputError(
            f"Line {line:,} has {len(row)} cells, and the table has {width} columns:"
            f" {quoted([text])}. Put quotes around cells that hold the separator, or set"
            " data.separator.",
            "data.separator",
        )
    return [*row, *[None if any(row) else ""] * width][:width]
