"""Reads the numeric columns of a table's files, each file with one decimal mark."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from input_fns.base.findings import warn
from input_fns.base.stores import Array
from input_fns.sources.tables import cells, numerals
from input_fns.sources.tables.parsing import spellings
from input_fns.sources.tables.readers.table import Table

Refuse = Callable[[Array, str], None]
"""Takes a mask of rows, and their problem with `%r` for the cell."""

LARGEST = float(np.finfo(np.float32).max)
_CELLS_AT_A_TIME = 8192


class NumberReader:
    """Reads columns as numbers, and finds each file's decimal mark on the way."""

    def __init__(
        self,
        tables: Sequence[Table],
        names: Sequence[str],
        stated: str | None,
        usual: Mapping[str, str],
    ) -> None:
        """Takes the numeric columns' names, and any `--decimal-mark` as `stated`.

        `usual` are the marks by delimiter, for a file whose own cells prove none.
        """
        self._tables, self._names, self._stated = tables, names, stated
        self._proven: dict[Table, str | None] = {}
        self._settled: set[str] = set()
        self.marks = dict(usual)

    def read(
        self, table: Table, name: str, column: pa.Array, places: Array, refuse: Refuse
    ) -> Array:
        """Returns a column as float64, with NaN for a missing value."""
        mark: str | None = "point"
        if not cells.is_numeric(column.type):
            column = cells.as_text(column)
            mark = self._mark_for(table, cells.bytes_of(column))
        values = numerals.plain(column, mark) if mark else None
        if values is None:
            values = self._read_formatted(table, name, column, places, refuse, mark)
        refuse(np.abs(values) > LARGEST, f"%r in the column {name!r} is too large for float32.")
        return values

    def _mark_for(self, table: Table, data: bytes) -> str | None:
        """Returns the decimal mark of the cells that `data` holds, or None if it is open."""
        if not _may_have_a_mark(data):
            return "point"
        if mark := self._mark_of(table):
            return mark
        return "point" if b"," not in data and table.delimiter != ";" else None

    def _read_formatted(
        self,
        table: Table,
        name: str,
        column: pa.Array,
        places: Array,
        refuse: Refuse,
        mark: str | None,
    ) -> Array:
        """Reads cells that may have units, grouped digits or faults, each distinct one once."""
        texts, indexes = cells.distinct(column)
        texts = spellings.truths_as_digits(texts)
        found = numerals.Readings(*(each[indexes] for each in numerals.readings(texts)))
        if not mark and found.is_ambiguous.any():
            row = int(found.is_ambiguous.argmax())
            raise UsageError(
                f"{table.place(places[row])}: {column[row].as_py()!r} in the column {name!r} "
                f"could be {found.point[row]:g} or {found.comma[row]:g}. "
                "Give --decimal-mark=point or --decimal-mark=comma."
            )
        values = found.comma if mark == "comma" else found.point
        if mark == "comma" and table.delimiter != ";" and not self._stated:
            self._warn_if_unproven(table, name, column, found)
        problem = f"%r in the column {name!r} is not a number. "
        refuse(
            np.isnan(values) & found.is_number,
            f"{problem}Others have a decimal {mark or ''}: see --decimal-mark.",
        )
        refuse(
            ~found.is_number & ~found.is_missing,
            f"{problem}Correct it, or name the column in --categorical-columns.",
        )
        return values

    def _warn_if_unproven(
        self, table: Table, name: str, column: pa.Array, found: numerals.Readings
    ) -> None:
        """Warns if only other columns show the decimal comma, as theirs may be lists."""
        if name not in self._settled and found.is_ambiguous.any():
            self._settled.add(name)
            if not (np.isnan(found.point) & found.is_number).any():
                row = int(found.is_ambiguous.argmax())
                warn(
                    f"Reading {column[row].as_py()!r} in the column {name!r} of {table.path} as "
                    f"{found.comma[row]:g}, as others have a decimal comma. See --decimal-mark."
                )

    def _mark_of(self, table: Table) -> str | None:
        """Returns a file's mark: as stated, as its cells prove, or as with the same delimiter."""
        mark = self._stated or self._proof_in(table) or self.marks.get(table.delimiter)
        if not mark:
            alike = (self._proof_in(x) for x in self._tables if x.delimiter == table.delimiter)
            mark = next(filter(None, alike), None)
        if mark:
            self.marks.setdefault(table.delimiter, mark)
        return mark

    def _proof_in(self, table: Table) -> str | None:
        if table not in self._proven:
            self._proven[table] = _first_proven(table.whole, self._names)
        return self._proven[table]


def _may_have_a_mark(data: bytes) -> bool:
    return b"." in data or b"," in data or not data.isascii()


def _first_proven(table: Table, names: Sequence[str]) -> str | None:
    """Returns the mark of most of the first unambiguous numbers. `1,234` and `12` show none."""
    for block in table.blocks(names):
        texts = [cells.as_text(x) for x in block.columns.values() if not cells.is_numeric(x.type)]
        telling = [x for x in texts if _may_have_a_mark(cells.bytes_of(x))]
        if not telling:
            continue
        step = max(16, _CELLS_AT_A_TIME // len(telling))
        for start in range(0, len(block.places), step):
            found = numerals.readings(pa.concat_arrays([x[start : start + step] for x in telling]))
            points = (np.isnan(found.comma) & found.is_number).sum()
            commas = (np.isnan(found.point) & found.is_number).sum()
            if points or commas:
                return "point" if points >= commas else "comma"
    return None
