"""Reads CSV, TSV and other delimited text.

Arrow parses the blocks in which each line is one well-formed row. It tells no line numbers and
passes over stray quotation marks, so any other block is taken a row at a time.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from typing_extensions import override

from estimator_kit.contract.errors import UsageError
from input_fns.base.findings import warn
from input_fns.base.selection import folded
from input_fns.base.stores import Array
from input_fns.reading import files, lines
from input_fns.sources.tables import cells
from input_fns.sources.tables.readers import header, headerless, rows
from input_fns.sources.tables.readers.rows import Row
from input_fns.sources.tables.readers.table import Block, Table, is_name

_SNIFFED_LINES = 200


def open_table(
    path: str,
    expected: Sequence[str],
    encoding: str | None,
    column_names: headerless.ColumnNames | None = None,
) -> Table | None:
    """Opens a delimited file, or returns None if it is empty.

    Args:
        expected: names by which to know the header, which need not have them all.
        column_names: for a file that has no header.
    """
    encoding = lines.encoding_of(path, encoding)
    start = _first_lines(path, encoding)
    found = header.find(start, expected)
    if found is None:
        return None
    if column_names and (named := headerless.find(start, column_names, path)):
        return _Delimited(path, encoding, named.delimiter, named.row, has_header=False)
    names = list(filter(is_name, found.row.cells))
    is_expected = not set(map(folded, expected)).isdisjoint(map(folded, names))
    if not names or (not is_expected and headerless.is_data(start, found)):
        raise UsageError(
            f"{path}, line {found.row.line:,}: this is data. Add a header line, or name its "
            f"{len(found.row.cells)} columns with --column-names."
        )
    return _Delimited(path, encoding, found.delimiter, found.row)


def _first_lines(path: str, encoding: str) -> list[str]:
    """Returns the lines in which to look for the header: fewer, if they are very long."""
    blocks = lines.blocks(path, encoding, 1 << 14)
    every_line = itertools.chain.from_iterable(map(rows.split_lines, blocks))
    first, size = [], 0
    for line in itertools.islice(every_line, _SNIFFED_LINES):
        first.append(line)
        size += len(line)
        if size > lines.BLOCK_CHARACTERS:
            break
    return first


class _Delimited(Table):
    """A delimited file whose header has been found."""

    def __init__(
        self, path: str, encoding: str, delimiter: str, head: Row, has_header: bool = True
    ) -> None:
        super().__init__(path, head.cells)
        self.delimiter = delimiter
        self._names_origin = f"the header on line {head.line}" if has_header else "--column-names"
        self.heading = f"{self.place(head.line)}: the header"
        if not has_header:
            self.heading = f"{path}: --column-names"
        self.work = files.unpacked_size(path)
        self._encoding = encoding
        self._header = head
        self._width = len(head.cells)
        # A row may leave out the cells under the header's trailing empty ones.
        self._min_width = max(index for index, name in enumerate(head.cells) if name) + 1
        self._backslashes = False
        self._warned_of: set[str] = set()

    @override
    def unnamed_columns(self) -> list[int]:
        positions = {str(i): i for i, name in enumerate(self._header.cells) if not is_name(name)}
        if not positions:
            return []
        first_block = next(self._blocks_at(positions), None)
        if first_block is None:
            return []
        return [
            positions[key] + 1
            for key, column in first_block.columns.items()
            if pc.any(pc.not_equal(cells.trimmed(column), "")).as_py()
        ]

    @override
    def _blocks(self, names: list[str]) -> Iterator[Block]:
        positions = {name: index for index, name in enumerate(self._header.cells)}
        return self._blocks_at({name: positions[name] for name in names})

    def _blocks_at(self, positions: dict[str, int]) -> Iterator[Block]:
        """Yields blocks with the columns at these positions, each under its key."""
        line = self._header.last_line + 1
        texts = lines.blocks(self.path, self._encoding, skip=line - 1)
        for text in texts:
            # The search for one character is much the faster, and mostly settles it.
            if not self._backslashes and "\\" in text and '\\"' in text:
                text, self._backslashes = rows.detect_backslash_escapes(text, texts, self.delimiter)
            count = lines.count_lines(text)
            bad: list[tuple[int, str]] = []
            fatal = None
            if columns := self._parse_with_arrow(text, count):
                places = np.arange(line, line + count)
                line += count
            else:
                parsed = list(self._parse_by_row(text, texts, line))
                line = parsed[-1].last_line + 1
                # Skipping a bad row of several lines would hide how many others it swallowed.
                fatal = next(
                    (row for row in parsed if row.problem and row.last_line > row.line), None
                )
                if fatal:
                    parsed = parsed[: parsed.index(fatal)]
                places, columns = self._to_columns(parsed, bad)
            kept = self._data_rows(columns, places)
            chosen = {key: columns[position] for key, position in positions.items()}
            if not kept.all():
                chosen = {key: column.filter(kept) for key, column in chosen.items()}
            yield Block(places[kept], chosen, bad, len(text))
            if fatal:
                raise UsageError(f"{self.place(fatal.line)}: {_misquoted(fatal)}")

    def _data_rows(self, columns: list[pa.Array], places: Array) -> Array:
        """Marks the rows that are not blank, and do not repeat the header as joined files do."""
        repeats = _rows_equal_to(columns, self._header.cells)
        if self._width == 1 and repeats.any():  # One cell may equal the header by chance.
            self._warn_once(
                "header",
                places[repeats][0],
                "skipping this line and any like it, as it repeats the header. If it is data, "
                "add a second column, such as an id.",
            )
        return ~(_rows_equal_to(columns, [""] * self._width) | repeats)

    def _parse_with_arrow(self, text: str, count: int) -> list[pa.Array] | None:
        """Returns the columns, if each of the `count` lines is a row of the header's width."""
        data = text.encode()
        if not self.delimiter.isascii() or (self._backslashes and b"\\" in data):
            return None
        end = rf"\x{ord(self.delimiter):02x}\n"
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"{end}]*)'
        well_quoted = rf"^(?:{cell}[{end}])*{cell}$"
        if b'"' in data and not pc.match_substring_regex(data, well_quoted).as_py():
            return None
        names = list(map(str, range(self._width)))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        return [cells.whole(each) for each in table.columns] if len(table) == count else None

    def _parse_by_row(self, text: str, later: Iterator[str], line: int) -> Iterator[Row]:
        """Parses the text, and those of the `later` blocks that a quoted cell reaches into."""
        pending: collections.deque[str] = collections.deque()
        last = line - 1  # The last line of the blocks that were taken so far.

        def source() -> Iterator[str]:
            nonlocal last
            for block in itertools.chain([text], later):
                pending.extend(rows.split_lines(block))
                last += len(pending)
                while pending:
                    yield pending.popleft()

        for row in rows.parse(source(), self.delimiter, line, self._width, self._backslashes):
            yield row
            if row.last_line == last:
                return

    def _to_columns(
        self, parsed: list[Row], bad: list[tuple[int, str]]
    ) -> tuple[Array, list[pa.Array]]:
        """Returns the lines and the columns of the good rows, and adds the others to `bad`."""
        good, width = [], self._width
        for row in parsed:
            if row.problem:
                bad.append((row.line, _misquoted(row)))
            elif len(row.cells) >= self._min_width and rows.is_blank(row.cells[width:]):
                good.append(row)
                row.cells.extend([""] * (width - len(row.cells)))
                if row.joins_rows:
                    self._warn_once(
                        "joined rows",
                        row.line,
                        f"a quoted cell runs on to line {row.last_line:,}, so these lines are one "
                        "row. If they are several, remove the stray quotation marks.",
                    )
            elif not rows.is_blank(row.cells):
                problem = (
                    f"it has {len(row.cells)} cells, but {self._names_origin} has "
                    f"{self._min_width}. A cell with {self.delimiter!r} in it needs quotation "
                    "marks."
                )
                bad.append((row.line, problem))
        columns = [pa.array([row.cells[i] for row in good], pa.string()) for i in range(width)]
        return np.array([row.line for row in good], int), columns

    def _warn_once(self, kind: str, line: int, message: str) -> None:
        if kind not in self._warned_of:
            self._warned_of.add(kind)
            warn(f"{self.place(line)}: {message}")


def _misquoted(row: Row) -> str:
    return f"a quotation mark is out of place or never closed ({row.problem})."


def _rows_equal_to(columns: list[pa.Array], values: list[str]) -> Array:
    """Marks the rows that hold these values, apart from case and surrounding spaces."""
    same = np.ones(len(columns[0]), bool)
    for column, value in zip(columns, values, strict=True):
        if not same.any():
            break
        same &= cells.as_numpy(pc.equal(pc.utf8_lower(cells.trimmed(column)), value.lower()))
    return same
