"""Reads JSON Lines: one object a line, whose keys are the columns."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.json
from typing_extensions import override

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from input_fns.base import selection
from input_fns.base.findings import warn
from input_fns.reading import files, lines
from input_fns.sources.tables import cells
from input_fns.sources.tables.readers import typed
from input_fns.sources.tables.readers.table import Block, Table

_Lines = list[tuple[int, str]]


def open_table(path: str, expected: Sequence[str], encoding: str | None) -> Table | None:
    """Opens a file of JSON Lines, or returns None if it is empty."""
    encoding = lines.encoding_of(path, encoding)
    start = next(lines.blocks(path, encoding, 1 << 10), "").lstrip()
    if re.match(r"\[|\{\s*\n", start):
        raise UsageError(
            f"{path} is one JSON document. Save it as JSON Lines, with an object on each line: "
            'in pandas, `to_json(path, orient="records", lines=True)`.'
        )
    return JsonLines(path, encoding) if start else None


class JsonLines(Table):
    """A file of JSON Lines, which is read once on opening to learn all of its keys.

    A key that an object leaves out is a missing value.
    """

    def __init__(self, path: str, encoding: str) -> None:
        self.path = path
        self._encoding = encoding
        self.work = files.unpacked_size(path)
        names: dict[str, None] = {}
        first_bad = None
        for block in self._parsed():
            names |= dict.fromkeys(block.columns)
            if block.bad and first_bad is None:
                first_bad = block.bad[0]
        if first_bad and not names:
            line, problem = first_bad
            raise UsageError(f"{self.place(line)}: {problem}")
        super().__init__(path, list(names))

    @override
    def treat_absent_as_missing(self, names: Sequence[str]) -> None:
        absent = [name for name in names if not selection.find(name, self.names)]
        if 0 < len(absent) < len(names):
            warn(f"No object in {self.path} has {listing(absent)}, so all of those are missing.")
            self.names.extend(absent)

    @override
    def _blocks(self, names: list[str]) -> Iterator[Block]:
        for block in self._parsed():
            nulls = dict.fromkeys(names, pa.nulls(len(block.places)))
            yield block._replace(columns={**nulls, **block.columns})

    def _parsed(self) -> Iterator[Block]:
        """Yields blocks, each with a column for every key that occurs in it."""
        first = 1
        for text in lines.blocks(self.path, self._encoding):
            numbered = [(n, line) for n, line in enumerate(text.split("\n"), first) if line.strip()]
            first += text.count("\n")
            bad: _Lines = []
            table = _table_of(numbered, bad) if numbered else pa.table({})
            places = np.setdiff1d([n for n, _ in numbered], [n for n, _ in bad], assume_unique=True)
            columns = {name: cells.whole(table[name]) for name in table.column_names}
            yield Block(places.astype(int), columns, bad, len(text))


def _table_of(numbered: _Lines, bad: _Lines) -> pa.Table:
    """Returns the table of the good lines, and adds the others to `bad`.

    It halves the lines until Arrow takes them, which sets apart bad ones and changes of type.
    """
    try:
        return _read([line for _, line in numbered])
    except pa.ArrowException as error:
        if len(numbered) == 1:
            cause = re.sub(r"^JSON parse error: |\.? in row 0$", "", str(error))
            bad.append((numbered[0][0], f"it is not a JSON object that fits a table ({cause})."))
            return pa.table({})
    middle = len(numbered) // 2
    halves = [_table_of(numbered[:middle], bad), _table_of(numbered[middle:], bad)]
    for name in set(halves[0].column_names).intersection(halves[1].column_names):
        if halves[0][name].type != halves[1][name].type:
            halves = [_with_column_as_text(half, name) for half in halves]
    return pa.concat_tables(halves, promote_options="default")


def _with_column_as_text(table: pa.Table, name: str) -> pa.Table:
    text = cells.as_text(cells.whole(table[name]))
    return table.set_column(table.column_names.index(name), name, text)


def _read(objects: list[str]) -> pa.Table:
    """Returns a row for each JSON object, or raises one of Arrow's errors."""
    data = "\n".join(objects).encode()
    sizes = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    if not all(each.lstrip().startswith("{") for each in objects):  # A lone `null` crashes Arrow.
        raise pa.ArrowInvalid("it does not start with a brace")
    table = pyarrow.json.read_json(pa.BufferReader(data), sizes)
    # A list that starts with a null also comes out right only once its type is given.
    as_written = _without_times(pa.struct(table.schema))
    if as_written != pa.struct(table.schema) or (b"null" in data and b"[" in data):
        types = pyarrow.json.ParseOptions(explicit_schema=pa.schema(list(as_written)))
        table = pyarrow.json.read_json(pa.BufferReader(data), sizes, types)
    if len(table) != len(objects):
        raise pa.ArrowInvalid("it has several")
    table = typed.flattened(table)
    if len(set(table.column_names)) < table.num_columns:
        raise pa.ArrowInvalid("a key with a dot names the same column as a nested one")
    # A row needs a column to be counted when the halves are joined.
    return table if table.num_columns else pa.table({"": pa.nulls(len(objects))})


def _without_times(kind: pa.DataType) -> pa.DataType:
    """Returns the type with strings in place of its timestamps.

    Arrow takes text such as `2024-01-31` for a time, and would spell it differently.
    """
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_times(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_times(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind
