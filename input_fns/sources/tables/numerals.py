"""Reads numbers as spreadsheets write them, with either decimal mark."""

import contextlib
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.base.stores import Array
from input_fns.sources.tables import cells

MISSING = ("", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n")

# A list, as making the first Arrow array imports pandas, which a job without tables does not need.
_SPELLINGS = sorted({"NaN", *(f(x) for x in MISSING for f in (str.lower, str.upper, str.title))})
_PLAIN = b"0123456789+-.,eE"
_OF_MISSING = "".join(_SPELLINGS).encode()
_OF_A_NUMBER = re.compile(rb"[0-9\xef]|inf")  # That byte starts a full-width digit.
_CURRENCY = "$\u20ac\u00a3\u00a5"
_TO_ASCII = {0x2212: "-"} | dict.fromkeys((0xA0, 0x202F, 0x2019), " ")
_TO_ASCII |= {full_width: chr(full_width - 0xFEE0) for full_width in range(0xFF01, 0xFF5F)}
_UNIT = rf"^([+-]?)[{_CURRENCY}]\s*|\s*[%{_CURRENCY}]$", r"\1"
_BOOKKEEPERS_MINUS = r"^\((.+)\)$|^(.+)-$", r"-\1\2"
_MARKS = {"point": (".", ","), "comma": (",", ".")}


class Readings(NamedTuple):
    """Each cell's value under each decimal mark, or NaN if it has none."""

    point: Array
    comma: Array
    is_missing: Array

    @property
    def is_number(self) -> Array:
        """Whether each cell is a number under either mark."""
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def is_ambiguous(self) -> Array:
        """Whether each cell is a different number under each mark, as `1,234` is."""
        return np.abs(self.point - self.comma) > 0


def plain(column: pa.Array, mark: str) -> Array | None:
    """Reads a column at once, if it has only bare numbers and missing values. Those are NaN."""
    if cells.is_numeric(column.type):
        return cells.as_numpy(column.cast(pa.float64(), safe=False))
    column = cells.as_text(column)
    data = cells.bytes_of(column)
    others = data.translate(None, _PLAIN)
    if others.translate(None, _OF_MISSING) or _MARKS[mark][1].encode() in data:
        return None
    if b"," in data:
        column = pc.replace_substring(column, ",", ".")
    if not others and pc.min(pc.binary_length(column)).as_py():
        with contextlib.suppress(pa.ArrowInvalid):
            return cells.as_numpy(column.cast(pa.float64()))
    present = pc.if_else(pc.is_in(column, pa.array(_SPELLINGS)), None, column)
    with contextlib.suppress(pa.ArrowInvalid):
        present[:64].cast(pa.float64())  # Arrow takes long over each cell that fails.
        return cells.as_numpy(present.cast(pa.float64()))
    return None


def readings(values: pa.Array) -> Readings:
    """Reads texts under each decimal mark, with currencies, percent signs and grouped digits."""
    texts = pc.utf8_lower(cells.trimmed(values))
    is_missing = cells.as_numpy(pc.is_in(texts, pa.array(MISSING)))
    found = np.full((len(_MARKS), len(texts)), np.nan)
    if not _OF_A_NUMBER.search(cells.bytes_of(texts)):
        return Readings(found[0], found[1], is_missing)
    could_be = pc.match_substring_regex(texts, r"^[^a-df-z:/]+$|^.?inf")
    candidates = np.flatnonzero(cells.as_numpy(could_be))
    texts = texts.take(candidates)
    if not len(texts):
        return Readings(found[0], found[1], is_missing)
    if not cells.bytes_of(texts).isascii():
        texts = pa.array([each.translate(_TO_ASCII) for each in cells.as_numpy(texts)], pa.string())
    for pattern, replacement in (_UNIT, _BOOKKEEPERS_MINUS, _UNIT):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    for row, (mark, group) in zip(found, _MARKS.values(), strict=True):
        digits = rf"([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+"
        fits = pc.match_substring_regex(texts, rf"^[+-]?(({digits})(e[+-]?\d+)?|inf(inity)?)$")
        bare = texts.filter(fits)
        for old, new in ((group, ""), (" ", ""), ("'", ""), ("+", ""), (mark, ".")):
            bare = pc.replace_substring(bare, old, new)
        row[candidates[cells.as_numpy(fits)]] = cells.as_numpy(bare.cast(pa.float64()))
    return Readings(found[0], found[1], is_missing)
