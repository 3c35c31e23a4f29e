"""Counts the cells of a training table's column that are dates, or lists of numbers."""

import collections

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.base.stores import Array
from input_fns.sources.tables import cells
from input_fns.sources.tables.parsing import date_cells, vectors

_RANGE = r"^\(.*\]$|^\[.*\)$| - "  # Such as `(0.5, 1.0]`, which names a category.


class Dates:
    """How many of a column's cells are dates."""

    def __init__(self) -> None:
        self._certain = self._possible = self._missing = 0

    def add_plain(self, column: pa.Array) -> int:
        """Counts a block of typed or ISO dates, and returns how many. For any other that is 0."""
        is_text = column.type in (pa.string(), pa.large_string())
        if is_text and not date_cells.may_hold_dates(cells.as_text(column[:4])):
            return 0
        seconds = date_cells.plain(column)
        count = 0 if seconds is None else int((~np.isnan(seconds)).sum())
        self._certain += count
        self._possible += count
        return count

    def add(self, texts: pa.Array, counts: Array) -> None:
        """Takes note of different texts, and how often each occurs."""
        if self._possible or date_cells.may_hold_dates(texts):
            found = date_cells.readings(texts)
            self._certain += int(counts[found.is_certain].sum())
            self._possible += int(counts[found.is_date].sum())
            self._missing += int(counts[found.is_missing].sum())

    def make_up(self, present: int) -> bool:
        """Returns whether a column with so many cells that are not missing is one of dates.

        As with numbers, most of the cells must be. If they could also be codes, as `2011-12` and
        `10-11-12` could, then all must be.
        """
        present -= self._missing
        return 2 * self._certain > present or 0 < self._possible == present


class Vectors:
    """How many of a column's cells are lists of numbers, and how long those are."""

    def __init__(self) -> None:
        self.lengths: collections.Counter[int] = collections.Counter()
        self._has_floats = False

    def add_typed(self, column: pa.Array) -> int:
        """Takes note of a block of typed lists, and returns how many are not empty."""
        kind = column.type
        while cells.is_list(kind):
            kind = kind.value_type
        if not cells.is_numeric(kind):
            texts = cells.as_text(column)
            texts = texts.filter(pc.not_equal(texts, ""))
            self.add(texts, np.ones(len(texts)), is_number=np.zeros(len(texts), bool))
            return len(texts)
        self._has_floats |= not pa.types.is_integer(kind)
        lengths = vectors.lists_in(column).lengths
        self._count(lengths, np.ones(len(lengths)))
        return int(np.count_nonzero(lengths))

    def add(self, texts: pa.Array, counts: Array, is_number: Array) -> None:
        """Takes note of different texts, and how often each occurs. A number is a list of one."""
        self._has_floats = self._has_floats or vectors.may_hold_floats(texts.filter(~is_number))
        if self._has_floats:
            found = vectors.lists_in(texts)
            is_list = ~found.is_wrong & ~cells.as_numpy(pc.match_substring_regex(texts, _RANGE))
            self._count(found.lengths[is_list], counts[is_list])

    def make_up(self, present: int) -> bool:
        """Returns whether a column with so many cells that are not missing is one of vectors."""
        filled = sum(count for length, count in self.lengths.items() if length)
        return self._has_floats and filled > 0 and 2 * self.lengths.total() > present

    def _count(self, lengths: Array, counts: Array) -> None:
        totals = np.bincount(lengths, counts)
        self.lengths.update({int(x): int(totals[x]) for x in np.flatnonzero(totals)})
