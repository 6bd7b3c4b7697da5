"""Dates, as days since 1970."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mlplab.data.rows import Array
from mlplab.data.tables.cells import Cells, quoted, sample, tidy
from mlplab.errors import InputError

_LOOKS_LIKE_ONE = (
    r"^(\d{4}[-/.年]\d|\d{1,2}([-/.]\d{1,2}[-/.]\d\d|[- ][A-Za-z]{3})|[A-Za-z]{3,9} \d)"
)
_DAYS = (
    *("%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y"),
    *("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y", "%Y/%m/%d", "%Y年%m月%d日"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
_TIMES = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ISO = "ISO8601"


def date_format(name: str, cells: Cells, order: str, trained_with: str = "") -> str:
    """The format that nearly all the cells have, or "" if they are not dates."""
    texts = pc.unique(sample(cells.cast("string")))
    if not len(texts):
        return ""
    likely = texts.filter(pc.match_substring_regex(texts, _LOOKS_LIKE_ONE))
    if len(likely) < 0.8 * len(texts):
        return ""
    if _count(_days(likely, _ISO)) >= 0.8 * len(texts):
        return _ISO
    timed = ":" in likely[0].as_py()
    formats = map("".join, product(_DAYS, _TIMES if timed else [""]))
    days = {form: _days(likely, form) for form in formats if _count(_days(likely[:5], form))}
    most = max(map(_count, days.values()), default=0)
    if most < 0.8 * len(texts):
        return ""
    best = [form for form in days if _count(days[form]) == most]
    if all(np.array_equal(days[form], days[best[0]], equal_nan=True) for form in best):
        return best[0]
    if order != "auto":
        return next(form for form in best if form.startswith("%d") == (order == "day-first"))
    if trained_with in best:
        return trained_with
    raise InputError(
        f"In the column {quoted([name])}, {quoted(likely[:1].to_pylist())} could have the day or"
        " the month first. Set data.dates to day-first or month-first.",
        "data.dates",
    )


def parse_dates(cells: Cells, form: str) -> Array:
    encoded = pc.dictionary_encode(tidy(cells.cast("string")).fill_null(""))
    texts = encoded.dictionary
    days = _days(texts, form)
    if form != _ISO:  # such a date is never in doubt, whatever form its neighbours have
        iso = pc.if_else(pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d"), texts, "")
        days = np.where(np.isnan(days), _days(iso, _ISO), days)
    return np.asarray(days[encoded.indices.to_numpy()])


def _days(texts: Cells, form: str) -> Array:
    moments = pd.to_datetime(texts.to_pandas(), format=form, errors="coerce", utc=True)
    since = moments.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since / np.timedelta64(1, "D"))


def _count(days: Array) -> int:
    return int(np.isfinite(days).sum())
