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
_STRPTIME_FIRST_YEAR = 1969  # of the hundred in which pandas puts a two-digit year
_EARLIEST_MIDDLE = 1935  # of two-digit years; fixed, so that no run depends on today's date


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


def order_of(form: str) -> str:
    """day-first or month-first, or "" for a format that cannot be mistaken."""
    return {"%d%m": "day-first", "%m%d": "month-first"}.get(form[:2] + form[3:5], "")


def in_order(form: str, order: str) -> str:
    """The format, with its day and month swapped if `data.dates` asks for the other order."""
    if order == "auto" or order_of(form) in ("", order):
        return form
    return form[3:5] + form[2] + form[:2] + form[5:]


def require_order(name: str, cells: Cells, form: str) -> None:
    """Refuse a column whose dates show only the order that training did not have."""
    other = "month-first" if order_of(form) == "day-first" else "day-first"
    texts = pc.unique(sample(cells.cast("string")))
    fits, fits_other = (
        np.isfinite(
            parse_dates(texts, forms_like(in_order(form, order), order), _STRPTIME_FIRST_YEAR)
        )
        for order in (order_of(form), other)
    )
    if (fits_other & ~fits).sum() > 1 and not (fits & ~fits_other).any():
        raise InputError(
            f"The column {quoted([name])} was {order_of(form)} in training, but here it has"
            f" {quoted(texts.filter(fits_other & ~fits).to_pylist())}. To read it so, add --set"
            f" data.dates={other}.",
            "data.dates",
        )


def forms_like(form: str, order: str) -> list[str]:
    """This format, then the others that a few cells may have without putting the order in doubt."""
    orders = ("", order_of(form) or order)
    days = [day for day in _DAYS if order_of(day) in orders]
    return [form, *map("".join, product(days, ("", *_TIMES)))]


def first_year(cells: Cells, form: str) -> int:
    """The first of the hundred years that have these dates in their middle."""
    days = _days(pc.unique(tidy(cells.cast("string"))).drop_null(), form)
    years = np.unique(days[np.isfinite(days)].astype("datetime64[D]").astype("datetime64[Y]"))
    years = years.astype(int) + 1970
    if "%y" not in form:
        return int(years.min() + years.max()) // 2 - 49
    # Two-digit years form a circle. The dates begin after its longest gap.
    years = np.sort(_EARLIEST_MIDDLE + (years - _EARLIEST_MIDDLE) % 100)
    gaps = np.diff(years, prepend=years[-1] - 100)
    middle = years[gaps.argmax()] + (100 - gaps.max()) // 2
    return int(_EARLIEST_MIDDLE + (middle - _EARLIEST_MIDDLE) % 100) - 49


def parse_dates(cells: Cells, forms: list[str], first_year: int) -> Array:
    """Each cell by the first of these formats that fits it, or else as an ISO date."""
    encoded = pc.dictionary_encode(tidy(cells.cast("string")).fill_null(""))
    texts = encoded.dictionary
    days = _days(texts, forms[0], first_year)
    likely = pc.match_substring_regex(texts, _LOOKS_LIKE_ONE).to_numpy(zero_copy_only=False)
    iso = pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d").to_numpy(zero_copy_only=False)
    for form in [_ISO, *forms[1:]]:
        unread = np.isnan(days) & (iso if form == _ISO else likely)
        if unread.any():
            days[unread] = _days(texts.filter(unread), form, first_year)
    return np.asarray(days[encoded.indices.to_numpy()])


def _days(texts: Cells, form: str, first_year: int = _STRPTIME_FIRST_YEAR) -> Array:
    moments = pd.to_datetime(texts.to_pandas(), format=form, errors="coerce", utc=True)
    if "%y" in form:
        centuries = (moments.dt.year - first_year) // 100
        for count in set(centuries.dropna()) - {0}:
            moved = moments.dt.as_unit("us") - pd.DateOffset(years=100 * int(count))
            moments = moments.mask(centuries == count, moved)
    since = moments.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since / np.timedelta64(1, "D"))


def _count(days: Array) -> int:
    return int(np.isfinite(days).sum())
