"""Finds a delimited table's delimiter and header."""

import collections
import contextlib
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from input_fns.base.selection import folded
from input_fns.sources.tables import numerals
from input_fns.sources.tables.readers import rows
from input_fns.sources.tables.readers.rows import Row

_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_R_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\s*')


def find(start: list[str], expected: Sequence[str]) -> tuple[str, Row] | None:
    """Returns None if the first lines are blank. The header has some of any `expected` names."""
    choices = " " if start and _R_HEADER.fullmatch(start[0]) else _DELIMITERS
    if start and (hint := _EXCEL_HINT.fullmatch(start[0])):
        start, choices = ["\n", *start[1:]], hint[1]
    guesses = list(filter(None, (_guess(start, each, expected) for each in choices)))
    if not guesses:
        return None
    _, delimiter, header = max(guesses, key=lambda guess: guess[0])
    return delimiter, header._replace(cells=[cell.strip() for cell in header.cells])


def is_data(cells: list[str]) -> bool:
    """Counting columns 0, 1, 2 and so on, as pandas does, is a header all the same."""
    are_numbers = numerals.readings(pa.array(cells, pa.string())).is_number
    numeric = [cell for cell, is_number in zip(cells, are_numbers, strict=True) if is_number]
    counts_up = len(numeric) > 1 and numeric == [str(index) for index in range(len(numeric))]
    return 2 * len(numeric) >= len(cells) and not counts_up


def _guess(
    start: list[str], delimiter: str, expected: Sequence[str]
) -> tuple[Any, str, Row] | None:
    """Returns how well a delimiter explains the first lines, and the header that it gives."""
    found: list[Row] = []
    with contextlib.suppress(ValueError):  # Python refuses some characters as delimiters.
        found = [row for row in rows.parse(start, delimiter, 1) if not rows.is_blank(row.cells)]
    if not found:
        return None
    if _has_row_names(found, start[found[0].line - 1]):
        found[0].cells.insert(0, "")
    wanted = set(map(folded, expected))
    usual_width = collections.Counter(len(x.cells) for x in reversed(found)).most_common(1)[0][0]

    def matches(row: Row) -> int:
        return len(wanted.intersection(map(folded, row.cells)))

    def could_be_header(row: Row) -> bool:
        """A title has few cells, or mostly empty ones."""
        return 2 * sum(bool(cell.strip()) for cell in row.cells) > usual_width - (usual_width > 2)

    # A name may also be a value further down, so the search ends where the full rows begin.
    full = [i for i, x in enumerate(found) if len(x.cells) == usual_width and could_be_header(x)]
    last = full[usual_width == 2 :][:1] or [len(found)]
    candidates = [
        row
        for row in found[: last[0] + 1]
        if matches(row) > 1 or (matches(row) and not is_data(row.cells))
    ]
    named = max(
        candidates or found[:1], key=lambda x: (matches(x) * could_be_header(x), matches(x))
    )
    header = named if matches(named) else next(filter(could_be_header, found), found[0])
    width = len(header.cells)
    below = [len(row.cells) == width for row in found if row.line > header.line]
    agreement = sum(below) / max(len(below), 1)
    return (matches(header), width > 1, round(agreement, 1), -header.line, width), delimiter, header


def _has_row_names(found: list[Row], first_line: str) -> bool:
    """R's `write.table` starts each row with its name, and gives the header no cell for that."""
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
