"""Tables that state their types: Parquet files, and those of Arrow and pandas."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from estimator_kit.contract.errors import UsageError
from input_fns.reading import files
from input_fns.sources.tables import cells
from input_fns.sources.tables.readers.table import Block, Table

_BLOCK_CELLS, _LEAST_ROWS = 1 << 19, 1024


def open_parquet(path: str, expected: Sequence[str], encoding: str | None) -> Table | None:
    return _Parquet(path) if files.size(path) else None


def is_table(data: Any) -> bool:
    return hasattr(data, "columns") and (
        hasattr(data, "iloc") or hasattr(data, "__arrow_c_stream__")
    )


def flattened(table: pa.Table) -> pa.Table:
    """Gives each field of a record a column, named as in `user.town`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def block_of(table: pa.Table, names: Sequence[str], first: int) -> Block:
    columns = {name: cells.whole(table[name]) for name in names}
    return Block(np.arange(first, first + len(table)), columns, (), len(table))


class InMemory(Table):
    """Its rows count from 0, as those of an array do."""

    unit = "row"

    def __init__(self, data: Any) -> None:
        name = "the DataFrame" if type(data).__name__ == "DataFrame" else "the table"
        if hasattr(data, "iloc"):
            levels = [x for x in data.index.names if x is not None and x not in data.columns]
            data = data.reset_index(levels) if levels else data
            data = pa.table([cells.column_of(x) for _, x in data.items()], list(map(str, data)))
        self._table = flattened(pa.table(data))
        super().__init__(name, self._table.column_names)
        self.work = len(self._table)

    @property
    def columns(self) -> dict[str, Any]:
        return {name: self._table[name] for name in self.names}

    def _blocks(self, names: list[str]) -> Iterator[Block]:
        size = _rows_at_a_time(names)
        for start in range(0, len(self._table), size):
            yield block_of(self._table.slice(start, size), names, start)


class _Parquet(Table):
    unit = "row"

    def __init__(self, path: str) -> None:
        with _opened(path) as file:
            empty, self.work = file.schema_arrow.empty_table(), file.metadata.num_rows
        self._stored_in = {
            name: top
            for index, top in enumerate(empty.column_names)
            for name in flattened(empty.select([index])).column_names
        }
        super().__init__(path, flattened(empty).column_names)

    def _blocks(self, names: list[str]) -> Iterator[Block]:
        stored, first = list(dict.fromkeys(self._stored_in[name] for name in names)), 1
        with _opened(self.path) as file:
            for batch in file.iter_batches(
                _rows_at_a_time(names), columns=stored, use_threads=False
            ):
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


def _rows_at_a_time(names: Sequence[str]) -> int:
    return max(_LEAST_ROWS, _BLOCK_CELLS // max(len(names), 1))
