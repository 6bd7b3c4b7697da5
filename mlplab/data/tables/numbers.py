"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, $12 and 12 kg."""

from collections import Counter
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlplab.data.rows import Array
from mlplab.data.tables.cells import GAPS, Cells, Table, is_text, quoted, sample, tidy
from mlplab.errors import InputError

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # before the fraction; between thousands
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}"
_UNIT = r"[\p{L}\p{Sc}%°][\p{L}/°]{0,7}[23]?"


def _pattern(decimal: str) -> str:
    point, group = _MARKS[decimal]
    whole = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}}|\d+"
    digits = rf"(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?"
    return (
        rf"^(?P<sign>[-+−–(]?)(?P<currency>(?:{_CURRENCY})?) ?(?P<inner>[-−–]?)"
        rf"(?P<digits>{digits})(?P<trailing>-?) ?(?P<unit>(?:{_UNIT})?)\)?$"
    )


def parse_numbers(cells: Cells, decimal: str) -> tuple[Array, str]:
    """The values, with NaN for whatever is not a finite number, and the unit they carry."""
    if is_text(cells):
        if decimal == "point":
            with suppress(pa.ArrowInvalid):  # most columns hold nothing else, and this is quickest
                return _floats(cells), ""
        cells = tidy(cells)
        if decimal == "point":
            plain = pc.match_substring_regex(cells, _PLAIN)
            if pc.all(
                pc.is_in(cells.filter(pc.invert(plain)), pa.array(GAPS)), min_count=0
            ).as_py():
                return _floats(pc.if_else(plain, cells, None)), ""
        encoded = pc.dictionary_encode(cells.fill_null(""))
        values, unit = _parse_written(encoded.dictionary, decimal)
        return values[encoded.indices.to_numpy()], unit
    return _floats(cells), ""


def _parse_written(texts: Cells, decimal: str) -> tuple[Array, str]:
    """Only a unit that most values share counts: 2 kg and 2 g must not both become 2."""
    sign, currency, inner, digits, trailing, suffix = pc.extract_regex(
        texts, _pattern(decimal)
    ).flatten()
    point, group = _MARKS[decimal]
    digits = pc.replace_substring(
        pc.replace_substring_regex(digits, f"[{group} ']", ""), point, "."
    )
    signs = pc.binary_join_element_wise(sign, inner, trailing, "")
    negative = pc.invert(pc.is_in(signs, pa.array(["", "+"]))).to_numpy(zero_copy_only=False)
    units = pc.binary_join_element_wise(currency, suffix, "")
    [(unit, _)] = Counter(units.drop_null()[:1000].to_pylist() or [""]).most_common(1)
    values = _floats(pc.if_else(pc.is_in(units, pa.array(["", unit])), digits, None))
    return np.where(negative, -values, values), unit


def _floats(cells: Cells) -> Array:
    values = pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def holds_numbers(cells: Cells) -> bool:
    """A few stray words do not change that, and nor does one word however often it comes."""
    if not is_text(cells):
        return True
    texts = sample(cells)
    distinct = pc.unique(texts)
    return bool(len(texts)) and any(
        _parsed(texts, decimal).mean() >= 0.9 or _parsed(distinct, decimal).mean() >= 0.85
        for decimal in _MARKS
    )


def _parsed(texts: Cells, decimal: str) -> Array:
    return np.asarray(~np.isnan(parse_numbers(texts, decimal)[0]))


class DecimalMarks:
    """Tells 1,234 from 1.234: by the setting, by the column, or by the table's other columns."""

    def __init__(self, table: Table, setting: str) -> None:
        self.table, self.setting = table, setting

    def of(self, name: str, trained_with: str = "") -> str:
        cells = self.table.columns[name]
        if not is_text(cells):
            return "point"
        texts = sample(cells)
        if shown := _shown_mark(texts):
            return shown
        doubtful = texts.filter(pc.match_substring_regex(texts, r"\d[.,]\d{3}"))[:1].to_pylist()
        if not doubtful:
            return trained_with or "point"
        if settled := self.setting.replace("auto", "") or self._elsewhere or trained_with:
            return settled
        if "," not in doubtful[0] and self.table.separator != ";":
            return "point"
        raise InputError(
            f"In the column {quoted([name])}, {quoted(doubtful)} could be a fraction or thousands."
            " Set data.decimal to point or comma, whichever comes before a fraction.",
            "data.decimal",
        )

    @cached_property
    def _elsewhere(self) -> str:
        texts = (cells for cells in self.table.columns.values() if is_text(cells))
        marks = {_shown_mark(sample(cells)) for cells in texts if holds_numbers(cells)} - {""}
        return marks.pop() if len(marks) == 1 else ""


def _shown_mark(texts: Cells) -> str:
    point, comma = (pc.match_substring_regex(texts, _pattern(mark)).true_count for mark in _MARKS)
    return "" if point == comma else "point" if point > comma else "comma"
