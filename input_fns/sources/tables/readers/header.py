"""Finds a delimited table's delimiter and header."""

import collections
import contextlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from input_fns.base.selection import folded
from input_fns.sources.tables import numerals
from input_fns.sources.tables.readers import rows
from input_fns.sources.tables.readers.rows import Row

_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_R_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\s*')


class Header(NamedTuple):
    """A table's delimiter, and the row that names its columns."""

    delimiter: str
    row: Row


class _Score(NamedTuple):
    """How well a delimiter explains the first lines. Higher is better, and earlier fields rule."""

    expected_names: int
    has_several_columns: bool
    share_of_full_rows: float
    earliness: int
    width: int


def find(start: list[str], expected: Sequence[str]) -> Header | None:
    """Returns the header among a file's first lines, or None if they are blank.

    Args:
        expected: names by which to know the header, which need not have them all.
    """
    if not start:
        return None
    delimiters = " " if _R_HEADER.fullmatch(start[0]) else _DELIMITERS
    if hint := _EXCEL_HINT.fullmatch(start[0]):
        delimiters = hint[1]
        start = ["\n", *start[1:]]
    wanted = set(map(folded, expected))
    guesses = []
    for delimiter in delimiters:
        if found := parse(start, delimiter):
            row = _header_among(found, wanted)
            guesses.append((_score(row, found, wanted), Header(delimiter, row)))
    if not guesses:
        return None
    _, (delimiter, row) = max(guesses, key=lambda guess: guess[0])
    return Header(delimiter, row._replace(cells=[cell.strip() for cell in row.cells]))


def is_data(cells: list[str]) -> bool:
    """Returns whether half or more of a row's cells are numbers, so that it is no header.

    Counting columns 0, 1, 2 and so on, as pandas does, is a header all the same.
    """
    are_numbers = numerals.readings(pa.array(cells, pa.string())).is_number
    numeric = [cell for cell, is_number in zip(cells, are_numbers, strict=True) if is_number]
    counts_up = len(numeric) > 1 and numeric == [str(index) for index in range(len(numeric))]
    return 2 * len(numeric) >= len(cells) and not counts_up


def parse(start: list[str], delimiter: str) -> list[Row]:
    """Returns the rows that are not blank. R's header gets its missing first cell."""
    found: list[Row] = []
    with contextlib.suppress(ValueError):  # Python refuses some characters as delimiters.
        found = [row for row in rows.parse(start, delimiter, 1) if not rows.is_blank(row.cells)]
    if found and _has_row_names(found, start[found[0].line - 1]):
        found[0].cells.insert(0, "")
    return found


def _header_among(found: list[Row], wanted: set[str]) -> Row:
    """Returns the early row with the most wanted names, or else the first that is no title."""
    widths = collections.Counter(len(row.cells) for row in reversed(found))
    usual_width, _ = widths.most_common(1)[0]

    def could_be_header(row: Row) -> bool:
        """Returns False for a title, which has few cells, or mostly empty ones."""
        filled = sum(1 for cell in row.cells if cell.strip())
        # Half of the cells are enough, except in the narrowest tables.
        return 2 * filled >= usual_width if usual_width > 2 else 2 * filled > usual_width

    def has_names(row: Row) -> bool:
        count = _count_wanted(row, wanted)
        return count > 1 or (count == 1 and not is_data(row.cells))

    def rank(row: Row) -> tuple[int, int]:
        count = _count_wanted(row, wanted)
        return count if could_be_header(row) else 0, count

    # A name may also be a value further down, so the search ends where the full rows begin.
    # With two columns it goes one full row further, as a title may have two cells too.
    full = [
        i for i, row in enumerate(found) if len(row.cells) == usual_width and could_be_header(row)
    ]
    if usual_width == 2:
        full = full[1:]
    searched = found[: full[0] + 1] if full else found
    best = max(filter(has_names, searched), key=rank, default=found[0])
    if _count_wanted(best, wanted):
        return best
    return next(filter(could_be_header, found), found[0])


def _score(header: Row, found: list[Row], wanted: set[str]) -> _Score:
    width = len(header.cells)
    is_full = [len(row.cells) == width for row in found if row.line > header.line]
    share = sum(is_full) / max(len(is_full), 1)
    return _Score(_count_wanted(header, wanted), width > 1, round(share, 1), -header.line, width)


def _count_wanted(row: Row, wanted: set[str]) -> int:
    return len(wanted.intersection(map(folded, row.cells)))


def _has_row_names(found: list[Row], first_line: str) -> bool:
    """Returns whether each row starts with its name, for which the header has no cell.

    That is how R's `write.table` writes.
    """
    header, *below = (row.cells for row in found)
    names = [cells[0] for cells in below]
    return (
        len(header) > 1
        and {len(cells) for cells in below} == {len(header) + 1}
        and any(cells[-1].strip() for cells in below)
        and len(set(names)) == len(names)
        # A title may have a cell less too, but then names follow it and not values.
        and (
            names == [str(x + 1) for x in range(len(names))]
            or first_line.count('"') >= 2 * len(header)
        )
    )
