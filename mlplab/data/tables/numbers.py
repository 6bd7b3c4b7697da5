"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, $12 and 12 kg."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlplab.data.rows import Array
from mlplab.data.tables.cells import (
    GAP_CELLS,
    Cells,
    Table,
    evenly_spaced,
    is_text,
    quoted,
    sample,
    tidy,
)
from mlplab.data.tables.units import column_unit, conversion
from mlplab.errors import InputError

Parser = Callable[[Cells, str], tuple[Array, str]]

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # before the fraction; between thousands
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Only a currency puts letters before a number. This is far quicker to compile than `_pattern`.
_MAY_BE_NUMBER = r"^[^A-Za-z]*\d|\p{Sc}"
_BOUND = r"^(?P<before>(?:[<>]=?|[≤≥~≈])?) ?(?P<number>.*?)(?P<after>\+?)$"


def _digits(decimal: str) -> str:
    point, group = _MARKS[decimal]
    whole = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}}|\d+"
    return rf"(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?"


def _pattern(decimal: str, texts: Cells) -> str:
    """Unicode's classes take milliseconds to compile at each use, so ASCII texts do without."""
    is_ascii = not pc.string_is_ascii(texts).false_count
    letter, money = ("A-Za-z", "$") if is_ascii else (r"\p{L}", r"\p{Sc}")
    currency, unit = rf"[A-Z]{{0,2}}[{money}]", rf"[{letter}{money}%°][{letter}/°]{{0,7}}[23]?"
    return (
        rf"^(?P<sign>[-+−–(]?)(?P<currency>(?:{currency})?) ?(?P<inner>[-−–]?)"
        rf"(?P<digits>{_digits(decimal)})(?P<trailing>-?) ?(?P<unit>(?:{unit})?)\)?$"
    )


def is_plain(word: str) -> bool:
    """Whether this is a number as a program would write it."""
    return bool(re.match(_PLAIN, word))


def parse_numbers(cells: Cells, decimal: str, unit: str | None = None) -> tuple[Array, str]:
    """The values, with NaN for whatever is not a finite number, and the unit that they are in.

    That is `unit` if one is given, or else the commonest. Other units are converted to it.
    """
    if (values := plain_numbers(cells, decimal)) is not None:
        return values, unit or ""
    encoded = pc.dictionary_encode(tidy(cells).fill_null(""))
    before, texts, after = pc.extract_regex(encoded.dictionary, _BOUND).flatten()
    values, units, digits = split_units(texts, decimal)
    # A bound lies half a last digit beyond its number: <0.5 is 0.45, and 3+ is 3.5.
    for marks, mark, sign in ((before, "<", -1), (before, ">", 1), (after, "+", 1)):
        for place in pc.indices_nonzero(pc.equal(marks, mark)).to_pylist():
            values[place] += sign * _last_digit(digits[place].as_py() or "") / 2
    written = pc.dictionary_encode(units)
    names, codes = written.dictionary.to_pylist(), written.indices.fill_null(-1).to_numpy()
    if unit is None:
        unit = column_unit(Counter(dict(zip(names, np.bincount(codes[codes >= 0]), strict=True))))
    factors = [conversion(name, unit) for name in names]
    ratios = [factor.as_integer_ratio() if factor else (np.nan, 1) for factor in [*factors, None]]
    numerators, denominators = np.array(ratios, float)[codes].T  # 35 / 100 is 0.35, to the last bit
    return (values * numerators / denominators)[encoded.indices.to_numpy()], unit


def _last_digit(digits: str) -> float:
    mantissa, _, exponent = digits.lower().partition("e")
    return float(f"1e{int(exponent or 0) - len(mantissa.partition('.')[2])}")


def cast_numbers(cells: Cells) -> Cells | None:
    """The cells as doubles, if Arrow takes every one for a number. Most columns are like that."""
    try:
        if len(cells) > 100:  # failing is slow in a long column
            cells[:100].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def plain_numbers(cells: Cells, decimal: str) -> Array | None:
    """The values, if the column holds only gaps and numbers as a program would write them."""
    if not is_text(cells):
        return _floats(cells)
    if decimal != "point":
        return None
    if (doubles := cast_numbers(cells)) is not None:
        return _floats(doubles)
    cells = tidy(cells)
    plain = pc.match_substring_regex(cells, _PLAIN)
    gaps = pc.is_in(cells.filter(pc.invert(plain)), GAP_CELLS)
    return _floats(pc.if_else(plain, cells, None)) if gaps.true_count == len(gaps) else None


def split_units(texts: Cells, decimal: str) -> tuple[Array, Cells, Cells]:
    """Each text's number, its unit and its digits. They are NaN and null where it is no number."""
    sign, currency, inner, digits, trailing, suffix = pc.extract_regex(
        texts, _pattern(decimal, texts)
    ).flatten()
    point, group = _MARKS[decimal]
    digits = pc.replace_substring(
        pc.replace_substring_regex(digits, f"[{group} ']", ""), point, "."
    )
    signs = pc.binary_join_element_wise(sign, inner, trailing, "")
    negative = pc.invert(pc.is_in(signs, pa.array(["", "+"]))).to_numpy(zero_copy_only=False)
    values = _floats(digits)
    units = pc.binary_join_element_wise(currency, suffix, "")
    return np.where(negative, -values, values), units, digits


def _floats(cells: Cells) -> Array:
    values = pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def holds_numbers(cells: Cells, parse: Parser = parse_numbers) -> bool:
    """A few stray words do not change that, and nor does one word however often it comes."""
    if not is_text(cells):
        return True
    cells = evenly_spaced(cells)
    if (doubles := cast_numbers(cells)) is not None and np.isfinite(_floats(doubles)).all():
        return len(doubles) > 0
    texts = sample(cells)
    if not pc.match_substring_regex(texts, _MAY_BE_NUMBER).true_count:
        return False

    def share_read(texts: Cells, decimal: str) -> float:
        return float(np.isfinite(parse(texts, decimal)[0]).mean())

    return any(
        share_read(texts, decimal) >= 0.9 or share_read(pc.unique(texts), decimal) >= 0.85
        for decimal in _MARKS
    )


def _shows_a_point(number: str | None) -> bool:
    """Whether a plain number has a point that cannot stand between thousands."""
    return "." in (number or "") and not re.match(r"[-+]?[1-9]\d{0,2}\.\d{3}(?!\d)", number or "")


class DecimalMarks:
    """Tells 1,234 from 1.234: by the column, by the setting, or by the table's other columns.

    `trained` has the mark that a model's training saw in each column, if the table is for one.
    """

    def __init__(
        self,
        table: Table,
        setting: str,
        holds_numbers: Callable[[Cells], bool],
        trained: Mapping[str, str],
    ) -> None:
        self.table, self.setting = table, "" if setting == "auto" else setting
        self.holds_numbers, self.trained = holds_numbers, trained

    def of(self, name: str, trained_with: str = "") -> str:
        """The mark before a fraction in this column: point or comma."""
        cells = self.table.columns[name]
        if not is_text(cells):
            return "point"
        pointed = any(map(_shows_a_point, cells[:20].to_pylist()))
        if pointed and self.trained.get(name) != "comma" and cast_numbers(cells) is not None:
            return "point"  # the usual case, and much quicker than what follows
        texts = sample(cells)
        if self.trained and pc.ends_with(texts, "e0").true_count:  # a workbook's own numbers
            return "point"
        if shown := self._shown(name, texts):
            return shown
        doubtful = texts.filter(pc.match_substring_regex(texts, r"\d[.,]\d{3}"))[:1].to_pylist()
        if not doubtful:
            return trained_with or "point"
        if settled := self.setting or self._elsewhere or trained_with:
            return settled
        if "," not in doubtful[0] and self.table.separator != ";":
            return "point"
        raise InputError(
            f"In the column {quoted([name])}, {quoted(doubtful)} could be a fraction or thousands."
            " Set data.decimal to point or comma, whichever comes before a fraction.",
            "data.decimal",
        )

    def _shown(self, name: str, texts: Cells) -> str:
        point, comma = (pc.match_substring_regex(texts, _pattern(mark, texts)) for mark in _MARKS)
        lead = point.true_count - comma.true_count
        shown = "" if not lead else "point" if lead > 0 else "comma"
        if self.trained.get(name, "") in ("", shown) or self.table.separator == ";":
            return shown
        # A few odd cells must not change what the others meant in training.
        doubtful = pc.match_substring_regex(texts.filter(pc.and_(point, comma)), r"\d[.,]\d{3}")
        return shown if abs(lead) >= doubtful.true_count else ""

    @cached_property
    def _elsewhere(self) -> str:
        """The mark that the other columns agree on. For a model, those whose mark has changed."""
        marks = set()
        for name, cells in self.table.columns.items():
            if is_text(cells) and (name in self.trained or not self.trained):
                shown = self._shown(name, sample(cells)) if self.holds_numbers(cells) else ""
                marks |= {shown} - {"", self.trained.get(name)}
        return marks.pop() if len(marks) == 1 else ""
