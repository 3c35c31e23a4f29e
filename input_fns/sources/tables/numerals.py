"""Reads numbers as spreadsheets write them, with either decimal mark."""

import collections
import contextlib
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from estimator_kit.contract import UsageError
from input_fns.base.findings import BadRecord
from input_fns.base.stores import Array

MISSING = frozenset(("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n"))

_LARGEST = float(np.finfo(np.float32).max)
_UNIT = re.compile(r"^([+-]?)[$\u20ac\u00a3\u00a5]\s*|\s*[%$\u20ac\u00a3\u00a5]$")
_BOOKKEEPERS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
_TO_ASCII = {0x2212: "-"} | {
    full_width: chr(full_width - 0xFEE0) for full_width in range(0xFF01, 0xFF5F)
}
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_FORMS = {
    name: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group} '\u00a0\u202f\u2019]\d{{3}})+|\d+)([{mark}]\d*)?"
        rf"|[{mark}]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?",
        re.IGNORECASE | re.ASCII,
    )
    for name, (mark, group) in _MARKS.items()
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    return bool(_readings(cell))


def mark_shown_by(cells: Iterable[str]) -> str | None:
    """Returns the mark that most cells prove. `1,234` and `12` prove nothing."""
    readings = (_readings(cell) for cell in cells if "." in cell or "," in cell)
    proofs = collections.Counter(next(iter(each)) for each in readings if len(each) == 1)
    return proofs.most_common(1)[0][0] if proofs else None


class NumberReader:
    def __init__(self, mark: str | None, delimiter: str) -> None:
        """Without a `mark`, the first cell that proves one settles it."""
        self.mark = mark
        self._point_is_usual = delimiter != ";"

    def read_plain(self, cells: Sequence[str]) -> Array | None:
        """Reads a whole column at once, if it has nothing that `read` would think about."""
        joined = "".join(cells)
        is_point = self.mark == "point" or (self.mark is None and self._point_is_usual)
        if "_" in joined or not joined.isascii() or ("." in joined and not is_point):
            return None
        with contextlib.suppress(ValueError):
            values = np.array([cell or "nan" for cell in cells], float)
            return None if (np.abs(values) > _LARGEST).any() else values
        return None

    def read(self, cell: str, column: str, place: str) -> float:
        """Returns NaN for a missing value."""
        if is_missing(cell):
            return math.nan
        readings = _readings(cell)
        if self.mark is None and len(readings) == 1:
            (self.mark,) = readings
        mark = self.mark or "point"
        if mark not in readings:
            advice = (
                f"Others have a decimal {mark}: see --decimal-mark."
                if readings
                else "Correct it, or name the column in --categorical-columns."
            )
            raise BadRecord(f"{cell[:60]!r} in the column {column!r} is not a number. {advice}")
        is_ambiguous = self.mark is None and len(set(readings.values())) > 1
        if is_ambiguous and ("," in cell or not self._point_is_usual):
            raise UsageError(
                f"{place}: {cell!r} in the column {column!r} could be {readings['point']:g} or "
                f"{readings['comma']:g}. Give --decimal-mark=point or --decimal-mark=comma."
            )
        if abs(readings[mark]) > _LARGEST:
            raise BadRecord(f"{cell[:60]!r} in the column {column!r} is too large for float32.")
        return readings[mark]


def _readings(cell: str) -> dict[str, float]:
    """Returns the cell's value under each decimal mark that it allows."""
    text = _BOOKKEEPERS_MINUS.sub(r"-\1\2", cell.strip().translate(_TO_ASCII))
    text = _UNIT.sub(r"\1", text)
    return {
        name: float(re.sub(rf"[{group}\s'\u2019]", "", text).replace(mark, "."))
        for name, (mark, group) in _MARKS.items()
        if _FORMS[name].fullmatch(text)
    }
