"""Tables that state their types: Parquet files, and those of Arrow and pandas."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from typing_extensions import override

from estimator_kit.contract.errors import UsageError
from input_fns.reading import files
from input_fns.sources.tables import cells
from input_fns.sources.tables.readers.table import Block, Table

_BLOCK_CELLS, _LEAST_ROWS = 1 << 19, 1024


def open_parquet(path: str, expected: Sequence[str], encoding: str | None) -> Table | None:
    """Opens a Parquet file, or returns None if it has no bytes. It is a `Reader`."""
    return _Parquet(path) if files.size(path) else None


def is_table(data: Any) -> bool:
    """Returns whether this is a DataFrame, or another table that Arrow can take."""
    is_convertible = hasattr(data, "iloc") or hasattr(data, "__arrow_c_stream__")
    return is_convertible and hasattr(data, "columns")


def flattened(table: pa.Table) -> pa.Table:
    """Gives each field of a record a column, named as in `user.town`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def block_of(table: pa.Table, names: Sequence[str], first: int) -> Block:
    """Returns these columns of an Arrow table as a block, whose rows count from `first`."""
    columns = {name: cells.whole(table[name]) for name in names}
    return Block(np.arange(first, first + len(table)), columns, (), len(table))


class InMemory(Table):
    """A DataFrame or an Arrow table. Its rows count from 0, as those of an array do."""

    unit = "row"

    def __init__(self, data: Any) -> None:
        name = "the DataFrame" if type(data).__name__ == "DataFrame" else "the table"
        if hasattr(data, "iloc"):
            data = _from_pandas(data)
        self._table = flattened(pa.table(data))
        super().__init__(name, self._table.column_names)
        self.work = len(self._table)

    @property
    def columns(self) -> dict[str, Any]:
        """Each whole column, by its name."""
        return {name: self._table[name] for name in self.names}

    @override
    def _blocks(self, names: list[str]) -> Iterator[Block]:
        lists = [self._table[name] for name in names if cells.is_list(self._table[name].type)]
        items = sum(each.nbytes for each in lists) // 8
        size = _rows_at_a_time(len(names) + items // max(len(self._table), 1))
        for start in range(0, len(self._table), size):
            yield block_of(self._table.slice(start, size), names, start)


def _from_pandas(frame: Any) -> pa.Table:
    """Converts a DataFrame. The named levels of its index become columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    columns = [cells.column_of(values) for _, values in frame.items()]
    return pa.table(columns, [str(name) for name in frame])


class _Parquet(Table):
    """A Parquet file, of which only the columns that are asked for are read."""

    unit = "row"

    def __init__(self, path: str) -> None:
        with _opened(path) as file:
            empty, self.work = file.schema_arrow.empty_table(), file.metadata.num_rows
        # A nested field can only be read with the top-level column that holds it.
        self._stored_in = {
            name: top
            for index, top in enumerate(empty.column_names)
            for name in flattened(empty.select([index])).column_names
        }
        super().__init__(path, flattened(empty).column_names)

    @override
    def _blocks(self, names: list[str]) -> Iterator[Block]:
        stored = list(dict.fromkeys(self._stored_in[name] for name in names))
        first = 1
        with _opened(self.path) as file:
            size = _rows_at_a_time(max(len(names), _values_in_a_row(file.metadata, stored)))
            for batch in file.iter_batches(size, columns=stored, use_threads=False):
                yield block_of(flattened(pa.table(batch)), names, first)
                first += len(batch)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    with files.opened(path) as stream:
        try:
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise UsageError(
                f"{path} is damaged, or is not Parquet ({error}). Fetch it again."
            ) from None


def _values_in_a_row(metadata: Any, names: Sequence[str]) -> int:
    """Returns how many values these columns of a Parquet file hold, each item of a list counted."""
    if not metadata.num_row_groups:
        return 0
    group, wanted = metadata.row_group(0), set(names)
    chunks = map(group.column, range(group.num_columns))
    values = sum(x.num_values for x in chunks if x.path_in_schema.partition(".")[0] in wanted)
    return values // max(group.num_rows, 1)


def _rows_at_a_time(values_in_a_row: int) -> int:
    return max(_LEAST_ROWS, _BLOCK_CELLS // max(values_in_a_row, 1))
