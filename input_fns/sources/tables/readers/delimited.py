"""CSV and its kin.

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

from estimator_kit.contract.errors import UsageError
from input_fns.base.findings import warn
from input_fns.base.selection import folded
from input_fns.base.stores import Array
from input_fns.reading import files, lines
from input_fns.sources.tables import cells
from input_fns.sources.tables.readers import header, rows
from input_fns.sources.tables.readers.rows import Row
from input_fns.sources.tables.readers.table import Block, Table, is_name

_SNIFFED_LINES = 200


def open_table(path: str, expected: Sequence[str], encoding: str | None) -> Table | None:
    """Returns None for an empty file. The header has some of any `expected` names."""
    encoding = lines.encoding_of(path, encoding)
    start = itertools.chain.from_iterable(
        map(rows.split_lines, lines.blocks(path, encoding, 1 << 14))
    )
    sniffed, size = [], 0
    for line in itertools.islice(start, _SNIFFED_LINES):
        sniffed.append(line)
        if (size := size + len(line)) > lines.BLOCK_CHARACTERS:
            break
    if not (found := header.find(sniffed, expected)):
        return None
    names = list(filter(is_name, found[1].cells))
    is_expected = not set(map(folded, expected)).isdisjoint(map(folded, names))
    if not names or (not is_expected and header.is_data(names)):
        place = f"{path}, line {found[1].line:,}"
        raise UsageError(f"{place}: this is data. Add a header line that names the columns.")
    return _Delimited(path, encoding, *found)


class _Delimited(Table):
    def __init__(self, path: str, encoding: str, delimiter: str, head: Row) -> None:
        super().__init__(path, head.cells)
        self.delimiter, self.heading = delimiter, f"{self.place(head.line)}: the header"
        self.work = files.unpacked_size(path)
        self._encoding, self._header, self._width = encoding, head, len(head.cells)
        self._least = max(index for index, name in enumerate(head.cells) if name) + 1
        self._backslashes, self._warned_of = False, set[str]()

    def unnamed_columns(self) -> list[int]:
        unnamed = {str(i + 1): i for i, x in enumerate(self._header.cells) if not is_name(x)}
        for block in self._at(unnamed) if unnamed else ():
            return [
                int(k)
                for k, x in block.columns.items()
                if pc.any(pc.not_equal(cells.trimmed(x), "")).as_py()
            ]
        return []

    def _blocks(self, names: list[str]) -> Iterator[Block]:
        positions = {name: index for index, name in enumerate(self._header.cells)}
        return self._at({name: positions[name] for name in names})

    def _at(self, positions: dict[str, int]) -> Iterator[Block]:
        line = self._header.last_line + 1
        texts = lines.blocks(self.path, self._encoding, skip=line - 1)
        for text in texts:
            if not self._backslashes and "\\" in text and '\\"' in text:
                text, self._backslashes = rows.detect_backslash_escapes(text, texts, self.delimiter)
            count, bad = lines.count_lines(text), list[tuple[int, str]]()
            fatal = None
            if columns := self._regular(text, count):
                places, line = np.arange(line, line + count), line + count
            else:
                parsed = list(self._rows(text, texts, line))
                # Skipping such a row would hide how many others it swallowed.
                fatal = next((x for x in parsed if x.problem and x.last_line > x.line), None)
                places, columns = self._gathered(
                    parsed[: parsed.index(fatal)] if fatal else parsed, bad
                )
                line = parsed[-1].last_line + 1
            repeats = _equal(columns, self._header.cells)
            if self._width == 1 and repeats.any():  # One cell may equal the header by chance.
                self._warn_once(
                    "header",
                    places[repeats][0],
                    "skipping this line and any like it, as it repeats the header. If it is data, "
                    "add a second column, such as an id.",
                )
            kept = ~(_equal(columns, [""] * self._width) | repeats)
            chosen = {
                k: columns[i] if kept.all() else columns[i].filter(kept)
                for k, i in positions.items()
            }
            yield Block(places[kept], chosen, bad, len(text))
            if fatal:
                raise UsageError(f"{self.place(fatal.line)}: {_misquoted(fatal)}")

    def _regular(self, text: str, count: int) -> list[pa.Array] | None:
        """Returns the columns, if each of the `count` lines is a row of the header's width."""
        data = text.encode()
        if not self.delimiter.isascii() or (self._backslashes and b"\\" in data):
            return None
        end = rf"\x{ord(self.delimiter):02x}\n"
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"{end}]*)'
        if (
            b'"' in data
            and not pc.match_substring_regex(data, rf"^(?:{cell}[{end}])*{cell}$").as_py()
        ):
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

    def _rows(self, text: str, later: Iterator[str], line: int) -> Iterator[Row]:
        """Parses the text, and those of the `later` blocks that a quoted cell reaches into."""
        pending, last = collections.deque[str](), line - 1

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

    def _gathered(
        self, parsed: list[Row], bad: list[tuple[int, str]]
    ) -> tuple[Array, list[pa.Array]]:
        good, width = [], self._width
        for row in parsed:
            if row.problem:
                bad.append((row.line, _misquoted(row)))
            elif len(row.cells) >= self._least and rows.is_blank(row.cells[width:]):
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
                    f"it has {len(row.cells)} cells, but the header on line {self._header.line} "
                    f"has {self._least}. A cell with {self.delimiter!r} in it needs quotation "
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


def _equal(columns: list[pa.Array], values: list[str]) -> Array:
    """Marks the rows that hold these values: blank ones, or a joined file's header."""
    same = np.ones(len(columns[0]), bool)
    for column, value in zip(columns, values, strict=True):
        if not same.any():
            break
        same &= cells.as_numpy(pc.equal(pc.utf8_lower(cells.trimmed(column)), value.lower()))
    return same
