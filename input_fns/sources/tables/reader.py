"""Finds a table's delimiter and header, and yields its rows with their line numbers."""

import collections
import contextlib
import csv
import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from estimator_kit.contract import UsageError
from input_fns.base.selection import folded
from input_fns.reading import lines
from input_fns.sources.tables import numerals

_DELIMITERS = ",;\t|"
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 200, 1 << 22
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
# What pandas calls a column without a name, once it has read and saved the table again.
_UNNAMED = re.compile(r"(Unnamed: \d+)?")

OnBad = Callable[[str, str], None]


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclasses.dataclass(frozen=True)
class Table:
    path: str
    encoding: str
    delimiter: str
    header: Row

    @classmethod
    def open(cls, path: str, expected: Sequence[str], encoding: str | None) -> "Table":
        """`expected` are names of which the header has some, if any are known."""
        start, size, encoding = [], 0, lines.encoding_of(path, encoding)
        for line in lines.lines(path, encoding):
            start.append(line)
            size += len(line)
            if len(start) >= _SNIFFED_LINES or size > _SNIFFED_CHARACTERS:
                break
        hint = _EXCEL_HINT.fullmatch(start[0]) if start else None
        start[:1] = ["\n"] if hint else start[:1]
        choices = hint[1] if hint else _DELIMITERS
        guesses = list(filter(None, (_guess(start, each, expected) for each in choices)))
        if not guesses:
            raise UsageError(f"{path} is empty. It needs a header line and rows.")
        _, delimiter, header = max(guesses, key=lambda guess: guess[0])
        table = cls(
            path, encoding, delimiter, Row(header.line, [cell.strip() for cell in header.cells])
        )
        table._check_header(expected)
        return table

    @property
    def names(self) -> list[str]:
        return [name for name in self.header.cells if not _UNNAMED.fullmatch(name)]

    def place(self, line: int) -> str:
        return f"{self.path}, line {line:,}"

    def rows(self, on_bad: OnBad | None) -> Iterator[Row]:
        """Yields rows as wide as the header. With no `on_bad`, others are left out in silence."""
        text = itertools.islice(lines.lines(self.path, self.encoding), self.header.line - 1, None)
        header = self.header.cells
        least = max(index for index, name in enumerate(header) if name) + 1
        parsed = _parse(text, self.delimiter, self.header.line, len(header))
        for line, last_line, cells in itertools.islice(parsed, 1, None):
            if isinstance(cells, csv.Error):
                problem = f"a quotation mark is out of place or never closed ({cells})."
                if last_line > line:  # Skipping would hide how many rows it swallowed.
                    raise UsageError(f"{self.place(line)}: {problem}")
            elif _is_blank(cells) or self._is_header(cells):
                continue
            elif len(cells) >= least and _is_blank(cells[len(header) :]):
                yield Row(line, cells)
                continue
            else:
                problem = (
                    f"it has {len(cells)} cells, but the header on line {self.header.line} has "
                    f"{least}. A cell with {self.delimiter!r} in it needs quotation marks."
                )
            if on_bad:
                on_bad(self.place(line), problem)

    def _is_header(self, cells: list[str]) -> bool:
        """Joined files repeat theirs."""
        header = self.header.cells
        if cells[0].strip().lower() != header[0].lower():
            return False
        return [cell.strip().lower() for cell in cells] == [name.lower() for name in header]

    def _check_header(self, expected: Sequence[str]) -> None:
        place, names = self.place(self.header.line), self.names
        is_expected = not set(map(folded, expected)).isdisjoint(map(folded, names))
        if not names or (not is_expected and _is_data(names)):
            raise UsageError(f"{place}: this is data. Add a header line that names the columns.")
        for name, count in collections.Counter(names).most_common(1):
            if count > 1:
                raise UsageError(
                    f"{place}: {count} columns are named {name!r}. Rename all but one."
                )


def _parse(
    text: Iterable[str], delimiter: str, line: int, width: int = 0
) -> Iterator[tuple[int, int, Any]]:
    """Yields each row's first line, last line, and cells or error. `width` is the header's."""
    csv.field_size_limit(max(csv.field_size_limit(), lines.MAX_LINE_CHARACTERS))
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for each in text:
            taken.append(unicodedata.normalize("NFC", each))  # macOS splits accented letters.
            yield taken[-1]

    reader = csv.reader(noted(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        try:
            cells: Any = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cells = error
        is_doubtful = len(taken) > 1 or isinstance(cells, csv.Error)
        if is_doubtful and all(each.count(delimiter) + 1 == width for each in taken):
            # Each line is a whole row by itself. In a TSV, quotation marks are often just text.
            cells = cells if isinstance(cells, csv.Error) else csv.Error("it spans whole rows")
            for each in taken if delimiter == "\t" else ():
                yield line, line, each.removesuffix("\n").split(delimiter)
                line, cells = line + 1, None
        if cells is not None:
            yield line, line + len(taken) - 1, cells
            line += len(taken)
        taken.clear()


def _guess(
    start: list[str], delimiter: str, expected: Sequence[str]
) -> tuple[Any, str, Row] | None:
    """Returns how well a delimiter explains the first lines, and the header that it gives."""
    rows = []
    with contextlib.suppress(ValueError):  # Python refuses some characters as delimiters.
        for line, _, cells in _parse(start, delimiter, 1):
            if isinstance(cells, list) and not _is_blank(cells):
                rows.append(Row(line, cells))
    if not rows:
        return None
    wanted = set(map(folded, expected))
    usual_width = collections.Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]

    def matches(row: Row) -> int:
        return len(wanted.intersection(map(folded, row.cells)))

    def could_be_header(row: Row) -> bool:
        """A title has few cells, or mostly empty ones."""
        return 2 * sum(bool(cell.strip()) for cell in row.cells) > usual_width - (usual_width > 2)

    # A name may also be a value further down, so the search ends where the full rows begin.
    full = [
        i for i, row in enumerate(rows) if len(row.cells) == usual_width and could_be_header(row)
    ]
    last = full[usual_width == 2 :][:1] or [len(rows)]
    candidates = [row for row in rows[: last[0] + 1] if matches(row) > 1 or not _is_data(row.cells)]
    named = max(candidates or rows[:1], key=lambda x: (matches(x) * could_be_header(x), matches(x)))
    header = named if matches(named) else next(filter(could_be_header, rows), rows[0])
    width = len(header.cells)
    below = [len(row.cells) == width for row in rows if row.line > header.line]
    agreement = sum(below) / max(len(below), 1)
    return (matches(header), width > 1, round(agreement, 1), -header.line, width), delimiter, header


def _is_blank(cells: list[str]) -> bool:
    return not (cells and cells[0].strip()) and not "".join(cells).strip()


def _is_data(cells: list[str]) -> bool:
    """Counting columns 0, 1, 2 and so on, as pandas does, is a header all the same."""
    numeric = [cell for cell in cells if numerals.is_number(cell)]
    counts_up = len(numeric) > 1 and numeric == [str(index) for index in range(len(numeric))]
    return 2 * len(numeric) >= len(cells) and not counts_up
