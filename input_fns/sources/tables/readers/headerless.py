"""Finds the rows of a delimited table that has no header, and tells when a table has none."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from input_fns.base.findings import warn
from input_fns.base.selection import folded
from input_fns.sources.tables import numerals
from input_fns.sources.tables.readers import header
from input_fns.sources.tables.readers.header import Header
from input_fns.sources.tables.readers.rows import Row
from input_fns.sources.tables.schema import Schema

_DELIMITERS = ",;\t| "


class ColumnNames(NamedTuple):
    """The names for the columns of a file without a header."""

    choices: Sequence[Sequence[str]]
    """Lists of names. A file gets the one that has as many as it has columns."""
    are_stated: bool
    """Whether they were given for this data, and not only for the training data."""

    @classmethod
    def of(cls, stated: Sequence[str] | None, trained: Schema | None) -> "ColumnNames | None":
        """Returns the stated names or else the training data's, or None if neither has any.

        Data that is read like the training data may lack its labels and its weight.
        """
        names = stated or (trained.column_names if trained else None)
        if not names:
            return None
        choices = [list(names)]
        if trained:
            labels = {folded(label.name) for label in trained.labels}
            for absent in (labels, labels | {folded(trained.weight or "")}):
                choices.append([name for name in names if folded(name) not in absent])
        return cls(choices, are_stated=bool(stated))


def find(start: list[str], names: ColumnNames, path: str) -> Header | None:
    """Returns the names as a header before the first row, or None if the file has its own.

    Args:
        start: the file's first lines, which are not all blank.
    """
    own = header.find(start, names.choices[0])
    if own and _has_names_of(own.row, names):
        return None
    parsed = {delimiter: header.parse(start, delimiter) for delimiter in _DELIMITERS}
    guesses = [(delimiter, choice) for delimiter in parsed for choice in names.choices]
    delimiter, chosen = max(guesses, key=lambda x: _share_of_width(parsed[x[0]], len(x[1])))
    rows = parsed[delimiter]
    if _share_of_width(rows, len(chosen)) < 0.5:
        if own is None or (not names.are_stated and not is_data(start, own)):
            return None
        raise UsageError(
            f"{path}, line {own.row.line:,}: it has {len(own.row.cells)} cells, but "
            f"--column-names has {len(names.choices[0])} names. Name every column, in order."
        )
    # A title has one cell. Any other row of the wrong width is a bad one, and is reported.
    while len(chosen) > 2 and sum(1 for cell in rows[0].cells if cell.strip()) == 1:
        if _has_width(rows[0], len(chosen)):
            break
        rows = rows[1:]
    before = rows[0].line - 1
    if _above_numbers(rows) == {"text"}:
        if not names.are_stated:
            return None
        warn(f"{path}, line {rows[0].line:,}: --column-names replaces this header.")
        before = rows[0].last_line
    return Header(delimiter, Row(before, before, list(chosen)))


def is_data(start: list[str], found: Header) -> bool:
    """Returns whether what was taken for the header is more like the rows below it.

    That is so if it has numbers where they have, or if half of its cells recur in their columns.
    """
    if header.is_data([cell for cell in found.row.cells if cell]):
        return True
    rows = [row for row in header.parse(start, found.delimiter) if row.line >= found.row.line]
    top, *below = ([cell.strip() for cell in row.cells] for row in rows)
    below = [cells for cells in below if len(cells) == len(top) and cells != top]
    if not below or top[0] == "0" or top[:2] == ["", "0"]:  # pandas counts columns from 0.
        return False
    if kinds := _above_numbers(rows):
        return kinds == {"numbers"}
    columns = zip(*below, strict=True)
    recurring = sum(bool(x) and x in column for x, column in zip(top, columns, strict=True))
    return 2 * recurring >= len(top)


def _has_names_of(row: Row, names: ColumnNames) -> bool:
    """Returns whether most of a row's cells are among the names, or most names among the cells."""
    own, wanted = set(map(folded, filter(None, row.cells))), set(map(folded, names.choices[0]))
    return 2 * len(own & wanted) > min(len(own), len(wanted))


def _has_width(row: Row, width: int) -> bool:
    return len(row.cells) >= width and not "".join(row.cells[width:]).strip()


def _share_of_width(rows: Sequence[Row], width: int) -> float:
    return sum(_has_width(row, width) for row in rows) / max(len(rows), 1)


def _above_numbers(rows: Sequence[Row]) -> set[str]:
    """Returns what the first row has above the columns of numbers: "numbers", "text" or both."""
    width = len(rows[0].cells)
    grid = [cell for row in rows if len(row.cells) == width for cell in row.cells]
    found = numerals.readings(pa.array(grid, pa.string()))
    is_number = found.is_number.reshape(-1, width)
    is_present = ~found.is_missing.reshape(-1, width)
    is_numeric = 2 * is_number[1:].sum(axis=0) > is_present[1:].sum(axis=0)
    return {"numbers" if each else "text" for each in is_number[0, is_numeric & is_present[0]]}
