"""Reads the date columns of a table's files, each with one order of day and month."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from input_fns.base.stores import Array
from input_fns.sources.tables import cells
from input_fns.sources.tables.decimals import Refuse
from input_fns.sources.tables.parsing import date_cells
from input_fns.sources.tables.readers.table import Table
from input_fns.sources.tables.schema import Date

_FIRST = {"dmy": "day", "mdy": "month"}


class DateReader:
    """Reads columns as seconds since 1970, and finds on the way whether their day comes first."""

    def __init__(self, tables: Sequence[Table], columns: Sequence[Date], stated: str | None):
        """Takes any `--date-order` as `stated`."""
        self._tables, self._stated = tables, stated
        self._proven: dict[tuple[Table, str], str | None] = {}
        self.orders = {column.name: column.order for column in columns}
        """Each column's order in training, for a file whose own cells prove none."""

    def read(
        self, table: Table, name: str, column: pa.Array, places: Array, refuse: Refuse
    ) -> Array:
        """Returns a column as float64, with NaN for a missing date."""
        if (seconds := date_cells.plain(column)) is not None:
            return seconds
        texts, indexes = cells.distinct(cells.as_text(column))
        found = date_cells.Readings(*(each[indexes] for each in date_cells.readings(texts)))
        order: str | None = "dmy"
        if (found.is_date & (found.dmy != found.mdy)).any():
            order = self._order_of(table, name)
        if order is None:
            row = int(found.is_ambiguous.argmax())
            one, other = date_cells.as_iso(np.array([found.dmy[row], found.mdy[row]]))
            raise UsageError(
                f"{table.place(places[row])}: {column[row].as_py()!r} in the column {name!r} could "
                f"be {one[:10]} or {other[:10]}, and no other date there tells which. Write the "
                "year first, or give --date-order=dmy or --date-order=mdy."
            )
        seconds = found.dmy if order == "dmy" else found.mdy
        problem = f"%r in the column {name!r} is not a date. "
        refuse(
            np.isnan(seconds) & found.is_date, f"{problem}Others have the {_FIRST[order]} first."
        )
        refuse(
            ~found.is_date & ~found.is_missing,
            f"{problem}Correct it, or name the column in --categorical-columns.",
        )
        return seconds

    def _order_of(self, table: Table, name: str) -> str | None:
        """Returns a column's order: as stated, as its cells prove, or as in the other files."""
        order = self._stated or self._proof_in(table, name) or self.orders[name]
        if not order:
            order = next(filter(None, (self._proof_in(x, name) for x in self._tables)), None)
        self.orders[name] = self.orders[name] or order
        return order

    def _proof_in(self, table: Table, name: str) -> str | None:
        if (table, name) not in self._proven:
            self._proven[table, name] = _first_proven(table.whole, name)
        return self._proven[table, name]


def _first_proven(table: Table, name: str) -> str | None:
    """Returns the order of most of the first dates that can be read in only one."""
    for block in table.blocks([name]):
        if date_cells.plain(block.columns[name]) is None:
            found = date_cells.readings(cells.as_text(block.columns[name]).unique())
            days = (np.isnan(found.mdy) & found.is_date).sum()
            months = (np.isnan(found.dmy) & found.is_date).sum()
            if days or months:
                return "dmy" if days >= months else "mdy"
    return None
