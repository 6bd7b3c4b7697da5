"""Which spellings of a word are one category."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlplab.data.rows import Array
from mlplab.data.tables.cells import Cells, trimmed

SHORT_WORDS = ("no", "ja", "si", "sí", "sì", "da", "да", "ne", "ok", "on")  # words, not codes


@dataclass(frozen=True)
class Levels:
    """The different values in a column, each under its commonest spelling. A gap is ""."""

    names: list[str]
    codes: Array  # each row's place in `names`
    respelt: list[str]  # the spellings that were taken for another

    @classmethod
    def of(cls, cells: Cells) -> Self:
        """The levels of a column whose gaps are null."""
        encoded = pc.dictionary_encode(pc.cast(cells, pa.string()).fill_null(""))
        spellings, indices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        keys = cls.keys_of(spellings)
        chosen: dict[str, str] = {}
        respelt = []
        for index in np.argsort(-np.bincount(indices), kind="stable"):
            spelling = unicodedata.normalize("NFC", spellings[index].strip()) if keys[index] else ""
            if chosen.setdefault(keys[index], spelling) != spelling:
                respelt.append(spelling)
        places = {key: place for place, key in enumerate(sorted(chosen, key=_natural_order))}
        codes = np.array([places[key] for key in keys], np.int64)[indices]
        return cls([chosen[key] for key in places], codes, respelt)

    @staticmethod
    def keys_of(words: Sequence[str]) -> list[str]:
        """A key for each word, equal for spellings of one category."""
        words = [_normalized(word) for word in words]
        codes = {word.casefold() for word in words if _case_has_meaning(word)}
        return [word if word.casefold() in codes else word.casefold() for word in words]

    @property
    def gaps(self) -> int:
        """The number of rows with no value."""
        return int((self.codes == self.names.index("")).sum()) if "" in self.names else 0

    def places_in(self, categories: list[str]) -> Array:
        """Each row's place among these categories, or -1."""
        alike = defaultdict(list)
        for place, category in enumerate(categories):
            alike[_normalized(category).casefold()].append(place)

        def place_of(name: str) -> int:
            places = alike[_normalized(name).casefold()]
            key, *keys = self.keys_of([name, *(categories[place] for place in places)])
            return places[keys.index(key)] if key in keys else -1

        return np.array([place_of(name) for name in self.names])[self.codes]


def _normalized(word: str) -> str:
    """2.0 is the label 2. Three zeros stay, since 1,000 may be a thousand."""
    return re.sub(r"^(-?\d+)[.,](0{1,2}|0{4,})$", r"\1", trimmed(word))


def _case_has_meaning(word: str) -> bool:
    """It has in short codes (a and A), in genotypes (AABB and aabb) and in mixed case (MBps)."""
    if len(word) <= 2:
        return word.lower() not in SHORT_WORDS
    if re.fullmatch(r"(?:([a-z])\1)+|([a-z])\2\2", word.lower()):
        return True
    parts = re.findall(r"[^\W\d_]+", word)
    return any(part not in (part.lower(), part.upper(), part.capitalize()) for part in parts)


def _natural_order(key: str) -> tuple[float, str]:
    return (float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else np.inf, key)
