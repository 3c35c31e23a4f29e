"""Parses delimited text a row at a time, which can tell the line of each row and of each fault."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from estimator_kit.compat import settings
from input_fns.reading import lines

_BACKSLASH = re.compile(r'\\([\\"]?)')


class Row(NamedTuple):
    """One parsed row, the lines that it spans, and the parser's complaint if it had one."""

    line: int
    last_line: int
    cells: list[str]
    problem: str = ""
    joins_rows: bool = False
    """Whether it has several lines, of which each would be a whole row."""


def parse(
    text: Iterable[str], delimiter: str, line: int, width: int = 0, backslashes: bool = False
) -> Iterator[Row]:
    r"""Yields the rows in these lines, and reads no further than the row that it yields.

    Args:
        line: the number of the first line.
        width: the number of cells in the header.
        backslashes: whether a quotation mark in a cell is written `\"`, as Spark does.
    """
    settings.accept_csv_cells_of(lines.MAX_LINE_CHARACTERS)
    taken: list[str] = []

    def noted() -> Iterator[str]:
        """Yields the lines to the parser, and keeps those of the current row in `taken`."""
        for each in text:
            taken.append(each)
            yield _BACKSLASH.sub(_escape_lone_backslash, each) if backslashes else each

    escape = "\\" if backslashes else None
    reader = csv.reader(
        noted(), delimiter=delimiter, escapechar=escape, skipinitialspace=True, strict=True
    )
    while True:
        try:
            cells, problem = next(reader), ""
        except StopIteration:
            return
        except csv.Error as error:
            cells, problem = [], str(error)
        is_doubtful = bool(problem) or len(taken) > 1
        are_rows = is_doubtful and all(each.count(delimiter) + 1 == width for each in taken)
        if are_rows and delimiter == "\t":  # There, quotation marks are often just text.
            parsed = [
                Row(number, number, each.removesuffix("\n").split(delimiter))
                for number, each in enumerate(taken, line)
            ]
        else:
            parsed = [Row(line, line + len(taken) - 1, cells, problem, are_rows)]
        line += len(taken)
        taken.clear()
        yield from parsed


def _escape_lone_backslash(match: re.Match[str]) -> str:
    """Doubles a backslash that is just text, as neither a quotation mark nor another follows."""
    return match[0] if match[1] else r"\\"


def detect_backslash_escapes(text: str, later: Iterator[str], delimiter: str) -> tuple[str, bool]:
    """Tells whether backslashes explain more of the text than doubled quotation marks do.

    Also returns the text, with those of the `later` blocks that it took to close its last cell.
    """

    def faulty(backslashes: bool) -> list[Row]:
        parsed = parse(split_lines(text), delimiter, 1, backslashes=backslashes)
        return [row for row in parsed if row.problem]

    faults = faulty(False)
    while len(faults) == 1 and "end of data" in faults[0].problem:
        more = next(later, "")
        if not more:
            break
        text += more
        faults = faulty(False)
    return text, bool(faults) and _line_count(faulty(True)) < _line_count(faults)


def _line_count(rows: list[Row]) -> int:
    return sum(row.last_line - row.line + 1 for row in rows)


def split_lines(text: str) -> list[str]:
    """Splits at newlines and keeps them. `str.splitlines` also splits at other characters."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def is_blank(cells: list[str]) -> bool:
    """Returns whether the cells hold nothing but white space."""
    if cells and cells[0].strip():  # This settles most rows without a join.
        return False
    return not "".join(cells).strip()
