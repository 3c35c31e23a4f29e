"""Finds cells in the vocabularies of the training data, and tells of those that are not there."""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from typing_extensions import override

from input_fns.base import hashing
from input_fns.base.findings import warn
from input_fns.base.selection import folded
from input_fns.base.stores import Array
from input_fns.sources.tables import cells, id_cells
from input_fns.sources.tables.parsing import spellings
from input_fns.sources.tables.schema import Ids

_MOST_COMPARED = 10_000
_LEAST_ROWS_TO_SPOT_A_SEPARATOR = 10


class Vocabulary:
    """Numbers categories or classes, and counts the rows that have an unknown one.

    Programs respell `True` and `1.0` unasked, so those match in any spelling.
    """

    def __init__(self, values: Sequence[str]) -> None:
        self.values, self.unknown, self._example = values, 0, ""

    def ids(self, column: pa.Array) -> Array:
        """Returns each cell's place among the values, or -1 for an unknown one."""
        texts, indexes = cells.distinct(cells.as_text(column))
        found = cells.as_numpy(pc.index_in(texts, self._known).fill_null(-1))
        if (found < 0).any():
            others, places = self._other_spellings
            respelled = places[cells.as_numpy(pc.index_in(texts, others).fill_null(-1))]
            found = np.where(found < 0, respelled, found)
        self._note(texts, indexes, found < 0)
        return found[indexes]

    def complaint(self) -> str:
        """Returns the end of a sentence about the unknown values, with an example."""
        alike = [x for x in self.values[:_MOST_COMPARED] if _loosely(x) == _loosely(self._example)]
        advice = f" There it is spelled {alike[0]!r}." if alike else ""
        shown = self._example[:60]
        return f"a value that is not in the training vocabulary, such as {shown!r}.{advice}"

    def _note(
        self, texts: pa.Array, indexes: Array, is_unknown: Array, rows: Array | None = None
    ) -> None:
        """Counts the rows with an unknown value, and keeps the first such value as an example."""
        wrong = is_unknown[indexes]
        if wrong.any():
            if not self.unknown:
                self._example = texts[indexes[wrong.argmax()]].as_py()
            self.unknown += int(wrong.sum()) if rows is None else len(np.unique(rows[wrong]))

    @functools.cached_property
    def _known(self) -> pa.Array:
        return pa.array(self.values, pa.string())

    @functools.cached_property
    def _other_spellings(self) -> tuple[pa.Array, Array]:
        """The values' other spellings, and the place of each. -1 follows, for any other text."""
        others = spellings.others(self.values)
        return pa.array(list(others), pa.string()), np.array([*others.values(), -1], np.int32)


class IdVocabulary(Vocabulary):
    """Numbers a column of ids or of lists of them, by its vocabulary or else by hashing."""

    def __init__(self, column: Ids) -> None:
        super().__init__(column.values or [])
        self._column = column
        self._lookup = None if column.values is None else hashing.id_lookup(column.values)
        self.truncated = self.longest = 0
        self._has_warned = self._has_warned_of_separator = False

    def check_digits(self, column: pa.Array) -> None:
        """Warns once if the ids came as floats too large to hold all their digits."""
        values = column.flatten() if cells.is_list(column.type) else column
        if pa.types.is_floating(values.type) and not self._has_warned:
            largest = pc.max(pc.abs(values.cast(pa.float64()))).as_py() or 0
            if largest > 2 ** (53 if values.type == pa.float64() else 24):
                self._has_warned = True
                warn(
                    f"The ids in {self._column.name!r} came as floats as large as {largest:.3g}, "
                    "which have lost their last digits. Save and read that column as text."
                )

    def check_separator(self, column: pa.Array) -> None:
        """Warns once if the lists seem to be joined by something that they are not split at."""
        is_telling = self._column.length > 1 and len(column) >= _LEAST_ROWS_TO_SPOT_A_SEPARATOR
        if not is_telling or self._has_warned_of_separator:
            return
        if other := id_cells.unsplit_separator(column, self._column.separators):
            self._has_warned_of_separator = True
            warn(
                f"The lists in {self._column.name!r} seem to be joined by {other!r}, but are only "
                f"split at {self._column.separator!r}. Join them so, or write them in brackets."
            )

    @override
    def ids(self, column: pa.Array) -> Array:
        """Returns a row of ids for each cell, padded with -1."""
        texts, indexes, rows = id_cells.in_column(column, self._column.separators)
        self.check_digits(column)
        self.check_separator(column)
        if self._lookup:
            found = self._lookup.in_numpy(cells.as_numpy(texts))
            self._note(texts, indexes, found == 0, rows)
        else:
            found = hashing.hashed(cells.as_numpy(texts), self._column.size)
        length, lengths = self._column.length, np.bincount(rows, minlength=len(column))
        self.truncated += int((lengths > length).sum())
        self.longest = max(self.longest, int(lengths.max(initial=0)))
        places = np.arange(len(rows)) - (lengths.cumsum() - lengths)[rows]
        padded, kept = np.full((len(column), length), -1, np.int32), places < length
        padded[rows[kept], places[kept]] = found[indexes[kept]]
        return padded


def _loosely(text: str) -> str:
    return folded(text).lstrip("0")
