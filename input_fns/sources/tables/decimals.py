"""Reads the numeric columns of a table's files, each file with one decimal mark."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from input_fns.base.findings import warn
from input_fns.base.stores import Array
from input_fns.sources.tables import cells, numerals
from input_fns.sources.tables.readers.table import Table

Refuse = Callable[[Array, str], None]
"""Takes a mask of rows, and their problem with `%r` for the cell."""

_LARGEST = float(np.finfo(np.float32).max)
_CELLS_AT_A_TIME = 8192


class NumberReader:
    def __init__(
        self,
        tables: Sequence[Table],
        names: Sequence[str],
        stated: str | None,
        usual: Mapping[str, str],
    ) -> None:
        """`usual` are the marks by delimiter, for a file whose own cells prove none."""
        self._tables, self._names, self._stated = tables, names, stated
        self._proven: dict[Table, str | None] = {}
        self._settled: set[str] = set()
        self.marks = dict(usual)

    def read(
        self, table: Table, name: str, column: pa.Array, places: Array, refuse: Refuse
    ) -> Array:
        """Returns float64, with NaN for a missing value."""
        mark, data = "point", b""
        if not cells.is_numeric(column.type):
            data = cells.bytes_of(column := cells.as_text(column))
        if _may_have_a_mark(data):
            mark = self._mark_of(table) or (
                "point" if b"," not in data and table.delimiter != ";" else ""
            )
        if not mark or (values := numerals.plain(column, mark)) is None:
            texts, indexes = cells.distinct(column)
            found = numerals.Readings(*(each[indexes] for each in numerals.readings(texts)))
            if not mark and (differs := np.abs(found.point - found.comma) > 0).any():
                row = int(differs.argmax())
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
                f"{problem}Others have a decimal {mark}: see --decimal-mark.",
            )
            refuse(
                ~found.is_number & ~found.is_missing,
                f"{problem}Correct it, or name the column in --categorical-columns.",
            )
        refuse(np.abs(values) > _LARGEST, f"%r in the column {name!r} is too large for float32.")
        return values

    def _warn_if_unproven(
        self, table: Table, name: str, column: pa.Array, found: numerals.Readings
    ) -> None:
        """Other cells' commas may be lists, and no decimal marks at all."""
        if name not in self._settled and (differs := np.abs(found.point - found.comma) > 0).any():
            self._settled.add(name)
            if not (np.isnan(found.point) & found.is_number).any():
                row = int(differs.argmax())
                warn(
                    f"Reading {column[row].as_py()!r} in the column {name!r} of {table.path} as "
                    f"{found.comma[row]:g}, as others have a decimal comma. See --decimal-mark."
                )

    def _mark_of(self, table: Table) -> str | None:
        alike = (self._proof_in(x) for x in self._tables if x.delimiter == table.delimiter)
        mark = self._stated or self._proof_in(table) or self.marks.get(table.delimiter)
        if mark := mark or next(filter(None, alike), None):
            self.marks.setdefault(table.delimiter, mark)
        return mark

    def _proof_in(self, table: Table) -> str | None:
        if table not in self._proven:
            self._proven[table] = _first_proven(table, self._names)
        return self._proven[table]


def _may_have_a_mark(data: bytes) -> bool:
    return b"." in data or b"," in data or not data.isascii()


def _first_proven(table: Table, names: Sequence[str]) -> str | None:
    """Returns the mark that most of the first telling cells prove. `1,234` and `12` prove none."""
    for block in table.blocks(names):
        texts = [cells.as_text(x) for x in block.columns.values() if not cells.is_numeric(x.type)]
        telling = [x for x in texts if _may_have_a_mark(cells.bytes_of(x))]
        step = max(16, _CELLS_AT_A_TIME // max(len(telling), 1))
        for start in range(0, len(block.places), step) if telling else ():
            found = numerals.readings(pa.concat_arrays([x[start : start + step] for x in telling]))
            points, commas = (
                (np.isnan(x) & found.is_number).sum() for x in (found.comma, found.point)
            )
            if points or commas:
                return "point" if points >= commas else "comma"
    return None
