"""Evidence that a table's rows are not independent: subjects with several rows, or drift in time.

Both are measured alike. Rows are paired, within a subject or with the next in time, and the pairs'
correlation is taken on ranks. It is 0 by chance, and 1 if the two rows of a pair always agree.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mlplab.data.rows import Array


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A name never decides by itself. It says how much evidence the values have to give.
_SUBJECT_WORDS = _words(
    "subject subj patient participant person individual respondent user customer client student"
    " speaker animal household family donor player employee"
)
_ID_WORDS = _words("id uuid guid identifier")
_CATEGORY_WORDS = _words(
    "state region city county district zip zipcode postcode postal neighborhood neighbourhood"
    " category type class brand make manufacturer species occupation industry department"
)
_ATTRIBUTE_WORDS = _words(  # of a date that describes a row, and is not when it was recorded
    "birth birthday birthdate dateofbirth dob born geburtsdatum naissance nacimiento built founded"
    " hire hired manufactured expiry expiration"
)
_STAMP_WORDS = _words("timestamp datetime date")
_CLOCK_WORDS = _STAMP_WORDS | _words("t ts time epoch period step tick year yr elapsed created")
# A number with such a name goes round in a cycle, unless it goes beyond this.
_CYCLES = {"quarter": 4, "month": 12, "hour": 24, "day": 31, "week": 53, "minute": 60, "second": 60}
_QUALIFIERS = _words(
    "index idx number no num id unix utc s ms sec seconds at sale sold order fiscal event"
)
_OCCASION_WORDS = _words("days weeks months years visit wave occasion session trial round age")

_LEAST_GROUPS = 5
_LEAST_TIMES = 8
_LEAST_PAIRS = 15
_LEAST_DRIFT = 0.15
_MOST_SERIES_KEYS = 8


@dataclass(frozen=True)
class Variable:
    """A column's values in some rows, as numbers, with NaN for gaps. Words are numbered."""

    name: str
    kind: Literal["number", "date", "word", "code"]  # a code is a word with digits in it
    values: Array
    is_input: bool

    @cached_property
    def words(self) -> set[str]:
        """The words of its name, in lower case."""
        return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", self.name)}

    @cached_property
    def codes(self) -> Array:
        """Each row's place among the distinct values in their order, or -1 for a gap."""
        return np.asarray(pd.factorize(self.values, sort=True)[0])

    @cached_property
    def counts(self) -> Array:
        """How many rows have each distinct value."""
        return np.bincount(self.codes[self.codes >= 0])

    @cached_property
    def scores(self) -> Array:
        """Its ranks, with mean 0 and variance 1. Gaps rank lowest."""
        counts = np.bincount(self.codes + 1)
        ranks = (np.cumsum(counts) - counts / 2)[self.codes + 1]
        return np.asarray((ranks - ranks.mean()) / (ranks.std() or 1))

    @cached_property
    def is_discrete(self) -> bool:
        """Whether it holds words or whole numbers, as an identifier does."""
        return self.kind != "date" and not (self.values % 1 > 0).any()

    @property
    def is_named_as_time(self) -> bool:
        """Whether it is a date, or a number that is named as a point in time."""
        words = self.words - _QUALIFIERS
        named = bool(words) and words <= _CLOCK_WORDS | _CYCLES.keys()
        named = named or bool(words & _STAMP_WORDS)
        return self.kind == "date" or (self.kind == "number" and named)

    @property
    def is_occasion(self) -> bool:
        """Whether it could tell one measurement of a subject from the next."""
        named = bool(self.words & (_OCCASION_WORDS | _CLOCK_WORDS | _CYCLES.keys()))
        return self.kind == "date" or named


class Evidence(NamedTuple):
    """How strongly one column ties rows together."""

    variable: Variable
    convincing: bool
    correlation: float  # of the target


@dataclass(frozen=True)
class TableSample:
    """Some of a table's rows, in a random order."""

    target: Variable
    variables: list[Variable]
    share: float  # of the table's rows that are here
    classes: int

    def rows_per_value(self, variable: Variable) -> float:
        """Estimate how many of the table's rows have a typical row's value, itself included."""
        counts = variable.counts
        return float(1 + (counts * (counts - 1)).sum() / max(1, counts.sum()) / self.share)

    def has_long_groups(self, variable: Variable) -> bool:
        """Whether each value has more rows than there are values."""
        return self.rows_per_value(variable) > len(variable.counts)


def find_dependence(sample: TableSample) -> tuple[Literal["group", "time"], Evidence] | None:
    """Return the kind of split that the rows call for, and why, or None if they are independent."""
    group, time = best_group(sample), best_time(sample)
    drifts = time is not None and time.convincing
    if group and group.convincing:
        # A few long series side by side, such as stores by days, are there to be continued. Many
        # short ones, such as countries by years, are a sample of subjects.
        series = (
            time is not None
            and not group.variable.words & _SUBJECT_WORDS
            and sample.rows_per_value(group.variable) > min(100, len(group.variable.counts))
            and sample.rows_per_value(time.variable) >= 2
            and _is_panel(group.variable, time.variable)
        )
        if not series:
            return "group", group
    return ("time", time) if time and drifts else None


def best_group(sample: TableSample) -> Evidence | None:
    """Return the column most like a subject's identifier, if any has values that repeat."""
    found = [
        _group_evidence(sample, variable)
        for variable in sample.variables
        if variable.is_discrete
        and not variable.is_named_as_time
        and len(variable.counts) >= 3
        and variable.counts.max() > 1
    ]

    def rank(evidence: Evidence) -> tuple[bool, bool, bool, float]:
        words = evidence.variable.words
        named = bool(words & _SUBJECT_WORDS), bool(words & _ID_WORDS)
        return evidence.convincing, *named, evidence.correlation

    return max(found, key=rank, default=None)


def best_time(sample: TableSample) -> Evidence | None:
    """Return the date or time-like number along which the target drifts most, if there is one."""
    found = [
        _time_evidence(sample, variable)
        for variable in sample.variables
        if variable.is_named_as_time and len(variable.counts) >= 3
    ]

    def rank(evidence: Evidence) -> tuple[bool, bool, bool, float]:
        variable = evidence.variable
        recorded = not variable.words & _ATTRIBUTE_WORDS
        return evidence.convincing, recorded, variable.kind == "date", evidence.correlation

    return max(found, key=rank, default=None)


def _group_evidence(sample: TableSample, group: Variable) -> Evidence:
    named_as_id = bool(group.words & _ID_WORDS)
    named_as_subject = bool(group.words & _SUBJECT_WORDS) and (
        named_as_id or len(group.words - _QUALIFIERS - {"name", "code"}) == 1
    )
    within, beside = _pairs_within(group.codes), _pairs_with_next(group.codes)
    others = [variable for variable in sample.variables if variable is not group]
    target = sample.target.scores
    occasion = next((one for one in others if one.is_occasion and _is_panel(group, one)), None)
    if occasion:  # subjects that all grow are alike only once the growth is taken away
        adjusted = _centred(target, occasion.codes)
        target = max(target, adjusted, key=lambda scores: _correlation(scores, within, least_z=0))
    correlation = _correlation(target, within, 2 if named_as_id or named_as_subject else 3.5)
    inputs = [variable.scores for variable in others if variable.is_input]
    if (
        not correlation
        or not inputs
        or len(group.counts) < max(_LEAST_GROUPS, 3 * sample.classes)
        or group.counts.max() > 0.4 * len(target)
    ):
        return Evidence(group, False, correlation)

    inputs_within, inputs_beside = (
        fmean(_correlation(scores, pairs) for scores in inputs) for pairs in (within, beside)
    )
    # A measurement's neighbouring values have like rows too. Ids may be in the order of the
    # target, but then their neighbours still differ in the inputs.
    is_measurement = (
        group.kind == "number"
        and _correlation(target, beside, least_z=0) > correlation / 2
        and inputs_within - inputs_beside < 0.4
    )
    long_groups = sample.has_long_groups(group)
    if named_as_subject:
        convincing = True
    elif named_as_id and not group.words & _CATEGORY_WORDS:
        convincing = bool(occasion) or not long_groups or inputs_within > 0.15
    elif is_measurement:
        convincing = False
    elif occasion and not group.is_occasion:
        convincing = correlation > 0.3
    elif group.words & _CATEGORY_WORDS:
        convincing = False
    elif not group.is_input and not long_groups:  # the network loses no input by it
        convincing = True
    elif group.kind == "word":  # most such columns are ordinary categories
        least = 0.7 if long_groups else 0.5
        convincing = correlation > 0.3 and inputs_within > least and len(group.counts) >= 20
    else:
        least = 0.5 if long_groups else 0.15
        convincing = correlation > 0.3 and inputs_within - inputs_beside > least
    return Evidence(group, convincing, correlation)


def _time_evidence(sample: TableSample, time: Variable) -> Evidence:
    target = sample.target.scores
    correlation = _correlation(target, _pairs_with_next(time.codes), least_z=3)
    # The table may hold several series, such as one for each store, that drift on their own.
    keys = [
        key
        for key in sample.variables
        if key is not time
        and key.is_discrete
        and not key.is_named_as_time
        and 1 < len(key.counts) <= len(target) / _LEAST_TIMES
        and (key.kind != "number" or key.words & _ID_WORDS or _is_panel(key, time))
    ]
    for key in keys[:_MOST_SERIES_KEYS]:
        pairs = _pairs_with_next(time.codes, key.codes)
        correlation = max(correlation, _correlation(_centred(target, key.codes), pairs, least_z=4))
    convincing = correlation > _LEAST_DRIFT and _is_time_axis(sample, time)
    return Evidence(time, convincing, correlation)


def _is_time_axis(sample: TableSample, time: Variable) -> bool:
    """Whether this tells when a row was recorded, unlike a birth date, a duration or a weekday."""
    counts = time.counts
    if time.words & _ATTRIBUTE_WORDS or len(counts) < _LEAST_TIMES:
        return False
    if counts.sum() < 0.9 * len(time.values):
        return False
    distinct = np.unique(time.values[time.codes >= 0])
    if time.kind == "date" or distinct[0] > 1e5:  # such as 20240131, or seconds since 1970
        return True
    cycle = max(_CYCLES.get(word, 0) for word in time.words)
    are_years = distinct[0] > 1500 and distinct[-1] < 2200
    if not are_years and (len(counts) <= 20 or distinct[-1] <= cycle):
        return False
    # Rows come at a steady rate along a clock. Durations and model years bunch up.
    stretches = np.array_split(np.arange(len(counts)), min(len(counts), 10))
    rows = np.array([counts[stretch].mean() for stretch in stretches])
    steps = np.array([np.gradient(distinct)[stretch].mean() for stretch in stretches])
    rates = rows / steps
    return bool(rates.std() < 0.4 * rates.mean())


def _is_panel(group: Variable, occasion: Variable) -> bool:
    """Whether the groups share their occasions, and have one row on each."""
    rows, groups, occasions = len(group.codes), len(group.counts), len(occasion.counts)
    if occasions < 2 or occasions > rows / 2:
        return False
    repeats = rows - len(pd.unique(group.codes * (occasions + 1) + occasion.codes))
    by_chance = rows**2 / (2 * groups * occasions)
    return bool(repeats < 0.02 * min(rows, by_chance) and by_chance > 10)


def _pairs_within(codes: Array) -> Array:
    """Rows paired with another of the same code, [2, pairs]."""
    order = np.argsort(codes, kind="stable")
    pairs = np.stack([order[:-1], order[1:]])
    first, second = codes[pairs]
    return pairs[:, (first == second) & (first >= 0)]


def _pairs_with_next(codes: Array, series: Array | None = None) -> Array:
    """Rows paired with one that has the next higher code, in the same series, [2, pairs]."""
    series = np.zeros_like(codes) if series is None else series
    keys = series * len(codes) + codes
    present = np.flatnonzero(codes >= 0)
    order = present[np.argsort(keys[present], kind="stable")]
    _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    run = np.repeat(np.arange(len(sizes)), sizes)
    partners = np.arange(len(order)) + sizes[run]  # the same place in the next run
    ends = np.append((starts + sizes)[1:], 0)
    paired = partners < ends[run]
    pairs = np.stack([order[paired], order[partners[paired]]])
    return pairs[:, series[pairs[0]] == series[pairs[1]]]


def _centred(scores: Array, codes: Array) -> Array:
    """The scores, less the mean of those with the same code."""
    places = codes + 1
    means = np.bincount(places, scores) / np.maximum(1, np.bincount(places))
    return np.asarray(scores - means[places]).round(9)  # or rounding errors would be correlated


def _correlation(scores: Array, pairs: Array, least_z: float = 3.5) -> float:
    """The correlation of centred scores in pairs, or 0 unless it is `least_z` standard errors."""
    first, second = scores[pairs]
    products = first * second
    if len(products) < _LEAST_PAIRS or products.sum() <= least_z * np.linalg.norm(products):
        return 0.0
    return float(2 * products.sum() / (first @ first + second @ second))
