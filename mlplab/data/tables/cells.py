"""One column of a table, and the words in it."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlplab.data.rows import Array

Cells = Any  # an Arrow array of text, or of numbers where the file's format has them

# "None" and "-" are not here, because they are ordinary labels.
GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
_GAP_KEYS = {gap.casefold() for gap in GAPS} - {"na"} | {"NA"}  # Na is sodium
_SHORT_WORDS = ("no", "ja", "si", "sí", "sì", "da", "да", "ne", "ok", "on")  # words, not codes
_SAMPLE_CELLS = 2000


@dataclass
class Table:
    columns: dict[str, Cells]
    notes: list[str] = field(default_factory=list)  # whatever was skipped or assumed
    separator: str = ""  # these two are for text files
    encoding: str = ""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def find(self, wanted: str) -> str | None:
        """The name itself, or else the only one that differs from it in case or spacing alone."""
        if wanted in self.columns:
            return wanted
        alike = [name for name in self.columns if name_key(name) == name_key(wanted)]
        return alike[0] if len(alike) == 1 else None

    def listed(self) -> str:
        names = quoted(list(self.columns), 30)
        if len(self.columns) == 1 and self.separator:
            return f"Its only column is {names}: does it need data.separator?"
        return f"Its columns are {names}."


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type))


def tidy(cells: Cells) -> Cells:
    """Without padding, and with full-width digits and no-break spaces made ordinary."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
    return pc.utf8_trim(cells, ' \t\r\n"')


def sample(cells: Cells) -> Cells:
    """Enough filled cells, from all along a column of text, to tell what it holds."""
    filled = cells.drop_null()
    chosen = np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLE_CELLS)).astype(int)
    texts = tidy(filled.take(chosen))
    return texts.filter(pc.invert(pc.is_in(texts, pa.array(GAPS))))


@cache
def name_key(name: str) -> str:
    """Equal for "Body Mass (g)" and "body_mass (G)"."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name)).casefold()


def word_key(word: str) -> str:
    """Equal for spellings of one category, and empty for a gap."""
    word = " ".join(unicodedata.normalize("NFKC", word).strip(' "').split())
    word = word.removesuffix(".") or word
    word = re.sub(r"^(-?\d+)[.,]0+$", r"\1", word)
    # In short codes, case is meaning: the letters a and A, or the genotypes Aa and AA.
    if len(word) > 2 or word.lower() in _SHORT_WORDS:
        word = word.casefold()
    return "" if word in _GAP_KEYS else word


@dataclass(frozen=True)
class Levels:
    """The different values in a column, each under its commonest spelling. A gap is ""."""

    names: list[str]
    codes: Array  # each row's place in `names`
    respelt: list[str]  # the spellings that were taken for another

    @classmethod
    def of(cls, cells: Cells) -> "Levels":
        encoded = pc.dictionary_encode(pc.cast(cells, pa.string()).fill_null(""))
        spellings, indices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        keys = [word_key(spelling) for spelling in spellings]
        chosen: dict[str, str] = {}
        respelt = []
        for index in np.argsort(-np.bincount(indices), kind="stable"):
            spelling = unicodedata.normalize("NFC", spellings[index].strip()) if keys[index] else ""
            if chosen.setdefault(keys[index], spelling) != spelling:
                respelt.append(spelling)
        places = {key: place for place, key in enumerate(sorted(chosen, key=_natural_order))}
        codes = np.array([places[key] for key in keys], np.int64)[indices]
        return cls([chosen[key] for key in places], codes, respelt)

    @property
    def gaps(self) -> int:
        return int((self.codes == self.names.index("")).sum()) if "" in self.names else 0

    def places_in(self, categories: list[str]) -> Array:
        """Each row's place among these categories, or -1."""
        places = {word_key(name): place for place, name in enumerate(categories)}
        return np.array([places.get(word_key(name), -1) for name in self.names])[self.codes]


def _natural_order(key: str) -> tuple[float, str]:
    return (float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else np.inf, key)


def quoted(words: list[str], most: int = 3) -> str:
    shown = [f'"{word[:40]}{"…" * (len(word) > 40)}"' for word in words[:most]]
    return ", ".join(shown + ["…"] * (len(words) > most))
