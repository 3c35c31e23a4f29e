"""Reads ISO 8601 dates in an export's graph, as `date_cells` does in Python."""

import math
import re

import tensorflow as tf

from input_fns.sources.tables import id_cells
from input_fns.sources.tables.parsing import date_cells

_ISO = (
    r"^(\d{4})-(0[1-9]|1[0-2])(?:-(0[1-9]|[12]\d|3[01])"
    r"(?:[Tt ]([01]\d|2[0-4]):([0-5]\d)(?::((?:[0-5]\d|60)(?:\.\d+)?))?"
    r" ?(?:[Zz]|UTC|([+-])(\d\d):?(\d\d)?)?)?)?$"
)
# The 0 in front makes a number of a group that is absent. Both parts of the zone get its sign.
_NUMBERS = r"\1 \2 0\3 0\4 0\5 0\6 \70\8 \70\9"
_MISSING = "(?i)" + "|".join(map(re.escape, date_cells.MISSING))
_DAYS_BEFORE_1970 = 719_468  # From the 1st of March of the year 0.


def seconds(texts: tf.Tensor, name: str) -> tf.Tensor:
    """Returns float64 seconds since 1970, with NaN for a missing date. It refuses other text."""
    texts = tf.strings.regex_replace(texts, id_cells.SPACES, "")
    is_iso = tf.strings.regex_full_match(texts, _ISO)
    fields = tf.strings.regex_replace(tf.where(is_iso, texts, "1970-01-01"), _ISO, _NUMBERS)
    numbers = tf.strings.to_number(tf.compat.v1.string_split(fields).values, tf.float64)
    year, month, day, hour, minute, second, zone_hours, zone_minutes = tf.unstack(
        tf.reshape(numbers, [-1, 8]), axis=1
    )
    days = _first_day(year, month) + tf.maximum(day, 1) - 1
    is_date = is_iso & (days < _first_day(year, month + 1))
    wrong = tf.boolean_mask(texts, ~is_date & ~tf.strings.regex_full_match(texts, _MISSING))
    message = f"{name} takes dates such as 2024-01-31 or 2024-01-31T09:30:00Z, not"
    check = tf.raw_ops.Assert(condition=tf.equal(tf.size(wrong), 0), data=[message, wrong])
    time = 3600 * (hour - zone_hours) + 60 * (minute - zone_minutes) + second
    with tf.control_dependencies([check]):
        return tf.where(is_date, days * date_cells.DAY + time, tf.constant(math.nan, tf.float64))


def _first_day(year: tf.Tensor, month: tf.Tensor) -> tf.Tensor:
    """Returns the days from 1970 to the start of a month, which may be the 13th.

    It counts years from March, so that a leap day comes at the end of one.
    """
    years, months = year + (month - 3) // 12, (month - 3) % 12
    leap_days = years // 4 - years // 100 + years // 400
    return 365 * years + leap_days + (153 * months + 2) // 5 - _DAYS_BEFORE_1970
