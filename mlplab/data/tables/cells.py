"""A table as columns of cells, before any is given a meaning."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Cells = Any  # an Arrow array of text, or of numbers where the file's format has them

# The usual ways to write that a number is missing. For words, `data.missing` decides.
GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
GAP_CELLS = pa.array(GAPS)
_GAP_KEYS = {gap.casefold() for gap in GAPS} - {"na"} | {"NA"}  # Na is sodium
_SAMPLE_CELLS = 2000


@dataclass
class Table:
    """A file's columns of cells, by name, with how the file was read."""

    columns: dict[str, Cells]
    notes: list[str] = field(default_factory=list)  # whatever was skipped or assumed
    separator: str = ""  # these two are for text files
    encoding: str = ""
    headerless_columns: int = 0  # how many the file has, if no row names them

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def find(self, wanted: str) -> str | None:
        """The name itself, or else the only one that differs from it in case or spacing alone."""
        if wanted in self.columns:
            return wanted
        alike = [name for name in self.columns if name_key(name) == name_key(wanted)]
        return alike[0] if len(alike) == 1 else None

    def listed(self) -> str:
        """A sentence that lists the columns, for an error message."""
        names = quoted(list(self.columns), 30)
        if len(self.columns) == 1 and self.separator:
            return f"Its only column is {names}: does it need data.separator?"
        return f"Its columns are {names}."


def is_text(cells: Cells) -> bool:
    """Whether the cells are strings, and not numbers that the file's format stored."""
    return bool(pa.types.is_string(cells.type))


def tidy(cells: Cells) -> Cells:
    """Without padding, and with full-width digits and no-break spaces made ordinary."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
    return pc.utf8_trim(cells, ' \t\r\n"')


def evenly_spaced(cells: Cells) -> Cells:
    """Enough filled cells, from all along a column, to tell what it holds."""
    filled = cells.drop_null()
    if len(filled) <= _SAMPLE_CELLS:
        return filled
    return filled.take(np.linspace(0, len(filled) - 1, _SAMPLE_CELLS).astype(int))


def sample(cells: Cells) -> Cells:
    """The `evenly_spaced` cells of a column of text, tidied, and without the words for a gap."""
    texts = tidy(evenly_spaced(cells))
    return texts.filter(pc.invert(pc.is_in(texts, GAP_CELLS)))


@cache
def name_key(name: str) -> str:
    """Equal for "Body Mass (g)" and "body_mass (G)"."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name)).casefold()


def trimmed(word: str) -> str:
    """Without padding, quotes or a final period, and with single spaces."""
    word = " ".join(unicodedata.normalize("NFKC", word).strip(' "').split())
    return word.removesuffix(".") or word


def is_gap(word: str) -> bool:
    """Whether this is one of GAPS, however it is spelt."""
    word = trimmed(word)
    return (word.casefold() if len(word) > 2 else word) in _GAP_KEYS


def quoted(words: list[str], most: int = 3) -> str:
    """Return the first few words in quotes, each cut short if it is long, for a message."""
    shown = [f'"{word[:40]}…"' if len(word) > 40 else f'"{word}"' for word in words[:most]]
    if len(words) > most:
        shown.append("…")
    return ", ".join(shown)
