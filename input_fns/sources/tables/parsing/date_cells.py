"""Reads dates and times as seconds since 1970. One without a time zone counts as UTC."""

import contextlib
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.base.stores import Array
from input_fns.sources.tables import cells, numerals

MISSING = (*numerals.MISSING, "nat", "0000-00-00", "0000-00-00 00:00:00")
DAY = 86_400

_MONTHS = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
]  # fmt: skip
_MONTH_NAMES = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_NAMED_MONTH = rf"(?P<name>{_MONTH_NAMES}|sept)\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    "[ \u202f]*(?:(?P<half>[ap])\\.?m\\.?)? *(?:z|utc|gmt)?"
    r"(?: ?(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?(?: utc)?"
)
_TIME = rf"(?:(?:[t_:]|,? +(?:at )?){_CLOCK})?"
# These are for both RE2 and Python. `one` and `other` are the day and the month, in either order.
_SPELLINGS = (
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}",
    rf"(?P<one>\d\d?)[-/](?P<other>\d\d?)[-/]{_YEAR}{_TIME}",
    rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{{4}}){_TIME}",
    rf"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d){_TIME}",
    rf"{_WEEKDAY}{_DAY}[-/. ]*{_NAMED_MONTH}[-/, ]*{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAMED_MONTH}[-/ ]+{_DAY}[-/, ]+{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAMED_MONTH} +{_DAY} {_CLOCK} (?P<year>\d{{4}})",
    f"(?P<year>[0-9]{{4}})\u5e74(?P<month>[0-9]{{1,2}})\u6708{_DAY}\u65e5{_TIME}",  # Chinese.
    rf"{_NAMED_MONTH}[-, ]+(?P<year>\d{{4}})",
    r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
)
_ANY_SPELLING = re.compile("|".join(re.sub(r"\?P<\w+>", "?:", each) for each in _SPELLINGS))
_SAMPLED_CELLS = 32
_FIRST_SHORT_YEAR = 69  # As for `strptime`, 69 is 1969 and 68 is 2068.


class Readings(NamedTuple):
    """Each cell's seconds if the day comes first and if the month does, or NaN if it has none."""

    dmy: Array
    mdy: Array
    is_missing: Array
    is_certain: Array
    """Whether it is a date with a day and a full year, and so unlike a code or a version."""

    @property
    def is_date(self) -> Array:
        """Whether each cell is a date in either order."""
        return ~(np.isnan(self.dmy) & np.isnan(self.mdy))

    @property
    def is_ambiguous(self) -> Array:
        """Whether each cell is a different date in each order, as `01/02/2024` is."""
        return np.abs(self.dmy - self.mdy) > 0


def may_hold_dates(texts: pa.Array) -> bool:
    """Returns whether one of the first texts is spelled like a date. It is quick."""
    return any(_ANY_SPELLING.fullmatch(x.lower()) for x in texts[:_SAMPLED_CELLS].to_pylist())


def plain(column: pa.Array) -> Array | None:
    """Reads a column at once, if its type is a date's or it has only ISO text and empty cells."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type):
        return cells.in_seconds(column)
    if column.type in (pa.string(), pa.large_string()) and len(column):
        present = pc.if_else(pc.equal(column, ""), None, column)
        first = present.drop_null()[:_SAMPLED_CELLS]  # Arrow takes long over each cell that fails.
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with contextlib.suppress(pa.ArrowInvalid):
                first.cast(kind)
                return cells.in_seconds(present.cast(kind))
    return None


def readings(values: pa.Array) -> Readings:
    """Reads texts in all the spellings that it knows."""
    texts = pc.utf8_lower(cells.trimmed(values))
    is_missing = cells.as_numpy(pc.is_in(texts, pa.array(MISSING)))
    dmy, mdy = np.full((2, len(texts)), np.nan)
    is_certain = np.zeros(len(texts), bool)
    unread = np.flatnonzero(~is_missing)
    for spelling in _SPELLINGS:
        if not len(unread):
            break
        found = pc.extract_regex(texts.take(unread), f"^{spelling}$")
        fits = cells.as_numpy(found.is_valid())
        if fits.any():
            rows, unread, fields = unread[fits], unread[~fits], _Fields(found.filter(fits))
            dmy[rows], mdy[rows] = fields.seconds("one", "other"), fields.seconds("other", "one")
            is_certain[rows] = fields.are_complete()
    return Readings(dmy, mdy, is_missing, is_certain & ~(np.isnan(dmy) & np.isnan(mdy)))


def as_iso(seconds: Array) -> Array:
    """Returns the dates as ISO text in UTC, and a missing one as empty text."""
    is_missing = np.isnan(seconds)
    microseconds = np.round(np.where(is_missing, 0, seconds) * 1e6).astype(np.int64)
    texts = np.datetime_as_string(microseconds.astype("datetime64[us]"))
    return np.where(is_missing, "", texts).astype(object)


class _Fields:
    """The groups that one of the spellings has found in some cells."""

    def __init__(self, found: pa.StructArray) -> None:
        self._texts = {field.name: found.field(field.name) for field in found.type}
        self._count = len(found)

    def are_complete(self) -> Array:
        """Returns whether each cell has a day, and a year of four digits or a month's name."""
        has_a_day = "day" in self._texts or "one" in self._texts
        return has_a_day & ((self._number("year") >= 100) | ("name" in self._texts))

    def seconds(self, day_field: str, month_field: str) -> Array:
        """Returns the seconds, with NaN for a date or a time that does not exist.

        The arguments say how to take the fields that may be either the day or the month.
        """
        year = self._number("year")
        is_short = cells.as_numpy(pc.binary_length(self._texts["year"])) == 2
        year = year + is_short * np.where(year < _FIRST_SHORT_YEAR, 2000, 1900)
        day = self._number(day_field if day_field in self._texts else "day", default=1)
        month = self._number(month_field if month_field in self._texts else "month")
        if "name" in self._texts:
            short = pc.utf8_slice_codeunits(self._texts["name"], 0, 3)
            month = cells.as_numpy(pc.index_in(short, pa.array([x[:3] for x in _MONTHS]))) + 1
        months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
        first, following = (x.astype("datetime64[D]").astype(float) for x in (months, months + 1))
        exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        return np.where(exists, (first + day - 1) * DAY + self._time_in_utc(), np.nan)

    def _time_in_utc(self) -> Array:
        hour, minute, second = (self._number(x) for x in ("hour", "minute", "second"))
        exists = (hour <= 24) & (minute < 60) & (second < 61)
        is_am, is_pm = self._equals("half", "a"), self._equals("half", "p")
        hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
        zone = 60 * self._number("zone_hours") + self._number("zone_minutes")
        minute = minute - np.where(self._equals("sign", "-"), -zone, zone)
        return np.where(exists, 3600 * hour + 60 * minute + second, np.nan)

    def _number(self, name: str, default: int = 0) -> Array:
        if name not in self._texts:
            return np.full(self._count, float(default))
        texts = pc.replace_substring(self._texts[name], ",", ".")
        return cells.as_numpy(pc.if_else(pc.equal(texts, ""), "0", texts).cast(pa.float64()))

    def _equals(self, name: str, text: str) -> Array:
        if name not in self._texts:
            return np.zeros(self._count, bool)
        return cells.as_numpy(pc.equal(self._texts[name], text))
